// A farm counts primes. Workers come and go with no launcher, and the task of one that dies goes to another.
//
//   task_farm                       hands out the tasks; prints its address, and at the end the count
//   task_farm ADDRESS [PAUSE_MS]    works, with a pause in each task that leaves you time to kill it

#include <chrono>
#include <deque>
#include <iostream>
#include <string>
#include <thread>
#include <weft/weft.hpp>

namespace {

constexpr weft::Tag task_tag{1};
constexpr weft::Tag result_tag{2};
constexpr int tasks = 20;
constexpr int numbers_per_task = 5000;

int count_primes(int task) {
  int primes = 0;
  for (int number = task * numbers_per_task; number < (task + 1) * numbers_per_task; ++number) {
    bool prime = number > 1;
    for (int factor = 2; prime && factor * factor <= number; ++factor) prime = number % factor != 0;
    if (prime) ++primes;
  }
  return primes;
}

/// Its tasks are all user code of one worker, so they need no lock.
class Farm {
 public:
  explicit Farm(const weft::Context& context) : worker_{context} {
    for (int task = 0; task < tasks; ++task) waiting_.push_back(task);
  }

  int run() {
    std::cout << listener_.address() << '\n' << std::flush;
    worker_.run(recruit());
    return primes_;
  }

 private:
  weft::Task<> recruit() {
    for (;;) {
      const weft::Result<weft::Connection> hand = co_await weft::result_of(listener_.next_client());
      if (finished_ == tasks) co_return;
      idle_.push_back(*hand);
      hand_out();
    }
  }

  void hand_out() {
    for (; !waiting_.empty() && !idle_.empty(); waiting_.pop_front(), idle_.pop_front())
      worker_.spawn(supervise(idle_.front(), waiting_.front())).detach();
  }

  weft::Task<> supervise(weft::Connection hand, int task) {
    try {
      int primes = 0;
      co_await hand.send(weft::one(task), task_tag);
      co_await worker_.receive(weft::one(primes), result_tag, {.from = hand});
      primes_ += primes;
      idle_.push_back(std::move(hand));
      if (++finished_ == tasks) listener_.close();
    } catch (const std::system_error& error) {
      std::cout << "task " << task << " is handed out again: " << error.what() << '\n' << std::flush;
      waiting_.push_back(task);
    }
    hand_out();
  }

  weft::Worker worker_;
  weft::Listener listener_ = worker_.listen("127.0.0.1:0");
  std::deque<int> waiting_;
  std::deque<weft::Connection> idle_;
  int finished_ = 0;
  int primes_ = 0;
};

void work(const weft::Context& context, const std::string& address, std::chrono::milliseconds pause) {
  const weft::Worker worker{context};
  const weft::Connection farm = worker.connect(address);
  for (int task = 0;;) {
    const weft::Result<weft::Envelope> got = worker.receive(weft::one(task), task_tag, {.from = farm}).result();
    if (got.error() == weft::Errc::peer_closed) return;  // The farm is done.
    if (!got) throw std::system_error{got.error()};
    std::cout << "working on task " << task << '\n' << std::flush;
    std::this_thread::sleep_for(pause);
    const int primes = count_primes(task);
    farm.send(weft::one(primes), result_tag).wait();
  }
}

}  // namespace

int main(int argc, char** argv) try {
  const weft::Context context;
  if (argc == 1) {
    const int primes = Farm{context}.run();
    std::cout << primes << " primes below " << tasks * numbers_per_task << '\n';
  } else {
    work(context, argv[1], std::chrono::milliseconds{argc > 2 ? std::stoi(argv[2]) : 0});
  }
} catch (const std::exception& error) {
  std::cerr << "task_farm: " << error.what() << '\n';
  return 1;
}
