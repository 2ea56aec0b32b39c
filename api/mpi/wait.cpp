// The calls on one request.

#include "twins/wait.inc"
#include "api/mpi/outbox.hpp"
#include "api/mpi/request.hpp"

using namespace weft::mpi;
using weft::Request;

namespace {

void check_not_null(MPI_Request request) {
  check_request(request);
  if (request == MPI_REQUEST_NULL) fail(MPI_ERR_REQUEST, "request is MPI_REQUEST_NULL");
  if (is_ordinary(request) && weft::is_stale(to_engine(request))) throw stale_request();
}

/// Makes progress, and sets the flag if the request is done.
void poll(MPI_Request request, int* flag) {
  check_request(request);
  bool done = true;
  for (const Request::Handle part : parts_of(request)) done &= Borrowed {
      part
    } -> test();
  required(flag, "flag") = done;
}

[[gnu::noinline]] int wait_checked(MPI_Request* request, MPI_Status* status, const char* function) {
  if (const int error = guarded([&] { check_request(required(request, "request")); }, function)) return error;
  return conclude_and_raise(*request, status, function);
}

[[gnu::noinline]] int test_checked(MPI_Request* request, int* flag, MPI_Status* status, const char* function) {
  if (const int error = guarded([&] { poll(required(request, "request"), flag); }, function)) return error;
  return *flag ? conclude_and_raise(*request, status, function) : MPI_SUCCESS;
}

Request take(MPI_Request& ordinary) noexcept { return Request{to_engine(std::exchange(ordinary, MPI_REQUEST_NULL))}; }

}  // namespace

int PMPI_Wait(MPI_Request* request, MPI_Status* status) {
  if (!request || !is_ordinary(*request)) [[unlikely]]
    return wait_checked(request, status, __func__);
  return await(take(*request), status, __func__);
}

int PMPI_Test(MPI_Request* request, int* flag, MPI_Status* status) {
  if (!request || !flag || !is_ordinary(*request)) [[unlikely]]
    return test_checked(request, flag, status, __func__);
  const bool done = Borrowed { to_engine(*request) } -> test();
  *flag = done;
  return done ? await(take(*request), status, __func__) : MPI_SUCCESS;
}

int PMPI_Request_get_status(MPI_Request request, int* flag, MPI_Status* status) {
  return guarded([&] {
    poll(request, flag);
    if (!*flag) return;
    if (std::optional<Error> error = inspect(request, status)) throw *std::move(error);
  });
}

int PMPI_Cancel(MPI_Request* request) {
  return guarded([&] {
    check_not_null(required(request, "request"));
    // One half of a pair might match while the other is cancelled, and a status cannot say so.
    if (const Compound* compound = as_compound(*request); compound && !compound->plan)
      fail(MPI_ERR_REQUEST, "request is a send and a receive in one, which cannot be cancelled");
    Borrowed { parts_of(*request)[0] } -> cancel();
  });
}

int PMPI_Request_free(MPI_Request* request) {
  return guarded([&] {
    check_not_null(required(request, "request"));
    Request{parts_of(*request)[0]}.detach();
    const std::unique_ptr<Compound> compound = take_compound(*request);
    if (!compound) return;
    if (compound->copy)
      keep_until_sent(std::move(compound->send), std::move(compound->copy));
    else
      compound->send.detach();
  });
}
