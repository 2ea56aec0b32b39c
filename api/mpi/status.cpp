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

/// The start of an array of some type, measured both ways.
struct Prefix {
  std::uint64_t bytes = 0;
  std::uint64_t elements = 0;
};

/// The longest prefix of whole predefined elements whose `measure` is at most `limit`. Its bytes must fit.
Prefix longest_prefix(const Datatype& outermost, std::uint64_t Prefix::* measure, std::uint64_t limit) noexcept {
  Prefix taken;
  const auto take = [&](Prefix each, std::uint64_t most = UINT64_MAX) {
    const std::uint64_t count = each.bytes == 0 ? most : std::min(most, (limit - taken.*measure) / each.*measure);
    taken = {taken.bytes + (count * each.bytes), taken.elements + (count * each.elements)};
    return count == most;
  };
  const Datatype* type = &outermost;
  take({type->layout.size(), type->elements});
  while (!type->is_predefined() && taken.*measure != limit) {
    // Less than one of `type` is left, so some field of a struct is not taken whole.
    const Recipe& recipe = type->recipe;
    for (std::size_t field = 0;; ++field) {
      type = recipe.types[field].get();
      const bool is_struct = recipe.combiner == MPI_COMBINER_STRUCT;
      if (!take({type->layout.size(), type->elements}, is_struct ? recipe.length_of(field) : UINT64_MAX)) break;
    }
  }
  if (type->kind == Kind::pair) take({type->first_size, 1}, 1);
  return taken;
}

template <class Count>
void get_count(const MPI_Status* status, MPI_Datatype datatype, Count* count) {
  const std::uint64_t bytes = bytes_of(status);
  const std::uint64_t size = datatype_of(datatype).layout.size();
  if (size == 0)
    required(count, "count") = bytes == 0 ? 0 : MPI_UNDEFINED;
  else
    required(count, "count") = bytes % size == 0 ? narrow_count<Count>(bytes / size) : MPI_UNDEFINED;
}

template <class Count>
void get_elements(const MPI_Status* status, MPI_Datatype datatype, Count* count) {
  const std::uint64_t bytes = bytes_of(status);
  const Datatype& type = datatype_of(datatype);
  const Prefix whole = type.elements == 0 ? Prefix{} : longest_prefix(type, &Prefix::bytes, bytes);
  required(count, "count") = whole.bytes == bytes ? narrow_count<Count>(whole.elements) : MPI_UNDEFINED;
}

void set_elements(MPI_Status* status, MPI_Datatype datatype, MPI_Count count) {
  const Datatype& type = datatype_of(datatype);
  if (type.elements == 0 && count == 0) return set_bytes(required(status, "status"), 0);
  if (type.elements == 0) fail(MPI_ERR_COUNT, "count is {}, but datatype is empty", count);
  if (MPI_Count whole_bytes = 0;
      count < 0 || __builtin_mul_overflow(count / type.elements, type.layout.size(), &whole_bytes))
    fail(MPI_ERR_COUNT, "count is {}, which is negative or more than any memory holds", count);
  set_bytes(required(status, "status"), longest_prefix(type, &Prefix::elements, count).bytes);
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
