// Communicators and their collectives, datatypes, info and the environment.

#include <algorithm>
#include <array>
#include <complex>
#include <set>
#include <string>
#include <thread>

#include "test/api/mpi/fixture.hpp"

namespace weft::test {
namespace {

TEST_F(Mpi, CollectivesWorkApartAndInPlace) {
  const int root = size - 1;
  std::vector<int> data = data_of(rank, 3);
  MPI_Bcast(data.data(), 3, MPI_INT, root, comm);
  EXPECT_EQ(data, data_of(root, 3));

  int sum = rank + 1;
  MPI_Reduce(rank == root ? MPI_IN_PLACE : &sum, rank == root ? &sum : nullptr, 1, MPI_INT, MPI_SUM, root, comm);
  EXPECT_EQ(sum, rank == root ? size * (size + 1) / 2 : rank + 1);
  MPI_Allreduce_c(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_MAX, comm);
  EXPECT_EQ(sum, size * (size + 1) / 2);

  const int number = rank + 1;
  std::vector<int> all(size);
  MPI_Allgather(&number, sizeof number, MPI_BYTE, all.data(), 1, MPI_INT, comm);
  EXPECT_EQ(all, data_of(0, size));
  all.assign(size, 0);
  all[rank] = number;
  MPI_Allgather_c(MPI_IN_PLACE, -1, MPI_DATATYPE_NULL, all.data(), 1, MPI_INT, comm);
  EXPECT_EQ(all, data_of(0, size));

  MPI_Bcast_c(nullptr, 0, MPI_INT, 0, comm);
  MPI_Reduce_c(nullptr, nullptr, 0, MPI_INT, MPI_SUM, 0, comm);
  MPI_Allgather(nullptr, 0, MPI_INT, nullptr, 0, MPI_INT, comm);
}

TEST_F(Mpi, EachOpIsTheOneThatItNames) {
  const auto reduced = [&](auto value, MPI_Datatype type, MPI_Op op) {
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, type, op, comm);
    return value;
  };
  const auto check = [&](MPI_Op op, long (*combine)(long, long)) {
    if (size == 1) return;  // A lone value is not combined, so the logical ones would not give 0 or 1.
    const auto value = [](int of) { return of == 1 ? -6L : of == 2 ? 0 : 3L + of; };
    long expected = value(0);
    for (int other = 1; other < size; ++other) expected = combine(expected, value(other));
    EXPECT_EQ(reduced(value(rank), MPI_LONG, op), expected) << "op " << MPI_Op_toint(op);
  };
  check(MPI_SUM, [](long a, long b) { return a + b; });
  check(MPI_PROD, [](long a, long b) { return a * b; });
  check(MPI_MIN, [](long a, long b) { return std::min(a, b); });
  check(MPI_MAX, [](long a, long b) { return std::max(a, b); });
  check(MPI_BAND, [](long a, long b) { return a & b; });
  check(MPI_BOR, [](long a, long b) { return a | b; });
  check(MPI_BXOR, [](long a, long b) { return a ^ b; });
  check(MPI_LAND, [](long a, long b) -> long { return a && b; });
  check(MPI_LOR, [](long a, long b) -> long { return a || b; });
  check(MPI_LXOR, [](long a, long b) -> long { return !a != !b; });

  struct Pair {
    double value;
    int index;
  };
  EXPECT_EQ(reduced(Pair{-1.0 * rank, rank}, MPI_DOUBLE_INT, MPI_MINLOC).index, size - 1);
  EXPECT_EQ(reduced(Pair{-1.0 * rank, rank}, MPI_DOUBLE_INT, MPI_MAXLOC).index, 0);
  EXPECT_EQ(reduced(std::complex{1.0F, 2.0F}, MPI_C_FLOAT_COMPLEX, MPI_SUM), std::complex<float>(size, 2 * size));
  EXPECT_EQ(reduced(rank == 0, MPI_C_BOOL, MPI_LAND), size == 1);
  for (const MPI_Datatype wide : {MPI_AINT, MPI_COUNT, MPI_OFFSET})
    EXPECT_EQ(reduced(long{rank == 0}, wide, MPI_LOR), 1);
  EXPECT_EQ(reduced(rank == 0 ? ~0U : 1U, MPI_UNSIGNED, MPI_MAX), ~0U);
}

TEST_F(Mpi, SplitMakesSeparateCommunicators) {
  MPI_Comm half = MPI_COMM_WORLD;
  MPI_Comm_split(comm, rank % 2 == 0 ? 7 : MPI_UNDEFINED, -rank, &half);
  EXPECT_EQ(half == MPI_COMM_NULL, rank % 2 == 1);
  if (half == MPI_COMM_NULL) return;
  EXPECT_EQ(MPI_Comm_f2c(MPI_Comm_c2f(half)), half);
  int own_rank = -1;
  MPI_Comm_size(half, &flag);
  MPI_Comm_rank(half, &own_rank);
  EXPECT_EQ(flag, (size + 1) / 2);
  EXPECT_EQ(own_rank, flag - 1 - rank / 2);

  MPI_Send(nullptr, 0, MPI_INT, own_rank, 0, half);
  MPI_Probe(MPI_ANY_SOURCE, 0, half, &status);
  EXPECT_EQ(status.MPI_SOURCE, own_rank);
  for (const MPI_Comm other : {comm, MPI_COMM_WORLD, MPI_COMM_SELF}) {
    MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, other, &flag, MPI_STATUS_IGNORE);
    EXPECT_FALSE(flag);
  }
  MPI_Recv(nullptr, 0, MPI_INT, own_rank, 0, half, MPI_STATUS_IGNORE);
  MPI_Comm_free(&half);
  EXPECT_EQ(half, MPI_COMM_NULL);
}

