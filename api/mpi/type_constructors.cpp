#include <algorithm>

#include "api/mpi/datatype.hpp"
#include "api/mpi/numbers.hpp"
#include "twins/type_constructors.inc"

using namespace weft::mpi;
using weft::Layout;
using Unit = Layout::Unit;

namespace {

/// Whether a constructor is the one whose name ends in `_c`.
enum class Form : bool { classic, large };

/// Checks a constructor's arguments, which it must be shown in their order, and writes them down.
class Arguments {
 public:
  Arguments(int combiner, Form form) noexcept : recipe{.combiner = combiner}, form_{form} {}

  std::size_t count(MPI_Count value, const char* name, int error_class = MPI_ERR_COUNT) {
    if (value < 0) fail(error_class, "{} is {}, which is negative", name, value);
    return offset(value, Unit::elements);
  }

  MPI_Count offset(MPI_Count value, Unit unit) {
    (form_ == Form::large  ? recipe.large_counts
     : unit == Unit::bytes ? recipe.addresses
                           : recipe.integers)
        .push_back(value);
    return value;
  }

  void counts(Numbers array, std::size_t size, const char* name) {
    offsets(array, size, Unit::elements, name);
    for (std::size_t i = 0; i < size; ++i)
      if (array[i] < 0) fail(MPI_ERR_ARG, "{}[{}] is {}, which is negative", name, i, array[i]);
  }

  void offsets(Numbers array, std::size_t size, Unit unit, const char* name = "array_of_displacements") {
    if (size != 0) array.check(name);
    for (std::size_t i = 0; i < size; ++i) offset(array[i], unit);
  }

  const Layout& type(MPI_Datatype handle, const char* name = "oldtype") {
    return recipe.types.emplace_back(held_datatype(handle, name).reference())->layout;
  }

  MPI_Datatype make(Layout layout) { return add_datatype(std::move(layout), std::move(recipe)); }

  Recipe recipe;

