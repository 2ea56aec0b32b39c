#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>

#include "core/service/testimony.hpp"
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

/// How to find an extension of a process's switchboard.
struct PortName {
  std::uint64_t extension = 0;
  Record owner;
};

std::string to_text(const PortName& port);
std::optional<PortName> parse_port_name(std::string_view text);

/// The dialler's first message. It names the callee too, because an address may lead to another process than was meant.
struct Hello {
  std::uint64_t id;
  std::uint64_t callee;
  std::uint64_t job;   ///< The id of the job, or else of the company, that both are in.
  std::uint64_t rank;  ///< The dialler's place there.
};
/// The callee's first message. It has chosen this link.
struct Welcome {};
/// The last message of a process that leaves in good order.
struct Goodbye {};

// A client and a server, on a link whose ends have proved the secret. The client then tries the server's local socket,
// and claims its ticket there if it can, so that two processes of one host end up with a local link.
struct Knock {
  std::uint64_t worker;
};
struct Ticket {
  std::uint64_t server_id;
  std::array<std::uint64_t, 2> number;
};
struct Claim {
  std::array<std::uint64_t, 2> number;
};
/// The server has accepted the client, for that worker.
struct Admission {
  std::uint64_t worker;
};

/// The first message to a switchboard. Only Remarks follow, both ways.
struct Summons {
  std::uint64_t extension;
};
/// A piece of a longer text.
struct Remark {
  bool last;
  std::string bytes;
};

/// What a message from another version reads as.
struct OtherVersion {
  std::uint32_t version;
};
struct Malformed {};

using ControlMessage = std::variant<Malformed, OtherVersion, Hello, Welcome, Goodbye, Letter, Knock, Ticket, Claim,
                                    Admission, Summons, Remark, Inquiry, Standing, Item>;

Greeting encode(ControlMessage message);

/// A letter comes back as its reader sees it, with the two workers swapped, and with no peer or facts.
ControlMessage decode(Greeting message);

}  // namespace weft::detail
