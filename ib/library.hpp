#pragma once

#include <infiniband/verbs.h>

#include <memory>
#include <string_view>

namespace weft::ib {

/// A shared library that stays loaded for good. Both calls throw `std::runtime_error`.
class SharedLibrary {
 public:
  explicit SharedLibrary(const char* name);
  [[nodiscard]] void* find(const char* symbol) const;

 private:
  void* handle_;
};

// clang-format off
#define WEFT_VERBS(X)                                                                                               \
  X(ack_async_event) X(ack_cq_events) X(alloc_pd) X(close_device) X(create_comp_channel) X(create_cq) X(create_qp) \
  X(create_srq) X(dealloc_pd) X(dereg_mr) X(destroy_comp_channel) X(destroy_cq) X(destroy_qp) X(destroy_srq)       \
  X(event_type_str) X(fork_init) X(free_device_list) X(get_async_event) X(get_cq_event) X(get_device_list)         \
  X(is_fork_initialized) X(modify_qp) X(open_device) X(port_state_str) X(query_device) X(query_pkey) X(query_port) \
  X(create_ah) X(destroy_ah) X(modify_srq) X(reg_mr_iova2) X(wc_status_str)
// clang-format on

/// What libibverbs exports. The calls of the data path are inline in its header, and go straight to the provider.
struct Verbs {
  static constexpr const char* file = "libibverbs.so.1";

  SharedLibrary library{file};
// NOLINTNEXTLINE(bugprone-macro-parentheses): it declares a member of that name
#define WEFT_FIND(name) decltype(&ibv_##name) name = reinterpret_cast<decltype(name)>(library.find("ibv_" #name));
  WEFT_VERBS(WEFT_FIND)
#undef WEFT_FIND
  decltype(&_ibv_query_gid_table) query_gid_table =
      reinterpret_cast<decltype(query_gid_table)>(library.find("_ibv_query_gid_table"));
};

/// Loads the library on first use. Throws if it is missing or too old.
const Verbs& verbs();

// NOLINTBEGIN(bugprone-exception-escape): whoever has an object has loaded the library
struct Release {
  void operator()(ibv_device** list) const noexcept { verbs().free_device_list(list); }
  void operator()(ibv_context* context) const noexcept;
  void operator()(ibv_comp_channel* channel) const noexcept;
  void operator()(ibv_pd* domain) const noexcept { verbs().dealloc_pd(domain); }
  void operator()(ibv_mr* region) const noexcept { verbs().dereg_mr(region); }
  void operator()(ibv_ah* handle) const noexcept { verbs().destroy_ah(handle); }
  void operator()(ibv_cq* queue) const noexcept { verbs().destroy_cq(queue); }
  void operator()(ibv_srq* queue) const noexcept { verbs().destroy_srq(queue); }
  void operator()(ibv_qp* pair) const noexcept { verbs().destroy_qp(pair); }
};
// NOLINTEND(bugprone-exception-escape)

template <class Object>
using Owned = std::unique_ptr<Object, Release>;

/// Throws `error`, with what to do about it where that is known.
[[noreturn]] void fail_verb(int error, std::string_view doing);

/// Owns what a verb has made, or throws its `errno`.
template <class Object>
Owned<Object> own(Object* made, std::string_view doing) {
  if (!made) fail_verb(errno, doing);
  return Owned<Object>{made};
}

/// For a verb that returns its error.
inline void check_verb(int error, std::string_view doing) {
  if (error != 0) fail_verb(error, doing);
}

// These two have descriptors. Reading their events never blocks, and a forked child closes them.
Owned<ibv_context> open_context(ibv_device& device);
Owned<ibv_comp_channel> open_completion_channel(ibv_context& context);

/// RLIMIT_MEMLOCK, which every queue and registration counts against unless the process has CAP_IPC_LOCK.
std::size_t lockable_bytes() noexcept;

}  // namespace weft::ib
