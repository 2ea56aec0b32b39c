// Communicators of both kinds: making, asking about and freeing them.

#include "api/mpi/communicator.hpp"

#include <strings.h>

#include <array>
#include <weft/worker.hpp>

#include "api/mpi/dynamic.hpp"
#include "api/mpi/errhandler.hpp"
#include "api/mpi/info.hpp"
#include "api/mpi/making.hpp"
#include "api/mpi/runtime.hpp"
#include "api/mpi/status.hpp"
#include "api/mpi/text.hpp"
#include "twins/communicator.inc"

namespace weft::mpi {

namespace {

// The last workers, so that a program can also use the C++ API, which counts from the first.
constexpr int worker_count = 8;
constexpr int first_worker = max_workers - worker_count;

/// Weft needs none of these promises, but a program can read back those that it has made.
constexpr std::array assertion_keys{"mpi_assert_no_any_tag", "mpi_assert_no_any_source", "mpi_assert_exact_length",
                                    "mpi_assert_allow_overtaking", "mpi_assert_strict_persistent_collective_ordering"};

void label(const Group& group, std::string name) { group.set_label(std::move(name), to_tag(0).value); }

std::unique_ptr<CommunicatorObject> make(Group group, const ErrorSink* parent,
                                         std::shared_ptr<const Inter> inter = {}) {
  auto sink = std::make_shared<ErrorSink>(parent);
  group.attach(sink);
  label(group, {});
  // A rank may finalize while others still have receives posted for it, which they cancel later.
  group.defer_peer_closed();
  if (inter) {
    inter->local.attach(sink);
    inter->both.attach(sink);
  }
  return std::make_unique<CommunicatorObject>(Communicator{std::move(group), std::move(sink), std::move(inter)});
}

void predefine(MPI_Comm comm, Group group, const char* name) {
  auto made = make(std::move(group), nullptr);
  made->name = name;
  label(made->group, name);
  made->sink->set_communicator(comm);
  communicators.define(comm, std::move(made));
}

MPI_Comm add(std::unique_ptr<CommunicatorObject> made) {
  ErrorSink& sink = *made->sink;
  const MPI_Comm comm = communicators.add(std::move(made));
  sink.set_communicator(comm);
  return comm;
}

void remove(MPI_Comm comm) {
  if (comm == parent_communicator) parent_communicator = MPI_COMM_NULL;
  communicator(comm).sink->set_communicator(MPI_COMM_NULL);
  communicators.remove(comm);
}

void take_hints(MPI_Comm comm, MPI_Info info) {
  CommunicatorObject& object = communicator_object(comm);
  for (std::size_t bit = 0; bit < assertion_keys.size(); ++bit) {
    const auto value = hint(info, assertion_keys[bit]);
    if (!value) continue;
    const std::scoped_lock lock{object.mutex};
    if (strcasecmp(value->c_str(), "true") == 0) object.assertions |= 1U << bit;
    if (strcasecmp(value->c_str(), "false") == 0) object.assertions &= ~(1U << bit);
  }
}

void duplicate(MPI_Comm comm, MPI_Info info, MPI_Comm* newcomm) {
  required(newcomm, "newcomm") = MPI_COMM_NULL;
  const CommunicatorObject& parent = communicator_object(comm);
  check_hints(info);
  const MPI_Comm made = split_communicator(parent, 0, 0);
  communicator_object(made).grid = parent.grid;
  if (info != MPI_INFO_NULL) take_hints(made, info);
  try {
    copy_attributes(comm, made);
  } catch (const Error&) {
    delete_attributes(made);
    remove(made);
    throw;
  }
  *newcomm = made;
}

/// The one kind of hardware that Weft tells apart is a host.
bool splits_by_host(int split_type, MPI_Info info) {
  switch (split_type) {
    case MPI_UNDEFINED: return false;
    case MPI_COMM_TYPE_SHARED:
    case MPI_COMM_TYPE_HW_UNGUIDED: return true;
    case MPI_COMM_TYPE_HW_GUIDED:
    case MPI_COMM_TYPE_RESOURCE_GUIDED: return hint(info, "mpi_hw_resource_type") == "mpi_shared_memory";
    default: fail(MPI_ERR_ARG, "split_type is {}, which is no MPI_COMM_TYPE_ and not MPI_UNDEFINED", split_type);
  }
}

void check_creation_tag(int tag) {
  if (tag < 0) fail(MPI_ERR_TAG, "tag is {}, which is negative", tag);
}

}  // namespace

void reject_communicator(MPI_Comm comm, const char* name) {
  require_running();
  reject_handle(MPI_ERR_COMM, name, comm, MPI_COMM_NULL, "MPI_COMM_NULL");
}

const CommunicatorObject& intracommunicator(MPI_Comm comm, const char* name) {
  const CommunicatorObject& found = communicator_object(comm, name);
  if (found.inter) fail(MPI_ERR_COMM, "{} is an intercommunicator, which this function does not take", name);
  return found;
}

const CommunicatorObject& intercommunicator(MPI_Comm comm, const char* name) {
  const CommunicatorObject& found = communicator_object(comm, name);
  if (!found.inter) fail(MPI_ERR_COMM, "{} is not an intercommunicator", name);
  return found;
}

std::shared_ptr<ErrorSink> sink_for(MPI_Comm comm) {
  if (const Communicator* own = communicators.find(comm)) return own->sink;
  const Communicator* self = communicators.find(MPI_COMM_SELF);
  const Communicator* world = communicators.find(MPI_COMM_WORLD);
  if (!self || !world) return nullptr;
  // MPI 4 moved such errors from MPI_COMM_WORLD to MPI_COMM_SELF, on which older programs set no handler.
  return self->sink->has_chosen_handler() ? self->sink : world->sink;
}

void open_communicators(const Context& context) {
  const Worker worker{context, {.index = first_worker}};
  predefine(MPI_COMM_WORLD, worker, "MPI_COMM_WORLD");
  predefine(MPI_COMM_SELF, worker.self(), "MPI_COMM_SELF");
}

void close_communicators() { communicators.clear(); }

GroupOptions placement() {
  if (!is_multithreaded()) return {};
  static constinit std::atomic<unsigned> made{1};  // Publishes nothing. MPI_COMM_WORLD had the first turn.
  return {.worker = first_worker + static_cast<int>(made.fetch_add(1, std::memory_order_relaxed) % worker_count)};
}

MPI_Comm add_communicator(Group group, const Communicator& parent) {
  return add(make(std::move(group), parent.sink.get()));
}

MPI_Comm add_communicator(Bridge bridge, const Communicator& parent) {
  auto inter = std::make_shared<const Inter>(Inter{std::move(bridge.local), std::move(bridge.both), bridge.local_first,
                                                   bridge.remote_first, bridge.remote.size()});
  return add(make(std::move(bridge.remote), parent.sink.get(), std::move(inter)));
}

MPI_Comm split_communicator(const Communicator& parent, std::optional<int> color, int key) {
  const auto add_part = [&](const auto& whole) {
    auto part = weft::split(whole, color, key, placement());
    return part ? add_communicator(*std::move(part), parent) : MPI_COMM_NULL;
  };
  const Inter* inter = parent.inter.get();
  if (!inter) return add_part(parent.group);
  return add_part(Bridge{parent.group, inter->local, inter->both, inter->local_first, inter->remote_first});
}

void free_communicator(MPI_Comm* comm, void (*last_words)(const Communicator&)) {
  const MPI_Comm freed = required(comm, "comm");
  const Communicator& object = communicator(freed);
  if (bits(freed) < first_user_handle) fail(MPI_ERR_COMM, "comm is predefined, and cannot be freed");
  delete_attributes(freed);
  if (last_words) last_words(object);
  remove(freed);
  *comm = MPI_COMM_NULL;
}

void check_member(const Group& group, int rank, const char* name, int error_class) {
  if (rank < 0 || rank >= group.size())
    fail(error_class, "{} is {}, but the communicator has ranks 0 to {}", name, rank, group.size() - 1);
}

void check_at_root(const Group& group, int root, const std::function<void()>& check) {
  struct {
    int error_class = MPI_SUCCESS;
    std::array<char, MPI_MAX_ERROR_STRING> text{};
  } verdict;
  try {
    if (group.rank() == root) check();
  } catch (const Error& error) {
    verdict.error_class = error.error_class;
    copy_text(error.what(), verdict.text.data(), verdict.text.size());
  }
  broadcast(group, one(verdict), root);
  if (verdict.error_class != MPI_SUCCESS) throw Error{verdict.error_class, verdict.text.data()};
}

}  // namespace weft::mpi

