#include "api/mpi/runtime.hpp"

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <thread>
#include <weft/context.hpp>

#include "api/mpi/communicator.hpp"
#include "api/mpi/dynamic.hpp"
#include "api/mpi/info.hpp"
#include "api/mpi/outbox.hpp"
#include "twins/runtime.inc"

namespace weft::mpi {

namespace {

struct Runtime {
  Context context;
  int thread_level;
  std::thread::id main_thread = std::this_thread::get_id();
};

enum class Phase : unsigned char { unstarted, starting, running, finalized };

// The store of `running` publishes `runtime` to every thread that loads it.
constinit std::atomic<Phase> phase{Phase::unstarted};

// No destructor: a program that exits without MPI_Finalize must not wait for its peers, but look dead to them.
constinit Runtime* runtime = nullptr;

const char* level_name(int level) {
  switch (level) {
    case MPI_THREAD_SINGLE: return "MPI_THREAD_SINGLE";
    case MPI_THREAD_FUNNELED: return "MPI_THREAD_FUNNELED";
    case MPI_THREAD_SERIALIZED: return "MPI_THREAD_SERIALIZED";
    case MPI_THREAD_MULTIPLE: return "MPI_THREAD_MULTIPLE";
    default: fail(MPI_ERR_ARG, "required is {}, which is no level of thread support", level);
  }
}

void start(int thread_level) {
  const char* level = level_name(thread_level);
  if (Phase found = Phase::unstarted; !phase.compare_exchange_strong(found, Phase::starting))
    fail(MPI_ERR_OTHER, "{} has already been called", found == Phase::finalized ? "MPI_Finalize" : "MPI_Init");
  runtime = new Runtime{.context = {}, .thread_level = thread_level};
  open_communicators(runtime->context);
  meet_parents();
  describe_job(runtime->context.size(), level);
  phase = Phase::running;
}

const Runtime& running() {
  require_running();
  return *runtime;
}

}  // namespace

void require_running() {
  const Phase now = phase;
  if (now != Phase::running)
    fail(MPI_ERR_OTHER, "called {}", now == Phase::finalized ? "after MPI_Finalize" : "before MPI_Init");
}

const Context& context() { return running().context; }

bool is_multithreaded() noexcept { return runtime->thread_level == MPI_THREAD_MULTIPLE; }

void abort_job(int status, std::string_view message) noexcept {
  std::fflush(stdout);
  if (phase == Phase::running) runtime->context.abort(status, message);
  std::fprintf(stderr, "weft: %.*s\n", static_cast<int>(message.size()), message.data());
  std::_Exit(status);
}

}  // namespace weft::mpi

using namespace weft::mpi;

int PMPI_Init(int*, char***) {
  return guarded([] { start(MPI_THREAD_SINGLE); });
}

int PMPI_Init_thread(int*, char***, int required, int* provided) {
  return guarded([&] {
    int& out = weft::mpi::required(provided, "provided");
    start(required);
    out = required;
  });
}

int PMPI_Finalize() {
  if (const int error = guarded(require_running)) return error;
  // The callbacks may still use all of MPI.
  const int refused = guarded(MPI_COMM_SELF, [] { delete_attributes(MPI_COMM_SELF); });
  const int refused_too = guarded(MPI_COMM_WORLD, [] { delete_attributes(MPI_COMM_WORLD); });
  const int undelivered = guarded(flush_outbox);
  close_ports();
  close_communicators();
  phase = Phase::finalized;
  delete std::exchange(runtime, nullptr);
  return refused ? refused : refused_too ? refused_too : undelivered;
}

int PMPI_Initialized(int* flag) {
  return guarded([&] { required(flag, "flag") = phase >= Phase::running; });
}

int PMPI_Finalized(int* flag) {
  return guarded([&] { required(flag, "flag") = phase == Phase::finalized; });
}

int PMPI_Query_thread(int* provided) {
  return guarded([&] { required(provided, "provided") = running().thread_level; });
}

int PMPI_Is_thread_main(int* flag) {
  return guarded([&] { required(flag, "flag") = running().main_thread == std::this_thread::get_id(); });
}

int PMPI_Abort(MPI_Comm, int errorcode) {
  abort_job(errorcode, fmt::format("MPI_Abort was called with error code {}", errorcode));
}
