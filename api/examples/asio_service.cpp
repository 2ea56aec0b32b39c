// A service inside a Boost.Asio loop, on one thread: each call is answered when an Asio timer ends.
//
//   asio_service                 serves until SIGINT or SIGTERM, and prints its address
//   asio_service ADDRESS WORD    prints the echo of a word

#include <unistd.h>

#include <utility>  // Boost 1.74's Asio uses std::exchange without it.

#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/steady_timer.hpp>
#include <iostream>
#include <map>
#include <memory>
#include <string>
#include <weft/weft.hpp>

namespace {

namespace asio = boost::asio;
using boost::system::error_code;

constexpr weft::Handler echo{1};

/// All that joins a worker to the loop. Asio's waits are edge-triggered, so each drains the worker.
void watch(asio::posix::stream_descriptor& events, weft::Worker& worker) {
  events.async_wait(asio::posix::stream_descriptor::wait_read, [&](const error_code& error) {
    if (error) return;
    watch(events, worker);
    while (worker.progress()) {
    }
  });
}

weft::Task<> accept_clients(weft::Listener& listener, std::map<int, weft::Connection>& clients) {
  for (;;) {
    const weft::Connection client = co_await listener.next_client();
    if (!client.ending()) clients.emplace(client.id(), client);
  }
}

void serve(weft::Worker& worker) {
  std::map<int, weft::Connection> clients;
  asio::io_context loop;
  worker.on(echo, [&](weft::ActiveMessage message) {
    auto timer = std::make_shared<asio::steady_timer>(loop, std::chrono::milliseconds{5});
    timer->async_wait([timer, call = std::move(message)](const error_code&) mutable { call.reply(call.header()); });
  });
  worker.on_failure([&](const weft::PeerFailure& failure) { clients.erase(failure.rank); });
  weft::Listener listener = worker.listen("127.0.0.1:0");
  const weft::Future<void> accepting = worker.spawn(accept_clients(listener, clients));

  asio::posix::stream_descriptor events{loop, dup(worker.fd())};  // Asio closes what it is given.
  watch(events, worker);
  asio::signal_set signals{loop, SIGINT, SIGTERM};
  signals.async_wait([&](const error_code&, int) { loop.stop(); });
  std::cout << listener.address() << '\n' << std::flush;
  loop.run();
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 1 && argc != 3) throw std::invalid_argument{"give no arguments, or an address and a word"};
  const weft::Context context;
  weft::Worker worker{context};
  if (argc == 1) {
    serve(worker);
  } else {
    const weft::Connection service = worker.connect(argv[1]);
    std::cout << service.call<std::string>(echo, std::string_view{argv[2]}, {}).wait() << '\n';
  }
} catch (const std::exception& error) {
  std::cerr << "asio_service: " << error.what() << '\n';
  return 1;
}
