#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>
#include <weft/counter.hpp>

namespace weft::detail {

/// The counters of one link, or their sum.
struct Traffic {
  std::uint64_t sent_messages = 0;
  std::uint64_t sent_bytes = 0;
  std::uint64_t received_messages = 0;
  std::uint64_t received_bytes = 0;
  std::uint64_t sent_rendezvous = 0;
  std::uint64_t credit_stalls = 0;
  std::uint64_t refused = 0;
  std::uint64_t direct_accesses = 0;
  std::uint64_t served_accesses = 0;

  static constexpr std::array<std::pair<std::string_view, std::uint64_t Traffic::*>, 9> fields() noexcept {
    return {{{"sent_messages", &Traffic::sent_messages},
             {"sent_bytes", &Traffic::sent_bytes},
             {"received_messages", &Traffic::received_messages},
             {"received_bytes", &Traffic::received_bytes},
             {"sent_rendezvous", &Traffic::sent_rendezvous},
             {"credit_stalls", &Traffic::credit_stalls},
             {"unhandled_messages", &Traffic::refused},
             {"direct_accesses", &Traffic::direct_accesses},
             {"served_accesses", &Traffic::served_accesses}}};
  }

  void add(const Traffic& other) noexcept {
    for (const auto& [name, field] : fields()) this->*field += other.*field;
  }

  [[nodiscard]] std::vector<Counter> counters() const {
    std::vector<Counter> all{{"sent_eager", sent_messages - sent_rendezvous}};
    for (const auto& [name, field] : fields()) all.push_back({name, this->*field});
    return all;
  }
};

}  // namespace weft::detail
