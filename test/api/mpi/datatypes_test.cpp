#include <array>
#include <tuple>

#include "test/api/mpi/fixture.hpp"
#include "test/core/layout/type_map.hpp"

namespace weft::test {
namespace {

struct Twin {
  MPI_Datatype type = MPI_DATATYPE_NULL;
  TypeMap map{};
};

void release(MPI_Datatype& type) {
  std::array<MPI_Count, 4> sizes{};
  int combiner = 0;
  MPI_Type_get_envelope_c(type, &sizes[0], &sizes[1], &sizes[2], &sizes[3], &combiner);
  if (combiner != MPI_COMBINER_NAMED) MPI_Type_free(&type);
}

MPI_Datatype committed(MPI_Datatype type) {
  MPI_Type_commit(&type);
  return type;
}

/// Every other int of `2 * count`.
MPI_Datatype alternate_ints(int count) {
  MPI_Datatype type = MPI_DATATYPE_NULL;
  MPI_Type_vector(count, 1, 2, MPI_INT, &type);
  return committed(type);
}

Twin random_type(Dice& roll, int depth);

Twin random_struct(Dice& roll, int depth) {
  Twin made;
  std::vector<int> lengths;
  std::vector<MPI_Aint> offsets;
  std::vector<MPI_Datatype> types;
  for (long left = roll(0, 3); left > 0; --left) {
    const Twin part = random_type(roll, depth - 1);
    lengths.push_back(static_cast<int>(roll(0, 2)));
    offsets.push_back(made.map.true_bounds().upper - part.map.true_bounds().lower + roll(0, 5));
    types.push_back(part.type);
    made.map.add(part.map, offsets.back(), lengths.back());
  }
  const std::vector<MPI_Count> large{lengths.begin(), lengths.end()};
  const int count = static_cast<int>(types.size());
  roll(0, 1) ? MPI_Type_create_struct(count, lengths.data(), offsets.data(), types.data(), &made.type)
             : MPI_Type_create_struct_c(count, large.data(), offsets.data(), types.data(), &made.type);
  std::ranges::for_each(types, release);
  return made;
}

Twin random_subarray(Dice& roll, const Twin& old) {
  const std::array<MPI_Count, 2> sizes{roll(2, 3), roll(2, 4)};
  const std::array<MPI_Count, 2> starts{roll(0, 1), roll(0, 1)};
  const std::array<MPI_Count, 2> counts{roll(1, sizes[0] - starts[0]), roll(1, sizes[1] - starts[1])};
  const long fast = roll(0, 1);
  const long slow = 1 - fast;
  Twin made;
  for (long row = starts[slow]; row < starts[slow] + counts[slow]; ++row)
    made.map.add(old.map, (row * sizes[fast] + starts[fast]) * old.map.extent(), counts[fast]);
  made.map.markers = {{0, sizes[0] * sizes[1] * old.map.extent()}};
  const int order = fast == 1 ? MPI_ORDER_C : MPI_ORDER_FORTRAN;
  const auto narrow = [](auto pair) { return std::array{static_cast<int>(pair[0]), static_cast<int>(pair[1])}; };
  roll(0, 1) ? MPI_Type_create_subarray_c(2, sizes.data(), counts.data(), starts.data(), order, old.type, &made.type)
             : MPI_Type_create_subarray(2, narrow(sizes).data(), narrow(counts).data(), narrow(starts).data(), order,
                                        old.type, &made.type);
  return made;
}

/// One of the constructors that place blocks of one type.
Twin random_blocks(Dice& roll, const Twin& old) {
  enum Shape { vector, equal, free };
  const long shape = roll(vector, free);
  const bool in_bytes = roll(0, 1) != 0;
  const int count = static_cast<int>(roll(0, 4));
  const int length = static_cast<int>(roll(0, 3));
  const long element = in_bytes ? old.map.extent() : 1;
  const long stride = ((length + roll(0, 1)) * element * (roll(0, 2) == 0 ? -1 : 1)) + roll(0, 1);
  Twin made;
  std::vector<MPI_Count> lengths;
  std::vector<MPI_Count> offsets;
  for (long block = 0; block < count; ++block) {
    lengths.push_back(shape == free ? roll(0, length) : length);
    offsets.push_back((shape == vector ? block * stride : (2 * block * stride) + roll(-1, 1)));
    made.map.add(old.map, offsets.back() * (in_bytes ? 1 : old.map.extent()), lengths.back());
  }
  const std::vector<int> few{lengths.begin(), lengths.end()};
  const std::vector<int> near{offsets.begin(), offsets.end()};
  const MPI_Count* const far = offsets.data();
  switch ((shape * 4) + (in_bytes ? 2 : 0) + roll(0, 1)) {
    case 0: MPI_Type_vector(count, length, static_cast<int>(stride), old.type, &made.type); break;
    case 1: MPI_Type_vector_c(count, length, stride, old.type, &made.type); break;
    case 2: MPI_Type_create_hvector(count, length, stride, old.type, &made.type); break;
    case 3: MPI_Type_create_hvector_c(count, length, stride, old.type, &made.type); break;
    case 4: MPI_Type_create_indexed_block(count, length, near.data(), old.type, &made.type); break;
    case 5: MPI_Type_create_indexed_block_c(count, length, far, old.type, &made.type); break;
    case 6: MPI_Type_create_hindexed_block(count, length, far, old.type, &made.type); break;
    case 7: MPI_Type_create_hindexed_block_c(count, length, far, old.type, &made.type); break;
    case 8: MPI_Type_indexed(count, few.data(), near.data(), old.type, &made.type); break;
    case 9: MPI_Type_indexed_c(count, lengths.data(), far, old.type, &made.type); break;
    case 10: MPI_Type_create_hindexed(count, few.data(), far, old.type, &made.type); break;
    default: MPI_Type_create_hindexed_c(count, lengths.data(), far, old.type, &made.type);
  }
  return made;
}

/// The types that it is made from are freed already.
Twin random_type(Dice& roll, int depth) {
  static const std::array<Twin, 5> predefined{{{MPI_CHAR, {.items = {{0, 1, 1}}}},
                                               {MPI_INT, {.items = {{0, 4, 4}}}},
                                               {MPI_C_DOUBLE_COMPLEX, {.items = {{0, 16, 8}}}},
                                               {MPI_SHORT_INT, {.items = {{0, 2, 2}, {4, 4, 4}}}},
                                               {MPI_DOUBLE_INT, {.items = {{0, 8, 8}, {8, 4, 4}}}}}};
  if (depth == 0) return predefined[roll(0, 4)];
  const long kind = roll(0, 9);
  if (kind < 2) return random_struct(roll, depth);
  Twin old = random_type(roll, depth - 1);
  Twin made{.map = old.map};
  if (kind == 2) {
    MPI_Type_dup(old.type, &made.type);
  } else if (kind == 3) {
    const int count = static_cast<int>(roll(0, 4));
    roll(0, 1) ? MPI_Type_contiguous(count, old.type, &made.type) : MPI_Type_contiguous_c(count, old.type, &made.type);
    made.map = old.map.times(count);
  } else if (kind == 4) {
    const long lower = roll(-8, 8);
    const long extent = (old.map.true_bounds().extent() + roll(0, 5)) * (roll(0, 3) == 0 ? -1 : 1);
    (roll(0, 1) ? MPI_Type_create_resized : MPI_Type_create_resized_c)(old.type, lower, extent, &made.type);
    made.map.markers = {{lower, lower + extent}};
  } else {
    made = kind == 5 ? random_subarray(roll, old) : random_blocks(roll, old);
  }
  release(old.type);
  return made;
}

void expect_bounds(const Twin& twin) {
  MPI_Count lower = 0;
  MPI_Count extent = 0;
  MPI_Type_get_extent_c(twin.type, &lower, &extent);
  EXPECT_EQ((Bounds{lower, lower + extent}), twin.map.bounds());
  MPI_Type_get_true_extent(twin.type, &lower, &extent);
  EXPECT_EQ((Bounds{lower, lower + extent}), twin.map.true_bounds());
}

class MpiTypes : public Mpi {
 protected:
  /// Sends the first `items` of `all` round the ring as bytes, into a buffer for all.
  void expect_prefix(const Twin& twin, int count, const TypeMap& all, long items) {
    Canvas::Bytes prefix = Canvas{all, 1}.packed();
    prefix.resize(TypeMap{.items = {all.items.begin(), all.items.begin() + items}}.bytes().size());
    Canvas target{all, 2};
    const Canvas::Bytes expected = target.with(prefix);
    const int bytes = static_cast<int>(prefix.size());
    MPI_Sendrecv(prefix.data(), bytes, MPI_PACKED, next, 0, target.base(), count, twin.type, previous, 0, comm,
                 &status);
    EXPECT_EQ(target.memory, expected);
    MPI_Get_elements(&status, twin.type, &flag);
    EXPECT_EQ(flag, items);
    const long each = std::max<long>(std::ssize(twin.map.items), 1);
    MPI_Get_count(&status, twin.type, &flag);
    EXPECT_EQ(flag, items % each == 0 ? items / each : MPI_UNDEFINED);
    MPI_Status set{};
    MPI_Status_set_elements_c(&set, twin.type, items);
    MPI_Get_count(&set, MPI_BYTE, &flag);
    EXPECT_EQ(flag, bytes);
  }
};

TEST_F(MpiTypes, RandomOnesAgreeWithATypeMap) {
  for (unsigned seed = 0; seed < 400; ++seed) {
    SCOPED_TRACE(seed);
    Dice roll{std::mt19937{seed}};
    Twin twin = random_type(roll, static_cast<int>(roll(0, 3)));
    MPI_Type_commit(&twin.type);
    expect_bounds(twin);
    const int count = static_cast<int>(roll(0, 3));
    const TypeMap all = twin.map.times(count);
    Canvas source{all, seed};
    const Canvas::Bytes expected = source.packed();
    int bytes = -1;
    MPI_Pack_size(count, twin.type, comm, &bytes);
    ASSERT_EQ(bytes, expected.size());
    Canvas::Bytes packed(bytes);
    MPI_Sendrecv(source.base(), count, twin.type, next, 0, packed.data(), bytes, MPI_PACKED, previous, 0, comm,
                 &status);
    EXPECT_EQ(packed, expected);
    if (!all.overlaps()) expect_prefix(twin, count, all, roll(0, std::ssize(all.items)));
    release(twin.type);
  }
}

TEST_F(MpiTypes, TravelInEveryKindOfCall) {
  void* attached = nullptr;
  MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
  for (const int count : {3, 700, large_count / 4}) {
    const std::vector<int> out = data_of(rank, 2 * count);
    std::vector<int> expected = data_of(previous, 2 * count);
    for (int i = 1; i < 2 * count; i += 2) expected[i] = 0;
    for (const auto send : {MPI_Isend, MPI_Issend, MPI_Ibsend, MPI_Send_init, MPI_Bsend_init}) {
      std::vector<int> in(2 * count);
      MPI_Datatype type = alternate_ints(count);
      std::array<MPI_Request, 2> both{};
      send(out.data(), 1, type, next, 0, comm, &both[0]);
      const bool persistent = send == MPI_Send_init || send == MPI_Bsend_init;
      if (persistent) {
        MPI_Recv_init(in.data(), 1, type, previous, 0, comm, &both[1]);
      } else {
        MPI_Message message = MPI_MESSAGE_NULL;
        MPI_Mprobe(previous, 0, comm, &message, &status);
        MPI_Imrecv(in.data(), 1, type, &message, &both[1]);
      }
      MPI_Type_free(&type);
      if (persistent) MPI_Startall(2, both.data());
      MPI_Waitall(2, both.data(), MPI_STATUSES_IGNORE);
      ASSERT_EQ(in, expected);
      if (persistent) std::ranges::for_each(both, [](MPI_Request& each) { MPI_Request_free(&each); });
    }
    std::vector<int> mixed = out;
    for (int i = 1; i < 2 * count; i += 2) expected[i] = out[i];
    MPI_Datatype type = alternate_ints(count);
    MPI_Sendrecv_replace(mixed.data(), 1, type, next, 0, previous, 0, comm, &status);
    ASSERT_EQ(mixed, expected);
    MPI_Type_free(&type);
  }
  MPI_Buffer_detach(&attached, &flag);
}

TEST_F(MpiTypes, APairMatchesAStructAtAbsoluteAddresses) {
  struct Pair {
    double value;
    int index;
  };
  const std::array<Pair, 2> pairs{{{0.5, 1}, {2.5, 3}}};
  std::array<double, 2> values{};
  std::array<int, 2> indices{};
  const std::array<void*, 4> places{&values[0], &indices[0], &values[1], &indices[1]};
  std::array<MPI_Aint, 4> addresses{};
  for (int i = 0; i < 4; ++i) MPI_Get_address(places[i], &addresses[i]);
  MPI_Datatype type = MPI_DATATYPE_NULL;
  MPI_Type_create_struct(4, std::array{1, 1, 1, 1}.data(), addresses.data(),
                         std::array{MPI_DOUBLE, MPI_INT, MPI_DOUBLE, MPI_INT}.data(), &type);
  MPI_Sendrecv(pairs.data(), 2, MPI_DOUBLE_INT, next, 0, MPI_BOTTOM, 1, committed(type), previous, 0, comm, &status);
  EXPECT_EQ(std::pair(values, indices), std::pair(std::array{0.5, 2.5}, std::array{1, 3}));
  MPI_Get_count(&status, MPI_DOUBLE_INT, &flag);
  EXPECT_EQ(flag, 2);

  std::array<char, 25> packed{};
  int position = 1;
  MPI_Pack(MPI_BOTTOM, 1, type, packed.data(), 25, &position, comm);
  EXPECT_EQ(position, 25);
  Pair second{};
  MPI_Count middle = 13;
  MPI_Unpack_c(packed.data(), 25, &middle, &second, 1, MPI_DOUBLE_INT, comm);
  EXPECT_EQ(std::tuple(second.value, second.index, middle), std::tuple(2.5, 3, 25));
  MPI_Type_free(&type);
}

TEST_F(MpiTypes, AChainTooLongForTheStackIsFreed) {
  MPI_Datatype first = MPI_DATATYPE_NULL;
  MPI_Type_dup(MPI_INT, &first);
  MPI_Datatype last = first;
  for (int links = size == 1 ? 150'000 : 10; links > 0; --links) {
    MPI_Datatype before = last;
    MPI_Type_dup(before, &last);
    MPI_Type_free(&before);
  }
  MPI_Type_free(&last);
  MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
  EXPECT_EQ(MPI_Type_size(first, &flag), MPI_ERR_TYPE);
  MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_ARE_FATAL);
}

TEST_F(MpiTypes, NoElementsNeedNoType) {
  MPI_Sendrecv(nullptr, 0, MPI_DATATYPE_NULL, next, 4, nullptr, 0, MPI_DATATYPE_NULL, previous, 4, comm, &status);
  EXPECT_EQ(facts(status), (std::vector{previous, 4, 0}));
}

TEST_F(MpiTypes, TellHowTheyWereMade) {
  MPI_Datatype inner = MPI_DATATYPE_NULL;
  MPI_Datatype outer = MPI_DATATYPE_NULL;
  MPI_Type_create_hvector(3, 2, -40, MPI_INT, &inner);
  MPI_Type_set_name(inner, " rows  ");
  const std::array<MPI_Count, 3> box{1L << 32, 1L << 31, 5};
  MPI_Type_create_subarray_c(1, &box[0], &box[1], &box[2], MPI_ORDER_C, inner, &outer);
  MPI_Type_free(&inner);
  MPI_Count bytes = 0;
  MPI_Type_size_c(outer, &bytes);
  MPI_Type_size(outer, &flag);
  EXPECT_EQ(std::pair(bytes, flag), std::pair(24L << 31, MPI_UNDEFINED));

  std::array<MPI_Count, 4> sizes{};
  MPI_Type_get_envelope_c(outer, &sizes[0], &sizes[1], &sizes[2], &sizes[3], &flag);
  EXPECT_EQ(std::pair(sizes, flag), std::pair(std::array<MPI_Count, 4>{2, 0, 3, 1}, MPI_COMBINER_SUBARRAY));
  std::array<int, 2> integers{};
  std::array<MPI_Count, 3> large{};
  MPI_Type_get_contents_c(outer, 2, 0, 3, 1, integers.data(), nullptr, large.data(), &inner);
  EXPECT_EQ(std::pair(integers, large), std::pair(std::array{1, MPI_ORDER_C}, box));
  MPI_Type_free(&outer);

  MPI_Aint stride = 0;
  MPI_Type_get_contents(inner, 2, 1, 1, integers.data(), &stride, &outer);
  EXPECT_EQ(std::tuple(integers, stride, outer), std::tuple(std::array{3, 2}, -40, MPI_INT));
  std::array<char, MPI_MAX_OBJECT_NAME> name{};
  MPI_Type_get_name(inner, name.data(), &flag);
  EXPECT_STREQ(name.data(), " rows");
  MPI_Type_free(&inner);
}

}  // namespace
}  // namespace weft::test
