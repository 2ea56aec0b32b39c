#include "bench/compare/library.hpp"

#include <fmt/core.h>
#include <algorithm>
#include <map>

namespace weft::compare {
namespace {

namespace fs = std::filesystem;

// Debian installs several libraries in /usr, and tells their programs apart by a suffix.
fs::path tool(const fs::path& prefix, const std::string& name, const std::string& suffix) {
  for (const auto& path : {prefix / "bin" / (name + suffix), prefix / "bin" / name})
    if (exists(path)) return path;
  return {};
}

std::vector<Library> libraries_in(const fs::path& prefix) {
  struct Sign {
    const char* file;
    const char* name;
    Flavour flavour;
    const char* suffix;
  };
  static constexpr Sign signs[] = {{"bin/ompi_info", "openmpi", Flavour::open_mpi, ".openmpi"},
                                   {"bin/ompi_info", "ucx", Flavour::open_mpi_ucx, ".openmpi"},
                                   {"bin/mpichversion", "mpich", Flavour::mpich, ".mpich"},
                                   {"bin/impi_info", "intel", Flavour::intel, ""},
                                   {"bin/weft-info", "weft", Flavour::weft, ""}};
  std::vector<Library> found;
  const auto add = [&](const char* name, Flavour flavour, const char* suffix) {
    Library library{name, flavour, prefix, tool(prefix, "mpiexec", suffix), tool(prefix, "mpicc", suffix)};
    if (library.launcher.empty() || (library.compiler.empty() && flavour != Flavour::intel))
      throw std::runtime_error{fmt::format("{} is no MPI prefix: it lacks bin/mpiexec or bin/mpicc", prefix.string())};
    found.push_back(std::move(library));
  };
  for (const auto& sign : signs)
    if (exists(prefix / sign.file)) add(sign.name, sign.flavour, sign.suffix);
  if (found.empty()) add("mpi", Flavour::other, "");
  return found;
}

Command compiler_of(const Library& library, const std::vector<Library>& others) {
  // Every library gets the same compiler. conda's wrappers would call one that their packages do not bring.
  if (!library.compiler.empty()) return {{"OMPI_CC=cc", "MPICH_CC=cc", "I_MPI_CC=cc"}, {library.compiler}};
  for (const auto& other : others)
    if (other.flavour == Flavour::mpich && exists(other.prefix / "include/mpi.h"))
      return {{}, {"cc", "-I", other.prefix / "include"}};
  throw std::runtime_error{"it has no mpicc, so it needs the headers of an MPICH prefix: give one too"};
}

std::vector<fs::path> files_of_workloads(const fs::path& sources) {
  std::vector<fs::path> files;
  for (const char* part : {"harness", "mpi"})
    for (const auto& entry : fs::directory_iterator{sources / part}) files.push_back(entry.path());
  std::ranges::sort(files);
  return files;
}

bool up_to_date(const fs::path& program, const std::vector<fs::path>& inputs) {
  return exists(program) && std::ranges::none_of(inputs, [&](const fs::path& input) {
           return exists(input) && last_write_time(input) > last_write_time(program);
         });
}

}  // namespace

std::vector<Library> recognise(const std::vector<fs::path>& prefixes) {
  std::vector<Library> libraries;
  std::map<std::string, int> uses{{"weft", 1}};
  for (const auto& given : prefixes) {
    const auto prefix = weakly_canonical(absolute(given));
    if (std::ranges::count(libraries, prefix, &Library::prefix) > 0) continue;
    for (auto& library : libraries_in(prefix)) {
      if (const int use = ++uses[library.name]; use > 1) library.name += std::to_string(use);
      libraries.push_back(std::move(library));
    }
  }
  return libraries;
}

void build_workloads(Library& library, const std::vector<Library>& others, const fs::path& sources,
                     const fs::path& folder) {
  auto command = compiler_of(library, others);
  auto& words = command.arguments;
  auto inputs = files_of_workloads(sources);
  words.insert(words.end(), {"-O3", "-fno-plt", "-pthread", "-D_GNU_SOURCE"});
  std::ranges::copy_if(inputs, std::back_inserter(words), [](const auto& file) { return file.extension() == ".c"; });
  const auto lib = library.prefix / "lib";
  words.insert(words.end(), {"-Xlinker", "-rpath", "-Xlinker", lib});
  if (library.compiler.empty()) words.insert(words.end(), {"-L", lib, "-lmpi"});

  const auto program = folder / fmt::format("workloads-{:016x}", std::hash<std::string>{}(command.text()));
  inputs.insert(inputs.end(), {library.compiler, library.prefix / "include/mpi.h"});
  if (!up_to_date(program, inputs)) {
    create_directories(folder);
    words.insert(words.end(), {"-o", program});
    const auto outcome = run(command, std::chrono::minutes{5});
    if (!outcome.failure.empty()) throw std::runtime_error{fmt::format("{}\n{}", command.text(), outcome.errors)};
  }
  library.program = program;
}

}  // namespace weft::compare
