#include <exception>
#include <weft/context.hpp>

#include "core/engine/asking.hpp"
#include "core/os/log.hpp"

// The public constructors assemble an engine from the transports, and are therefore in api/.

namespace weft {

Context::Context(std::shared_ptr<detail::Engine> engine) noexcept
    : engine_{std::move(engine)}, exceptions_at_start_{std::uncaught_exceptions()} {}

Context::~Context() {
  using Departure = detail::Service::Departure;
  if (engine_)
    engine_->release(std::uncaught_exceptions() > exceptions_at_start_ ? Departure::abrupt : Departure::orderly);
}

Context::Context(Context&& other) noexcept : Context{std::move(other.engine_)} {}

Context& Context::operator=(Context&& other) noexcept {
  const Context old{std::exchange(engine_, std::move(other.engine_))};
  return *this;
}

int Context::rank() const noexcept { return engine_->job().rank; }

int Context::size() const noexcept { return engine_->job().size; }

const Settings& Context::settings() const noexcept { return engine_->commons().settings; }

LaunchFacts Context::launch_facts() const { return detail::ask_launcher(*engine_, &detail::Launcher::describe); }

std::vector<Capability> Context::capabilities() const { return engine_->capabilities(); }

void Context::abort(int status, std::string_view message) const noexcept {
  if (!message.empty()) detail::warn(message);
  engine_->abort(status);
}

}  // namespace weft
