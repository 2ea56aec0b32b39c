#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>

#include "core/worker/letter.hpp"

// What processes publish through the launcher, and say on control links.

namespace weft::detail {

/// How to find a process.
struct Record {
  std::uint32_t version = 0;
  std::uint64_t id = 0;
  std::string address;
};

std::string to_text(const Record& record);
std::optional<Record> parse_record(std::string_view text);

/// The dialler's first message. It names the callee too, because an address may lead to another process than was meant.
struct Hello {
  std::uint64_t id;
  std::uint64_t callee;
  std::uint64_t job;  ///< A hash of its name.
  std::uint64_t rank;
};
/// The callee's first message. It has chosen this link.
struct Welcome {};
/// The last message of a process that leaves in good order.
struct Goodbye {};
/// What a message from another version reads as.
struct OtherVersion {
  std::uint32_t version;
};
struct Malformed {};

using ControlMessage = std::variant<Malformed, OtherVersion, Hello, Welcome, Goodbye, Letter>;

Greeting encode(ControlMessage message);

/// A letter comes back as its reader sees it, with the two workers swapped, and with no peer or facts.
ControlMessage decode(Greeting message);

}  // namespace weft::detail
