#include "api/tools/mpiexec/output.hpp"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <termios.h>
#include <unistd.h>

#include <climits>
#include <cstdlib>

#include "api/tools/mpiexec/channel.hpp"

namespace weft::mpiexec {
namespace {

constexpr std::size_t read_bytes = 64 << 10;
constexpr std::size_t backlog_limit_bytes = 256 << 10;
// Enough to empty the largest pipe, yet an end even if a process that cannot be killed keeps writing.
constexpr int last_reads = 64;

// Programs buffer by line only when they write to a terminal. These are scarce, so a pipe has to do when they run out.
Channel open_terminal_like(int terminal) {
  constexpr int flags = O_RDWR | O_NOCTTY | O_CLOEXEC;
  Fd master{::posix_openpt(flags)};
  Fd slave{master && ::unlockpt(master.get()) == 0 ? ::ioctl(master.get(), TIOCGPTPEER, flags) : -1};
  termios modes{};
  if (!slave || ::tcgetattr(slave.get(), &modes) != 0) return open_pipe();
  modes.c_oflag &= ~OPOST;
  ::tcsetattr(slave.get(), TCSANOW, &modes);
  if (winsize size{}; ::ioctl(terminal, TIOCGWINSZ, &size) == 0) ::ioctl(slave.get(), TIOCSWINSZ, &size);
  return {std::move(master), std::move(slave)};
}

bool is_regular_file(int fd) {
  struct stat info{};
  return ::fstat(fd, &info) == 0 && S_ISREG(info.st_mode);
}

// O_NONBLOCK would change the descriptor for everyone who shares it. A pipe that polls writable takes PIPE_BUF bytes
// without blocking, and in one piece.
std::string_view writable_part(int fd, std::string_view text) {
  pollfd target{fd, POLLOUT, 0};
  if (::poll(&target, 1, 0) <= 0) return {};
  text = text.substr(0, PIPE_BUF);
  const std::size_t whole_lines = text.rfind('\n') + 1;
  return whole_lines != 0 ? text.substr(0, whole_lines) : text;
}

}  // namespace

Output::Output(int target, bool tagged)
    : target_{target},
      tagged_{tagged},
      is_terminal_{::isatty(target) != 0},
      is_file_{is_regular_file(target)},
      merger_{tagged || is_terminal_} {}

Fd Output::open(const std::string& rank_name, bool alone) {
  // A debugger or an editor needs the terminal itself.
  if (alone && is_terminal_ && !tagged_) return Fd{checked(::fcntl(target_, F_DUPFD_CLOEXEC, 0), "share the terminal")};
  auto [read_end, write_end] = is_terminal_ ? open_terminal_like(target_) : open_pipe();
  if (error_ == 0) {
    checked(::fcntl(read_end.get(), F_SETFL, O_NONBLOCK), "set up a pipe");
    poller_.add(read_end.get(), next_key_);
    merger_.open(next_key_, tagged_ ? fmt::format("[{}] ", rank_name) : "");
    sources_.emplace(next_key_++, std::move(read_end));
  }
  return std::move(write_end);
}

bool Output::is_congested() { return merger_.merged().size() >= backlog_limit_bytes; }

std::array<pollfd, 2> Output::interests() {
  return {{{is_congested() ? -1 : poller_.fd(), POLLIN, 0}, {is_flushed() ? -1 : target_, POLLOUT, 0}}};
}

Time Output::pump(Time now, bool ranks_have_written) {
  if (is_congested()) merger_.restart_waits(now);
  if (ranks_have_written) {
    for (const epoll_event& event : poller_.ready()) read_from(event.data.u64, now);
  }
  const Time next = merger_.advance(now);
  write_out();
  // The ranks now find their output closed, as they would in a plain pipeline.
  while (error_ != 0 && !sources_.empty()) close(sources_.begin()->first, now);
  return is_congested() ? never : next;
}

void Output::finish(Time now) {
  while (!sources_.empty()) {
    const LineMerger::Key key = sources_.begin()->first;
    for (int i = 0; i < last_reads && read_from(key, now); ++i) continue;
    if (sources_.contains(key)) close(key, now);
  }
  write_out();
}

void Output::say(std::string_view message) {
  merger_.say(fmt::format("mpiexec: {}", message));
  write_out();
}

/// Whether there may be more to read.
bool Output::read_from(LineMerger::Key key, Time now) {
  std::array<char, read_bytes> buffer;
  const ssize_t size = ::read(sources_.at(key).get(), buffer.data(), buffer.size());
  if (size > 0) {
    merger_.feed(key, {buffer.data(), static_cast<std::size_t>(size)}, now);
  } else if (size == 0 || errno != EAGAIN) {
    close(key, now);
  }
  return size > 0;
}

void Output::close(LineMerger::Key key, Time now) {
  poller_.remove(sources_.at(key).get());
  sources_.erase(key);
  merger_.close(key, now);
}

void Output::write_out() {
  std::string& merged = merger_.merged();
  std::string_view rest = merged;
  while (!rest.empty() && error_ == 0) {
    const std::string_view part = is_file_ ? rest : writable_part(target_, rest);
    if (part.empty()) break;
    const ssize_t written = ::write(target_, part.data(), part.size());
    if (written < 0 && errno != EAGAIN && errno != EINTR) error_ = errno;
    if (written <= 0) break;
    rest.remove_prefix(static_cast<std::size_t>(written));
  }
  merged.erase(0, error_ != 0 ? merged.size() : merged.size() - rest.size());
}

bool same_destination(int first, int second) {
  struct stat a{};
  struct stat b{};
  return ::fstat(first, &a) == 0 && ::fstat(second, &b) == 0 && a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

}  // namespace weft::mpiexec
