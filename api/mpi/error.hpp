#pragma once

#include <fmt/core.h>
#include <mpi.h>

#include <memory>
#include <stdexcept>
#include <string>
#include <system_error>

// Inside the facade an error is an exception. It becomes a handler's call and a return value in `raise`, where
// `function` is the name of the PMPI_ function that the user called.

namespace weft::mpi {

class ErrorSink;

struct Error : std::runtime_error {
  Error(int mpi_class, const std::string& message, std::shared_ptr<ErrorSink> owner = {})
      : std::runtime_error{message}, error_class{mpi_class}, sink{std::move(owner)} {}

  int error_class;
  std::shared_ptr<ErrorSink> sink;  ///< Set where the communicator is no argument of the call, as with a request's.
};

[[noreturn, gnu::cold]] void throw_error(int error_class, fmt::string_view format, fmt::format_args arguments);

template <class... Args>
[[noreturn, gnu::cold, gnu::noinline]] void fail(int error_class, fmt::format_string<Args...> format, Args... args) {
  throw_error(error_class, format, fmt::make_format_args(args...));
}

/// What a pointer argument points to.
template <class T>
T& required(T* pointer, const char* name) {
  if (!pointer) fail(MPI_ERR_ARG, "{} is a null pointer", name);
  return *pointer;
}

/// Throws for a handle that names no object, saying whether it is the null handle of its kind.
[[noreturn, gnu::cold]] void reject_handle(int error_class, const char* name, const void* handle, const void* null,
                                           const char* null_name);

int class_of(std::error_code code) noexcept;

/// Any exception as an Error, for `sink` unless it names its own.
Error to_error(const std::exception& cause, std::shared_ptr<ErrorSink> sink = {});

/// Throws unless `code` is one of Weft's. Every code is its own class.
void check_error_code(int code);

/// The text for a code, with the details of this thread's last error if that had the same one.
std::string explain(int code);

/// Calls the handler of `comm`, or that for errors with no communicator, and returns the error's class.
[[gnu::cold]] int raise(const char* function, MPI_Comm comm, const std::exception& error);

/// For a call on many requests, of which `error` is the first to fail. Returns MPI_ERR_IN_STATUS.
[[gnu::cold]] int raise_in_status(const char* function, const Error& error);

/// The body of a function that Weft lacks.
[[gnu::cold]] int refuse(const char* function, MPI_Comm comm);

/// The same for the tool interface, which must never call a handler.
[[gnu::cold]] int refuse_quietly(const char* function);

/// Runs the body of an MPI function. It succeeds unless it throws.
template <class Body>
[[gnu::always_inline]] inline int guarded(MPI_Comm comm, Body body, const char* function = __builtin_FUNCTION()) {
  try {
    body();
    return MPI_SUCCESS;
  } catch (const std::exception& error) {
    return raise(function, comm, error);
  }
}

template <class Body>
[[gnu::always_inline]] inline int guarded(Body body, const char* function = __builtin_FUNCTION()) {
  return guarded(MPI_COMM_NULL, body, function);
}

}  // namespace weft::mpi
