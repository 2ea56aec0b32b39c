// A rank that does what its arguments say, one step each. A step that starts with "N=" is for rank N alone.
//   init, barrier, finalize   the PMI requests, which must succeed
//   ask:TEXT, tell:TEXT       send a request, and print the reply or expect none; {kvs} and {rank} are filled in
//   pipeline:N                send N requests before reading any reply
//   spawn:N                   spawn this program N times over, each time waiting for it to publish a name
//   say:TEXT, exit:N, raise:N, hang-up, pause
//   await-end:PATH            wait until the writers of a named pipe have come and gone
//   hold:PATH                 open that pipe for writing
//   bytes:N, lines:N          write N bytes of the rank's letter and a newline; or N such lines through stdio
#include <fcntl.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <string>

namespace {

int pmi_fd;
std::string rank;
std::string key_space;

[[noreturn]] void fail(const std::string& problem) {
  std::fprintf(stderr, "pmi_client: %s\n", problem.c_str());
  std::_Exit(99);
}

void write_all(int fd, const std::string& text) {
  if (::write(fd, text.data(), text.size()) != std::ssize(text)) fail("short write");
}

void tell(std::string text) {
  for (const auto& [name, value] : {std::pair<std::string, std::string>{"{kvs}", key_space}, {"{rank}", rank}}) {
    if (text.starts_with("mcmd=")) break;  // These belong to the child.
    for (auto at = text.find(name); at != std::string::npos; at = text.find(name)) text.replace(at, name.size(), value);
  }
  write_all(pmi_fd, text + '\n');
}

std::string reply() {
  static std::FILE* const replies = ::fdopen(pmi_fd, "r");
  char line[4096];
  if (std::fgets(line, sizeof line, replies) == nullptr) fail("the launcher hung up");
  return line;
}

std::string ask(const std::string& text) {
  tell(text);
  return reply();
}

bool succeeded(const std::string& answer) { return answer.find(" rc=0") != std::string::npos; }

std::string demand(const std::string& text) {
  std::string answer = ask(text);
  if (!succeeded(answer)) fail(answer);
  return answer;
}

void init() {
  demand("cmd=init pmi_version=1 pmi_subversion=1");
  key_space = demand("cmd=get_my_kvsname");
  key_space.erase(0, key_space.rfind('=') + 1).pop_back();
}

void pipeline(int count) {
  for (int i = 0; i < count; ++i) tell("cmd=get_appnum");
  for (int i = 0; i < count; ++i) {
    if (reply() != "cmd=appnum rc=0 appnum=0\n") fail("a reply is damaged");
  }
}

void spawn(const std::string& program, int count) {
  for (int i = 0; i < count; ++i) {
    demand("mcmd=spawn\nnprocs=1\nexecname=" + program +
           "\nargcnt=3\narg1=init\narg2=ask:cmd=publish_name service=done port=x\narg3=finalize\nendcmd");
    while (!succeeded(ask("cmd=unpublish_name service=done"))) continue;
  }
}

void await_end(const std::string& path) {
  char byte = 0;
  if (::read(::open(path.c_str(), O_RDONLY), &byte, 1) != 0) fail("the pipe did not end");
}

void perform(const char* program, const std::string& step, const std::string& operand) {
  const int number = static_cast<int>(std::strtol(operand.c_str(), nullptr, 10));
  const char letter = static_cast<char>('a' + std::stoi(rank) % 26);
  if (step == "init") return init();
  if (step == "barrier") return static_cast<void>(demand("cmd=barrier_in"));
  if (step == "finalize") return static_cast<void>(demand("cmd=finalize"));
  if (step == "ask") return write_all(STDOUT_FILENO, ask(operand));
  if (step == "tell") return tell(operand);
  if (step == "pipeline") return pipeline(number);
  if (step == "spawn") return spawn(program, number);
  if (step == "say") return write_all(STDOUT_FILENO, operand + '\n');
  if (step == "exit") std::_Exit(number);
  if (step == "raise") return static_cast<void>(std::signal(number, SIG_DFL), std::raise(number));
  if (step == "hang-up") return static_cast<void>(::close(pmi_fd));
  if (step == "pause") return static_cast<void>(::pause());
  if (step == "await-end") return await_end(operand);
  if (step == "hold") return static_cast<void>(::open(operand.c_str(), O_WRONLY));
  if (step == "bytes") return write_all(STDOUT_FILENO, std::string(number, letter) + '\n');
  if (step != "lines") fail("unknown step " + step);
  for (int i = 0; i < number; ++i) std::puts(std::string(76, letter).c_str());
}

}  // namespace

int main(int argc, char** argv) {
  pmi_fd = static_cast<int>(std::strtol(std::getenv("PMI_FD"), nullptr, 10));
  rank = std::getenv("PMI_RANK");
  for (int i = 1; i < argc; ++i) {
    std::string step = argv[i];
    if (step[1] == '=') {
      if (step.substr(0, 1) != rank) continue;
      step.erase(0, 2);
    }
    const auto colon = step.find(':');
    perform(argv[0], step.substr(0, colon), colon == std::string::npos ? "" : step.substr(colon + 1));
  }
}
