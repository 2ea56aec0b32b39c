// The life of a datatype, and what a program can ask of one.

#include "api/mpi/datatype.hpp"

#include <mutex>

#include "api/mpi/status.hpp"
#include "api/mpi/text.hpp"
#include "twins/datatype.inc"

namespace weft::mpi {

namespace {

constinit std::mutex mutex;

/// Fills in what follows from the type's signature.
void count_elements(Datatype& type) noexcept {
  const Recipe& recipe = type.recipe;
  if (recipe.combiner != MPI_COMBINER_STRUCT) {
    const Datatype& old = *recipe.types[0];
    type.basic = old.basic;
    type.elements = old.elements == 0 ? 0 : type.layout.size() / old.layout.size() * old.elements;
    return;
  }
  for (std::size_t field = 0; field < recipe.types.size(); ++field) {
    const Datatype& old = *recipe.types[field];
    const std::size_t added = recipe.length_of(field) * old.elements;
    if (added != 0) type.basic = type.elements == 0 || type.basic == old.basic ? old.basic : nullptr;
    type.elements += added;
  }
}

/// A type may be the last owner of the one that it was made from, and so on, in a chain too long for the stack.
void discard(const Datatype* unused) {
  static constinit thread_local std::vector<MPI_Datatype>* backlog = nullptr;
  if (backlog) return backlog->push_back(unused->handle);
  std::vector<MPI_Datatype> waiting;
  backlog = &waiting;
  datatypes.remove(unused->handle);
  while (!waiting.empty()) {
    const MPI_Datatype next = waiting.back();
    waiting.pop_back();
    datatypes.remove(next);
  }
  backlog = nullptr;
}

void release(MPI_Datatype& handle) {
  DatatypeReference last;  // Dropped after the lock is released.
  const std::scoped_lock lock{mutex};
  const Datatype& type = held_datatype(handle);
  if (type.is_predefined()) fail(MPI_ERR_TYPE, "datatype is {}, which is predefined", type.name);
  if (--type.handles == 0) last = std::move(type.self);
  handle = MPI_DATATYPE_NULL;
}

template <class Count>
void get_bounds(Bounds bounds, Count* lower, const char* lower_name, Count* extent, const char* extent_name) {
  required(lower, lower_name) = bounds.lower;
  required(extent, extent_name) = bounds.extent();
}

/// For the calls that have no list of large counts.
const Recipe& small_recipe(MPI_Datatype datatype) {
  const Recipe& recipe = datatype_of(datatype).recipe;
  if (!recipe.large_counts.empty())
    fail(MPI_ERR_TYPE, "datatype was made with large counts, so it needs the _c form of this function");
  return recipe;
}

template <class Count>
void get_envelope(const Recipe& recipe, Count* integers, Count* addresses, Count* types, int* combiner) {
  required(integers, "num_integers") = narrow_count<Count>(recipe.integers.size());
  required(addresses, "num_addresses") = narrow_count<Count>(recipe.addresses.size());
  required(types, "num_datatypes") = narrow_count<Count>(recipe.types.size());
  required(combiner, "combiner") = recipe.combiner;
}

void check_room(std::size_t needed, MPI_Count most, const void* array, const char* list) {
  if (std::cmp_less(most, needed)) fail(MPI_ERR_ARG, "max_{} is {}, but datatype has {}", list, most, needed);
  if (needed != 0 && !array) fail(MPI_ERR_ARG, "array_of_{} is a null pointer", list);
}

template <class Number>
void return_list(const std::vector<MPI_Count>& numbers, MPI_Count most, Number* array, const char* list) {
  check_room(numbers.size(), most, array, list);
  for (const MPI_Count number : numbers) *array++ = static_cast<Number>(number);
}

void get_contents(const Recipe& recipe, MPI_Count max_integers, MPI_Count max_addresses, MPI_Count max_types,
                  int* integers, MPI_Aint* addresses, MPI_Datatype* types) {
  if (recipe.combiner == MPI_COMBINER_NAMED) fail(MPI_ERR_TYPE, "datatype is predefined, so it has no contents");
  return_list(recipe.integers, max_integers, integers, "integers");
  return_list(recipe.addresses, max_addresses, addresses, "addresses");
  check_room(recipe.types.size(), max_types, types, "datatypes");
  for (const DatatypeReference& type : recipe.types) *types++ = hand_out(*type);
}

}  // namespace

const Datatype& datatype_of(MPI_Datatype type, const char* name) {
  const Datatype* found = datatypes.find(type);
  if (!found) reject_handle(MPI_ERR_TYPE, name, type, MPI_DATATYPE_NULL, "MPI_DATATYPE_NULL");
  return *found;
}

const Datatype& held_datatype(MPI_Datatype type, const char* name) {
  const Datatype& found = datatype_of(type, name);
  if (found.handles.load(std::memory_order_relaxed) == 0) fail(MPI_ERR_TYPE, "{} has been freed", name);
  return found;
}

MPI_Datatype add_datatype(Layout layout, Recipe recipe) {
  auto owned = std::make_unique<Datatype>();
  Datatype& type = *owned;
  type.layout = std::move(layout);
  type.recipe = std::move(recipe);
  count_elements(type);
  type.handle = datatypes.add(std::move(owned));
  const std::shared_ptr<Datatype> first{&type, discard};
  return hand_out(type);
}

MPI_Datatype hand_out(const Datatype& type) {
  if (type.is_predefined()) return type.handle;
  const std::scoped_lock lock{mutex};
  if (type.handles++ == 0) type.self = type.reference();
  return type.handle;
}

void TypedBuffer::check_fully(const BufferNames& names) const {
  if (count < 0) fail(MPI_ERR_COUNT, "{} is {}, which is negative", names.count, count);
  if (count == 0 && datatype == MPI_DATATYPE_NULL) return;  // The standard has no such rule, but programs count on it.
  const Datatype& type = held_datatype(datatype, names.datatype);
  if (!type.committed.load(std::memory_order_relaxed))
    fail(MPI_ERR_TYPE, "{} is not committed: call MPI_Type_commit first", names.datatype);
  if (count == 0 || type.layout.size() == 0) return;
  // MPI_BOTTOM is the null pointer, and goes with a type whose displacements are addresses.
  if (!data && type.layout.true_bounds().lower <= 0)
    fail(MPI_ERR_BUFFER, "{} is a null pointer, but {} is {}", names.buffer, names.count, count);
  if (data == MPI_IN_PLACE) fail(MPI_ERR_BUFFER, "{} is MPI_IN_PLACE, which is not allowed here", names.buffer);
  if (count >= MPI_Count{1} << 58 || !type.layout.fits(count))
    fail(MPI_ERR_COUNT, "{} is {}, which is more than any memory holds", names.count, count);
}

}  // namespace weft::mpi

