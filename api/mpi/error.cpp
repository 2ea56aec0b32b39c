#include "api/mpi/error.hpp"

#include <array>
#include <weft/error.hpp>

#include "api/mpi/communicator.hpp"
#include "api/mpi/errhandler.hpp"
#include "api/mpi/text.hpp"

namespace weft::mpi {

namespace {

struct ErrorClass {
  const char* name;
  const char* meaning;
};

constexpr auto error_classes = [] {
  std::array<ErrorClass, MPI_ERR_ABI + 1> table{};
  table[MPI_SUCCESS] = {"MPI_SUCCESS", "no error"};
#define CLASS(name, meaning) table[MPI_ERR_##name] = {"MPI_ERR_" #name, meaning}
  CLASS(BUFFER, "invalid buffer");
  CLASS(COUNT, "invalid count");
  CLASS(TYPE, "invalid datatype");
  CLASS(TAG, "invalid tag");
  CLASS(COMM, "invalid communicator");
  CLASS(RANK, "invalid rank");
  CLASS(REQUEST, "invalid request");
  CLASS(ROOT, "invalid root");
  CLASS(GROUP, "invalid group");
  CLASS(OP, "invalid reduction");
  CLASS(TOPOLOGY, "invalid topology");
  CLASS(DIMS, "invalid dimensions");
  CLASS(ARG, "invalid argument");
  CLASS(UNKNOWN, "unknown error");
  CLASS(TRUNCATE, "message truncated");
  CLASS(OTHER, "an error with no class of its own");
  CLASS(INTERN, "internal error");
  CLASS(PENDING, "the request is still pending");
  CLASS(IN_STATUS, "the errors are in the statuses");
  CLASS(ACCESS, "permission denied");
  CLASS(AMODE, "invalid file mode");
  CLASS(ASSERT, "invalid assertion");
  CLASS(BAD_FILE, "invalid file name");
  CLASS(BASE, "invalid base address");
  CLASS(CONVERSION, "a data conversion failed");
  CLASS(DISP, "invalid displacement");
  CLASS(DUP_DATAREP, "the data representation exists already");
  CLASS(FILE_EXISTS, "the file exists");
  CLASS(FILE_IN_USE, "the file is in use");
  CLASS(FILE, "invalid file");
  CLASS(INFO_KEY, "invalid info key");
  CLASS(INFO_NOKEY, "no such info key");
  CLASS(INFO_VALUE, "invalid info value");
  CLASS(INFO, "invalid info object");
  CLASS(IO, "input or output failed");
  CLASS(KEYVAL, "invalid attribute key");
  CLASS(LOCKTYPE, "invalid lock type");
  CLASS(NAME, "no such service name");
  CLASS(NO_MEM, "out of memory");
  CLASS(NOT_SAME, "the processes disagree on an argument");
  CLASS(NO_SPACE, "no space left");
  CLASS(NO_SUCH_FILE, "no such file");
  CLASS(PORT, "invalid port name");
  CLASS(QUOTA, "quota exceeded");
  CLASS(READ_ONLY, "the file is read-only");
  CLASS(RMA_ATTACH, "the memory cannot be attached");
  CLASS(RMA_CONFLICT, "conflicting accesses to a window");
  CLASS(RMA_RANGE, "the access is outside the window");
  CLASS(RMA_SHARED, "the memory cannot be shared");
  CLASS(RMA_SYNC, "one-sided calls out of order");
  CLASS(SERVICE, "invalid service name");
  CLASS(SIZE, "invalid size");
  CLASS(SPAWN, "the processes could not be spawned");
  CLASS(UNSUPPORTED_DATAREP, "unsupported data representation");
  CLASS(UNSUPPORTED_OPERATION, "unsupported operation");
  CLASS(WIN, "invalid window");
  CLASS(RMA_FLAVOR, "wrong kind of window");
  CLASS(PROC_ABORTED, "a peer process has died");
  CLASS(VALUE_TOO_LARGE, "the value is too large to store");
  CLASS(SESSION, "invalid session");
  CLASS(ERRHANDLER, "invalid error handler");
  CLASS(ABI, "the ABI was misused");
#undef CLASS
  return table;
}();

/// Programs compare codes with classes, so the details cannot ride in the code. It has no destructor, because exit
/// handlers call MPI after those of thread-local objects have run.
struct LastError {
  int error_class = MPI_SUCCESS;
  bool in_status = false;
  std::array<char, MPI_MAX_ERROR_STRING> text{};
};
thread_local LastError last_error;

std::string record(const char* function, int error_class, const char* message, bool in_status) {
  std::string text = fmt::format("{}: {}", function + 1, message);  // Without the P of PMPI.
  last_error = {error_class, in_status};
  copy_text(text, last_error.text.data(), last_error.text.size());
  return text;
}

int deliver(const char* function, MPI_Comm comm, const Error& error, bool in_status) {
  const std::string text = record(function, error.error_class, error.what(), in_status);
  // A copy, because the handler may free the communicator.
  const std::shared_ptr<ErrorSink> sink = error.sink ? error.sink : sink_for(comm);
  call_handler(sink.get(), error.error_class, fmt::format("{} ({})", text, error_classes[error.error_class].name));
  return in_status ? MPI_ERR_IN_STATUS : error.error_class;
}

constexpr const char* unsupported = "Weft does not support this function";

}  // namespace

void throw_error(int error_class, fmt::string_view format, fmt::format_args arguments) {
  throw Error{error_class, fmt::vformat(format, arguments)};
}

void reject_handle(int error_class, const char* name, const void* handle, const void* null, const char* null_name) {
  if (handle == null) fail(error_class, "{} is {}", name, null_name);
  fail(error_class, "{} is {}, which is invalid or was freed", name, handle);
}

int class_of(std::error_code code) noexcept {
  if (code == Errc::truncated) return MPI_ERR_TRUNCATE;
  if (code == Errc::peer_failed) return MPI_ERR_PROC_ABORTED;
  if (code == Errc::invalid_argument) return MPI_ERR_ARG;
  if (code == Errc::protocol) return MPI_ERR_INTERN;
  return code == std::errc::not_enough_memory ? MPI_ERR_NO_MEM : MPI_ERR_OTHER;
}

void check_error_code(int code) {
  if (code < 0 || code >= std::ssize(error_classes)) fail(MPI_ERR_ARG, "errorcode is {}, which is no error code", code);
}

std::string explain(int code) {
  check_error_code(code);
  const auto [name, meaning] = error_classes[code];
  const bool is_last = code == MPI_ERR_IN_STATUS ? last_error.in_status : code == last_error.error_class;
  if (code == MPI_SUCCESS || !is_last) return fmt::format("{}: {}", name, meaning);
  return fmt::format("{}: {}; this thread's last was in {}", name, meaning, last_error.text.data());
}

Error to_error(const std::exception& cause, std::shared_ptr<ErrorSink> sink) {
  if (const auto* own = dynamic_cast<const Error*>(&cause))
    return {own->error_class, own->what(), own->sink ? own->sink : sink};
  if (dynamic_cast<const std::bad_alloc*>(&cause)) return {MPI_ERR_NO_MEM, "out of memory", std::move(sink)};
  const auto* engine = dynamic_cast<const std::system_error*>(&cause);
  return {engine ? class_of(engine->code()) : MPI_ERR_INTERN, cause.what(), std::move(sink)};
}

int raise(const char* function, MPI_Comm comm, const std::exception& error) {
  return deliver(function, comm, to_error(error), false);
}

int raise_in_status(const char* function, const Error& error) { return deliver(function, MPI_COMM_NULL, error, true); }

int refuse(const char* function, MPI_Comm comm) {
  return raise(function, comm, Error{MPI_ERR_UNSUPPORTED_OPERATION, unsupported});
}

int refuse_quietly(const char* function) {
  record(function, MPI_ERR_UNSUPPORTED_OPERATION, unsupported, false);
  return MPI_ERR_UNSUPPORTED_OPERATION;
}

}  // namespace weft::mpi
