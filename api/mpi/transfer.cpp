#include "api/mpi/transfer.hpp"

#include "api/mpi/outbox.hpp"
#include "api/mpi/request.hpp"

namespace weft::mpi {

namespace {

void check_rank(const Communicator& on, int rank, const char* name) {
  if (!on.has_rank(rank) && rank != MPI_PROC_NULL)
    fail(MPI_ERR_RANK, "{} is {}, but the communicator has ranks 0 to {}", name, rank, on.group.size() - 1);
}

void check_tag(int tag, const char* name) {
  if (tag < 0) fail(MPI_ERR_TAG, "{} is {}, which is negative", name, tag);
}

}  // namespace

void Outgoing::check(const Communicator& on, const TransferNames& names) const {
  buffer.check(names.buffer);
  check_rank(on, dest, "dest");
  check_tag(tag, names.tag);
}

Request Outgoing::post(const Communicator& on, SendMode mode) const {
  if (dest != MPI_PROC_NULL) {
    const Endpoint to = on.group.peer(dest);
    const SendOptions options{.synchronous = mode == SendMode::synchronous};
    if (mode != SendMode::buffered)
      return buffer.visit([&](const auto& data) { return to.send(data, to_tag(tag), options); });
    send_buffered(to, buffer, to_tag(tag));
  }
  return Request{Request::done_handle};
}

void Incoming::check(const Communicator& on, const TransferNames& names) const {
  buffer.check(names.buffer);
  check_selection(on, source, tag, names.tag);
}

MPI_Request Incoming::post(const Communicator& on) const {
  if (source == MPI_PROC_NULL) return receive_from_nobody();
  return to_mpi(buffer.visit([&](const auto& data) { return on.group.receive(data, to_tag(tag), {.from = source}); }));
}

void check_selection(const Communicator& on, int source, int tag, const char* tag_name) {
  if (source != MPI_ANY_SOURCE) check_rank(on, source, "source");
  if (tag != MPI_ANY_TAG) check_tag(tag, tag_name);
}

}  // namespace weft::mpi
