// Probes, and the receives of what they have matched.

#include "twins/probe.inc"
#include "api/mpi/request.hpp"

using namespace weft::mpi;
using weft::Envelope;

namespace {

/// What an MPI_Message points to.
struct Claim {
  weft::Message message;
  std::shared_ptr<ErrorSink> sink;
};

constinit weft::AddressFilter<alignof(std::max_align_t)> claims;

enum class Patience : bool { none, endless };

bool probe(int source, int tag, MPI_Comm comm, MPI_Status* status, Patience patience) {
  const Communicator& on = communicator(comm);
  check_selection(on, source, tag);
  std::optional<Envelope> found = from_nobody;
  if (source != MPI_PROC_NULL)
    found = patience == Patience::endless ? on.group.probe(to_tag(tag), {.from = source})
                                          : on.group.try_probe(to_tag(tag), {.from = source});
  if (found) describe(status, *found);
  return found.has_value();
}

bool claim(int source, int tag, MPI_Comm comm, MPI_Message* message, MPI_Status* status, Patience patience) {
  const Communicator& on = communicator(comm);
  check_selection(on, source, tag);
  required(message, "message") = MPI_MESSAGE_NULL;
  if (source == MPI_PROC_NULL) {
    *message = MPI_MESSAGE_NO_PROC;
    describe(status, from_nobody);
    return true;
  }
  std::optional<weft::Message> found = patience == Patience::endless
                                           ? on.group.claim(to_tag(tag), {.from = source})
                                           : on.group.try_claim(to_tag(tag), {.from = source});
  if (!found) return false;
  describe(status, found->envelope());
  *message = reinterpret_cast<MPI_Message>(new Claim{*std::move(found), on.sink});
  claims.add(*message);
  return true;
}

MPI_Request start(const TypedBuffer& buffer, MPI_Message* message) {
  if (required(message, "message") == MPI_MESSAGE_NO_PROC) {
    buffer.check();
    *message = MPI_MESSAGE_NULL;
    return receive_from_nobody();
  }
  if (bits(*message) < first_user_handle || bits(*message) % alignof(Claim) != 0 || !claims.may_hold(*message))
    reject_handle(MPI_ERR_REQUEST, "message", *message, MPI_MESSAGE_NULL, "MPI_MESSAGE_NULL");
  auto* claimed = reinterpret_cast<Claim*>(*message);
  try {
    buffer.check();
    const MPI_Request request =
        to_mpi(buffer.visit([&](const auto& data) { return std::move(claimed->message).receive(data); }));
    claims.remove(claimed);
    delete claimed;
    *message = MPI_MESSAGE_NULL;
    return request;
  } catch (const std::exception& cause) {
    throw to_error(cause, claimed->sink);
  }
}

}  // namespace

int PMPI_Probe(int source, int tag, MPI_Comm comm, MPI_Status* status) {
  return guarded(comm, [&] { probe(source, tag, comm, status, Patience::endless); });
}

int PMPI_Iprobe(int source, int tag, MPI_Comm comm, int* flag, MPI_Status* status) {
  return guarded(comm, [&] { required(flag, "flag") = probe(source, tag, comm, status, Patience::none); });
}

int PMPI_Mprobe(int source, int tag, MPI_Comm comm, MPI_Message* message, MPI_Status* status) {
  return guarded(comm, [&] { claim(source, tag, comm, message, status, Patience::endless); });
}

int PMPI_Improbe(int source, int tag, MPI_Comm comm, int* flag, MPI_Message* message, MPI_Status* status) {
  return guarded(comm, [&] {
    int& found = required(flag, "flag");
    found = claim(source, tag, comm, message, status, Patience::none);
  });
}

int PMPI_Mrecv(void* buf, int count, MPI_Datatype datatype, MPI_Message* message, MPI_Status* status) {
  return post_and_wait(MPI_COMM_NULL, status, [&] { return start({buf, count, datatype}, message); }, __func__);
}

int PMPI_Mrecv_c(void* buf, MPI_Count count, MPI_Datatype datatype, MPI_Message* message, MPI_Status* status) {
  return post_and_wait(MPI_COMM_NULL, status, [&] { return start({buf, count, datatype}, message); }, __func__);
}

int PMPI_Imrecv(void* buf, int count, MPI_Datatype datatype, MPI_Message* message, MPI_Request* request) {
  return post_only(MPI_COMM_NULL, request, [&] { return start({buf, count, datatype}, message); }, __func__);
}

int PMPI_Imrecv_c(void* buf, MPI_Count count, MPI_Datatype datatype, MPI_Message* message, MPI_Request* request) {
  return post_only(MPI_COMM_NULL, request, [&] { return start({buf, count, datatype}, message); }, __func__);
}
