// Handles as ints, for other languages.

#include <mutex>
#include <unordered_map>
#include <vector>

#include "api/mpi/handle_table.hpp"
#include "twins/handles.inc"

using namespace weft::mpi;

namespace {

// Most handles are small numbers already.
int to_int(const void* handle) noexcept { return static_cast<int>(bits(handle)); }

template <class Handle>
Handle from_int(int number) noexcept {
  return reinterpret_cast<Handle>(static_cast<std::intptr_t>(number));
}

/// Numbers for the handles that are addresses. Completing a request must not pay to forget its number, so an address
/// keeps it for good. Addresses are reused, so the table grows with the most that ever lived at once.
class Numbers {
 public:
  int number_of(void* handle) {
    if (bits(handle) < first_user_handle) return to_int(handle);
    const std::scoped_lock lock{mutex_};
    const auto [entry, is_new] = numbers_.try_emplace(handle, static_cast<int>(first_user_handle + handles_.size()));
    if (is_new) handles_.push_back(handle);
    return entry->second;
  }

  /// A number that was never given out gives the handle 0, which every call rejects.
  void* handle_of(int number) {
    const auto index = static_cast<unsigned>(number);
    if (index < first_user_handle) return from_int<void*>(number);
    const std::scoped_lock lock{mutex_};
    return index - first_user_handle < handles_.size() ? handles_[index - first_user_handle] : nullptr;
  }

 private:
  std::mutex mutex_;
  std::unordered_map<void*, int> numbers_;
  std::vector<void*> handles_;
};

Numbers requests;
Numbers messages;

}  // namespace

int PMPI_Request_toint(MPI_Request request) { return requests.number_of(request); }
MPI_Request PMPI_Request_fromint(int request) { return static_cast<MPI_Request>(requests.handle_of(request)); }

int PMPI_Message_toint(MPI_Message message) { return messages.number_of(message); }
MPI_Message PMPI_Message_fromint(int message) { return static_cast<MPI_Message>(messages.handle_of(message)); }

int PMPI_Comm_toint(MPI_Comm comm) { return to_int(comm); }
MPI_Comm PMPI_Comm_fromint(int comm) { return from_int<MPI_Comm>(comm); }

int PMPI_Errhandler_toint(MPI_Errhandler errhandler) { return to_int(errhandler); }
MPI_Errhandler PMPI_Errhandler_fromint(int errhandler) { return from_int<MPI_Errhandler>(errhandler); }

int PMPI_Group_toint(MPI_Group group) { return to_int(group); }
MPI_Group PMPI_Group_fromint(int group) { return from_int<MPI_Group>(group); }

int PMPI_Info_toint(MPI_Info info) { return to_int(info); }
MPI_Info PMPI_Info_fromint(int info) { return from_int<MPI_Info>(info); }

int PMPI_Op_toint(MPI_Op op) { return to_int(op); }
MPI_Op PMPI_Op_fromint(int op) { return from_int<MPI_Op>(op); }

int PMPI_Type_toint(MPI_Datatype datatype) { return to_int(datatype); }
MPI_Datatype PMPI_Type_fromint(int datatype) { return from_int<MPI_Datatype>(datatype); }
