#pragma once

#include <pmix.h>

#include <string>

namespace weft::detail {

/// The functions of libpmix that Weft uses. They are all in the PMIx standard, and so in every libpmix.so.2.
struct PmixLibrary {
  decltype(&PMIx_Init) init;
  decltype(&PMIx_Finalize) finalize;
  decltype(&PMIx_Abort) abort;
  decltype(&PMIx_Put) put;
  decltype(&PMIx_Commit) commit;
  decltype(&PMIx_Fence) fence;
  decltype(&PMIx_Get) get;
  decltype(&PMIx_Get_nb) start_get;
  decltype(&PMIx_Spawn_nb) start_spawn;
  decltype(&PMIx_Register_event_handler) register_event_handler;
  decltype(&PMIx_Error_string) error_string;

  /// Loads `path`, or if that is empty the system's libpmix, or else the one beside the launcher. It stays loaded.
  [[nodiscard]] static PmixLibrary load(const std::string& path);

  /// Throws unless `status` is success.
  void check(pmix_status_t status, const char* doing) const;
};

}  // namespace weft::detail
