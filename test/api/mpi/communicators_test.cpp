// Groups, attributes, topologies and intercommunicators.

#include <algorithm>
#include <array>
#include <climits>
#include <string>
#include <thread>

#include "test/api/mpi/fixture.hpp"

namespace weft::test {
namespace {

using Ints = std::vector<int>;

/// For a call whose errors are returned.
void expect_error(int code, int error_class, const char* text) {
  std::array<char, MPI_MAX_ERROR_STRING> message{};
  int length = 0;
  MPI_Error_string(code, message.data(), &length);
  EXPECT_EQ(code, error_class) << text;
  EXPECT_PRED_FORMAT2(testing::IsSubstring, text, message.data());
}

class MpiComm : public Mpi {
 protected:
  MpiComm() {
    MPI_Comm_group(comm, &everybody);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
  }
  ~MpiComm() override {
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_ARE_FATAL);
    MPI_Group_free(&everybody);
  }

  /// The members of a list, which it frees, as ranks of `comm`.
  Ints ranks_of(MPI_Group list) const {
    int count = 0;
    MPI_Group_size(list, &count);
    Ints own(count);
    Ints ranks(count);
    std::iota(own.begin(), own.end(), 0);
    MPI_Group_translate_ranks(list, count, own.data(), everybody, ranks.data());
    EXPECT_EQ(MPI_Group_free(&list), MPI_SUCCESS);
    return ranks;
  }

  Ints members(MPI_Comm of, int (*side)(MPI_Comm, MPI_Group*) = MPI_Comm_group) const {
    MPI_Group list = MPI_GROUP_NULL;
    side(of, &list);
    return ranks_of(list);
  }

  /// From `first` in steps, as far as the ranks go.
  [[nodiscard]] Ints run(int first, int step) const {
    Ints ranks;
    for (; first >= 0 && first < size; first += step) ranks.push_back(first);
    return ranks;
  }

  [[nodiscard]] MPI_Group group_of(const Ints& ranks) const {
    MPI_Group list = MPI_GROUP_NULL;
    MPI_Group_incl(everybody, static_cast<int>(ranks.size()), ranks.data(), &list);
    return list;
  }

  /// Everybody sends to every peer, and must hear from the processes that the list of peers names.
  void check_messages(MPI_Comm on) const {
    int inter = 0;
    MPI_Comm_test_inter(on, &inter);
    const Ints peers = members(on, inter ? MPI_Comm_remote_group : MPI_Comm_group);
    ASSERT_FALSE(peers.empty());
    std::vector<MPI_Request> sends(peers.size());
    for (int peer = 0; peer < std::ssize(peers); ++peer) MPI_Isend(&rank, 1, MPI_INT, peer, 0, on, &sends[peer]);
    for (std::size_t count = 0; count < peers.size(); ++count) {
      int sender = -1;
      MPI_Status got{};
      MPI_Recv(&sender, 1, MPI_INT, count == 0 ? 0 : MPI_ANY_SOURCE, 0, on, &got);
      EXPECT_EQ(sender, peers.at(got.MPI_SOURCE));
    }
    MPI_Waitall(static_cast<int>(sends.size()), sends.data(), MPI_STATUSES_IGNORE);
  }

  void check_and_free(MPI_Comm result, const Ints& expected) const {
    EXPECT_EQ(members(result), expected);
    check_messages(result);
    EXPECT_EQ(MPI_Comm_free(&result), MPI_SUCCESS);
  }

  /// The even ranks face the odd ones. Each side's leader is its last.
  [[nodiscard]] MPI_Comm evens_and_odds(MPI_Comm parent, int tag = 0) const {
    MPI_Comm side = MPI_COMM_NULL;
    MPI_Comm inter = MPI_COMM_NULL;
    MPI_Comm_split(parent, rank % 2, 0, &side);
    const int leader = static_cast<int>(run(rank % 2, 2).size()) - 1;
    MPI_Intercomm_create(side, leader, comm, run(1 - (rank % 2), 2).back(), tag, &inter);
    MPI_Comm_free(&side);
    return inter;
  }

  static int relation(MPI_Comm one, MPI_Comm other) {
    int result = -1;
    MPI_Comm_compare(one, other, &result);
    return result;
  }

