#pragma once

#include <mpi.h>

#include <array>
#include <atomic>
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

/// The kernel of a predefined operation on a predefined type with no padding, once `operator_for` has looked it up.
/// Kernels are code, so these publish nothing.
inline constinit std::array<std::array<std::atomic<Reduction::Kernel>, datatype_slots>, 32> known_kernels{};

/// Null for other handles.
inline std::atomic<Reduction::Kernel>* known_kernel(MPI_Op op, MPI_Datatype datatype) noexcept {
  const std::uintptr_t row = bits(op) - bits(MPI_OP_NULL);
  return row < known_kernels.size() && plain_size(datatype) != 0 ? &known_kernels[row][bits(datatype) - first_datatype]
                                                                 : nullptr;
}

/// Checks both handles. `count` bounds the memory that a program's own function is given to work in.
Operator operator_for(MPI_Op op, MPI_Datatype datatype, MPI_Count count);

}  // namespace weft::mpi
