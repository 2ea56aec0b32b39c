#pragma once

#include <mpi.h>

#include <array>
#include <memory>
#include <optional>
#include <span>
#include <tuple>
#include <variant>
#include <weft/handles.hpp>
#include <weft/request.hpp>

#include "api/mpi/transfer.hpp"

// An MPI_Request is one of:
//   a multiple of 64    the engine's own handle, or MPI_REQUEST_NULL, which is below every address
//   that plus 1         the engine's handle for a send that is done
//   2                   a receive from MPI_PROC_NULL
//   an address plus 4   a Compound

namespace weft::mpi {

/// A request that is more than one of the engine's: a persistent one, or a send and a receive together.
struct Compound {
  /// What MPI_Start does.
  struct Plan {
    Communicator on;
    std::variant<Outgoing, Incoming> transfer;
    SendMode mode = SendMode::standard;
    DatatypeReference type;
  };

  std::optional<Plan> plan{};
  MPI_Request current = MPI_REQUEST_NULL;  ///< Gives the status. It is no Compound, and null while inactive.
  std::unique_ptr<std::byte[]> copy{};     ///< What `send` reads, if not the user's buffer.
  Request send{};                          ///< Must be done too.
};

inline constexpr std::uintptr_t compound_mark = 4;
inline constinit AddressFilter<alignof(std::max_align_t)> compounds;

inline MPI_Request receive_from_nobody() noexcept { return reinterpret_cast<MPI_Request>(2); }
inline MPI_Request to_mpi(Request request) noexcept { return reinterpret_cast<MPI_Request>(request.release()); }
inline MPI_Request to_mpi(std::unique_ptr<Compound> compound) noexcept {
  compounds.add(compound.get());
  return reinterpret_cast<MPI_Request>(bits(compound.release()) + compound_mark);
}

inline Request::Handle to_engine(MPI_Request request) noexcept { return Request::Handle{bits(request)}; }

/// Whether it is one request of the engine, which `to_engine` then gives.
inline bool is_ordinary(MPI_Request request) noexcept {
  if (bits(request) % 64 != 0) return bits(request) % 64 == 1;
  return bits(request) >= first_user_handle && operation_addresses.may_hold(request);
}

inline Compound* as_compound(MPI_Request request) noexcept {
  if (bits(request) % alignof(Compound) != compound_mark || bits(request) < first_user_handle) return nullptr;
  return reinterpret_cast<Compound*>(bits(request) - compound_mark);
}

/// Makes a request null, and returns its Compound if it has one.
inline std::unique_ptr<Compound> take_compound(MPI_Request& request) noexcept {
  std::unique_ptr<Compound> compound{as_compound(std::exchange(request, MPI_REQUEST_NULL))};
  if (compound) compounds.remove(compound.get());
  return compound;
}

/// The engine's request for a handle that stays somebody else's.
class Borrowed {
 public:
  explicit Borrowed(Request::Handle handle) noexcept : request_{handle} {}
  Borrowed(const Borrowed&) = delete;
  ~Borrowed() { std::ignore = request_.release(); }

  const Request* operator->() const noexcept { return &request_; }

 private:
  Request request_;
};

/// Throws unless the handle has one of the forms above, and names an object if it is an address. What follows takes
/// only handles that have passed. One of the engine's may still be stale, and is then a request that has failed.
void check_request(MPI_Request request, const char* name = "request");

[[gnu::cold]] Error stale_request();

/// An array argument, whose elements are not checked yet.
inline std::span<MPI_Request> checked_array(int count, MPI_Request* array, const char* count_name = "count") {
  if (count < 0) fail(MPI_ERR_COUNT, "{} is {}, which is negative", count_name, count);
  if (count > 0) required(array, "array_of_requests");
  return {array, static_cast<std::size_t>(count)};
}

/// Neither null, nor persistent and not started.
bool is_active(MPI_Request request) noexcept;

/// The engine's requests that must be done for this one to be. The first gives the status. Either may be empty.
std::array<Request::Handle, 2> parts_of(MPI_Request request) noexcept;

/// Whether a wait would return at once. Makes no progress.
bool is_done(MPI_Request request) noexcept;

/// The status and the error of a request that is done, without consuming it.
std::optional<Error> inspect(MPI_Request request, MPI_Status* status);

/// Waits, fills in the status, and makes the request null, or inactive if it is persistent.
std::optional<Error> conclude(MPI_Request& request, MPI_Status* status);
std::optional<Error> conclude(Compound& pair, MPI_Status* status);

/// `conclude` as the last step of an MPI function: it calls the handler, and gives the value to return.
template <class Pending>
int conclude_and_raise(Pending& pending, MPI_Status* status, const char* function) {
  const std::optional<Error> error = conclude(pending, status);
  return error ? raise(function, MPI_COMM_NULL, *error) : MPI_SUCCESS;
}

/// The same for a request that `await` has found to have failed.
[[gnu::cold]] int raise_failure(Request::Handle failed, MPI_Status* status, const char* function);

/// The same, inline, for one request of the engine.
[[gnu::always_inline]] inline int await(Request request, MPI_Status* status, const char* function) {
  if (!status) {
    if (request.finish()) [[likely]]
      return MPI_SUCCESS;
  } else if (Envelope envelope; request.finish(&envelope)) [[likely]] {
    describe(status, envelope);
    return MPI_SUCCESS;
  }
  return raise_failure(request.release(), status, function);
}

/// The body of a blocking call, where `post` checks the arguments and starts the operation.
template <class Post>
int post_and_wait(MPI_Comm comm, MPI_Status* status, Post post, const char* function) {
  decltype(post()) pending{};
  if (const int error = guarded(comm, [&] { pending = post(); }, function)) return error;
  return conclude_and_raise(pending, status, function);
}

/// The body of a nonblocking call. After an error the request is null, so that waiting for it is harmless.
template <class Post>
int post_only(MPI_Comm comm, MPI_Request* request, Post post, const char* function) {
  const auto body = [&] {
    required(request, "request") = MPI_REQUEST_NULL;
    *request = post();
  };
  return guarded(comm, body, function);
}

}  // namespace weft::mpi
