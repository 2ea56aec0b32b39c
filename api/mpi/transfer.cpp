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
  std::ignore = buffer.checked(names.buffer);
  check_rank(on, dest, "dest");
  check_tag(tag, names.tag);
}

Request Outgoing::post(const Communicator& on, SendMode mode) const {
  if (dest != MPI_PROC_NULL) {
    if (mode != SendMode::buffered)
      return post_plain(on.group.peer(dest), {.synchronous = mode == SendMode::synchronous});
    send_buffered(on.group.peer(dest), buffer.plain(), to_tag(tag));
  }
  return Request{Request::done_handle};
}

void Incoming::check(const Communicator& on, const TransferNames& names) const {
  std::ignore = buffer.checked(names.buffer);
  check_selection(on, source, tag, names.tag);
}

MPI_Request Incoming::post(const Communicator& on) const {
  return source == MPI_PROC_NULL ? receive_from_nobody() : to_mpi(post_plain(on, source));
}

void check_selection(const Communicator& on, int source, int tag, const char* tag_name) {
  if (source != MPI_ANY_SOURCE) check_rank(on, source, "source");
  if (tag != MPI_ANY_TAG) check_tag(tag, tag_name);
}

}  // namespace weft::mpi
