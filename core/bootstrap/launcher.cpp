#include "core/bootstrap/launcher.hpp"

#include <cstdlib>

#include "core/bootstrap/pmi_client.hpp"

namespace weft::detail {
namespace {

class NoLauncher final : public Launcher {
 public:
  void connect(Reactor&, std::function<void(Job)> done) override { done({}); }
  void publish(const std::string&, Done done) override { done(); }
  void look_up(int, std::function<void(std::optional<std::string>)> done) override { done(std::nullopt); }
  void barrier(Done done) override { done(); }
  void finalize(Done done) override { done(); }
  void abort(int) noexcept override {}
};

}  // namespace

std::unique_ptr<Launcher> find_launcher() {
  if (std::getenv("PMI_FD")) return PmiClient::from_environment();
  return std::make_unique<NoLauncher>();
}

}  // namespace weft::detail
