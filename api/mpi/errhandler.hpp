#pragma once

#include <mpi.h>

#include <string_view>

namespace weft::mpi {

/// Where one communicator's errors go. Its requests keep it, so it may outlive the communicator.
class ErrorSink {
 public:
  /// With the handler of `parent`, or the fatal one.
  explicit ErrorSink(const ErrorSink* parent);
  ErrorSink(const ErrorSink&) = delete;
  ErrorSink& operator=(const ErrorSink&) = delete;
  ~ErrorSink();

  /// The handle that a user's handler is given.
  void set_communicator(MPI_Comm comm);

  void set_handler(MPI_Errhandler handler);

  /// The handler, with a new reference for the user to free.
  [[nodiscard]] MPI_Errhandler lend_handler() const;

  [[nodiscard]] bool has_chosen_handler() const;

 private:
  friend void call_handler(const ErrorSink* sink, int code, std::string_view message);

  // One lock in errhandler.cpp guards these, and the counts of references.
  MPI_Comm comm_ = MPI_COMM_NULL;
  MPI_Errhandler handler_ = MPI_ERRORS_ARE_FATAL;
  bool chosen_ = false;
};

/// With no sink, as before MPI_Init, the error is fatal. Only the fatal handlers print `message`.
void call_handler(const ErrorSink* sink, int code, std::string_view message);

}  // namespace weft::mpi
