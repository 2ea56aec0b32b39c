#include "core/service/witness.hpp"

#include <dlfcn.h>
#include <fmt/core.h>

#include <boost/core/demangle.hpp>
#include <unordered_set>

#include "core/service/control_message.hpp"
#include "core/service/peers.hpp"

namespace weft::detail {
namespace {

using namespace std::chrono_literals;

/// For the threads that were woken to be asleep again.
constexpr Duration settling_time = 40ms;

/// A thread that polls is inside its worker most of the time.
constexpr int most_tries = 200;
constexpr Duration time_between_tries = 1ms;

/// For each wait, for a worker's other operations, and for its unmatched messages.
constexpr std::size_t most_listed = 16;

/// Names the outermost of Weft's functions on a stack, and the place that called it.
void name_call(const WaitNote& note, Item& item) {
  for (void* const frame : std::span{note.frames}.first(static_cast<std::size_t>(note.depth))) {
    Dl_info found{};
    if (::dladdr(frame, &found) == 0 || !found.dli_fname) continue;
    const std::string_view path = found.dli_fname;
    const std::string_view file = path.substr(path.rfind('/') + 1);
    if (!file.starts_with("libweft.") && !file.starts_with("libmpi_abi.")) {
      // One before the return address lies within the call.
      const auto offset = static_cast<char*>(frame) - static_cast<char*>(found.dli_fbase) - 1;
      if (item.caller.letters[0] == '\0') item.caller = {fmt::format("{}+{:#x}", file, offset)};
      continue;
    }
    item.caller = {};  // What lay before was a callback, or a sanitizer's.
    if (!found.dli_sname) continue;
    std::string name = boost::core::demangle(found.dli_sname);
    name.resize(std::min(name.size(), name.find_first_of("([")));
    item.call = {name == "weft::Request::complete" ? "a wait" : name.substr(name.starts_with("PMPI_") ? 1 : 0)};
  }
}

Item describe(const WorkerCore& worker, const Space& space, Item::Kind kind, Pattern label, std::size_t size) {
  Item item{};
  const bool own = space.id >= MatchIds::active && space.id <= MatchIds::streams;
  const bool collective = !own && space.id % 2 != 0;
  const auto parent = worker.spaces.find(space.id & ~1U);
  const Space& named = collective && parent != worker.spaces.end() ? *parent->second : space;
  static constexpr std::array own_names{"active messages", "replies", "remote memory", "streams"};
  item.kind = kind;
  item.peer_is = !label.source                  ? (kind == Item::Kind::other ? Item::Peer::none : Item::Peer::anybody)
                 : is_guest(label.source->peer) ? Item::Peer::connection
                                                : Item::Peer::rank;
  item.peer = label.source ? static_cast<std::int32_t>(label.source->peer) : 0;
  item.collective = collective || (own && &space != worker.streams);
  item.any_tag = label.tag == any_tag.value;
  item.worker = static_cast<std::uint16_t>(worker.index);
  item.space = space.id;
  item.tag = label.tag - named.tag_offset;
  item.size = size;
  const std::string group = own                   ? own_names[space.id - MatchIds::active]
                            : !named.name.empty() ? named.name
                            : named.ranks         ? fmt::format("a group of {}", named.ranks->size())
                                                  : fmt::format("worker {}", worker.index);
  item.group = {collective ? "a collective on " + group : group};
  return item;
}

Item describe(const Operation& operation) {
  using Kind = Item::Kind;
  const Kind kind = operation.sends()               ? Kind::send
                    : operation.receives()          ? Kind::receive
                    : operation.role <= Role::claim ? Kind::probe
                                                    : Kind::other;
  Item item = describe(*operation.worker, *operation.space, kind, operation.pattern,
                       operation.sends() ? operation.size : operation.capacity);
  item.moving = operation.at() == Stage::leaving || operation.at() > Stage::offered;
  return item;
}

/// Keeps the first few of a list, and counts the rest.
class Listing {
 public:
  Listing(std::vector<Item>& items, const Item& like) noexcept : items_{items}, omitted_{like} {
    omitted_.kind = Item::Kind::omitted;
    omitted_.peer_is = Item::Peer::none;
  }
  Listing(const Listing&) = delete;
  ~Listing() {
    omitted_.size = count_ - most_listed;
    if (count_ > most_listed) items_.push_back(omitted_);
  }

