#include "bench/compare/setups.hpp"

#include <unistd.h>

namespace weft::compare {
namespace {

/// What differs between the setups of one library.
struct Tuning {
  std::string label;
  Words environment;
  Words launcher_options = {};
  bool bind = false;  ///< The ranks bind themselves, which unlike a launcher keeps to the two chosen cores everywhere.
};

void append(Words& words, const Words& more) { words.insert(words.end(), more.begin(), more.end()); }

// A lone rank needs both cores, for its threads or its children. In a crowd either way can win.
std::vector<Tuning> with_binding(const Tuning& unbound, const Mode& mode) {
  if (mode.ranks == 1) return {unbound};
  Tuning bound = unbound;
  bound.bind = true;
  if (!mode.crowded()) return {bound};
  bound.label += "+bound";
  return {unbound, bound};
}

std::vector<Tuning> open_mpi(const Mode& mode, bool ucx) {
  Tuning tuning{"", {}, {"--oversubscribe", "--bind-to", "none"}};
  if (geteuid() == 0) tuning.launcher_options.emplace_back("--allow-run-as-root");
  auto& variables = tuning.environment;
  if (ucx) {
    variables = {"OMPI_MCA_pml=ucx", "OMPI_MCA_opal_common_ucx_tls=any", "OMPI_MCA_opal_common_ucx_devices=any"};
    if (mode.tcp) variables.emplace_back("UCX_TLS=tcp,self");
  } else if (mode.tcp || mode.spawns) {
    // The sm transport does not reach another job.
    variables = {"OMPI_MCA_pml=ob1", "OMPI_MCA_btl=self,tcp", "OMPI_MCA_btl_tcp_if_include=lo"};
  } else {
    variables = {"OMPI_MCA_pml=ob1", "OMPI_MCA_btl=self,sm"};
  }
  if (mode.crowded()) variables.emplace_back("OMPI_MCA_mpi_yield_when_idle=1");
  auto tunings = with_binding(tuning, mode);
  if (ucx && mode.threads > 1) {
    // UCX's default lock spins, even while its holder waits for the same core.
    tunings.push_back(tunings.back());
    tunings.back().label += "+mutex";
    tunings.back().environment.emplace_back("UCX_USE_MT_MUTEX=y");
  }
  return tunings;
}

std::vector<Tuning> mpich(const Mode& mode) {
  Tuning plain;
  if (mode.tcp) plain.environment = {"MPIR_CVAR_NOLOCAL=1", "MPIR_CVAR_CH4_NETMOD=ofi", "FI_PROVIDER=tcp"};
  auto tunings = with_binding(plain, mode);
  if (mode.threads > 1) {
    Tuning spread{"+vcis", plain.environment};
    append(spread.environment, {"MPIR_CVAR_CH4_NETMOD=ofi", "MPIR_CVAR_CH4_NUM_VCIS=4"});
    for (const auto& tuning : with_binding(spread, mode)) tunings.push_back(tuning);
  }
  return tunings;
}

// Intel's launcher binds within the cores that it was given, and the library tunes itself by that binding.
std::vector<Tuning> intel(const Mode& mode, const std::filesystem::path& prefix) {
  Tuning tuning{"", {"I_MPI_ROOT=" + prefix.string()}};
  if (exists(prefix / "lib/libtcp-fi.so"))
    tuning.environment.push_back("FI_PROVIDER_PATH=" + (prefix / "lib").string());
  if (mode.tcp || mode.spawns)
    append(tuning.environment, {"I_MPI_FABRICS=ofi", "FI_PROVIDER=tcp"});
  else
    tuning.environment.emplace_back("I_MPI_FABRICS=shm");
  if (mode.spawns) tuning.environment.emplace_back("I_MPI_SPAWN=on");
  if (mode.tcp || mode.spawns || mode.threads > 0) return {tuning};
  Tuning shared_heap{"+heap", tuning.environment};
  shared_heap.environment.emplace_back("I_MPI_SHM_HEAP=1");
  return {tuning, shared_heap};
}

std::vector<Tuning> tunings(const Library& library, const Mode& mode) {
  switch (library.flavour) {
    case Flavour::weft: return {{"", mode.tcp ? Words{"WEFT_TRANSPORTS=tcp"} : Words{}}};
    case Flavour::open_mpi: return open_mpi(mode, false);
    case Flavour::open_mpi_ucx: return open_mpi(mode, true);
    case Flavour::mpich: return mpich(mode);
    case Flavour::intel: return intel(mode, library.prefix);
    case Flavour::other: break;
  }
  // Nothing is known that would make this library use TCP.
  return mode.tcp ? std::vector<Tuning>{} : with_binding({}, mode);
}

}  // namespace

std::vector<Setup> setups(const Library& library, const Mode& mode) {
  std::vector<Setup> all;
  for (const auto& tuning : tunings(library, mode)) {
    Words words{library.launcher};
    append(words, tuning.launcher_options);
    append(words, {"-n", std::to_string(mode.ranks), library.program});
    if (tuning.bind) words.emplace_back("--bind");
    if (mode.threads > 0) words.emplace_back("--multiple");
    all.push_back({library.name + tuning.label, {tuning.environment, words}});
  }
  return all;
}

}  // namespace weft::compare