TEST_F(Mpi, ThousandsOfLiveHandlesAreDistinct) {
  std::vector<MPI_Comm> comms(3000);
  for (MPI_Comm& each : comms) MPI_Comm_dup(MPI_COMM_SELF, &each);
  EXPECT_EQ(std::set(comms.begin(), comms.end()).size(), comms.size());
  for (MPI_Comm& each : comms) MPI_Comm_free(&each);
}

TEST_F(Mpi, DatatypesKnowTheirSizesAndNames) {
  const auto describe = [](MPI_Datatype type) {
    std::array<char, MPI_MAX_OBJECT_NAME> name{};
    int length = 0;
    int bytes = 0;
    MPI_Type_get_name(type, name.data(), &length);
    MPI_Type_size(type, &bytes);
    return std::string(name.data(), length) + ' ' + std::to_string(bytes);
  };
  EXPECT_EQ(describe(MPI_CHAR), "MPI_CHAR 1");
  EXPECT_EQ(describe(MPI_UINT16_T), "MPI_UINT16_T 2");
  EXPECT_EQ(describe(MPI_SHORT_INT), "MPI_SHORT_INT 6");
  EXPECT_EQ(describe(MPI_DOUBLE_INT), "MPI_DOUBLE_INT 12");
  EXPECT_EQ(describe(MPI_COMPLEX32), "MPI_COMPLEX32 32");
}

std::string value_of(MPI_Info info, const char* key) {
  std::array<char, MPI_MAX_INFO_VAL + 1> value{};
  int found = 0;
  MPI_Info_get(info, key, MPI_MAX_INFO_VAL, value.data(), &found);
  return found ? value.data() : "(none)";
}

TEST_F(Mpi, InfoKeepsKeysInOrder) {
  MPI_Info info = MPI_INFO_NULL;
  MPI_Info copy = MPI_INFO_NULL;
  MPI_Info_create(&info);
  MPI_Info_set(info, "wdir", "old");
  MPI_Info_set(info, "host", "north");
  MPI_Info_set(info, "wdir", "new");
  MPI_Info_dup(info, &copy);
  MPI_Info_delete(info, "wdir");
  EXPECT_EQ(value_of(info, "wdir"), "(none)");
  EXPECT_EQ(value_of(copy, "wdir"), "new");
  MPI_Info_free(&info);

  std::array<char, MPI_MAX_INFO_KEY> text{};
  int length = 0;
  MPI_Info_get_nkeys(copy, &length);
  EXPECT_EQ(length, 2);
  MPI_Info_get_nthkey(copy, 1, text.data());
  EXPECT_STREQ(text.data(), "host");
  MPI_Info_get_valuelen(copy, "host", &length, &flag);
  EXPECT_EQ(length, 5);
  length = 3;
  MPI_Info_get_string(copy, "host", &length, text.data(), &flag);
  EXPECT_STREQ(text.data(), "no");
  EXPECT_EQ(length, 6);
  MPI_Info_get(copy, "host", 3, text.data(), &flag);
  EXPECT_STREQ(text.data(), "nor");
  MPI_Info_free(&copy);
}

TEST_F(Mpi, DescribesItsEnvironment) {
  EXPECT_EQ(value_of(MPI_INFO_ENV, "maxprocs"), std::to_string(size));
  EXPECT_EQ(value_of(MPI_INFO_ENV, "thread_level"), "MPI_THREAD_MULTIPLE");
  EXPECT_TRUE(value_of(MPI_INFO_ENV, "command").ends_with("mpi_test"));
  std::array<char, MPI_MAX_LIBRARY_VERSION_STRING> text{};
  MPI_Get_processor_name(text.data(), &flag);
  EXPECT_EQ(value_of(MPI_INFO_ENV, "host"), std::string(text.data(), flag));
  MPI_Get_library_version(text.data(), &flag);
  EXPECT_TRUE(std::string{text.data()}.starts_with("Weft "));

  MPI_Info abi = MPI_INFO_NULL;
  MPI_Abi_get_info(&abi);
  EXPECT_EQ(value_of(abi, "mpi_count_size"), "8");
  MPI_Info_free(&abi);

  MPI_Query_thread(&flag);
  EXPECT_EQ(flag, MPI_THREAD_MULTIPLE);
  MPI_Is_thread_main(&flag);
  EXPECT_TRUE(flag);
  std::thread{[&] { MPI_Is_thread_main(&flag); }}.join();
  EXPECT_FALSE(flag);

  const double start = MPI_Wtime();
  EXPECT_GE(MPI_Wtime(), start);
  EXPECT_GT(MPI_Wtick(), 0);
  MPI_Aint address = 0;
  MPI_Get_address(&text[5], &address);
  EXPECT_EQ(MPI_Aint_diff(MPI_Aint_add(address, 2), reinterpret_cast<MPI_Aint>(text.data())), 7);
}

TEST_F(Mpi, AllocatedMemoryCarriesMessages) {
  int* memory = nullptr;
  MPI_Alloc_mem(sizeof(int) * 2 * large_count, MPI_INFO_NULL, static_cast<void*>(&memory));
  std::ranges::copy(data_of(rank, large_count), memory);
  int* in = memory + large_count;
  MPI_Sendrecv_c(memory, large_count, MPI_INT, next, 0, in, large_count, MPI_INT, previous, 0, comm, &status);
  EXPECT_TRUE(std::vector(in, in + large_count) == data_of(previous, large_count));
  MPI_Free_mem(memory);
}

}  // namespace
}  // namespace weft::test
