#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>
#include <string_view>

// What a process answers to an inquiry: one Standing, and then items, each as a control message.

namespace weft::detail {

/// Text in a record. What does not fit is cut off, and what is not printable reads as '?'.
template <std::size_t size>
struct Label {
  Label() = default;
  Label(std::string_view text) noexcept { text.copy(letters.data(), size); }

  [[nodiscard]] std::string text() const {
    std::string all{letters.begin(), std::ranges::find(letters, '\0')};
    std::ranges::replace_if(all, [](unsigned char letter) { return letter < ' ' || letter == 0x7f; }, '?');
    return all;
  }

  std::array<char, size> letters{};
};

struct Inquiry {};

struct Standing {
  enum class Stage : std::uint32_t { starting, running, ending };

  std::uint64_t job;
  std::int32_t rank;
  std::int32_t size;
  Stage stage;
  std::uint32_t awake_threads;  ///< That have used Weft, and are not asleep in a wait.
  Label<16> program;
};

/// An operation or a message.
struct Item {
  enum class Kind : std::uint8_t { receive, probe, send, other, unmatched, omitted };
  enum class Peer : std::uint8_t { anybody, rank, connection, none };

  Kind kind;
  Peer peer_is;
  std::uint8_t moving;      ///< It has matched, and its bytes are under way.
  std::uint8_t collective;  ///< Its tag is the engine's.
  std::uint8_t any_tag;
  std::uint8_t timed;
  std::uint16_t worker;
  std::uint32_t thread;  ///< Numbers the threads that wait, from 1. It is 0 if none waits for this.
  std::int32_t peer;
  std::uint64_t space;  ///< Tells the groups of one process apart.
  std::uint64_t tag;
  std::uint64_t size;  ///< Or how many were omitted.
  std::uint64_t waited_ms;
  Label<64> group;
  Label<64> call;
  Label<96> caller;
};

}  // namespace weft::detail
