#include "bench/compare/rows.hpp"

#include <algorithm>
#include <cctype>
#include <cstdlib>

namespace weft::compare {

const std::vector<Row>& target_rows() {
  constexpr Mode eight{.ranks = 8};
  constexpr Mode tcp{.tcp = true};
  static const std::vector<Row> rows{
      {"shm/latency/8", "latency:size=8", 1.4, {}, "shared_line"},
      {"shm/latency/1K", "latency:size=1K", 1.2},
      {"shm/latency/64K/touched", "latency:size=64K,touch=1", 1.2, {}, "pipeline"},
      {"shm/rate/8", "rate:size=8", 3, {}, "ring_rate"},
      {"shm/rate/256", "rate:size=256", 2},
      {"shm/rate/4K", "rate:size=4K", 1.2},
      {"shm/bandwidth/1M", "bandwidth:size=1M", 1.1, {}, "attached"},
      {"shm/bandwidth/16M", "bandwidth:size=16M", 1.5},
      {"shm/bandwidth/1M/alloc_mem", "bandwidth:size=1M,alloc_mem=1", 2, {}, "mapped"},
      {"shm/reverse/4096", "reverse:window=4096", 2},
      {"shm/ring/8/ranks:8", "ring:size=8", 2, eight, "yield_ring"},

      {.name = "threads/rate/8", .workload = "rate:size=8", .target = 3, .mode{.threads = 1}, .baseline = "shm/rate/8"},
      {"threads/rate/8/threads:4", "rate:size=8,threads=4", 5, {.threads = 4}},
      {"threads/wildcard/8/threads:4", "wildcard:size=8,threads=4", 1.5, {.threads = 4}},
      {"threads/self/8/threads:2", "self:size=8,threads=2", 3, {.ranks = 1, .threads = 2}},

      {.name = "behaviour/launch", .workload = "", .target = 20, .own_launch = true},
      {.name = "behaviour/idle", .workload = "idle", .limit = 1},
      {.name = "behaviour/overlap", .workload = "overlap", .limit = 5e6},
      {.name = "behaviour/flood", .workload = "flood", .limit = 64, .own_launch = true},

      {"tcp/latency/8", "latency:size=8", 1.1, tcp, "tcp_latency"},
      {"tcp/rate/8", "rate:size=8", 10, tcp, "tcp_rate"},
      {"tcp/rate/8/threads:4", "rate:size=8,threads=4", 10, {.threads = 4, .tcp = true}},
      {"tcp/rate/4K", "rate:size=4K", 3, tcp},
      {"tcp/bandwidth/1M", "bandwidth:size=1M", 1, tcp},

      {"collectives/barrier", "barrier", 1.5, {}, "line_barrier"},
      {"collectives/allreduce/8", "allreduce:size=8", 1.5, {}, "line_barrier"},
      {"collectives/allreduce/1M", "allreduce:size=1M", 1.2},
      {"collectives/broadcast/1M", "broadcast:size=1M", 1.2},
      {"collectives/split", "split", 3},
      {"collectives/strided/4096", "strided:count=4096,stride=4", 2, {}, "columns"},
      {"collectives/barrier/ranks:8", "barrier", 2, eight, "yield_barrier"},
      {"collectives/allreduce/8/ranks:8", "allreduce:size=8", 2, eight, "yield_barrier"},
      {"collectives/alltoall/1K/ranks:8", "alltoall:size=1K", 1.5, eight},
      {"collectives/allreduce/1M/ranks:8", "allreduce:size=1M", 1.2, eight},
      {"collectives/spawn", "spawn", 45, {.ranks = 1, .spawns = true}},
  };
  return rows;
}

Row custom_row(const std::string& workload, int ranks, bool tcp) {
  Row row{.name = workload, .workload = workload, .mode{.ranks = ranks, .tcp = tcp}};
  std::ranges::transform(row.workload, row.workload.begin(), [](unsigned char letter) { return std::tolower(letter); });

  // A workload needs here what it needs in the row that has a target.
  const auto kind = [](const Row& of) { return of.workload.substr(0, of.workload.find(':')); };
  const auto known = std::ranges::find(target_rows(), kind(row), kind);
  if (known != target_rows().end()) {
    row.mode.threads = known->mode.threads;
    row.mode.spawns = known->mode.spawns;
    row.own_launch = known->own_launch;
    if (ranks == 0) row.mode.ranks = std::min(known->mode.ranks, 2);
  }
  if (row.mode.ranks == 0) row.mode.ranks = 2;

  constexpr std::string_view key = "threads=";
  if (const auto at = row.workload.find(key); at != std::string::npos)
    row.mode.threads = std::stoi(row.workload.substr(at + key.size()));
  return row;
}

}  // namespace weft::compare
