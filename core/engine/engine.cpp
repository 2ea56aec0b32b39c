#include "core/engine/engine.hpp"

#include <fmt/core.h>
#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <boost/algorithm/string/case_conv.hpp>
#include <boost/tokenizer.hpp>
#include <cstdio>

#include "core/base/delay.hpp"
#include "core/base/spelling.hpp"
#include "core/os/log.hpp"
#include "core/os/signals_blocked.hpp"
#include "core/wait/user_code.hpp"

namespace weft::detail {
namespace {

std::vector<Commons::Choice> choose_transports(const std::string& setting,
                                               std::vector<std::unique_ptr<Transport>> all) {
  std::vector<std::string> known;
  known.reserve(all.size());
  for (const auto& transport : all) known.emplace_back(transport->name());
  const std::string text = boost::to_lower_copy(setting);
  const boost::tokenizer words{text, boost::char_separator<char>{", \t"}};
  const std::vector<std::string> wanted{words.begin(), words.end()};
  for (const std::string& name : wanted) {
    if (std::ranges::find(known, name) == known.end())
      fail(Errc::bad_setting, fmt::format("WEFT_TRANSPORTS names \"{}\", which is not a transport; did you mean {}?",
                                          name, nearest(name, known)));
  }
  std::vector<Commons::Choice> choices;
  for (auto& transport : all) {
    const bool allowed = wanted.empty() || std::ranges::find(wanted, transport->name()) != wanted.end();
    choices.push_back({.transport = std::move(transport), .allowed = allowed});
  }
  return choices;
}

Commons make_commons(const Settings& settings, Environment& environment) {
  settings.check();
  if (settings.delay_seed != 0 && !delays_compiled_in())
    fail(Errc::bad_setting, "WEFT_DELAY_SEED needs a build with the CMake option WEFT_HANDSHAKE_DELAYS");
  return {.settings = settings,
          .membarrier = environment.membarrier,
          .clock = environment.clock,
          .transports = choose_transports(settings.transports, std::move(environment.transports)),
          .spare_credit = static_cast<std::int64_t>(settings.credit_pool_bytes),
          .match_ids = {}};
}

}  // namespace

Engine::Engine(const Settings& settings, Environment& environment)
    : commons_{new Commons{make_commons(settings, environment)}},
      workers_{commons_},
      service_{*commons_, workers_, std::move(environment.launcher), std::move(environment.network)} {}

std::shared_ptr<Engine> Engine::start(const Settings& settings, Environment environment) {
  // In a forked child the engine's threads and mappings are gone, and what is left cannot be taken apart.
  std::shared_ptr<Engine> engine{new Engine{settings, environment}, [](Engine* ended) {
                                   if (!ended->forked()) delete ended;
                                 }};
  try {
    while (!engine->service_.joined()) engine->service_.turn(true);
  } catch (const std::exception& error) {
    // Unwinding hangs up on the launcher, and Hydra then kills this rank before the program can report the error.
    if (engine->job().size > 1) {
      warn(fmt::format("rank {} cannot join its job: {}", engine->job().rank, error.what()));
      Launcher::let_output_drain();
    }
    throw;
  }
  const SignalsBlocked blocked;
  engine->thread_ = std::thread{&Engine::serve, engine.get()};
  return engine;
}

void Engine::serve() noexcept {
  pthread_setname_np(pthread_self(), "weft-service");
  try {
    while (!service_.stopped()) service_.turn(true);
  } catch (const std::exception& error) {
    // With its launcher gone, nobody else would end this rank.
    warn(fmt::format("rank {} ends: {}", job().rank, error.what()));
    ::_exit(1);
  }
}

bool Engine::try_retain() noexcept {
  int count = contexts_.load();
  while (count != 0 && !contexts_.compare_exchange_weak(count, count + 1)) {
  }
  return count != 0 && !forked();
}

void Engine::release(Service::Departure how) noexcept {
  if (forked() || contexts_.fetch_sub(1) != 1) return;
  service_.leave(how);
  thread_.join();
  for (WorkerCore* worker : workers_.made_after(0)) abandon_user_code(*worker);
}

void Engine::abort(int status) noexcept {
  std::fflush(nullptr);
  if (!forked()) service_.abort(status);
  constexpr int status_bits = 0xff;
  ::_exit(status != 0 && (status & status_bits) == 0 ? 1 : status);
}

std::vector<Capability> Engine::capabilities() const {
  std::vector<Capability> all;
  for (const auto& choice : commons_->transports) {
    const std::size_t first = all.size();
    choice.transport->describe(all);
    if (!choice.allowed) all[first] = {.name = all[first].name, .used = false, .reason = "left out by WEFT_TRANSPORTS"};
  }
  const Membarrier& membarrier = commons_->membarrier;
  all.push_back(
      {.name = "membarrier",
       .used = membarrier.host,
       .reason = membarrier.host ? "a lone thread takes no lock, and a busy ring needs no fence" : membarrier.reason});
  return all;
}

}  // namespace weft::detail
