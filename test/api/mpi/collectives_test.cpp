// What the facade adds to the engine's collectives: datatypes, MPI_IN_PLACE, operations and intercommunicators.

#include <algorithm>
#include <array>
#include <functional>

#include "test/api/mpi/fixture.hpp"

namespace weft::test {
namespace {

using Ints = std::vector<int>;

constexpr int gap = -1;

/// Calls the blocking or the nonblocking function, as the test's parameter says.
#define CALL(blocking, nonblocking, ...) \
  (GetParam() ? nonblocking(__VA_ARGS__, &request), MPI_Wait(&request, MPI_STATUS_IGNORE) : blocking(__VA_ARGS__))

Ints each(int count, const std::function<int(int)>& value) {
  Ints values(count);
  for (int index = 0; index < count; ++index) values[index] = value(index);
  return values;
}

/// As `spaced` lays them out, each after a gap.
Ints with_gaps(const Ints& values) {
  return each(2 * static_cast<int>(values.size()), [&](int at) { return at % 2 == 0 ? gap : values[at / 2]; });
}

/// Appends decimal digits, which is associative and does not commute. An element is an int, after a gap if derived.
template <class Count>
void append(void* in, void* inout, Count* length, MPI_Datatype* type) {
  const int step = *type == MPI_INT ? 1 : 2;
  for (Count index = step - 1; index < step * *length; index += step) {
    int left = static_cast<int*>(in)[index];
    for (int rest = static_cast<int*>(inout)[index]; rest != 0; rest /= 10) left *= 10;
    static_cast<int*>(inout)[index] += left;
  }
}

int digit(int rank, int element) { return (rank + element) % 9 + 1; }

int digits(int ranks, int element) {
  int number = 0;
  for (int rank = 0; rank < ranks; ++rank) number = 10 * number + digit(rank, element);
  return number;
}

class MpiOperations : public Mpi {
 protected:
  MpiOperations() {
    const MPI_Aint offset = sizeof(int);
    MPI_Datatype shifted = MPI_DATATYPE_NULL;
    MPI_Type_create_hindexed_block(1, 1, &offset, MPI_INT, &shifted);
    MPI_Type_create_resized(shifted, 0, 2 * sizeof(int), &spaced);
    MPI_Type_commit(&spaced);
    MPI_Type_free(&shifted);
    MPI_Op_create(append<int>, 0, &op);
  }
  ~MpiOperations() override {
    if (spaced != MPI_DATATYPE_NULL) MPI_Type_free(&spaced);
    if (op != MPI_OP_NULL) MPI_Op_free(&op);
  }

  static Ints blank(int count) { return Ints(2 * std::size_t(count), gap); }
  [[nodiscard]] Ints own_digits(int count) const {
    return with_gaps(each(count, [&](int element) { return digit(rank, element); }));
  }
  static Ints all_digits(int ranks, int count, int first = 0) {
    return with_gaps(each(count, [&](int element) { return digits(ranks, first + element); }));
  }