using namespace weft::mpi;

int PMPI_Comm_rank(MPI_Comm comm, int* rank) {
  return guarded(comm, [&] { required(rank, "rank") = communicator(comm).group.rank(); });
}

int PMPI_Comm_size(MPI_Comm comm, int* size) {
  return guarded(comm, [&] { required(size, "size") = communicator(comm).local().size(); });
}

int PMPI_Comm_remote_size(MPI_Comm comm, int* size) {
  return guarded(comm, [&] { required(size, "size") = intercommunicator(comm).group.size(); });
}

int PMPI_Comm_test_inter(MPI_Comm comm, int* flag) {
  return guarded(comm, [&] { required(flag, "flag") = communicator(comm).inter != nullptr; });
}

int PMPI_Comm_compare(MPI_Comm comm1, MPI_Comm comm2, int* result) {
  return guarded(comm1, [&] {
    const Communicator& one = communicator_object(comm1, "comm1");
    const Communicator& other = communicator_object(comm2, "comm2");
    int& out = required(result, "result");
    if (comm1 == comm2) return void(out = MPI_IDENT);
    if (!one.inter != !other.inter) return void(out = MPI_UNEQUAL);
    static_assert(MPI_IDENT < MPI_CONGRUENT && MPI_CONGRUENT < MPI_SIMILAR && MPI_SIMILAR < MPI_UNEQUAL);
    out = std::max(MPI_CONGRUENT, compare_members(one.group, other.group));
    if (one.inter) out = std::max(out, compare_members(one.local(), other.local()));
  });
}