using namespace weft::mpi;

int PMPI_Type_commit(MPI_Datatype* datatype) {
  return guarded([&] { held_datatype(required(datatype, "datatype")).committed = true; });
}

int PMPI_Type_free(MPI_Datatype* datatype) {
  return guarded([&] { release(required(datatype, "datatype")); });
}

int PMPI_Type_size(MPI_Datatype datatype, int* size) {
  return guarded([&] { required(size, "size") = narrow_count<int>(datatype_of(datatype).layout.size()); });
}

int PMPI_Type_size_c(MPI_Datatype datatype, MPI_Count* size) {
  return guarded([&] { required(size, "size") = narrow_count<MPI_Count>(datatype_of(datatype).layout.size()); });
}

int PMPI_Type_get_extent(MPI_Datatype datatype, MPI_Aint* lb, MPI_Aint* extent) {
  return guarded([&] { get_bounds(datatype_of(datatype).layout.bounds(), lb, "lb", extent, "extent"); });
}

int PMPI_Type_get_extent_c(MPI_Datatype datatype, MPI_Count* lb, MPI_Count* extent) {
  return guarded([&] { get_bounds(datatype_of(datatype).layout.bounds(), lb, "lb", extent, "extent"); });
}

int PMPI_Type_get_true_extent(MPI_Datatype datatype, MPI_Aint* true_lb, MPI_Aint* true_extent) {
  return guarded(
      [&] { get_bounds(datatype_of(datatype).layout.true_bounds(), true_lb, "true_lb", true_extent, "true_extent"); });
}

int PMPI_Type_get_true_extent_c(MPI_Datatype datatype, MPI_Count* true_lb, MPI_Count* true_extent) {
  return guarded(
      [&] { get_bounds(datatype_of(datatype).layout.true_bounds(), true_lb, "true_lb", true_extent, "true_extent"); });
}

int PMPI_Type_get_name(MPI_Datatype datatype, char* type_name, int* resultlen) {
  return guarded([&] {
    const std::scoped_lock lock{mutex};
    const std::string_view label =
        datatype == MPI_DATATYPE_NULL ? std::string_view{"MPI_DATATYPE_NULL"} : datatype_of(datatype).label;
    return_text(label, type_name, "type_name", MPI_MAX_OBJECT_NAME, resultlen);
  });
}

int PMPI_Type_set_name(MPI_Datatype datatype, const char* type_name) {
  return guarded([&] {
    const std::string_view label =
        std::string_view{&required(type_name, "type_name")}.substr(0, MPI_MAX_OBJECT_NAME - 1);
    const std::scoped_lock lock{mutex};
    held_datatype(datatype).label = label.substr(0, label.find_last_not_of(' ') + 1);
  });
}

int PMPI_Type_get_envelope(MPI_Datatype datatype, int* num_integers, int* num_addresses, int* num_datatypes,
                           int* combiner) {
  return guarded([&] { get_envelope(small_recipe(datatype), num_integers, num_addresses, num_datatypes, combiner); });
}

int PMPI_Type_get_envelope_c(MPI_Datatype datatype, MPI_Count* num_integers, MPI_Count* num_addresses,
                             MPI_Count* num_large_counts, MPI_Count* num_datatypes, int* combiner) {
  return guarded([&] {
    const Recipe& recipe = datatype_of(datatype).recipe;
    required(num_large_counts, "num_large_counts") = std::ssize(recipe.large_counts);
    get_envelope(recipe, num_integers, num_addresses, num_datatypes, combiner);
  });
}

int PMPI_Type_get_contents(MPI_Datatype datatype, int max_integers, int max_addresses, int max_datatypes,
                           int array_of_integers[], MPI_Aint array_of_addresses[], MPI_Datatype array_of_datatypes[]) {
  return guarded([&] {
    get_contents(small_recipe(datatype), max_integers, max_addresses, max_datatypes, array_of_integers,
                 array_of_addresses, array_of_datatypes);
  });
}

int PMPI_Type_get_contents_c(MPI_Datatype datatype, MPI_Count max_integers, MPI_Count max_addresses,
                             MPI_Count max_large_counts, MPI_Count max_datatypes, int array_of_integers[],
                             MPI_Aint array_of_addresses[], MPI_Count array_of_large_counts[],
                             MPI_Datatype array_of_datatypes[]) {
  return guarded([&] {
    const Recipe& recipe = datatype_of(datatype).recipe;
    return_list(recipe.large_counts, max_large_counts, array_of_large_counts, "large_counts");
    get_contents(recipe, max_integers, max_addresses, max_datatypes, array_of_integers, array_of_addresses,
                 array_of_datatypes);
  });
}
