#pragma once

#include <mpi.h>

#include <cstddef>

#include "api/mpi/error.hpp"

namespace weft::mpi {

/// An array argument of `int`, or in a `_c` form of wider numbers.
class Numbers {
 public:
  Numbers(const int* numbers) noexcept : narrow_{numbers} {}
  Numbers(const MPI_Count* numbers) noexcept : wide_{numbers} {}

  void check(const char* name) const {
    if (!wide_) required(narrow_, name);
  }
  MPI_Count operator[](std::size_t index) const noexcept { return wide_ ? wide_[index] : narrow_[index]; }

 private:
  const int* narrow_ = nullptr;
  const MPI_Count* wide_ = nullptr;
};

}  // namespace weft::mpi