 private:
  Form form_;
};

MPI_Datatype duplicate(MPI_Datatype oldtype) {
  Arguments arguments{MPI_COMBINER_DUP, Form::classic};
  const MPI_Datatype made = arguments.make(arguments.type(oldtype));
  datatype_of(made).committed = datatype_of(oldtype).committed.load();
  return made;
}

MPI_Datatype contiguous(Form form, MPI_Count count, MPI_Datatype oldtype) {
  Arguments arguments{MPI_COMBINER_CONTIGUOUS, form};
  arguments.count(count, "count");
  return arguments.make(arguments.type(oldtype).repeated(count));
}

MPI_Datatype vector(Form form, Unit unit, MPI_Count count, MPI_Count blocklength, MPI_Count stride,
                    MPI_Datatype oldtype) {
  Arguments arguments{unit == Unit::bytes ? MPI_COMBINER_HVECTOR : MPI_COMBINER_VECTOR, form};
  const Layout::Stride blocks{arguments.count(count, "count"), arguments.count(blocklength, "blocklength", MPI_ERR_ARG),
                              arguments.offset(stride, unit)};
  return arguments.make(arguments.type(oldtype).strided(blocks, unit));
}

MPI_Datatype indexed(Form form, Unit unit, MPI_Count count, Numbers lengths, Numbers offsets, MPI_Datatype oldtype) {
  Arguments arguments{unit == Unit::bytes ? MPI_COMBINER_HINDEXED : MPI_COMBINER_INDEXED, form};
  arguments.counts(lengths, arguments.count(count, "count"), "array_of_blocklengths");
  arguments.offsets(offsets, count, unit);
  std::vector<Layout::Block> blocks(count);
  for (std::size_t i = 0; i < blocks.size(); ++i) blocks[i] = {offsets[i], static_cast<std::size_t>(lengths[i])};
  return arguments.make(arguments.type(oldtype).indexed(blocks, unit));
}

MPI_Datatype indexed_block(Form form, Unit unit, MPI_Count count, MPI_Count blocklength, Numbers offsets,
                           MPI_Datatype oldtype) {
  Arguments arguments{unit == Unit::bytes ? MPI_COMBINER_HINDEXED_BLOCK : MPI_COMBINER_INDEXED_BLOCK, form};
  arguments.count(count, "count");
  const std::size_t length = arguments.count(blocklength, "blocklength", MPI_ERR_ARG);
  arguments.offsets(offsets, count, unit);
  std::vector<Layout::Block> blocks(count);
  for (std::size_t i = 0; i < blocks.size(); ++i) blocks[i] = {offsets[i], length};
  return arguments.make(arguments.type(oldtype).indexed(blocks, unit));
}

MPI_Datatype record(Form form, MPI_Count count, Numbers lengths, Numbers offsets, const MPI_Datatype* types) {
  Arguments arguments{MPI_COMBINER_STRUCT, form};
  arguments.counts(lengths, arguments.count(count, "count"), "array_of_blocklengths");
  arguments.offsets(offsets, count, Unit::bytes);
  if (count != 0) required(types, "array_of_types");
  std::vector<Layout::Field> fields(count);
  for (std::size_t i = 0; i < fields.size(); ++i)
    fields[i] = {offsets[i], arguments.type(types[i], "an element of array_of_types"),
                 static_cast<std::size_t>(lengths[i])};
  return arguments.make(Layout::record(fields));
}

MPI_Datatype subarray(Form form, int ndims, Numbers sizes, Numbers subsizes, Numbers starts, int order,
                      MPI_Datatype oldtype) {
  if (ndims <= 0) fail(MPI_ERR_ARG, "ndims is {}, which is not positive", ndims);
  if (order != MPI_ORDER_C && order != MPI_ORDER_FORTRAN)
    fail(MPI_ERR_ARG, "order is {}, which is neither MPI_ORDER_C nor MPI_ORDER_FORTRAN", order);
  Arguments arguments{MPI_COMBINER_SUBARRAY, form};
  arguments.recipe.integers.push_back(ndims);
  arguments.counts(sizes, ndims, "array_of_sizes");
  arguments.counts(subsizes, ndims, "array_of_subsizes");
  arguments.counts(starts, ndims, "array_of_starts");
  arguments.recipe.integers.push_back(order);
  std::vector<Layout::Slice> dimensions(ndims);
  for (std::size_t i = 0; i < dimensions.size(); ++i) {
    if (subsizes[i] > sizes[i] - starts[i])
      fail(MPI_ERR_ARG, "array_of_starts[{0}] is {1} and array_of_subsizes[{0}] is {2}, but array_of_sizes[{0}] is {3}",
           i, starts[i], subsizes[i], sizes[i]);
    dimensions[i] = {static_cast<std::size_t>(sizes[i]), static_cast<std::size_t>(starts[i]),
                     static_cast<std::size_t>(subsizes[i])};
  }
  if (order == MPI_ORDER_FORTRAN) std::ranges::reverse(dimensions);
  return arguments.make(arguments.type(oldtype).subarray(dimensions));
}

MPI_Datatype resized(Form form, MPI_Datatype oldtype, MPI_Count lb, MPI_Count extent) {
  Arguments arguments{MPI_COMBINER_RESIZED, form};
  weft::Bounds bounds{.lower = arguments.offset(lb, Unit::bytes)};
  if (__builtin_add_overflow(lb, arguments.offset(extent, Unit::bytes), &bounds.upper))
    fail(MPI_ERR_ARG, "lb is {} and extent is {}, whose sum is no address", lb, extent);
  return arguments.make(arguments.type(oldtype).resized(bounds));
}

template <class Make>
int construct(MPI_Datatype* newtype, Make make, const char* function = __builtin_FUNCTION()) {
  const auto body = [&] {
    MPI_Datatype& made = required(newtype, "newtype");
    made = make();
  };
  return guarded(body, function);
}

}  // namespace

int PMPI_Type_dup(MPI_Datatype oldtype, MPI_Datatype* newtype) {
  return construct(newtype, [&] { return duplicate(oldtype); });
}

int PMPI_Type_contiguous(int count, MPI_Datatype oldtype, MPI_Datatype* newtype) {
  return construct(newtype, [&] { return contiguous(Form::classic, count, oldtype); });
}

int PMPI_Type_contiguous_c(MPI_Count count, MPI_Datatype oldtype, MPI_Datatype* newtype) {
  return construct(newtype, [&] { return contiguous(Form::large, count, oldtype); });
}

int PMPI_Type_vector(int count, int blocklength, int stride, MPI_Datatype oldtype, MPI_Datatype* newtype) {
  return construct(newtype, [&] { return vector(Form::classic, Unit::elements, count, blocklength, stride, oldtype); });
}

int PMPI_Type_vector_c(MPI_Count count, MPI_Count blocklength, MPI_Count stride, MPI_Datatype oldtype,
                       MPI_Datatype* newtype) {
  return construct(newtype, [&] { return vector(Form::large, Unit::elements, count, blocklength, stride, oldtype); });
}

int PMPI_Type_create_hvector(int count, int blocklength, MPI_Aint stride, MPI_Datatype oldtype, MPI_Datatype* newtype) {
  return construct(newtype, [&] { return vector(Form::classic, Unit::bytes, count, blocklength, stride, oldtype); });
}

int PMPI_Type_create_hvector_c(MPI_Count count, MPI_Count blocklength, MPI_Count stride, MPI_Datatype oldtype,
                               MPI_Datatype* newtype) {
  return construct(newtype, [&] { return vector(Form::large, Unit::bytes, count, blocklength, stride, oldtype); });
}

