#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>
#include <weft/export.hpp>
#include <weft/settings.hpp>

namespace weft {

namespace detail {
class Engine;
class GroupAccess;
}  // namespace detail

/// One mechanism that Weft can use, and whether it does here.
struct Capability {
  std::string name;
  bool used = false;
  std::string reason;
};

/// What a launcher may know beyond the job's ranks.
struct LaunchFacts {
  std::optional<int> program{};        ///< Which of the job's commands started this process, from 0.
  std::optional<int> universe_size{};  ///< How many processes it has room for, those of the job included.
};

/// The process's presence in its job: under a launcher one of its ranks, and otherwise rank 0 of 1. Contexts of one
/// process that live at the same time share that presence.
class WEFT_API Context {
 public:
  /// Joins the job, with the settings of the `WEFT_*` variables. Throws `std::system_error`.
  Context();
  explicit Context(const Settings& settings);

  /// The last Context of a process shuts it down: it delivers what was sent, waits for the job's other ranks to get
  /// this far, and fails what is still pending. If an exception is unwinding it, it waits for nobody, and its peers see
  /// a failure.
  ~Context();

  Context(Context&& other) noexcept;
  Context& operator=(Context&& other) noexcept;

  [[nodiscard]] int rank() const noexcept;
  [[nodiscard]] int size() const noexcept;
  [[nodiscard]] const Settings& settings() const noexcept;

  /// Asks the launcher, and waits for its answer.
  [[nodiscard]] LaunchFacts launch_facts() const;

  /// The transports and kernel mechanisms in use, and why the others are not.
  [[nodiscard]] std::vector<Capability> capabilities() const;

  /// Ends every process of the job, with `status` as its exit status. A message that is not empty goes to stderr.
  [[noreturn]] void abort(int status, std::string_view message = {}) const noexcept;

 private:
  friend class detail::GroupAccess;
  explicit Context(std::shared_ptr<detail::Engine> engine) noexcept;

  std::shared_ptr<detail::Engine> engine_;
  int exceptions_at_start_ = 0;
};

/// The library's version, as "major.minor.patch".
WEFT_API std::string_view version() noexcept;

}  // namespace weft