  MPI_Group everybody = MPI_GROUP_NULL;
  MPI_Group group = MPI_GROUP_NULL;
  MPI_Comm made = MPI_COMM_NULL;
};

TEST_F(MpiComm, GroupsKeepTheOrderThatTheStandardGives) {
  if (size < 5) return;
  MPI_Group one = group_of({4, 0, 2});
  MPI_Group other = group_of({1, 2, 4});
  const auto result = [&](int code) { return code == MPI_SUCCESS ? ranks_of(group) : Ints{-1}; };
  EXPECT_EQ(result(MPI_Group_union(one, other, &group)), (Ints{4, 0, 2, 1}));
  EXPECT_EQ(result(MPI_Group_intersection(one, other, &group)), (Ints{4, 2}));
  EXPECT_EQ(result(MPI_Group_difference(one, other, &group)), Ints{0});
  EXPECT_EQ(result(MPI_Group_excl(one, 1, Ints{1}.data(), &group)), (Ints{4, 2}));
  int ranges[2][3] = {{4, 1, -2}, {1, 1, INT_MAX}};
  EXPECT_EQ(result(MPI_Group_range_incl(everybody, 2, ranges, &group)), (Ints{4, 2, 1}));
  EXPECT_EQ(result(MPI_Group_range_excl(everybody, 2, ranges, &group)), (Ints{0, 3}));
  MPI_Group_difference(one, one, &group);
  EXPECT_EQ(group, MPI_GROUP_EMPTY);

  Ints translated(3);
  MPI_Group_translate_ranks(one, 3, Ints{0, 1, MPI_PROC_NULL}.data(), other, translated.data());
  EXPECT_EQ(translated, (Ints{2, MPI_UNDEFINED, MPI_PROC_NULL}));
  MPI_Group_rank(one, &flag);
  EXPECT_EQ(flag, (Ints{1, MPI_UNDEFINED, 2, MPI_UNDEFINED, 0}[rank]));
  for (const auto& [ranks, expected] :
       {std::pair{Ints{4, 0, 2}, MPI_IDENT}, {{0, 2, 4}, MPI_SIMILAR}, {{4, 0, 1}, MPI_UNEQUAL}}) {
    group = group_of(ranks);
    MPI_Group_compare(one, group, &flag);
    EXPECT_EQ(flag, expected);
    MPI_Group_free(&group);
  }
  MPI_Group_free(&one);
  MPI_Group_free(&other);
}

TEST_F(MpiComm, CreateTakesDisjointGroupsAndCreateGroupOnlyTheirMembers) {
  Ints mine = run(rank % 2, 2);
  std::ranges::reverse(mine);
  group = group_of(mine);
  MPI_Comm_create(comm, group, &made);
  EXPECT_EQ(relation(comm, made), size == 1 ? MPI_CONGRUENT : MPI_UNEQUAL);
  check_and_free(made, mine);
  if (rank % 2 == 0) {
    MPI_Irecv(&flag, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, comm, &request);
    MPI_Comm_create_group(comm, group, 7, &made);
    check_and_free(made, mine);
    MPI_Cancel(&request);
    MPI_Wait(&request, &status);
    EXPECT_EQ(flag, -1);
  }
  MPI_Group_free(&group);
  MPI_Comm_create_group(comm, MPI_GROUP_EMPTY, 0, &made);
  EXPECT_EQ(made, MPI_COMM_NULL);
}

TEST_F(MpiComm, SplitTypeFindsOneHost) {
  MPI_Comm_split_type(comm, MPI_COMM_TYPE_SHARED, -rank, MPI_INFO_NULL, &made);
  EXPECT_EQ(relation(comm, made), size == 1 ? MPI_CONGRUENT : MPI_SIMILAR);
  check_and_free(made, run(size - 1, -1));
  MPI_Comm_split_type(comm, rank == 0 ? MPI_UNDEFINED : MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &made);
  EXPECT_EQ(made == MPI_COMM_NULL, rank == 0);
  if (made != MPI_COMM_NULL) check_and_free(made, run(1, 1));
  MPI_Comm_split_type(comm, MPI_COMM_TYPE_HW_UNGUIDED, 0, MPI_INFO_NULL, &made);
  EXPECT_EQ(made, MPI_COMM_NULL);
}

TEST_F(MpiComm, IntercommunicatorsAreDuplicatedMergedAndSplit) {
  if (size < 2) return;
  MPI_Comm inter = evens_and_odds(comm);
  const Ints ours = run(rank % 2, 2);
  const Ints theirs = run(1 - (rank % 2), 2);
  EXPECT_EQ(members(inter, MPI_Comm_remote_group), theirs);
  Ints facts(3);
  MPI_Comm_rank(inter, &facts.at(0));
  MPI_Comm_size(inter, &facts.at(1));
  MPI_Comm_remote_size(inter, &facts.at(2));
  EXPECT_EQ(facts, (Ints{rank / 2, static_cast<int>(ours.size()), static_cast<int>(theirs.size())}));
  expect_error(MPI_Send(&flag, 1, MPI_INT, facts[2], 0, inter), MPI_ERR_RANK, "dest is");
  expect_error(MPI_Cart_create(inter, 0, nullptr, nullptr, 0, &made), MPI_ERR_COMM, "comm_old is an intercomm");

  MPI_Comm_dup(inter, &made);
  EXPECT_EQ(relation(inter, made), MPI_CONGRUENT);
  EXPECT_EQ(relation(inter, comm), MPI_UNEQUAL);
  check_and_free(made, ours);

  MPI_Intercomm_merge(inter, rank % 2 == 0 ? -5 : 0, &made);
  Ints odds_first = run(1, 2);
  for (const int even : run(0, 2)) odds_first.push_back(even);
  check_and_free(made, odds_first);

  MPI_Comm_split(inter, rank / 2, 0, &made);
  EXPECT_EQ(made != MPI_COMM_NULL, (rank ^ 1) < size);
  if (made != MPI_COMM_NULL) check_and_free(made, {rank});

  group = group_of(rank % 2 == 0 ? Ints{ours.rbegin(), ours.rend()} : Ints{1});
  MPI_Comm_create(inter, group, &made);
  const Ints chosen = ranks_of(group);
  EXPECT_EQ(made != MPI_COMM_NULL, rank % 2 == 0 || rank == 1);
  if (made != MPI_COMM_NULL) check_and_free(made, chosen);
  check_and_free(inter, ours);
}

TEST_F(MpiComm, ThreadsMakeEveryKindAtOnce) {
  std::array<MPI_Comm, 4> parents{};
  for (MPI_Comm& parent : parents) MPI_Comm_dup(comm, &parent);
  std::vector<std::jthread> threads;
  for (int tag = 0; tag < 4; ++tag) {
    threads.emplace_back([&, tag] {
      for (int round = 0; round < 5; ++round) {
        MPI_Comm own = MPI_COMM_NULL;
        MPI_Comm_create_group(comm, everybody, tag, &own);
        if (size > 1) check_and_free(evens_and_odds(parents[tag], tag), run(rank % 2, 2));
        check_and_free(own, run(0, 1));
      }
      MPI_Comm_free(&parents[tag]);
    });
  }
}

/// Notes its calls, and fails while `refusal` is set.
struct Callbacks {
  static int copy(MPI_Comm, int, void* self, void* in, void* out, int* keep) {
    *static_cast<int**>(out) = static_cast<int*>(in) + 1;
    *keep = 1;
    return static_cast<Callbacks*>(self)->refusal;
  }
  static int erase(MPI_Comm, int, void* value, void* self) {
    static_cast<Callbacks*>(self)->erased.push_back(*static_cast<int*>(value));
    return static_cast<Callbacks*>(self)->refusal;
  }

