#include <mutex>
#include <weft/context.hpp>

#include "api/assembly.hpp"

namespace weft {
namespace {

using detail::Engine;

/// The process's running engine, or a new one. Without `settings`, a running one's will do.
std::shared_ptr<Engine> join(const Settings* settings) {
  // Never destroyed, as a Context may be made while statics are.
  static auto* const mutex = new std::mutex;
  static auto* const running = new std::weak_ptr<Engine>;
  const std::lock_guard lock{*mutex};
  if (auto engine = running->lock(); engine && engine->try_retain()) {
    if (!settings || *settings == engine->commons().settings) return engine;
    engine->release(detail::Service::Departure::orderly);
    detail::fail(Errc::bad_setting, "another Context of this process has other settings");
  }
  const Settings chosen = settings ? *settings : Settings::from_environment();
  detail::Environment environment = detail::system_environment(chosen);
  environment.launcher = detail::find_launcher(chosen);
  auto engine = Engine::start(chosen, std::move(environment));
  *running = engine;
  return engine;
}

}  // namespace

Context::Context() : Context{join(nullptr)} {}

Context::Context(const Settings& settings) : Context{join(&settings)} {}

std::string_view version() noexcept { return WEFT_VERSION; }

}  // namespace weft
