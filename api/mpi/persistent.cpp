#include "twins/persistent.inc"
#include "api/mpi/request.hpp"

using namespace weft::mpi;

namespace {

template <class Transfer>
int plan(const Transfer& transfer, MPI_Comm comm, MPI_Request* request, SendMode mode = SendMode::standard,
         const char* function = __builtin_FUNCTION()) {
  const auto make = [&] {
    const Communicator& on = communicator(comm);
    transfer.check(on);
    return to_mpi(std::make_unique<Compound>(Compound::Plan{on, transfer, mode, transfer.buffer.keep()}));
  };
  return post_only(comm, request, make, function);
}

void start(MPI_Request request, const char* name) {
  check_request(request, name);
  Compound* compound = as_compound(request);
  if (!compound || !compound->plan) fail(MPI_ERR_REQUEST, "{} is not a persistent request", name);
  const auto& [on, transfer, mode, type] = *compound->plan;
  try {
    if (compound->current != MPI_REQUEST_NULL) fail(MPI_ERR_REQUEST, "{} is active already", name);
    const auto* send = std::get_if<Outgoing>(&transfer);
    compound->current = send ? to_mpi(send->post(on, mode)) : std::get<Incoming>(transfer).post(on);
  } catch (const std::exception& cause) {
    throw to_error(cause, on.sink);
  }
}

}  // namespace

int PMPI_Start(MPI_Request* request) {
  return guarded([&] { start(required(request, "request"), "request"); });
}

int PMPI_Startall(int count, MPI_Request array_of_requests[]) {
  return guarded([&] {
    for (const MPI_Request request : checked_array(count, array_of_requests))
      start(request, "an element of array_of_requests");
  });
}

int PMPI_Recv_init(void* buf, int count, MPI_Datatype datatype, int source, int tag, MPI_Comm comm,
                   MPI_Request* request) {
  return plan(Incoming{{buf, count, datatype}, source, tag}, comm, request);
}

int PMPI_Recv_init_c(void* buf, MPI_Count count, MPI_Datatype datatype, int source, int tag, MPI_Comm comm,
                     MPI_Request* request) {
  return plan(Incoming{{buf, count, datatype}, source, tag}, comm, request);
}

int PMPI_Send_init(const void* buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm,
                   MPI_Request* request) {
  return plan(Outgoing{{buf, count, datatype}, dest, tag}, comm, request);
}

int PMPI_Send_init_c(const void* buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm,
                     MPI_Request* request) {
  return plan(Outgoing{{buf, count, datatype}, dest, tag}, comm, request);
}

int PMPI_Rsend_init(const void* buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm,
                    MPI_Request* request) {
  return plan(Outgoing{{buf, count, datatype}, dest, tag}, comm, request);
}

int PMPI_Rsend_init_c(const void* buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm,
                      MPI_Request* request) {
  return plan(Outgoing{{buf, count, datatype}, dest, tag}, comm, request);
}

int PMPI_Ssend_init(const void* buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm,
                    MPI_Request* request) {
  return plan(Outgoing{{buf, count, datatype}, dest, tag}, comm, request, SendMode::synchronous);
}

int PMPI_Ssend_init_c(const void* buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm,
                      MPI_Request* request) {
  return plan(Outgoing{{buf, count, datatype}, dest, tag}, comm, request, SendMode::synchronous);
}

int PMPI_Bsend_init(const void* buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm,
                    MPI_Request* request) {
  return plan(Outgoing{{buf, count, datatype}, dest, tag}, comm, request, SendMode::buffered);
}

int PMPI_Bsend_init_c(const void* buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm,
                      MPI_Request* request) {
  return plan(Outgoing{{buf, count, datatype}, dest, tag}, comm, request, SendMode::buffered);
}
