#include "api/mpi/communicator.hpp"

#include <weft/collectives.hpp>
#include <weft/worker.hpp>

#include "api/mpi/errhandler.hpp"
#include "api/mpi/runtime.hpp"
#include "twins/communicator.inc"

namespace weft::mpi {

namespace {

// The last workers, so that a program can also use the C++ API, which counts from the first.
constexpr int worker_count = 8;
constexpr int first_worker = max_workers - worker_count;

std::unique_ptr<Communicator> make(Group group, const ErrorSink* parent) {
  auto sink = std::make_shared<ErrorSink>(parent);
  group.attach(sink);
  // A rank may finalize while others still have receives posted for it, which they cancel later.
  group.defer_peer_closed();
  return std::make_unique<Communicator>(std::move(group), std::move(sink));
}

void predefine(MPI_Comm comm, Group group) {
  communicators.define(comm, make(std::move(group), nullptr));
  communicator(comm).sink->set_communicator(comm);
}

MPI_Comm add(Group group, const Communicator& parent) {
  const MPI_Comm comm = communicators.add(make(std::move(group), parent.sink.get()));
  communicator(comm).sink->set_communicator(comm);
  return comm;
}

/// Threads that each have a communicator should not meet, so a threaded program's take the workers in turn.
GroupOptions placement() {
  if (!is_multithreaded()) return {};
  static constinit std::atomic<unsigned> made{1};  // Publishes nothing. MPI_COMM_WORLD had the first turn.
  return {.worker = first_worker + static_cast<int>(made.fetch_add(1, std::memory_order_relaxed) % worker_count)};
}

}  // namespace

void reject_communicator(MPI_Comm comm) {
  require_running();
  reject_handle(MPI_ERR_COMM, "comm", comm, MPI_COMM_NULL, "MPI_COMM_NULL");
}

std::shared_ptr<ErrorSink> sink_for(MPI_Comm comm) {
  if (const Communicator* own = communicators.find(comm)) return own->sink;
  const Communicator* self = communicators.find(MPI_COMM_SELF);
  const Communicator* world = communicators.find(MPI_COMM_WORLD);
  if (!self || !world) return nullptr;
  // MPI 4 moved such errors from MPI_COMM_WORLD to MPI_COMM_SELF, on which older programs set no handler.
  return self->sink->has_chosen_handler() ? self->sink : world->sink;
}

void open_communicators(const Context& context) {
  const Worker worker{context, {.index = first_worker}};
  predefine(MPI_COMM_WORLD, worker);
  predefine(MPI_COMM_SELF, worker.self());
}

void close_communicators() { communicators.clear(); }

}  // namespace weft::mpi

using namespace weft::mpi;

int PMPI_Comm_rank(MPI_Comm comm, int* rank) {
  return guarded(comm, [&] { required(rank, "rank") = communicator(comm).group.rank(); });
}

int PMPI_Comm_size(MPI_Comm comm, int* size) {
  return guarded(comm, [&] { required(size, "size") = communicator(comm).group.size(); });
}

int PMPI_Comm_dup(MPI_Comm comm, MPI_Comm* newcomm) {
  return guarded(comm, [&] {
    required(newcomm, "newcomm") = MPI_COMM_NULL;
    const Communicator& parent = communicator(comm);
    *newcomm = add(weft::duplicate(parent.group, placement()), parent);
  });
}

int PMPI_Comm_split(MPI_Comm comm, int color, int key, MPI_Comm* newcomm) {
  return guarded(comm, [&] {
    required(newcomm, "newcomm") = MPI_COMM_NULL;
    const Communicator& parent = communicator(comm);
    if (color < 0 && color != MPI_UNDEFINED) fail(MPI_ERR_ARG, "color is {}: negative, and not MPI_UNDEFINED", color);
    const auto wanted = color == MPI_UNDEFINED ? std::nullopt : std::optional{color};
    if (auto group = weft::split(parent.group, wanted, key, placement())) *newcomm = add(*std::move(group), parent);
  });
}

int PMPI_Comm_free(MPI_Comm* comm) {
  return guarded(comm ? *comm : MPI_COMM_NULL, [&] {
    const Communicator& freed = communicator(required(comm, "comm"));
    if (bits(*comm) < first_user_handle) fail(MPI_ERR_COMM, "comm is predefined, and cannot be freed");
    freed.sink->set_communicator(MPI_COMM_NULL);
    communicators.remove(std::exchange(*comm, MPI_COMM_NULL));
  });
}
