#include "api/mpi/status.hpp"

#include "api/mpi/datatype.hpp"
#include "twins/status.inc"

using namespace weft::mpi;

namespace {

std::uint64_t bytes_of(const MPI_Status* status) {
  std::uint64_t bytes = 0;
  std::memcpy(&bytes, required(status, "status").MPI_internal, sizeof bytes);
  return bytes;
}

std::uint64_t elements_in_each(const Datatype& type) noexcept { return type.kind == Kind::pair ? 2 : 1; }

template <class Count>
void get_count(const MPI_Status* status, MPI_Datatype datatype, Count* count) {
  const std::uint64_t bytes = bytes_of(status);
  const std::uint64_t extent = datatype_of(datatype).extent;
  required(count, "count") = bytes % extent == 0 ? narrow_count<Count>(bytes / extent) : MPI_UNDEFINED;
}

template <class Count>
void get_elements(const MPI_Status* status, MPI_Datatype datatype, Count* count) {
  const std::uint64_t bytes = bytes_of(status);
  const Datatype& type = datatype_of(datatype);
  const std::uint64_t rest = bytes % type.extent;
  const bool half_pair = rest == type.first_size;
  const std::uint64_t elements = bytes / type.extent * elements_in_each(type) + (half_pair ? 1 : 0);
  required(count, "count") = rest == 0 || half_pair ? narrow_count<Count>(elements) : MPI_UNDEFINED;
}

void set_elements(MPI_Status* status, MPI_Datatype datatype, MPI_Count count) {
  const Datatype& type = datatype_of(datatype);
  const std::uint64_t each = elements_in_each(type);
  const auto elements = static_cast<std::uint64_t>(count);
  MPI_Count whole_bytes = 0;
  if (count < 0 || __builtin_mul_overflow(elements / each, type.extent, &whole_bytes))
    fail(MPI_ERR_COUNT, "count is {}, which is negative or more than any memory holds", count);
  set_bytes(required(status, "status"), whole_bytes + elements % each * type.first_size);
}

}  // namespace

int PMPI_Get_count(const MPI_Status* status, MPI_Datatype datatype, int* count) {
  return guarded([&] { get_count(status, datatype, count); });
}

int PMPI_Get_count_c(const MPI_Status* status, MPI_Datatype datatype, MPI_Count* count) {
  return guarded([&] { get_count(status, datatype, count); });
}

int PMPI_Get_elements(const MPI_Status* status, MPI_Datatype datatype, int* count) {
  return guarded([&] { get_elements(status, datatype, count); });
}

int PMPI_Get_elements_c(const MPI_Status* status, MPI_Datatype datatype, MPI_Count* count) {
  return guarded([&] { get_elements(status, datatype, count); });
}

int PMPI_Status_set_elements(MPI_Status* status, MPI_Datatype datatype, int count) {
  return guarded([&] { set_elements(status, datatype, count); });
}

int PMPI_Status_set_elements_c(MPI_Status* status, MPI_Datatype datatype, MPI_Count count) {
  return guarded([&] { set_elements(status, datatype, count); });
}

int PMPI_Test_cancelled(const MPI_Status* status, int* flag) {
  return guarded([&] { required(flag, "flag") = required(status, "status").MPI_internal[cancelled_word] != 0; });
}

int PMPI_Status_set_cancelled(MPI_Status* status, int flag) {
  return guarded([&] { required(status, "status").MPI_internal[cancelled_word] = flag; });
}

int PMPI_Status_get_source(const MPI_Status* status, int* source) {
  return guarded([&] { required(source, "source") = required(status, "status").MPI_SOURCE; });
}

int PMPI_Status_set_source(MPI_Status* status, int source) {
  return guarded([&] { required(status, "status").MPI_SOURCE = source; });
}

int PMPI_Status_get_tag(const MPI_Status* status, int* tag) {
  return guarded([&] { required(tag, "tag") = required(status, "status").MPI_TAG; });
}

int PMPI_Status_set_tag(MPI_Status* status, int tag) {
  return guarded([&] { required(status, "status").MPI_TAG = tag; });
}

int PMPI_Status_get_error(const MPI_Status* status, int* error) {
  return guarded([&] { required(error, "error") = required(status, "status").MPI_ERROR; });
}

int PMPI_Status_set_error(MPI_Status* status, int error) {
  return guarded([&] { required(status, "status").MPI_ERROR = error; });
}