int PMPI_Comm_dup(MPI_Comm comm, MPI_Comm* newcomm) {
  return guarded(comm, [&] { duplicate(comm, MPI_INFO_NULL, newcomm); });
}

int PMPI_Comm_dup_with_info(MPI_Comm comm, MPI_Info info, MPI_Comm* newcomm) {
  return guarded(comm, [&] { duplicate(comm, info, newcomm); });
}

int PMPI_Comm_split(MPI_Comm comm, int color, int key, MPI_Comm* newcomm) {
  return guarded(comm, [&] {
    required(newcomm, "newcomm") = MPI_COMM_NULL;
    const Communicator& parent = communicator(comm);
    if (color < 0 && color != MPI_UNDEFINED) fail(MPI_ERR_ARG, "color is {}: negative, and not MPI_UNDEFINED", color);
    *newcomm = split_communicator(parent, color == MPI_UNDEFINED ? std::nullopt : std::optional{color}, key);
  });
}

int PMPI_Comm_split_type(MPI_Comm comm, int split_type, int key, MPI_Info info, MPI_Comm* newcomm) {
  return guarded(comm, [&] {
    required(newcomm, "newcomm") = MPI_COMM_NULL;
    const Communicator& parent = communicator(comm);
    check_hints(info);
    bool joins = splits_by_host(split_type, info);
    const std::vector<int> hosts = weft::first_on_host(parent.everybody());
    // An unguided split must make strictly smaller parts, or none.
    if (split_type == MPI_COMM_TYPE_HW_UNGUIDED) joins = std::ranges::max(hosts) != 0;
    *newcomm = split_communicator(parent, joins ? std::optional{hosts[parent.everybody().rank()]} : std::nullopt, key);
    if (*newcomm != MPI_COMM_NULL) take_hints(*newcomm, info);
  });
}

int PMPI_Comm_create(MPI_Comm comm, MPI_Group group, MPI_Comm* newcomm) {
  return guarded(comm, [&] {
    required(newcomm, "newcomm") = MPI_COMM_NULL;
    const Communicator& parent = communicator(comm);
    const std::vector<int> ranks = ranks_within(parent.local(), group);
    const auto own = std::ranges::find(ranks, parent.group.rank());
    // The members of an intracommunicator may give different groups, if those are disjoint.
    const auto color = own == ranks.end() ? std::nullopt : std::optional{parent.inter ? 0 : ranks.front()};
    *newcomm = split_communicator(parent, color, static_cast<int>(own - ranks.begin()));
  });
}

