#include "api/mpi/request.hpp"

#include <weft/error.hpp>

#include "api/mpi/errhandler.hpp"

namespace weft::mpi {

namespace {

/// The status and the error of an engine's request that is done. To MPI, a cancelled one has succeeded.
std::optional<Error> outcome(Request::Handle handle, MPI_Status* status) {
  const Borrowed request{handle};
  std::optional<Failure> failure = request->failure();
  if (!failure) {
    describe(status, request->envelope());
    return std::nullopt;
  }
  if (is_stale(handle)) return stale_request();
  const bool cancelled = failure->code == Errc::cancelled;
  // The engine's own words would show the tag as it travels.
  if (const Envelope& sent = failure->envelope; failure->code == Errc::truncated)
    failure->message = fmt::format("rank {} sent {} bytes with tag {}, but the receive's count makes room for only {}",
                                   sent.source, sent.size, from_tag(sent.tag), failure->received);
  failure->envelope.size = failure->received;
  describe(status, failure->envelope, cancelled);
  if (cancelled) return std::nullopt;
  return Error{class_of(failure->code), failure->message, std::static_pointer_cast<ErrorSink>(failure->attachment)};
}

std::optional<Error> consume(Request request, MPI_Status* status) {
  Envelope envelope;
  if (!request.finish(&envelope)) return outcome(request.handle(), status);
  describe(status, envelope);
  return std::nullopt;
}

/// Fills in the status of a request that has none of the engine's behind it, and says whether this is one.
bool describe_trivial(MPI_Request request, MPI_Status* status) noexcept {
  if (is_ordinary(request)) return false;
  if (request == MPI_REQUEST_NULL)
    describe_empty(status);
  else
    describe(status, from_nobody);
  return true;
}

MPI_Request current_of(MPI_Request request) noexcept {
  const Compound* compound = as_compound(request);
  return compound ? compound->current : request;
}

std::optional<Error> conclude_single(MPI_Request& request, MPI_Status* status) {
  const MPI_Request taken = std::exchange(request, MPI_REQUEST_NULL);
  if (describe_trivial(taken, status)) return std::nullopt;
  return consume(Request{to_engine(taken)}, status);
}

}  // namespace

void check_request(MPI_Request request, const char* name) {
  if (is_ordinary(request) || request == MPI_REQUEST_NULL || request == receive_from_nobody()) return;
  if (const Compound* compound = as_compound(request); !compound || !compounds.may_hold(compound))
    fail(MPI_ERR_REQUEST, "{} is {}, which is invalid or has been freed", name, static_cast<const void*>(request));
}

Error stale_request() { return Error{MPI_ERR_REQUEST, "the request has been completed or freed already"}; }

bool is_active(MPI_Request request) noexcept { return current_of(request) != MPI_REQUEST_NULL; }

std::array<Request::Handle, 2> parts_of(MPI_Request request) noexcept {
  const Compound* compound = as_compound(request);
  const MPI_Request current = current_of(request);
  return {is_ordinary(current) ? to_engine(current) : Request::empty_handle,
          compound ? compound->send.handle() : Request::empty_handle};
}

bool is_done(MPI_Request request) noexcept {
  return std::ranges::all_of(parts_of(request), [](Request::Handle part) {
    return !Request::is_operation(part) || Borrowed { part } -> done();
  });
}

std::optional<Error> inspect(MPI_Request request, MPI_Status* status) {
  const auto [first, send] = parts_of(request);
  if (!describe_trivial(current_of(request), status))
    if (std::optional<Error> error = outcome(first, status)) return error;
  return outcome(send, nullptr);
}

std::optional<Error> conclude(MPI_Request& request, MPI_Status* status) {
  Compound* compound = as_compound(request);
  if (!compound) return conclude_single(request, status);
  if (compound->plan) return conclude_single(compound->current, status);
  return conclude(*take_compound(request), status);
}

std::optional<Error> conclude(Compound& pair, MPI_Status* status) {
  std::optional<Error> error = conclude_single(pair.current, status);
  std::optional<Error> send_error = consume(std::move(pair.send), nullptr);
  return error ? error : send_error;
}

int raise_failure(Request::Handle failed, MPI_Status* status, const char* function) {
  MPI_Request request = to_mpi(Request{failed});
  return conclude_and_raise(request, status, function);
}

}  // namespace weft::mpi
