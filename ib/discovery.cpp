#include "ib/discovery.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <boost/algorithm/string/join.hpp>
#include <boost/algorithm/string/predicate.hpp>
#include <boost/tokenizer.hpp>
#include <charconv>
#include <filesystem>
#include <fstream>
#include <tuple>

#include "core/os/check.hpp"
#include "ib/locality.hpp"

namespace weft::ib {
namespace {

std::string first_line(const std::filesystem::path& file) {
  std::string line;
  std::getline(std::ifstream{file}, line);
  return line;
}

std::filesystem::path folder_of(const std::string& device) { return "/sys/class/infiniband/" + device; }

/// Takes ":number" off the front, if it is there.
std::optional<unsigned> take_number(std::string_view& text) {
  unsigned number = 0;
  if (!text.starts_with(':')) return std::nullopt;
  const auto [end, error] = std::from_chars(text.begin() + 1, text.end(), number);
  if (error != std::errc{}) return std::nullopt;
  text = {end, text.end()};
  return number;
}

Wish parse_wish(std::string_view word, const std::vector<std::string>& present) {
  const std::string_view name = word.substr(0, word.find(':'));
  const auto device = std::ranges::find_if(present, [&](const std::string& one) { return boost::iequals(one, name); });
  if (device == present.end()) {
    detail::fail(Errc::bad_setting,
                 fmt::format("WEFT_IB_DEVICE names \"{}\", which is not an RDMA device; this host has {}", name,
                             present.empty() ? "none" : boost::join(present, ", ")));
  }
  std::string_view rest = word.substr(name.size());
  Wish wish{.device = *device, .port = take_number(rest), .gid_index = take_number(rest)};
  if (!rest.empty())
    detail::fail(Errc::bad_setting, fmt::format("WEFT_IB_DEVICE has \"{}\", which is not DEVICE[:PORT[:GID]]", word));
  return wish;
}

Candidate examine_port(ibv_context& context, const Wish& wish, std::uint8_t port) {
  const ibv_port_attr attributes = query_port(context, port);
  if (attributes.state != IBV_PORT_ACTIVE)
    throw std::runtime_error{fmt::format("it is not active ({})", verbs().port_state_str(attributes.state))};
  if (usable_gids(context, port, wish.gid_index).empty())
    throw std::runtime_error{wish.gid_index ? fmt::format("it has no GID {}", *wish.gid_index)
                                            : "it has no RoCE v2 GID"};
  Candidate found{wish.device, port, wish.gid_index, attributes.link_layer != IBV_LINK_LAYER_ETHERNET};
  std::ifstream{folder_of(wish.device) / "ports" / std::to_string(port) / "rate"} >> found.rate_gbps;
  return found;
}

void examine_device(const Wish& wish, std::vector<Candidate>& found, std::vector<std::string>& faults) try {
  const auto context = open_context(wish.device);
  const ibv_device_attr device = query_device(*context);
  if (context->device->transport_type != IBV_TRANSPORT_IB) throw std::runtime_error{"it is not InfiniBand or RoCE"};
  if (device.max_srq == 0) throw std::runtime_error{"it has no shared receive queues"};
  if (wish.port && (*wish.port < 1 || *wish.port > device.phys_port_cnt))
    throw std::runtime_error{fmt::format("it has no port {}, as its last is {}", *wish.port, device.phys_port_cnt)};
  for (unsigned port = wish.port.value_or(1); port <= wish.port.value_or(device.phys_port_cnt); ++port) {
    try {
      found.push_back(examine_port(*context, wish, static_cast<std::uint8_t>(port)));
    } catch (const std::runtime_error& error) {
      faults.push_back(fmt::format("{}:{}: {}", wish.device, port, error.what()));
    }
  }
} catch (const std::runtime_error& error) {
  faults.push_back(fmt::format("{}: {}", wish.device, error.what()));
}

void measure_distances(std::span<Candidate> candidates) {
  cpu_set_t cpus;
  if (::sched_getaffinity(::getpid(), sizeof cpus, &cpus) != 0) return;
  std::vector<std::string> masks;
  for (const Candidate& one : candidates) masks.push_back(first_line(folder_of(one.device) / "device/local_cpus"));
  const std::vector<int> found = distances(masks, cpus);
  for (std::size_t i = 0; i < candidates.size(); ++i) candidates[i].distance = found[i];
}

}  // namespace

std::vector<std::string> device_names() {
  std::vector<std::string> names;
  std::error_code absent;
  for (const auto& entry : std::filesystem::directory_iterator{"/sys/class/infiniband_verbs", absent}) {
    // A container sees the host's devices here, but may not have been given them.
    if (!std::filesystem::exists("/dev/infiniband" / entry.path().filename(), absent)) continue;
    if (std::string name = first_line(entry.path() / "ibdev"); !name.empty()) names.push_back(std::move(name));
  }
  std::ranges::sort(names);
  return names;
}

std::vector<Wish> parse_wishes(const std::string& setting, const std::vector<std::string>& present) {
  std::vector<Wish> wishes;
  for (const std::string& word : boost::tokenizer{setting, boost::char_separator<char>{", \t"}})
    wishes.push_back(parse_wish(word, present));
  return wishes;
}

std::vector<Candidate> find_candidates(std::span<const Wish> wishes) {
  std::vector<Candidate> found;
  std::vector<std::string> faults;
  for (const Wish& wish : wishes) examine_device(wish, found, faults);
  if (wishes.empty()) {
    for (const std::string& name : device_names()) examine_device({name}, found, faults);
  }
  if (found.empty()) throw std::runtime_error{fmt::format("no port is usable ({})", boost::join(faults, "; "))};
  measure_distances(found);
  return found;
}

const Candidate& choose(std::span<const Candidate> candidates, bool deal, int rank) {
  const auto merit = [](const Candidate& one) { return std::tuple{one.infiniband, one.rate_gbps, -one.distance}; };
  const auto best = merit(*std::ranges::max_element(candidates, {}, merit));
  std::vector<const Candidate*> equals;
  for (const Candidate& one : candidates) {
    if (merit(one) == best) equals.push_back(&one);
  }
  return *equals[deal ? static_cast<std::size_t>(rank) % equals.size() : 0];
}

Owned<ibv_context> open_context(const std::string& device) {
  const auto list = own(verbs().get_device_list(nullptr), "listing the RDMA devices");
  for (ibv_device** entry = list.get(); *entry; ++entry) {
    if ((*entry)->name == device) return open_context(**entry);
  }
  throw std::runtime_error{"libibverbs has no provider for it"};
}

ibv_device_attr query_device(ibv_context& context) {
  ibv_device_attr attributes{};
  check_verb(verbs().query_device(&context, &attributes), "querying the device");
  return attributes;
}

ibv_port_attr query_port(ibv_context& context, std::uint8_t port) {
  ibv_port_attr attributes{};
  // The exported function fills in the fields up to `flags`, under an older name for the type.
  check_verb((verbs().query_port)(&context, port, reinterpret_cast<_compat_ibv_port_attr*>(&attributes)),
             "querying the port");
  return attributes;
}

std::vector<ibv_gid_entry> usable_gids(ibv_context& context, std::uint8_t port, std::optional<unsigned> index) {
  // The query takes all ports at once, and fails unless there is room for every entry.
  std::size_t room = 0;
  for (unsigned each = query_device(context).phys_port_cnt; each > 0; --each)
    room += static_cast<std::size_t>(query_port(context, static_cast<std::uint8_t>(each)).gid_tbl_len);
  std::vector<ibv_gid_entry> gids(room);
  const ssize_t count = verbs().query_gid_table(&context, gids.data(), gids.size(), 0, sizeof(ibv_gid_entry));
  if (count < 0) fail_verb(static_cast<int>(-count), "querying the GID table");
  gids.resize(static_cast<std::size_t>(count));
  std::erase_if(gids, [&](const ibv_gid_entry& entry) {
    return entry.port_num != port || (index ? entry.gid_index != *index : entry.gid_type == IBV_GID_TYPE_ROCE_V1);
  });
  gids.shrink_to_fit();
  return gids;
}

}  // namespace weft::ib
