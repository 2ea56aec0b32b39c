// Groups, which in MPI are only lists of processes.

#include <span>

#include "api/mpi/making.hpp"
#include "api/mpi/runtime.hpp"
#include "twins/group.inc"

namespace weft::mpi {

namespace {

class Members {
 public:
  Members() = default;
  explicit Members(std::vector<ProcessId> ids) : ids_{std::move(ids)}, by_id_(ids_.size()) {
    for (int rank = 0; rank < size(); ++rank) by_id_[rank] = rank;
    std::ranges::sort(by_id_, {}, [this](int rank) { return ids_[rank]; });
  }

  [[nodiscard]] int size() const noexcept { return static_cast<int>(ids_.size()); }
  [[nodiscard]] const std::vector<ProcessId>& ids() const noexcept { return ids_; }
  [[nodiscard]] bool has(ProcessId id) const noexcept { return rank_of(id) != MPI_UNDEFINED; }

  [[nodiscard]] int rank_of(ProcessId id) const noexcept {
    const auto found = std::ranges::lower_bound(by_id_, id, {}, [this](int rank) { return ids_[rank]; });
    return found != by_id_.end() && ids_[*found] == id ? *found : MPI_UNDEFINED;
  }

 private:
  std::vector<ProcessId> ids_;
  std::vector<int> by_id_;
};

constinit HandleTable<MPI_Group, Members> groups;

const Members& members(MPI_Group group, const char* name = "group") {
  static const auto* const nobody = new Members;  // Never destroyed, for the sake of exit handlers.
  require_running();
  if (const Members* found = group == MPI_GROUP_EMPTY ? nobody : groups.find(group)) return *found;
  reject_handle(MPI_ERR_GROUP, name, group, MPI_GROUP_NULL, "MPI_GROUP_NULL");
}

std::vector<ProcessId> ids_of(const Group& group) {
  std::vector<ProcessId> ids(group.size());
  for (int rank = 0; rank < group.size(); ++rank) ids[rank] = process_id(group, rank);
  return ids;
}

void give(std::vector<ProcessId> ids, MPI_Group* out, const char* name = "newgroup") {
  MPI_Group& handle = required(out, name);
  handle = ids.empty() ? MPI_GROUP_EMPTY : groups.add(std::make_unique<Members>(std::move(ids)));
}

int compare(const Members& one, const Members& other) {
  if (one.ids() == other.ids()) return MPI_IDENT;
  const auto shared = [&](ProcessId id) { return other.has(id); };
  return one.size() == other.size() && std::ranges::all_of(one.ids(), shared) ? MPI_SIMILAR : MPI_UNEQUAL;
}

/// Appends the members of `from` that are in `filter`, or those that are not.
std::vector<ProcessId> sift(const Members& from, const Members& filter, bool wanted, std::vector<ProcessId> ids = {}) {
  std::ranges::copy_if(from.ids(), std::back_inserter(ids), [&](ProcessId id) { return filter.has(id) == wanted; });
  return ids;
}

template <class T>
std::span<T> checked_list(int n, T* list, const char* name) {
  if (n < 0) fail(MPI_ERR_ARG, "n is {}, which is negative", n);
  if (n > 0) required(list, name);
  return {list, static_cast<std::size_t>(n)};
}

/// `rank` is, or comes from, the element `index` of the argument `name`.
void check_rank(const Members& of, long long rank, const char* name, std::size_t index) {
  if (rank < 0 || rank >= of.size())
    fail(MPI_ERR_RANK, "{}[{}] names rank {}, but the group has {} members", name, index, rank, of.size());
}

/// Different members of a group, in the order in which a program has named them.
class Selection {
 public:
  Selection(MPI_Group group, int n, const int* ranks) : Selection{group} {
    for (std::size_t index = 0; const int rank : checked_list(n, ranks, "ranks")) pick(rank, "ranks", index++);
  }

  Selection(MPI_Group group, int n, int (*ranges)[3]) : Selection{group} {
    for (std::size_t index = 0; const auto& [first, last, stride] : checked_list(n, ranges, "ranges")) {
      if (stride == 0) fail(MPI_ERR_ARG, "ranges[{}] has a stride of 0", index);
      check_rank(from_, first, "ranges", index);
      if (stride > 0 ? first > last : first < last)
        fail(MPI_ERR_ARG, "ranges[{}] cannot get from {} to {} with a stride of {}", index, first, last, stride);
      for (long long rank = first; stride > 0 ? rank <= last : rank >= last; rank += stride)
        pick(rank, "ranges", index);
      ++index;
    }
  }

  [[nodiscard]] const std::vector<ProcessId>& picked() const noexcept { return picked_; }

  [[nodiscard]] std::vector<ProcessId> rest() const {
    std::vector<ProcessId> ids;
    for (int rank = 0; rank < from_.size(); ++rank)
      if (!taken_[rank]) ids.push_back(from_.ids()[rank]);
    return ids;
  }

