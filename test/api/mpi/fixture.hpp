#pragma once

#include <gtest/gtest.h>
#include <mpi.h>

#include <numeric>
#include <vector>

namespace weft::test {

/// More ints than any send takes along without a receive.
inline constexpr int large_count = 300'000;

/// Every rank of a job runs each test, on a communicator of its own. Its errors are fatal unless the test says
/// otherwise, so a call that is not checked has succeeded. The ranks form a ring, which may be of one.
class Mpi : public testing::Test {
 protected:
  Mpi() {
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &size);
    next = (rank + 1) % size;
    previous = (rank + size - 1) % size;
  }
  ~Mpi() override {
    MPI_Barrier(MPI_COMM_WORLD);
    if (comm != MPI_COMM_NULL) MPI_Comm_free(&comm);
  }

  static std::vector<int> data_of(int sender, int count) {
    std::vector<int> data(count);
    std::iota(data.begin(), data.end(), sender * 1'000'000 + 1);
    return data;
  }

  /// What a status says: the source, the tag and the count of ints.
  static std::vector<int> facts(const MPI_Status& of) {
    int count = -1;
    MPI_Get_count(&of, MPI_INT, &count);
    return {of.MPI_SOURCE, of.MPI_TAG, count};
  }

  const std::vector<int> empty{MPI_ANY_SOURCE, MPI_ANY_TAG, 0};
  const std::vector<int> from_nobody{MPI_PROC_NULL, MPI_ANY_TAG, 0};
  MPI_Comm comm = MPI_COMM_NULL;
  int rank = 0;
  int size = 0;
  int next = 0;
  int previous = 0;
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Status status{};
  int flag = -1;
};

}  // namespace weft::test