  MPI_Datatype spaced = MPI_DATATYPE_NULL;
  MPI_Op op = MPI_OP_NULL;
  const int root = size / 2;
  const Ints ranks = each(size, std::identity{});
  const Ints reversed{ranks.rbegin(), ranks.rend()};
  const Ints ones = Ints(size, 1);
};

class MpiCollectives : public MpiOperations, public testing::WithParamInterface<bool> {};
INSTANTIATE_TEST_SUITE_P(Nonblocking, MpiCollectives, testing::Bool());

TEST_P(MpiCollectives, RootedOnesConvertBetweenDatatypes) {
  CALL(MPI_Barrier, MPI_Ibarrier, comm);
  Ints data = rank == root ? ranks : blank(size);
  CALL(MPI_Bcast, MPI_Ibcast, data.data(), size, rank == root ? MPI_INT : spaced, root, comm);
  EXPECT_EQ(data, rank == root ? ranks : with_gaps(ranks));

  // What only the root needs is invalid everywhere else.
  Ints all = blank(size);
  int* const place = rank == root ? all.data() : nullptr;
  const MPI_Datatype type = rank == root ? spaced : MPI_DATATYPE_NULL;
  CALL(MPI_Gather, MPI_Igather, &rank, 1, MPI_INT, place, 1, type, root, comm);
  EXPECT_EQ(all, rank == root ? with_gaps(ranks) : blank(size));
  Ints mine = blank(1);
  CALL(MPI_Scatter_c, MPI_Iscatter_c, place, 1, type, mine.data(), 1, spaced, root, comm);
  EXPECT_EQ(mine, with_gaps({rank}));

  all = blank(size);
  all[2 * (size - 1 - root) + 1] = root;
  void* const own = rank == root ? MPI_IN_PLACE : &mine[1];
  CALL(MPI_Gatherv, MPI_Igatherv, own, 1, MPI_INT, all.data(), ones.data(), reversed.data(), type, root, comm);
  EXPECT_TRUE(rank != root || all == with_gaps(reversed));
  CALL(MPI_Scatterv, MPI_Iscatterv, all.data(), ones.data(), ranks.data(), type, own, 1, MPI_INT, root, comm);
  EXPECT_EQ(mine[1], rank == root ? root : size - 1 - rank);
}

TEST_P(MpiCollectives, ExchangesConvertBetweenDatatypes) {
  Ints all = blank(size);
  all[2 * rank + 1] = rank;
  CALL(MPI_Allgather, MPI_Iallgather, MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, all.data(), 1, spaced, comm);
  EXPECT_EQ(all, with_gaps(ranks));
  const std::vector<MPI_Count> counts(size, 1);
  const std::vector<MPI_Aint> places{reversed.begin(), reversed.end()};
  CALL(MPI_Allgatherv_c, MPI_Iallgatherv_c, &rank, 1, MPI_INT, all.data(), counts.data(), places.data(), spaced, comm);
  EXPECT_EQ(all, with_gaps(reversed));

  const Ints row = each(size, [&](int to) { return 100 * rank + to; });
  const Ints column = each(size, [&](int from) { return 100 * from + rank; });
  CALL(MPI_Alltoall, MPI_Ialltoall, row.data(), 1, MPI_INT, all.data(), 1, spaced, comm);
  EXPECT_EQ(all, with_gaps(column));
  CALL(MPI_Alltoall, MPI_Ialltoall, MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, all.data(), 1, spaced, comm);
  EXPECT_EQ(all, with_gaps(row));
  CALL(MPI_Alltoallv, MPI_Ialltoallv, MPI_IN_PLACE, nullptr, nullptr, MPI_DATATYPE_NULL, all.data(), ones.data(),
       ranks.data(), spaced, comm);
  EXPECT_EQ(all, with_gaps(column));

  // Every other part is a plain int, and nothing goes to oneself.
  Ints some = ones;
  some[rank] = 0;
  std::vector<MPI_Datatype> types;
  for (const int peer : ranks) types.push_back(peer == rank ? MPI_DATATYPE_NULL : peer % 2 == 0 ? spaced : MPI_INT);
  const std::vector<MPI_Datatype> plain(size, MPI_INT);
  const Ints from_bytes = each(size, [](int peer) { return (2 * peer + peer % 2) * int{sizeof(int)}; });
  const Ints to_bytes = each(size, [](int peer) { return peer * int{sizeof(int)}; });
  Ints got(size, 101 * rank);
  CALL(MPI_Alltoallw, MPI_Ialltoallw, all.data(), some.data(), from_bytes.data(), types.data(), got.data(), some.data(),
       to_bytes.data(), plain.data(), comm);
  EXPECT_EQ(got, row);
}

TEST_P(MpiCollectives, AProgramsOperationSeesItsOwnLayoutInRankOrder) {
  // The longer one takes several batches.
  for (const int count : {3, 20'000}) {
    Ints out = blank(count);
    const Ints mine = own_digits(count);
    CALL(MPI_Allreduce, MPI_Iallreduce, mine.data(), out.data(), count, spaced, op, comm);
    EXPECT_TRUE(out == all_digits(size, count));
    Ints plain = each(count, [&](int element) { return digit(rank, element); });
    CALL(MPI_Allreduce, MPI_Iallreduce, MPI_IN_PLACE, plain.data(), count, MPI_INT, op, comm);
    EXPECT_TRUE(with_gaps(plain) == out);
  }
  Ints out = own_digits(3);
  CALL(MPI_Reduce, MPI_Ireduce, rank == root ? MPI_IN_PLACE : out.data(), out.data(), 3, spaced, op, root, comm);
  EXPECT_EQ(out, rank == root ? all_digits(size, 3) : own_digits(3));
  out = own_digits(3);
  CALL(MPI_Scan, MPI_Iscan, MPI_IN_PLACE, out.data(), 3, spaced, op, comm);
  EXPECT_EQ(out, all_digits(rank + 1, 3));
  const Ints mine = own_digits(std::max(size * size, 3));
  CALL(MPI_Exscan_c, MPI_Iexscan_c, mine.data(), rank == 0 ? nullptr : out.data(), 3, spaced, op, comm);
  EXPECT_EQ(out, all_digits(std::max(rank, 1), 3));

  out = blank(2);
  CALL(MPI_Reduce_scatter_block, MPI_Ireduce_scatter_block, mine.data(), out.data(), std::min(size, 2), spaced, op,
       comm);
  EXPECT_TRUE(size == 1 || out == all_digits(size, 2, 2 * rank));
  out = mine;
  CALL(MPI_Reduce_scatter, MPI_Ireduce_scatter, MPI_IN_PLACE, out.data(), ranks.data(), spaced, op, comm);
  out.resize(2 * std::size_t(rank));
  EXPECT_EQ(out, all_digits(size, rank, rank * (rank - 1) / 2));
}

TEST_P(MpiCollectives, PredefinedOperationsTakePaddedPairsAndRepeatedTypes) {
  struct Pair {
    double value;
    int index;
    int bystander;
  };
  std::array<Pair, 2> pairs{{{1.0, rank, rank}, {1.0 * rank, rank, rank}}};
  CALL(MPI_Allreduce, MPI_Iallreduce, MPI_IN_PLACE, pairs.data(), 2, MPI_DOUBLE_INT, MPI_MAXLOC, comm);
  EXPECT_EQ((Ints{pairs[0].index, pairs[1].index}), (Ints{0, size - 1}));
  EXPECT_EQ((Ints{pairs[0].bystander, pairs[1].bystander}), (Ints{rank, rank}));

  MPI_Datatype two = MPI_DATATYPE_NULL;
  MPI_Type_contiguous(2, spaced, &two);
  MPI_Type_commit(&two);
  const Ints mine = with_gaps(each(2 * size, std::identity{}));
  Ints out = blank(2);
  CALL(MPI_Reduce_scatter_block, MPI_Ireduce_scatter_block, mine.data(), out.data(), 1, two, MPI_SUM, comm);
  EXPECT_EQ(out, with_gaps({2 * rank * size, (2 * rank + 1) * size}));
  MPI_Type_free(&two);
}

TEST_P(MpiCollectives, AnIntercommunicatorCarriesThemToTheOtherSide) {
  if (size == 1) return;
  // The lower side has the ranks below `cut`.
  const int cut = std::max(1, size / 2);
  const bool lower = rank < cut;
  const int first = lower ? 0 : cut;
  const int remote_first = cut - first;
  const int remote = lower ? size - cut : cut;
  const int local = size - remote;
  MPI_Comm side = MPI_COMM_NULL;
  MPI_Comm inter = MPI_COMM_NULL;
  MPI_Comm_split(comm, lower, 0, &side);
  MPI_Intercomm_create(side, 0, comm, remote_first, 1, &inter);
  const Ints theirs = each(remote, [&](int index) { return remote_first + index; });
  const int their_sum = std::reduce(theirs.begin(), theirs.end());

  CALL(MPI_Barrier, MPI_Ibarrier, inter);
  const int source = !lower ? cut - 1 : rank == cut - 1 ? MPI_ROOT : MPI_PROC_NULL;
  int value = rank;
  CALL(MPI_Bcast, MPI_Ibcast, &value, 1, MPI_INT, source, inter);
  EXPECT_EQ(value, lower ? rank : cut - 1);
  CALL(MPI_Reduce, MPI_Ireduce, &rank, &value, 1, MPI_INT, MPI_SUM, source, inter);
  EXPECT_TRUE(source != MPI_ROOT || value == their_sum);
  Ints all = blank(remote);
  CALL(MPI_Gather, MPI_Igather, &rank, 1, MPI_INT, all.data(), 1, spaced, source, inter);
  EXPECT_EQ(all, source == MPI_ROOT ? with_gaps(theirs) : blank(remote));
  CALL(MPI_Scatterv, MPI_Iscatterv, all.data(), ones.data(), ranks.data(), spaced, &value, 1, MPI_INT, source, inter);
  EXPECT_TRUE(lower || value == rank);

  CALL(MPI_Allreduce, MPI_Iallreduce, &rank, &value, 1, MPI_INT, MPI_SUM, inter);
  EXPECT_EQ(value, their_sum);
  CALL(MPI_Allgather, MPI_Iallgather, &rank, 1, MPI_INT, all.data(), 1, spaced, inter);
  EXPECT_EQ(all, with_gaps(theirs));
  const Ints row = each(remote, [&](int to) { return 100 * rank + theirs[to]; });
  CALL(MPI_Alltoall, MPI_Ialltoall, row.data(), 1, MPI_INT, all.data(), 1, spaced, inter);
  EXPECT_EQ(all, with_gaps(each(remote, [&](int from) { return 100 * theirs[from] + rank; })));
  const Ints terms = each(local * remote, [&](int index) { return rank * index; });
  CALL(MPI_Reduce_scatter_block, MPI_Ireduce_scatter_block, terms.data(), all.data(), remote, MPI_INT, MPI_SUM, inter);
  EXPECT_EQ(all[remote - 1], their_sum * ((rank - first + 1) * remote - 1));

  MPI_Comm_set_errhandler(inter, MPI_ERRORS_RETURN);
  EXPECT_EQ(MPI_Scan(&rank, &value, 1, MPI_INT, MPI_SUM, inter), MPI_ERR_COMM);
  EXPECT_EQ(MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, inter), MPI_ERR_BUFFER);
  EXPECT_EQ(MPI_Bcast(&value, 1, MPI_INT, remote, inter), MPI_ERR_ROOT);
  MPI_Comm_free(&inter);
  MPI_Comm_free(&side);
}

TEST_F(MpiOperations, ARequestOutlivesItsHandles) {
  Ints data = own_digits(3);
  MPI_Iallreduce(MPI_IN_PLACE, data.data(), 3, spaced, op, comm, &request);
  MPI_Op_free(&op);
  MPI_Type_free(&spaced);
  MPI_Comm_free(&comm);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  EXPECT_EQ(data, all_digits(size, 3));
}

TEST_F(MpiOperations, DisplacementsFromBottomAreAddresses) {
  const Ints outgoing(size, rank);
  Ints incoming(size, -1);
  const std::vector<MPI_Count> counts(size, 1);
  const std::vector<MPI_Datatype> types(size, MPI_INT);
  std::vector<MPI_Aint> from(size);
  std::vector<MPI_Aint> to(size);
  for (int peer = 0; peer < size; ++peer) {
    MPI_Get_address(&outgoing[peer], &from[peer]);
    MPI_Get_address(&incoming[peer], &to[peer]);
  }
  const auto transpose = [&] {
    return MPI_Alltoallw_c(MPI_BOTTOM, counts.data(), from.data(), types.data(), MPI_BOTTOM, counts.data(), to.data(),
                           types.data(), comm);
  };
  transpose();
  for (int peer = 0; peer < size; ++peer) EXPECT_EQ(incoming[peer], peer);
  MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
  to.back() = sizeof(int);
  EXPECT_EQ(transpose(), MPI_ERR_BUFFER);
}

TEST_F(MpiOperations, AnOperationAppliesLocally) {
  MPI_Op_commutative(op, &flag);
  EXPECT_EQ(flag, 0);
  MPI_Op_commutative(MPI_SUM, &flag);
  EXPECT_EQ(flag, 1);
  MPI_Op wide = MPI_OP_NULL;
  MPI_Op_create_c(append<MPI_Count>, 0, &wide);
  Ints right = with_gaps({3, 4});
  MPI_Reduce_local_c(with_gaps({1, 2}).data(), right.data(), 2, spaced, wide);
  EXPECT_EQ(right, with_gaps({13, 24}));
  MPI_Reduce_local(ones.data(), right.data(), 1, MPI_INT, MPI_SUM);
  EXPECT_EQ(right[0], gap + 1);
  MPI_Op_free(&wide);
  EXPECT_EQ(wide, MPI_OP_NULL);
}

}  // namespace
}  // namespace weft::test