int PMPI_Comm_create_group(MPI_Comm comm, MPI_Group group, int tag, MPI_Comm* newcomm) {
  return guarded(comm, [&] {
    required(newcomm, "newcomm") = MPI_COMM_NULL;
    const Communicator& parent = intracommunicator(comm);
    const std::vector<int> ranks = ranks_within(parent.group, group);
    check_creation_tag(tag);
    if (std::ranges::find(ranks, parent.group.rank()) != ranks.end())
      *newcomm = add_communicator(weft::subgroup(parent.group, ranks, tag, placement()), parent);
  });
}

int PMPI_Intercomm_create(MPI_Comm local_comm, int local_leader, MPI_Comm peer_comm, int remote_leader, int tag,
                          MPI_Comm* newintercomm) {
  return guarded(local_comm, [&] {
    required(newintercomm, "newintercomm") = MPI_COMM_NULL;
    const Communicator& local = intracommunicator(local_comm, "local_comm");
    check_member(local.group, local_leader, "local_leader");
    weft::Liaison liaison{.rank = remote_leader, .tag = static_cast<std::uint32_t>(tag)};
    check_at_root(local.group, local_leader, [&] {
      liaison.group = &communicator_object(peer_comm, "peer_comm").group;
      check_member(*liaison.group, remote_leader, "remote_leader");
      check_creation_tag(tag);
      const weft::ProcessId other = weft::process_id(*liaison.group, remote_leader);
      for (int rank = 0; rank < local.group.size(); ++rank) {
        if (weft::process_id(local.group, rank) == other)
          fail(MPI_ERR_RANK, "remote_leader is {}, which is rank {} of local_comm", remote_leader, rank);
      }
    });
    *newintercomm = add_communicator(weft::bridge(local.group, local_leader, liaison, placement()), local);
  });
}

int PMPI_Intercomm_merge(MPI_Comm intercomm, int high, MPI_Comm* newintracomm) {
  return guarded(intercomm, [&] {
    required(newintracomm, "newintracomm") = MPI_COMM_NULL;
    const Communicator& parent = intercommunicator(intercomm, "intercomm");
    *newintracomm = add_communicator(*weft::split(parent.inter->both, 0, high != 0, placement()), parent);
  });
}

int PMPI_Comm_free(MPI_Comm* comm) {
  return guarded(comm ? *comm : MPI_COMM_NULL, [&] { free_communicator(comm); });
}

int PMPI_Comm_set_name(MPI_Comm comm, const char* comm_name) {
  return guarded(comm, [&] {
    CommunicatorObject& object = communicator_object(comm);
    const auto name = std::string_view{&required(comm_name, "comm_name")}.substr(0, MPI_MAX_OBJECT_NAME - 1);
    const std::scoped_lock lock{object.mutex};
    object.name = name.substr(0, name.find_last_not_of(' ') + 1);  // Only leading blanks count.
    label(object.group, object.name);
  });
}

int PMPI_Comm_get_name(MPI_Comm comm, char* comm_name, int* resultlen) {
  return guarded(comm, [&] {
    if (comm == MPI_COMM_NULL)
      return return_text("MPI_COMM_NULL", comm_name, "comm_name", MPI_MAX_OBJECT_NAME, resultlen);
    CommunicatorObject& object = communicator_object(comm);
    const std::scoped_lock lock{object.mutex};
    return_text(object.name, comm_name, "comm_name", MPI_MAX_OBJECT_NAME, resultlen);
  });
}

int PMPI_Comm_set_info(MPI_Comm comm, MPI_Info info) {
  return guarded(comm, [&] { take_hints(comm, info); });
}

int PMPI_Comm_get_info(MPI_Comm comm, MPI_Info* info_used) {
  return guarded(comm, [&] {
    CommunicatorObject& object = communicator_object(comm);
    MPI_Info& out = required(info_used, "info_used");
    std::vector<InfoEntry> entries{{"mpi_memory_alloc_kinds", "mpi,system"}};
    const std::scoped_lock lock{object.mutex};
    for (std::size_t bit = 0; bit < assertion_keys.size(); ++bit)
      entries.push_back({assertion_keys[bit], (object.assertions >> bit & 1) != 0 ? "true" : "false"});
    out = make_info(std::move(entries));
  });
}
