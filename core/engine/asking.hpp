#pragma once

#include <functional>
#include <future>
#include <memory>
#include <optional>

#include "core/engine/engine.hpp"

// How an application's thread has the service thread do something. All of these throw `Errc::closed` once the engine
// is shutting down.

namespace weft::detail {

/// `errand` must not block or throw.
inline void hand_to(Engine& engine, Errands::Errand errand) {
  if (engine.forked() || !engine.service().run(std::move(errand)))
    fail(Errc::closed, "cannot listen, accept, connect or spawn");
}

/// Has the service thread make a call, and waits for what it returns or throws.
template <class Call>
auto ask(Engine& engine, Call call) {
  std::optional<decltype(call(engine.service()))> value;
  std::exception_ptr exception;
  const auto done = std::make_shared<std::promise<void>>();
  hand_to(engine, [&, done] {
    // An exception's count of references is hidden from ThreadSanitizer, so this thread lets go of it before it tells.
    try {
      value.emplace(call(engine.service()));
    } catch (...) {
      exception = std::current_exception();
    }
    done->set_value();
  });
  done->get_future().wait();
  if (exception) std::rethrow_exception(exception);
  return *std::move(value);
}

/// Waits for the answer that a member of Launcher gives to its handler.
template <class Answer>
Answer ask_launcher(Engine& engine, void (Launcher::*question)(const std::function<void(Answer)>&)) {
  const auto promise = std::make_shared<std::promise<Answer>>();
  auto answer = promise->get_future();
  hand_to(engine, [promise, question, &service = engine.service()] {
    (service.launcher().*question)([promise](Answer told) { promise->set_value(std::move(told)); });
  });
  return answer.get();
}

}  // namespace weft::detail
