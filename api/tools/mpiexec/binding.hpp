#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace weft::mpiexec {

enum class Binding { share_out, none, hwthread, core, l1cache, l2cache, l3cache, numa, package };

/// The kernel's numbers for a set of processors, ascending.
using Cpus = std::vector<unsigned>;

Binding parse_binding(std::string_view name);

/// The affinity mask of this process.
Cpus allowed_cpus();

/// A part of `allowed` for each rank, or nothing where the ranks are to stay unbound.
std::vector<Cpus> plan_binding(Binding binding, int ranks, const Cpus& allowed);

/// "bound to processors 0,1", or "not bound".
std::string describe(const Cpus& cpus);

/// `cpus` in the form that sched_setaffinity takes.
std::vector<unsigned long> affinity_mask(const Cpus& cpus);

}  // namespace weft::mpiexec
