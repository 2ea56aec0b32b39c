// A key-value server, and a client that works on all its keys side by side. No launcher is needed.
//
//   key_value                           serves until it is killed, and prints its address
//   key_value ADDRESS KEY[=VALUE]...    stores each value, and prints what each key then holds

#include <iostream>
#include <map>
#include <string>
#include <vector>
#include <weft/weft.hpp>

namespace {

// The header of each is the key. A value may have any length.
constexpr weft::Handler store{1};
constexpr weft::Handler fetch{2};

std::string key_of(const weft::ActiveMessage& message) {
  return {reinterpret_cast<const char*>(message.header().data()), message.header().size()};
}

void serve(const weft::Context& context) {
  std::map<std::string, std::string> table;
  std::map<int, weft::Connection> clients;
  weft::Worker worker{context};

  worker.on(store, [&](weft::ActiveMessage message) -> weft::Task<> {
    std::string value(message.size(), '\0');
    const weft::Result<weft::Envelope> got = co_await weft::result_of(message.receive(value));
    if (!got) co_return;  // The client has died.
    table[key_of(message)] = std::move(value);
    message.reply();
  });
  worker.on(fetch, [&](weft::ActiveMessage& message) {
    // A call that gets no reply fails with `declined`.
    if (const auto found = table.find(key_of(message)); found != table.end()) message.reply(found->second);
  });
  worker.on_failure([&](const weft::PeerFailure& failure) { clients.erase(failure.rank); });

  weft::Listener listener = worker.listen("127.0.0.1:0");
  std::cout << listener.address() << '\n' << std::flush;
  worker.run([&]() -> weft::Task<> {
    for (;;) {
      const weft::Connection client = co_await listener.next_client();
      if (!client.ending()) clients.emplace(client.id(), client);
    }
  });
}

weft::Task<std::string> handle(const weft::Connection& server, const std::string& word) {
  const std::size_t equals = word.find('=');
  const std::string key = word.substr(0, equals);
  if (equals != std::string::npos) {
    const std::string value = word.substr(equals + 1);
    co_await server.call(store, key, value, {});
  }
  const weft::Result<std::string> value = co_await weft::result_of(server.call<std::string>(fetch, key, {}));
  co_return key + (value.error() == weft::Errc::declined ? " is not set" : " is " + *value);
}

void ask(const weft::Context& context, const std::string& address, const std::vector<std::string>& words) {
  weft::Worker worker{context};
  worker.run([&]() -> weft::Task<> {
    const weft::Connection server = co_await worker.dial(address);
    std::vector<weft::Task<std::string>> tasks;
    tasks.reserve(words.size());
    for (const std::string& word : words) tasks.push_back(handle(server, word));
    const std::vector<std::string> lines = co_await weft::when_all(tasks);
    for (const std::string& line : lines) std::cout << line << '\n';
  });
}

}  // namespace

int main(int argc, char** argv) try {
  const weft::Context context;
  if (argc == 1) {
    serve(context);
  } else {
    ask(context, argv[1], {argv + 2, argv + argc});
  }
} catch (const std::exception& error) {
  std::cerr << "key_value: " << error.what() << '\n';
  return 1;
}
