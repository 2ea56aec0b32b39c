// Values that a program caches on communicators.

#include <climits>
#include <map>
#include <optional>
#include <weft/context.hpp>

#include "api/mpi/communicator.hpp"
#include "api/mpi/runtime.hpp"
#include "twins/attribute.inc"

namespace weft::mpi {

/// Its attributes keep it, so it may outlive MPI_Comm_free_keyval.
struct Keyval {
  MPI_Comm_copy_attr_function* copy;
  MPI_Comm_delete_attr_function* erase;
  void* extra_state;
};

namespace {

/// Numbers are given out in turn, so that a freed one stays invalid, and means the same on every communicator.
class Keyvals {
 public:
  int add(const Keyval& keyval) {
    const auto made = std::make_shared<const Keyval>(keyval);
    const std::scoped_lock lock{mutex_};
    do {
      last_ = last_ == INT_MAX ? first : last_ + 1;
    } while (!live_.try_emplace(last_, made).second);
    return last_;
  }

  std::shared_ptr<const Keyval> find(int key) {
    const std::scoped_lock lock{mutex_};
    return place_of(key)->second;
  }

  void remove(int key) {
    const std::scoped_lock lock{mutex_};
    live_.erase(place_of(key));
  }

 private:
  using Table = std::map<int, std::shared_ptr<const Keyval>>;
  static constexpr int first = first_user_handle;

  Table::iterator place_of(int key) {
    if (const auto found = live_.find(key); found != live_.end()) return found;
    if (key == MPI_KEYVAL_INVALID) fail(MPI_ERR_KEYVAL, "comm_keyval is MPI_KEYVAL_INVALID");
    if (key >= MPI_TAG_UB && key <= MPI_UNIVERSE_SIZE)
      fail(MPI_ERR_KEYVAL, "comm_keyval is {}, which is predefined and can only be read", key);
    fail(MPI_ERR_KEYVAL, "comm_keyval is {}, which is invalid or was freed", key);
  }

  std::mutex mutex_;
  Table live_;
  int last_ = first;
};

Keyvals& keyvals() {
  static auto* const all = new Keyvals;  // Never destroyed, so that an exit handler can finalize.
  return *all;
}

/// Null if the launcher does not know.
const int* predefined_value(int key) {
  static constexpr int tag_bound = INT_MAX;
  static constexpr int does_io = MPI_ANY_SOURCE;
  static constexpr int host = MPI_PROC_NULL;
  static constexpr int clocks_agree = 0;
  static constexpr int last_code = MPI_ERR_LASTCODE;
  if (key == MPI_TAG_UB) return &tag_bound;
  if (key == MPI_IO) return &does_io;
  if (key == MPI_HOST) return &host;
  if (key == MPI_WTIME_IS_GLOBAL) return &clocks_agree;
  if (key == MPI_LASTUSEDCODE) return &last_code;
  static const LaunchFacts facts = context().launch_facts();
  const std::optional<int>& fact = key == MPI_APPNUM ? facts.program : facts.universe_size;
  return fact ? &*fact : nullptr;
}

void check_callback(int code, const char* which, int key) {
  if (code == MPI_SUCCESS) return;
  fail(code > 0 && code <= MPI_ERR_ABI ? code : MPI_ERR_OTHER, "the {} callback of comm_keyval {} returned {}", which,
       key, code);
}

/// Needs the lock.
auto place_of(CommunicatorObject& on, int key) { return std::ranges::find(on.attributes, key, &Attribute::key); }

std::optional<Attribute> find_attribute(CommunicatorObject& on, int key) {
  const std::scoped_lock lock{on.mutex};
  const auto found = place_of(on, key);
  return found == on.attributes.end() ? std::nullopt : std::optional{*found};
}

/// Returns whether there was one. Its callback can still read it, and may delete any attribute, this one included.
bool delete_attribute(MPI_Comm comm, int key) {
  CommunicatorObject& on = communicator_object(comm);
  std::unique_lock lock{on.mutex};
  auto found = place_of(on, key);
  if (found == on.attributes.end()) return false;
  if (std::exchange(found->leaving, true)) return true;
  const Attribute attribute = *found;
  lock.unlock();
  const Keyval& keyval = *attribute.keyval;
  const int code = keyval.erase ? keyval.erase(comm, key, attribute.value, keyval.extra_state) : MPI_SUCCESS;
  lock.lock();
  found = place_of(on, key);
  if (found != on.attributes.end() && std::exchange(found->leaving, false) && code == MPI_SUCCESS)
    on.attributes.erase(found);
  check_callback(code, "delete", key);
  return true;
}

void store(CommunicatorObject& on, Attribute attribute) {
  const std::scoped_lock lock{on.mutex};
  if (const auto old = place_of(on, attribute.key); old != on.attributes.end()) on.attributes.erase(old);
  on.attributes.push_back(std::move(attribute));
}

}  // namespace

void copy_attributes(MPI_Comm from, MPI_Comm to) {
  CommunicatorObject& original = communicator_object(from);
  std::unique_lock lock{original.mutex};
  const std::vector<Attribute> attributes = original.attributes;
  lock.unlock();
  for (const Attribute& attribute : attributes) {
    const Keyval& keyval = *attribute.keyval;
    void* value = attribute.value;
    int keep = keyval.copy == MPI_COMM_DUP_FN;
    if (!keep && keyval.copy)
      check_callback(
          keyval.copy(from, attribute.key, keyval.extra_state, attribute.value, static_cast<void*>(&value), &keep),
          "copy", attribute.key);
    if (keep) store(communicator_object(to), {attribute.key, attribute.keyval, value});
  }
}

void delete_attributes(MPI_Comm comm) {
  CommunicatorObject& on = communicator_object(comm);
  for (;;) {
    std::unique_lock lock{on.mutex};
    if (on.attributes.empty()) return;
    const Attribute newest = on.attributes.back();
    lock.unlock();
    if (newest.leaving) fail(MPI_ERR_COMM, "comm cannot be freed while one of its delete callbacks runs");
    delete_attribute(comm, newest.key);
  }
}

}  // namespace weft::mpi