  template <class Describe>
  void add(Describe make) {
    if (++count_ <= most_listed) items_.push_back(make());
  }

 private:
  std::vector<Item>& items_;
  Item omitted_;
  std::size_t count_ = 0;
};

}  // namespace

Witness::Witness(Reactor& reactor, Commons& commons, Rounds& rounds, std::function<Standing()> standing)
    : reactor_{reactor}, commons_{commons}, rounds_{rounds}, standing_{std::move(standing)}, timer_{reactor} {}

void Witness::answer(std::unique_ptr<ControlLink> link) {
  const auto inquirer = inquirers_.insert(inquirers_.end(), {std::move(link)});
  inquirer->link->on_message = [](const Greeting&) {};
  inquirer->link->on_closed = [this, inquirer](const std::string&) {
    drop_link(reactor_, std::move(inquirer->link));
    inquirers_.erase(inquirer);
  };
  if (commons_.inquiring.exchange(true, std::memory_order_relaxed)) return;
  unvisited_ = rounds_.workers();
  go_round(&Witness::rouse, most_tries, [this] {
    timer_.start(settling_time, [this] {
      unvisited_ = rounds_.workers();
      go_round(&Witness::read, most_tries, [this] { testify(); });
    });
  });
}

void Witness::go_round(Look look, int tries_left, const Reactor::Handler& then) {
  std::erase_if(unvisited_, [&](WorkerCore* worker) {
    if (!worker->gate.try_visit()) return false;
    (this->*look)(*worker);
    worker->gate.unlock(false);
    return true;
  });
  if (unvisited_.empty() || tries_left == 0) return then();
  timer_.start(time_between_tries, [=, this] { go_round(look, tries_left - 1, then); });
}

void Witness::rouse(WorkerCore& worker) { worker.wake_sleepers(); }

void Witness::read(WorkerCore& worker) {
  std::unordered_set<const Operation*> awaited;
  for (const Seat& seat : worker.sleepers) {
    Item wait{};
    wait.thread = threads_.try_emplace(seat.note, threads_.size() + 1).first->second;
    wait.timed = seat.note->timed;
    wait.waited_ms = static_cast<std::uint64_t>((commons_.clock->now() - seat.note->since) / 1ms);
    name_call(*seat.note, wait);
    Listing listing{items_, wait};
    for (const Operation* operation : seat.note->operations) {
      if (operation->worker != &worker) continue;
      awaited.insert(operation);
      listing.add([&] {
        Item item = describe(*operation);
        std::tie(item.thread, item.timed, item.waited_ms) = std::tie(wait.thread, wait.timed, wait.waited_ms);
        std::tie(item.call, item.caller) = std::tie(wait.call, wait.caller);
        return item;
      });
    }
  }
  {
    Listing listing{items_, {}};
    worker.operations.for_each([&](const Operation& operation) {
      if (!operation.done() && operation.at() != Stage::running && !awaited.contains(&operation))
        listing.add([&] { return describe(operation); });
    });
  }
  Listing listing{items_, {}};
  for (const auto& [id, space] : worker.spaces) {
    for (const Arrived& arrived : space->arrivals) {
      const std::size_t size = static_cast<const Unexpected&>(arrived).announcement.size;
      listing.add([&, &in = *space] { return describe(worker, in, Item::Kind::unmatched, arrived.label, size); });
    }
  }
}

void Witness::testify() {
  commons_.inquiring.store(false, std::memory_order_relaxed);
  for (auto& [link, answered] : inquirers_) {
    if (std::exchange(answered, true)) continue;
    link->send(encode(standing_()));
    for (const Item& item : items_) link->send(encode(item));
    link->finish();
  }
  items_ = {};
  threads_ = {};
}

}  // namespace weft::detail
