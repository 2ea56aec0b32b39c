#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "bench/compare/process.hpp"

namespace weft::compare {

enum class Flavour { weft, open_mpi, open_mpi_ucx, mpich, intel, other };

/// An installed MPI library, used in one way. Open MPI is two of these.
struct Library {
  std::string name;
  Flavour flavour = Flavour::other;
  std::filesystem::path prefix;
  std::filesystem::path launcher = {};
  std::filesystem::path compiler = {};  ///< Empty for Intel's runtime package, which has none.
  std::filesystem::path program = {};   ///< The workloads, once they are built.
};

/// The libraries in each prefix, under names that differ from each other and from "weft". Throws if one holds none.
std::vector<Library> recognise(const std::vector<std::filesystem::path>& prefixes);

/// Builds the workloads under `sources` into `folder`, unless they are up to date there, and sets `library.program`.
/// A library with no compiler takes the headers of an MPICH among `others`. Throws if the build fails.
void build_workloads(Library& library, const std::vector<Library>& others, const std::filesystem::path& sources,
                     const std::filesystem::path& folder);

}  // namespace weft::compare