 private:
  explicit Selection(MPI_Group group) : from_{members(group)}, taken_(from_.size()) {}

  void pick(long long rank, const char* name, std::size_t index) {
    check_rank(from_, rank, name, index);
    if (taken_[rank]) fail(MPI_ERR_RANK, "{}[{}] names rank {} a second time", name, index, rank);
    taken_[rank] = true;
    picked_.push_back(from_.ids()[rank]);
  }

  const Members& from_;
  std::vector<bool> taken_;
  std::vector<ProcessId> picked_;
};

}  // namespace

std::vector<int> ranks_within(const Group& group, MPI_Group subset) {
  const Members& wanted = members(subset);
  std::vector<int> ranks(wanted.size(), MPI_UNDEFINED);
  for (int rank = 0; rank < group.size(); ++rank)
    if (const int place = wanted.rank_of(process_id(group, rank)); place != MPI_UNDEFINED) ranks[place] = rank;
  if (const auto missing = std::ranges::find(ranks, MPI_UNDEFINED); missing != ranks.end())
    fail(MPI_ERR_GROUP, "group has a member, its rank {}, that is not in comm", missing - ranks.begin());
  return ranks;
}

int compare_members(const Group& one, const Group& other) {
  return compare(Members{ids_of(one)}, Members{ids_of(other)});
}

}  // namespace weft::mpi

using namespace weft::mpi;

int PMPI_Comm_group(MPI_Comm comm, MPI_Group* group) {
  return guarded(comm, [&] { give(ids_of(communicator(comm).local()), group, "group"); });
}

int PMPI_Comm_remote_group(MPI_Comm comm, MPI_Group* group) {
  return guarded(comm, [&] { give(ids_of(intercommunicator(comm).group), group, "group"); });
}

int PMPI_Group_size(MPI_Group group, int* size) {
  return guarded([&] { required(size, "size") = members(group).size(); });
}

int PMPI_Group_rank(MPI_Group group, int* rank) {
  return guarded(
      [&] { required(rank, "rank") = members(group).rank_of(weft::process_id(communicator(MPI_COMM_SELF).group, 0)); });
}

int PMPI_Group_compare(MPI_Group group1, MPI_Group group2, int* result) {
  return guarded([&] { required(result, "result") = compare(members(group1, "group1"), members(group2, "group2")); });
}

int PMPI_Group_translate_ranks(MPI_Group group1, int n, const int ranks1[], MPI_Group group2, int ranks2[]) {
  return guarded([&] {
    const Members& from = members(group1, "group1");
    const Members& to = members(group2, "group2");
    const auto in = checked_list(n, ranks1, "ranks1");
    const auto out = checked_list(n, ranks2, "ranks2");
    for (std::size_t index = 0; index < in.size(); ++index) {
      const int rank = in[index];
      if (rank != MPI_PROC_NULL) check_rank(from, rank, "ranks1", index);
      out[index] = rank == MPI_PROC_NULL ? rank : to.rank_of(from.ids()[rank]);
    }
  });
}

int PMPI_Group_union(MPI_Group group1, MPI_Group group2, MPI_Group* newgroup) {
  return guarded([&] {
    const Members& first = members(group1, "group1");
    give(sift(members(group2, "group2"), first, false, first.ids()), newgroup);
  });
}

int PMPI_Group_intersection(MPI_Group group1, MPI_Group group2, MPI_Group* newgroup) {
  return guarded([&] { give(sift(members(group1, "group1"), members(group2, "group2"), true), newgroup); });
}

int PMPI_Group_difference(MPI_Group group1, MPI_Group group2, MPI_Group* newgroup) {
  return guarded([&] { give(sift(members(group1, "group1"), members(group2, "group2"), false), newgroup); });
}

int PMPI_Group_incl(MPI_Group group, int n, const int ranks[], MPI_Group* newgroup) {
  return guarded([&] { give(Selection{group, n, ranks}.picked(), newgroup); });
}

int PMPI_Group_excl(MPI_Group group, int n, const int ranks[], MPI_Group* newgroup) {
  return guarded([&] { give(Selection{group, n, ranks}.rest(), newgroup); });
}

int PMPI_Group_range_incl(MPI_Group group, int n, int ranges[][3], MPI_Group* newgroup) {
  return guarded([&] {
    required(newgroup, "newgroup");
    give(Selection{group, n, ranges}.picked(), newgroup);
  });
}

int PMPI_Group_range_excl(MPI_Group group, int n, int ranges[][3], MPI_Group* newgroup) {
  return guarded([&] {
    required(newgroup, "newgroup");
    give(Selection{group, n, ranges}.rest(), newgroup);
  });
}

int PMPI_Group_free(MPI_Group* group) {
  return guarded([&] {
    members(required(group, "group"));
    groups.remove(std::exchange(*group, MPI_GROUP_NULL));
  });
}
