#include "twins/receive.inc"
#include "api/mpi/request.hpp"

using namespace weft::mpi;

namespace {

MPI_Request start(const Incoming& message, MPI_Comm comm) {
  const Communicator& on = communicator(comm);
  message.check(on);
  return message.post(on);
}

[[gnu::cold, gnu::noinline]] int receive_checked(const Incoming& message, MPI_Comm comm, MPI_Status* status,
                                                 const char* function) {
  return post_and_wait(comm, status, [&] { return start(message, comm); }, function);
}

[[gnu::cold, gnu::noinline]] int ireceive_checked(const Incoming& message, MPI_Comm comm, MPI_Request* request,
                                                  const char* function) {
  return post_only(comm, request, [&] { return start(message, comm); }, function);
}

[[gnu::always_inline]] inline int receive(Incoming message, MPI_Comm comm, MPI_Status* status,
                                          const char* function = __builtin_FUNCTION()) {
  if (const Communicator* on = communicators.find(comm)) [[likely]] {
    if (const weft::Endpoint from = on->group.known_peer(message.source); message.is_plain(from)) [[likely]] {
      weft::Request::Handle posted{};
      try {
        posted = message.post_plain(*on, from).release();
      } catch (const std::exception& error) {
        return raise(function, comm, error);
      }
      return await(weft::Request{posted}, status, function);
    }
  }
  return receive_checked(Incoming{message}, comm, status, function);
}

[[gnu::always_inline]] inline int ireceive(Incoming message, MPI_Comm comm, MPI_Request* request,
                                           const char* function = __builtin_FUNCTION()) {
  if (const Communicator* on = communicators.find(comm)) [[likely]] {
    if (const weft::Endpoint from = on->group.known_peer(message.source); message.is_plain(from) && request)
        [[likely]] {
      try {
        *request = to_mpi(message.post_plain(*on, from));
        return MPI_SUCCESS;
      } catch (const std::exception& error) {
        *request = MPI_REQUEST_NULL;
        return raise(function, comm, error);
      }
    }
  }
  return ireceive_checked(Incoming{message}, comm, request, function);
}

}  // namespace

int PMPI_Recv(void* buf, int count, MPI_Datatype datatype, int source, int tag, MPI_Comm comm, MPI_Status* status) {
  return receive({{buf, count, datatype}, source, tag}, comm, status);
}

int PMPI_Recv_c(void* buf, MPI_Count count, MPI_Datatype datatype, int source, int tag, MPI_Comm comm,
                MPI_Status* status) {
  return receive({{buf, count, datatype}, source, tag}, comm, status);
}

int PMPI_Irecv(void* buf, int count, MPI_Datatype datatype, int source, int tag, MPI_Comm comm, MPI_Request* request) {
  return ireceive({{buf, count, datatype}, source, tag}, comm, request);
}

int PMPI_Irecv_c(void* buf, MPI_Count count, MPI_Datatype datatype, int source, int tag, MPI_Comm comm,
                 MPI_Request* request) {
  return ireceive({{buf, count, datatype}, source, tag}, comm, request);
}
