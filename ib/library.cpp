#include "ib/library.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/resource.h>

#include <stdexcept>

#include "core/os/fd.hpp"

namespace weft::ib {
namespace {

void make_nonblocking(int descriptor) {
  detail::check(::fcntl(descriptor, F_SETFL, ::fcntl(descriptor, F_GETFL) | O_NONBLOCK), "fcntl");
}

}  // namespace

SharedLibrary::SharedLibrary(const char* name) : handle_{::dlopen(name, RTLD_NOW)} {
  if (!handle_) throw std::runtime_error{::dlerror()};
}

void* SharedLibrary::find(const char* symbol) const {
  void* found = ::dlsym(handle_, symbol);
  if (!found) throw std::runtime_error{fmt::format("a library is too old ({})", ::dlerror())};
  return found;
}

const Verbs& verbs() {
  static const Verbs loaded = [] {
    Verbs made;
    // This hides all that is registered from a child, so that a fork cannot move it from under the adapter. It does so
    // even where the kernel copies pinned pages, and would there take the user's buffers away for nothing.
    if (made.is_fork_initialized() == IBV_FORK_DISABLED) made.fork_init();
    return made;
  }();
  return loaded;
}

// NOLINTBEGIN(bugprone-exception-escape): as in the header
void Release::operator()(ibv_context* context) const noexcept {
  const auto lock = detail::exclude_fork();
  detail::close_in_children(context->cmd_fd, false);
  detail::close_in_children(context->async_fd, false);
  verbs().close_device(context);
}

void Release::operator()(ibv_comp_channel* channel) const noexcept {
  const auto lock = detail::exclude_fork();
  detail::close_in_children(channel->fd, false);
  verbs().destroy_comp_channel(channel);
}
// NOLINTEND(bugprone-exception-escape)

void fail_verb(int error, std::string_view doing) {
  std::string what{doing};
  if (error == ENOMEM && lockable_bytes() != RLIM_INFINITY)
    what += fmt::format(" with RLIMIT_MEMLOCK (ulimit -l) at {} KiB", lockable_bytes() >> 10);
  throw std::system_error{error, std::system_category(), what};
}

Owned<ibv_context> open_context(ibv_device& device) {
  const auto lock = detail::exclude_fork();
  auto context = own(verbs().open_device(&device), fmt::format("opening {}", device.name));
  detail::close_in_children(context->cmd_fd, true);
  detail::close_in_children(context->async_fd, true);
  make_nonblocking(context->async_fd);
  return context;
}

Owned<ibv_comp_channel> open_completion_channel(ibv_context& context) {
  const auto lock = detail::exclude_fork();
  auto channel = own(verbs().create_comp_channel(&context), "making a completion channel");
  detail::close_in_children(channel->fd, true);
  make_nonblocking(channel->fd);
  return channel;
}

std::size_t lockable_bytes() noexcept {
  rlimit limit{};
  ::getrlimit(RLIMIT_MEMLOCK, &limit);
  return limit.rlim_cur;
}

}  // namespace weft::ib