using namespace weft::mpi;

int PMPI_Comm_create_keyval(MPI_Comm_copy_attr_function* comm_copy_attr_fn,
                            MPI_Comm_delete_attr_function* comm_delete_attr_fn, int* comm_keyval, void* extra_state) {
  return guarded([&] {
    int& out = required(comm_keyval, "comm_keyval");
    out = keyvals().add({comm_copy_attr_fn, comm_delete_attr_fn, extra_state});
  });
}

int PMPI_Comm_free_keyval(int* comm_keyval) {
  return guarded([&] {
    keyvals().remove(required(comm_keyval, "comm_keyval"));
    *comm_keyval = MPI_KEYVAL_INVALID;
  });
}

int PMPI_Comm_set_attr(MPI_Comm comm, int comm_keyval, void* attribute_val) {
  return guarded(comm, [&] {
    CommunicatorObject& on = communicator_object(comm);
    const auto old = find_attribute(on, comm_keyval);
    auto keyval = old ? old->keyval : keyvals().find(comm_keyval);
    delete_attribute(comm, comm_keyval);
    store(on, {comm_keyval, std::move(keyval), attribute_val});
  });
}

int PMPI_Comm_get_attr(MPI_Comm comm, int comm_keyval, void* attribute_val, int* flag) {
  return guarded(comm, [&] {
    CommunicatorObject& on = communicator_object(comm);
    const void*& out = required(static_cast<const void**>(attribute_val), "attribute_val");
    int& found = required(flag, "flag");
    if (comm_keyval >= MPI_TAG_UB && comm_keyval <= MPI_UNIVERSE_SIZE) {
      const int* value = predefined_value(comm_keyval);
      if (value) out = value;
      found = value != nullptr;
      return;
    }
    const auto attribute = find_attribute(on, comm_keyval);
    attribute ? void(out = attribute->value) : void(keyvals().find(comm_keyval));
    found = attribute.has_value();
  });
}

int PMPI_Comm_delete_attr(MPI_Comm comm, int comm_keyval) {
  return guarded(comm, [&] {
    if (!delete_attribute(comm, comm_keyval)) keyvals().find(comm_keyval);
  });
}