  Ints erased;
  int refusal = MPI_SUCCESS;
};

int attribute(MPI_Comm comm, int key) {
  int* value = nullptr;
  int found = 0;
  MPI_Comm_get_attr(comm, key, static_cast<void*>(&value), &found);
  return found ? *value : -100;
}

TEST_F(MpiComm, AttributesAreCopiedAndDeletedByTheirCallbacks) {
  Callbacks calls;
  Callbacks picky;
  Ints values{10, 11, 12, 13, 14};
  Ints keys(3);
  MPI_Comm_create_keyval(MPI_COMM_DUP_FN, Callbacks::erase, &keys.at(0), &calls);
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, &keys.at(1), nullptr);
  MPI_Comm_create_keyval(Callbacks::copy, Callbacks::erase, &keys.at(2), &picky);
  MPI_Comm_set_attr(comm, keys[0], &values[4]);
  for (int index = 0; index < 3; ++index) MPI_Comm_set_attr(comm, keys[index], &values[index]);
  EXPECT_EQ(calls.erased, Ints{14});

  picky.refusal = MPI_ERR_OP;
  expect_error(MPI_Comm_dup(comm, &made), MPI_ERR_OP, "the copy callback");
  EXPECT_EQ(made, MPI_COMM_NULL);
  EXPECT_EQ(calls.erased, (Ints{14, 10}));
  picky.refusal = MPI_SUCCESS;
  MPI_Comm_dup(comm, &made);
  EXPECT_EQ((Ints{attribute(made, keys[0]), attribute(made, keys[1]), attribute(made, keys[2])}), (Ints{10, -100, 13}));

