#pragma once

#include <mpi.h>

#include <memory>
#include <weft/reduction.hpp>

#include "api/mpi/datatype.hpp"

namespace weft::mpi {

/// An operation on one datatype, as the engine applies it.
struct Operator {
  Reduction reduction;
  /// It works on arrays of pairs as they lie in memory, with their padding. Otherwise it works on the packed form.
  bool padded = false;
  std::shared_ptr<void> context{};  ///< What `reduction` points to. It serves one call at a time.
};

/// Checks both handles. `count` bounds the memory that a program's own function is given to work in.
Operator operator_for(MPI_Op op, MPI_Datatype datatype, MPI_Count count);

}  // namespace weft::mpi
