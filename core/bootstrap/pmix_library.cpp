#include "core/bootstrap/pmix_library.hpp"

#include <dlfcn.h>
#include <fmt/core.h>
#include <unistd.h>

#include <array>
#include <climits>

#include "core/os/check.hpp"

namespace weft::detail {
namespace {

constexpr const char* file_name = "libpmix.so.2";
constexpr int load_flags = RTLD_NOW | RTLD_LOCAL;

/// In PREFIX/lib, if the parent process runs PREFIX/bin/something.
void* open_beside_launcher() {
  std::array<char, PATH_MAX> path{};
  if (::readlink(fmt::format("/proc/{}/exe", ::getppid()).c_str(), path.data(), path.size() - 1) < 0) return nullptr;
  const std::string_view program{path.data()};
  return ::dlopen(fmt::format("{}/../lib/{}", program.substr(0, program.rfind('/')), file_name).c_str(), load_flags);
}

void* open_library(const std::string& path) {
  if (void* library = ::dlopen(path.empty() ? file_name : path.c_str(), load_flags)) return library;
  const std::string why = ::dlerror();
  if (void* library = path.empty() ? open_beside_launcher() : nullptr) return library;
  fail(Errc::launcher,
       fmt::format("the launcher speaks PMIx, and libpmix cannot be loaded ({}): install it, name it in "
                   "WEFT_PMIX_LIBRARY, or use srun --mpi=pmi2",
                   why));
}

template <class Function>
void find(void* library, const char* name, Function& function) {
  function = reinterpret_cast<Function>(::dlsym(library, name));
  if (!function) fail(Errc::launcher, fmt::format("the library that was loaded as libpmix has no {}", name));
}

}  // namespace

PmixLibrary PmixLibrary::load(const std::string& path) {
  void* library = open_library(path);
  PmixLibrary pmix{};
  find(library, "PMIx_Init", pmix.init);
  find(library, "PMIx_Finalize", pmix.finalize);
  find(library, "PMIx_Abort", pmix.abort);
  find(library, "PMIx_Put", pmix.put);
  find(library, "PMIx_Commit", pmix.commit);
  find(library, "PMIx_Fence", pmix.fence);
  find(library, "PMIx_Get", pmix.get);
  find(library, "PMIx_Get_nb", pmix.start_get);
  find(library, "PMIx_Spawn_nb", pmix.start_spawn);
  find(library, "PMIx_Register_event_handler", pmix.register_event_handler);
  find(library, "PMIx_Error_string", pmix.error_string);
  return pmix;
}

void PmixLibrary::check(pmix_status_t status, const char* doing) const {
  if (status != PMIX_SUCCESS) fail(Errc::launcher, fmt::format("PMIx failed to {}: {}", doing, error_string(status)));
}

}  // namespace weft::detail
