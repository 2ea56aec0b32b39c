// What a program can ask of the library and the host. None of it needs MPI_Init.

#include <sys/utsname.h>

#include <ctime>
#include <weft/context.hpp>
#include <weft/memory.hpp>

#include "api/mpi/info.hpp"
#include "api/mpi/text.hpp"
#include "twins/environment.inc"

using namespace weft::mpi;

namespace {

double seconds(int (*read_clock)(clockid_t, timespec*)) noexcept {
  timespec time{};
  read_clock(CLOCK_MONOTONIC, &time);
  return static_cast<double>(time.tv_sec) + 1e-9 * static_cast<double>(time.tv_nsec);
}

}  // namespace

int PMPI_Get_version(int* version, int* subversion) {
  return guarded([&] {
    required(version, "version") = MPI_VERSION;
    required(subversion, "subversion") = MPI_SUBVERSION;
  });
}

int PMPI_Abi_get_version(int* abi_major, int* abi_minor) {
  return guarded([&] {
    required(abi_major, "abi_major") = MPI_ABI_VERSION;
    required(abi_minor, "abi_minor") = MPI_ABI_SUBVERSION;
  });
}

int PMPI_Abi_get_info(MPI_Info* info) {
  return guarded([&] {
    MPI_Info& out = required(info, "info");
    out = make_info({{"mpi_aint_size", std::to_string(sizeof(MPI_Aint))},
                     {"mpi_count_size", std::to_string(sizeof(MPI_Count))},
                     {"mpi_offset_size", std::to_string(sizeof(MPI_Offset))}});
  });
}

int PMPI_Get_library_version(char* version, int* resultlen) {
  return guarded([&] {
    return_text(fmt::format("Weft {}", weft::version()), version, "version", MPI_MAX_LIBRARY_VERSION_STRING, resultlen);
  });
}

int PMPI_Get_processor_name(char* name, int* resultlen) {
  return guarded([&] {
    utsname host{};
    uname(&host);
    return_text(host.nodename, name, "name", MPI_MAX_PROCESSOR_NAME, resultlen);
  });
}

double PMPI_Wtime() { return seconds(clock_gettime); }

double PMPI_Wtick() { return seconds(clock_getres); }

int PMPI_Pcontrol(int, ...) { return MPI_SUCCESS; }  // The standard gives it a meaning only in a profiling library.

int PMPI_Get_address(const void* location, MPI_Aint* address) {
  return guarded([&] { required(address, "address") = reinterpret_cast<MPI_Aint>(location); });
}

MPI_Aint PMPI_Aint_add(MPI_Aint base, MPI_Aint disp) {
  return static_cast<MPI_Aint>(static_cast<std::uintptr_t>(base) + static_cast<std::uintptr_t>(disp));
}

MPI_Aint PMPI_Aint_diff(MPI_Aint addr1, MPI_Aint addr2) {
  return static_cast<MPI_Aint>(static_cast<std::uintptr_t>(addr1) - static_cast<std::uintptr_t>(addr2));
}

int PMPI_Alloc_mem(MPI_Aint size, MPI_Info info, void* baseptr) {
  return guarded([&] {
    if (size < 0) fail(MPI_ERR_ARG, "size is {}, which is negative", size);
    check_hints(info);
    void*& out = required(static_cast<void**>(baseptr), "baseptr");
    out = weft::allocate(size);
  });
}

int PMPI_Free_mem(void* base) {
  return guarded([&] {
    try {
      weft::deallocate(base);
    } catch (const std::system_error&) {
      fail(MPI_ERR_BASE, "base is {}, which is not from MPI_Alloc_mem or was freed", base);
    }
  });
}
