// The sends. One in ready mode is a standard one, as the standard allows.

#include "twins/send.inc"
#include "api/mpi/request.hpp"

using namespace weft::mpi;

namespace {

MPI_Request start(const Outgoing& message, MPI_Comm comm, SendMode mode) {
  const Communicator& on = communicator(comm);
  message.check(on);
  return to_mpi(message.post(on, mode));
}

[[gnu::cold, gnu::noinline]] int send_checked(const Outgoing& message, MPI_Comm comm, SendMode mode,
                                              const char* function = __builtin_FUNCTION()) {
  return post_and_wait(comm, MPI_STATUS_IGNORE, [&] { return start(message, comm, mode); }, function);
}

[[gnu::cold, gnu::noinline]] int isend_checked(const Outgoing& message, MPI_Comm comm, MPI_Request* request,
                                               SendMode mode, const char* function = __builtin_FUNCTION()) {
  return post_only(comm, request, [&] { return start(message, comm, mode); }, function);
}

[[gnu::always_inline]] inline int send(Outgoing message, MPI_Comm comm, const char* function = __builtin_FUNCTION()) {
  if (const Communicator* on = communicators.find(comm)) [[likely]] {
    if (const weft::Endpoint to = on->group.known_peer(message.dest); message.is_plain(to)) [[likely]] {
      weft::Request::Handle posted{};
      try {
        posted = message.post_plain(to).release();
      } catch (const std::exception& error) {
        return raise(function, comm, error);
      }
      return await(weft::Request{posted}, MPI_STATUS_IGNORE, function);
    }
  }
  return send_checked(Outgoing{message}, comm, SendMode::standard, function);
}

[[gnu::always_inline]] inline int isend(Outgoing message, MPI_Comm comm, MPI_Request* request,
                                        const char* function = __builtin_FUNCTION()) {
  if (const Communicator* on = communicators.find(comm)) [[likely]] {
    if (const weft::Endpoint to = on->group.known_peer(message.dest); message.is_plain(to) && request) [[likely]] {
      try {
        *request = to_mpi(message.post_plain(to));
        return MPI_SUCCESS;
      } catch (const std::exception& error) {
        *request = MPI_REQUEST_NULL;
        return raise(function, comm, error);
      }
    }
  }
  return isend_checked(Outgoing{message}, comm, request, SendMode::standard, function);
}

}  // namespace

int PMPI_Send(const void* buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm) {
  return send({{buf, count, datatype}, dest, tag}, comm);
}

int PMPI_Send_c(const void* buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm) {
  return send({{buf, count, datatype}, dest, tag}, comm);
}

int PMPI_Isend(const void* buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm,
               MPI_Request* request) {
  return isend({{buf, count, datatype}, dest, tag}, comm, request);
}

int PMPI_Isend_c(const void* buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm,
                 MPI_Request* request) {
  return isend({{buf, count, datatype}, dest, tag}, comm, request);
}

int PMPI_Ssend(const void* buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm) {
  return send_checked({{buf, count, datatype}, dest, tag}, comm, SendMode::synchronous);
}

int PMPI_Ssend_c(const void* buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm) {
  return send_checked({{buf, count, datatype}, dest, tag}, comm, SendMode::synchronous);
}

int PMPI_Issend(const void* buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm,
                MPI_Request* request) {
  return isend_checked({{buf, count, datatype}, dest, tag}, comm, request, SendMode::synchronous);
}

int PMPI_Issend_c(const void* buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm,
                  MPI_Request* request) {
  return isend_checked({{buf, count, datatype}, dest, tag}, comm, request, SendMode::synchronous);
}

int PMPI_Bsend(const void* buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm) {
  return send_checked({{buf, count, datatype}, dest, tag}, comm, SendMode::buffered);
}

int PMPI_Bsend_c(const void* buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm) {
  return send_checked({{buf, count, datatype}, dest, tag}, comm, SendMode::buffered);
}

int PMPI_Ibsend(const void* buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm,
                MPI_Request* request) {
  return isend_checked({{buf, count, datatype}, dest, tag}, comm, request, SendMode::buffered);
}

int PMPI_Ibsend_c(const void* buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm,
                  MPI_Request* request) {
  return isend_checked({{buf, count, datatype}, dest, tag}, comm, request, SendMode::buffered);
}

int PMPI_Rsend(const void* buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm) {
  return send_checked({{buf, count, datatype}, dest, tag}, comm, SendMode::standard);
}

int PMPI_Rsend_c(const void* buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm) {
  return send_checked({{buf, count, datatype}, dest, tag}, comm, SendMode::standard);
}

int PMPI_Irsend(const void* buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm,
                MPI_Request* request) {
  return isend_checked({{buf, count, datatype}, dest, tag}, comm, request, SendMode::standard);
}

int PMPI_Irsend_c(const void* buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm,
                  MPI_Request* request) {
  return isend_checked({{buf, count, datatype}, dest, tag}, comm, request, SendMode::standard);
}