int PMPI_Type_indexed(int count, const int array_of_blocklengths[], const int array_of_displacements[],
                      MPI_Datatype oldtype, MPI_Datatype* newtype) {
  return construct(newtype, [&] {
    return indexed(Form::classic, Unit::elements, count, array_of_blocklengths, array_of_displacements, oldtype);
  });
}

int PMPI_Type_indexed_c(MPI_Count count, const MPI_Count array_of_blocklengths[],
                        const MPI_Count array_of_displacements[], MPI_Datatype oldtype, MPI_Datatype* newtype) {
  return construct(newtype, [&] {
    return indexed(Form::large, Unit::elements, count, array_of_blocklengths, array_of_displacements, oldtype);
  });
}

int PMPI_Type_create_hindexed(int count, const int array_of_blocklengths[], const MPI_Aint array_of_displacements[],
                              MPI_Datatype oldtype, MPI_Datatype* newtype) {
  return construct(newtype, [&] {
    return indexed(Form::classic, Unit::bytes, count, array_of_blocklengths, array_of_displacements, oldtype);
  });
}

int PMPI_Type_create_hindexed_c(MPI_Count count, const MPI_Count array_of_blocklengths[],
                                const MPI_Count array_of_displacements[], MPI_Datatype oldtype, MPI_Datatype* newtype) {
  return construct(newtype, [&] {
    return indexed(Form::large, Unit::bytes, count, array_of_blocklengths, array_of_displacements, oldtype);
  });
}

int PMPI_Type_create_indexed_block(int count, int blocklength, const int array_of_displacements[], MPI_Datatype oldtype,
                                   MPI_Datatype* newtype) {
  return construct(newtype, [&] {
    return indexed_block(Form::classic, Unit::elements, count, blocklength, array_of_displacements, oldtype);
  });
}

int PMPI_Type_create_indexed_block_c(MPI_Count count, MPI_Count blocklength, const MPI_Count array_of_displacements[],
                                     MPI_Datatype oldtype, MPI_Datatype* newtype) {
  return construct(newtype, [&] {
    return indexed_block(Form::large, Unit::elements, count, blocklength, array_of_displacements, oldtype);
  });
}

int PMPI_Type_create_hindexed_block(int count, int blocklength, const MPI_Aint array_of_displacements[],
                                    MPI_Datatype oldtype, MPI_Datatype* newtype) {
  return construct(newtype, [&] {
    return indexed_block(Form::classic, Unit::bytes, count, blocklength, array_of_displacements, oldtype);
  });
}

int PMPI_Type_create_hindexed_block_c(MPI_Count count, MPI_Count blocklength, const MPI_Count array_of_displacements[],
                                      MPI_Datatype oldtype, MPI_Datatype* newtype) {
  return construct(newtype, [&] {
    return indexed_block(Form::large, Unit::bytes, count, blocklength, array_of_displacements, oldtype);
  });
}

int PMPI_Type_create_struct(int count, const int array_of_blocklengths[], const MPI_Aint array_of_displacements[],
                            const MPI_Datatype array_of_types[], MPI_Datatype* newtype) {
  return construct(newtype, [&] {
    return record(Form::classic, count, array_of_blocklengths, array_of_displacements, array_of_types);
  });
}

int PMPI_Type_create_struct_c(MPI_Count count, const MPI_Count array_of_blocklengths[],
                              const MPI_Count array_of_displacements[], const MPI_Datatype array_of_types[],
                              MPI_Datatype* newtype) {
  return construct(newtype, [&] {
    return record(Form::large, count, array_of_blocklengths, array_of_displacements, array_of_types);
  });
}

int PMPI_Type_create_subarray(int ndims, const int array_of_sizes[], const int array_of_subsizes[],
                              const int array_of_starts[], int order, MPI_Datatype oldtype, MPI_Datatype* newtype) {
  return construct(newtype, [&] {
    return subarray(Form::classic, ndims, array_of_sizes, array_of_subsizes, array_of_starts, order, oldtype);
  });
}

int PMPI_Type_create_subarray_c(int ndims, const MPI_Count array_of_sizes[], const MPI_Count array_of_subsizes[],
                                const MPI_Count array_of_starts[], int order, MPI_Datatype oldtype,
                                MPI_Datatype* newtype) {
  return construct(newtype, [&] {
    return subarray(Form::large, ndims, array_of_sizes, array_of_subsizes, array_of_starts, order, oldtype);
  });
}

int PMPI_Type_create_resized(MPI_Datatype oldtype, MPI_Aint lb, MPI_Aint extent, MPI_Datatype* newtype) {
  return construct(newtype, [&] { return resized(Form::classic, oldtype, lb, extent); });
}

int PMPI_Type_create_resized_c(MPI_Datatype oldtype, MPI_Count lb, MPI_Count extent, MPI_Datatype* newtype) {
  return construct(newtype, [&] { return resized(Form::large, oldtype, lb, extent); });
}