  for (int key : keys) {
    MPI_Comm_delete_attr(comm, key);
    MPI_Comm_free_keyval(&key);
  }
  expect_error(MPI_Comm_set_attr(comm, keys[0], nullptr), MPI_ERR_KEYVAL, "was freed");
  picky.refusal = 1234;
  expect_error(MPI_Comm_free(&made), MPI_ERR_OTHER, "the delete callback");
  picky.refusal = MPI_SUCCESS;
  EXPECT_EQ(MPI_Comm_free(&made), MPI_SUCCESS);
  EXPECT_EQ(picky.erased, (Ints{12, 13, 13}));
  EXPECT_EQ(calls.erased, (Ints{14, 10, 10, 10}));
}

TEST_F(MpiComm, PredefinedAttributesNamesAndHints) {
  EXPECT_EQ(attribute(comm, MPI_TAG_UB), INT_MAX);
  EXPECT_EQ(attribute(MPI_COMM_WORLD, MPI_APPNUM), 0);
  EXPECT_GE(attribute(MPI_COMM_WORLD, MPI_UNIVERSE_SIZE), size);
  expect_error(MPI_Comm_delete_attr(comm, MPI_TAG_UB), MPI_ERR_KEYVAL, "predefined");

  std::array<char, MPI_MAX_OBJECT_NAME> text{};
  const auto name = [&](MPI_Comm of) {
    return MPI_Comm_get_name(of, text.data(), &flag), std::string(text.data(), flag);
  };
  MPI_Comm_set_name(comm, " ring  ");
  EXPECT_EQ(name(comm) + name(MPI_COMM_SELF) + name(MPI_COMM_NULL), " ringMPI_COMM_SELFMPI_COMM_NULL");
  MPI_Comm_set_name(comm, std::string(500, 'x').c_str());
  EXPECT_EQ(name(comm).size(), MPI_MAX_OBJECT_NAME - 1);

  MPI_Info info = MPI_INFO_NULL;
  MPI_Info_create(&info);
  MPI_Info_set(info, "mpi_assert_no_any_tag", " True");
  MPI_Comm_dup_with_info(comm, info, &made);
  MPI_Info_free(&info);
  EXPECT_EQ(name(made), "");
  for (const auto& [of, expected] : {std::pair{made, "true"}, {comm, "false"}}) {
    MPI_Comm_get_info(of, &info);
    MPI_Info_get(info, "mpi_assert_no_any_tag", 9, text.data(), &flag);
    EXPECT_STREQ(text.data(), expected);
    MPI_Info_free(&info);
  }
  MPI_Comm_free(&made);
}

