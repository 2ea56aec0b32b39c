#include "api/mpi/errhandler.hpp"

#include <mutex>

#include "api/mpi/communicator.hpp"
#include "api/mpi/runtime.hpp"
#include "api/mpi/text.hpp"
#include "twins/errhandler.inc"

namespace weft::mpi {

namespace {

struct UserHandler {
  MPI_Comm_errhandler_function* function;
  int users = 1;  // Apart from `sinks`, so that freeing it once too often is an error and harms no communicator.
  int sinks = 0;
};

constinit std::mutex mutex;
constinit HandleTable<MPI_Errhandler, UserHandler> handlers;

/// Changes one count of a user's handler, and frees it with the last reference. Needs the lock.
void count(MPI_Errhandler handler, int UserHandler::* references, int change) {
  UserHandler* own = handlers.find(handler);
  if (!own) return;
  own->*references += change;
  if (own->users == 0 && own->sinks == 0) handlers.remove(handler);
}

/// Needs the lock.
void check(MPI_Errhandler handler) {
  if (handler == MPI_ERRORS_ARE_FATAL || handler == MPI_ERRORS_ABORT || handler == MPI_ERRORS_RETURN) return;
  if (const UserHandler* own = handlers.find(handler); !own || own->users == 0)
    reject_handle(MPI_ERR_ERRHANDLER, "errhandler", handler, MPI_ERRHANDLER_NULL, "MPI_ERRHANDLER_NULL");
}

}  // namespace

ErrorSink::ErrorSink(const ErrorSink* parent) {
  if (!parent) return;
  const std::scoped_lock lock{mutex};
  handler_ = parent->handler_;
  count(handler_, &UserHandler::sinks, +1);
}

ErrorSink::~ErrorSink() {
  const std::scoped_lock lock{mutex};
  count(handler_, &UserHandler::sinks, -1);
}

void ErrorSink::set_communicator(MPI_Comm comm) {
  const std::scoped_lock lock{mutex};
  comm_ = comm;
}

void ErrorSink::set_handler(MPI_Errhandler handler) {
  const std::scoped_lock lock{mutex};
  check(handler);
  count(handler, &UserHandler::sinks, +1);
  count(std::exchange(handler_, handler), &UserHandler::sinks, -1);
  chosen_ = true;
}

MPI_Errhandler ErrorSink::lend_handler() const {
  const std::scoped_lock lock{mutex};
  count(handler_, &UserHandler::users, +1);
  return handler_;
}

bool ErrorSink::has_chosen_handler() const {
  const std::scoped_lock lock{mutex};
  return chosen_;
}

void call_handler(const ErrorSink* sink, int code, std::string_view message) {
  MPI_Comm comm = MPI_COMM_NULL;
  MPI_Comm_errhandler_function* function = nullptr;
  if (sink) {
    const std::scoped_lock lock{mutex};
    if (sink->handler_ == MPI_ERRORS_RETURN) return;
    comm = sink->comm_;
    if (const UserHandler* own = handlers.find(sink->handler_)) function = own->function;
  }
  // A program's own code may be one whose low byte, which is all that an exit status keeps, reads as success.
  if (!function) abort_job(code % 256 == 0 ? 1 : code, message);
  function(&comm, &code);
}

}  // namespace weft::mpi

using namespace weft::mpi;

int PMPI_Comm_create_errhandler(MPI_Comm_errhandler_function* comm_errhandler_fn, MPI_Errhandler* errhandler) {
  return guarded([&] {
    MPI_Errhandler& out = required(errhandler, "errhandler");
    out = handlers.add(std::make_unique<UserHandler>(&required(comm_errhandler_fn, "comm_errhandler_fn")));
  });
}

int PMPI_Comm_set_errhandler(MPI_Comm comm, MPI_Errhandler errhandler) {
  return guarded(comm, [&] { communicator(comm).sink->set_handler(errhandler); });
}

int PMPI_Comm_get_errhandler(MPI_Comm comm, MPI_Errhandler* errhandler) {
  return guarded(comm, [&] {
    MPI_Errhandler& out = required(errhandler, "errhandler");
    out = communicator(comm).sink->lend_handler();
  });
}

int PMPI_Comm_call_errhandler(MPI_Comm comm, int errorcode) {
  // The call is outside the guard, so that what a C++ handler throws reaches the program.
  std::shared_ptr<ErrorSink> sink;
  if (const int error = guarded(comm, [&] { sink = communicator(comm).sink; })) return error;
  call_handler(sink.get(), errorcode, fmt::format("MPI_Comm_call_errhandler: the program raised error {}", errorcode));
  return MPI_SUCCESS;
}

int PMPI_Errhandler_free(MPI_Errhandler* errhandler) {
  return guarded([&] {
    const std::scoped_lock lock{mutex};
    check(required(errhandler, "errhandler"));
    count(std::exchange(*errhandler, MPI_ERRHANDLER_NULL), &UserHandler::users, -1);
  });
}

int PMPI_Error_class(int errorcode, int* errorclass) {
  return guarded([&] {
    check_error_code(errorcode);
    required(errorclass, "errorclass") = errorcode;
  });
}

int PMPI_Error_string(int errorcode, char* string, int* resultlen) {
  return guarded([&] { return_text(explain(errorcode), string, "string", MPI_MAX_ERROR_STRING, resultlen); });
}