TEST_F(MpiComm, DimsAreAsCloseAsTheyCanBe) {
  const auto dims = [](int nodes, Ints given) {
    return MPI_Dims_create(nodes, static_cast<int>(given.size()), given.data()) == MPI_SUCCESS ? given : Ints{-1};
  };
  EXPECT_EQ(dims(72, {0, 0}), (Ints{9, 8}));
  EXPECT_EQ(dims(6, {0, 3, 0}), (Ints{2, 3, 1}));
  EXPECT_EQ(dims(360, {0, 0, 0}), (Ints{10, 6, 6}));
  EXPECT_EQ(dims(14 * 1008 * 7, Ints(5)), (Ints{14, 14, 9, 8, 7}));
  EXPECT_EQ(dims(12, Ints(5)), (Ints{3, 2, 2, 1, 1}));
  EXPECT_EQ(dims(INT_MAX, {0, 0}), (Ints{INT_MAX, 1}));
  EXPECT_EQ(dims(2'095'133'040, Ints(16)).front(), 19);
  EXPECT_EQ(dims(1, {}), Ints{});
  EXPECT_EQ(dims(7, {0, 3, 0}), Ints{-1});
  EXPECT_EQ(dims(8, {2, 2}), Ints{-1});
}

TEST_F(MpiComm, AGridShiftsAndIsCutIntoRows) {
  if (size < 5) return;
  MPI_Comm grid = MPI_COMM_NULL;
  MPI_Cart_create(comm, 3, Ints{2, 1, 2}.data(), Ints{0, 0, 7}.data(), 1, &grid);
  ASSERT_EQ(grid == MPI_COMM_NULL, rank == 4);
  if (rank == 4) return;
  MPI_Comm_dup(grid, &made);
  Ints got(9);
  MPI_Cart_get(made, 3, &got.at(0), &got.at(3), &got.at(6));
  EXPECT_EQ(got, (Ints{2, 1, 2, 0, 0, 1, rank / 2, 0, rank % 2}));
  MPI_Comm_free(&made);
  got.resize(5);
  MPI_Cart_shift(grid, 0, 1, &got.at(0), &got.at(1));
  MPI_Cart_shift(grid, 2, INT_MIN + 1, &got.at(2), &got.at(3));
  MPI_Cart_rank(grid, Ints{1, 0, -3}.data(), &got.at(4));
  EXPECT_EQ(got,
            (Ints{rank < 2 ? MPI_PROC_NULL : rank - 2, rank < 2 ? rank + 2 : MPI_PROC_NULL, rank ^ 1, rank ^ 1, 3}));
  expect_error(MPI_Cart_rank(grid, Ints{2, 0, 0}.data(), &flag), MPI_ERR_ARG, "coords[0] is 2");
  expect_error(MPI_Cart_coords(grid, 4, 3, got.data()), MPI_ERR_RANK, "rank is 4");
  expect_error(MPI_Cart_coords(grid, 0, 2, got.data()), MPI_ERR_ARG, "maxdims is 2");
  expect_error(MPI_Cart_shift(grid, 3, 1, &flag, &flag), MPI_ERR_ARG, "direction is 3");

  MPI_Cart_sub(grid, Ints{1, 1, 0}.data(), &made);
  MPI_Cartdim_get(made, &flag);
  EXPECT_EQ(flag, 2);
  check_and_free(made, {rank % 2, (rank % 2) + 2});
  MPI_Cart_sub(grid, Ints(3).data(), &made);
  MPI_Topo_test(made, &flag);
  EXPECT_EQ(flag, MPI_CART);
  check_and_free(made, {rank});
  MPI_Comm_free(&grid);
}

TEST_F(MpiComm, BadArgumentsAreNamed) {
  expect_error(MPI_Group_size(MPI_GROUP_NULL, &flag), MPI_ERR_GROUP, "group is MPI_GROUP_NULL");
  expect_error(MPI_Group_incl(everybody, 2, Ints{0, 0}.data(), &group), MPI_ERR_RANK, "ranks[1] names rank 0 a second");
  expect_error(MPI_Group_excl(everybody, 1, &size, &group), MPI_ERR_RANK, "ranks[0] names rank");
  int range[1][3] = {{0, 0, 0}};
  expect_error(MPI_Group_range_incl(everybody, 1, range, &group), MPI_ERR_ARG, "ranges[0] has a stride of 0");
  expect_error(MPI_Group_range_excl(everybody, 1, range, nullptr), MPI_ERR_ARG, "newgroup is a null pointer");
  expect_error(MPI_Comm_compare(comm, MPI_COMM_NULL, &flag), MPI_ERR_COMM, "comm2 is MPI_COMM_NULL");
  expect_error(MPI_Comm_remote_size(comm, &flag), MPI_ERR_COMM, "comm is not an intercommunicator");
  expect_error(MPI_Comm_split_type(comm, 5, 0, MPI_INFO_NULL, &made), MPI_ERR_ARG, "split_type is 5");
  expect_error(MPI_Comm_create_group(comm, everybody, -1, &made), MPI_ERR_TAG, "tag is -1");
  if (size > 1) expect_error(MPI_Comm_create(MPI_COMM_SELF, everybody, &made), MPI_ERR_GROUP, "not in comm");
  expect_error(MPI_Cartdim_get(comm, &flag), MPI_ERR_TOPOLOGY, "comm has no Cartesian");
  expect_error(MPI_Cart_create(comm, 1, Ints{size + 1}.data(), &flag, 0, &made), MPI_ERR_ARG, "dims describes");
  // Only the leader's arguments are wrong, and nobody is left waiting.
  expect_error(MPI_Intercomm_create(comm, 0, MPI_COMM_NULL, 0, 0, &made), MPI_ERR_COMM, "peer_comm is MPI_COMM_NULL");
  expect_error(MPI_Intercomm_create(comm, 0, comm, size - 1, 0, &made), MPI_ERR_RANK, "of local_comm");
}

}  // namespace
}  // namespace weft::test
