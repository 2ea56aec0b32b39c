#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "core/base/reactor.hpp"
#include "core/os/fd.hpp"

namespace weft::detail::net {

/// What both ends of a link must know. It never travels.
struct Key {
  explicit Key(std::string_view secret);

  std::array<unsigned char, 32> bytes{};
};

/// What each end says first. It is the same in every version, so that any two can tell that they differ.
struct Opening {
  std::array<char, 8> magic;
  std::uint32_t version;
  std::array<unsigned char, 20> nonce;

  /// Of this version, with a new nonce.
  [[nodiscard]] static Opening make();
};

/// Has the two ends of a TCP connection prove to each other that they have the key. The dialler opens, the callee
/// opens, the dialler sends a MAC of its side's name and both openings, and only if that is right does the callee send
/// its own. So a stranger who calls learns nothing to test guesses against. It reads no byte past its end.
class Challenge {
 public:
  enum class Side : std::uint8_t { dialler, callee };
  enum class Outcome : std::uint8_t {
    proved,
    failed,
    other_version,
    interrupted,  ///< The other end hung up without a verdict, as a callee does on a dialler that is slow.
  };
  /// It is called once, in a later turn, and may destroy this object. There is a socket only if it is `proved`.
  using Done = std::function<void(Outcome outcome, Fd socket, const std::string& why)>;

  /// A dialler's socket may still be connecting.
  Challenge(Reactor& reactor, Fd socket, Side side, const Key& key, Done done);
  Challenge(const Challenge&) = delete;
  ~Challenge();

 private:
  using Proof = std::array<unsigned char, 32>;
  static_assert(sizeof(Proof) == sizeof(Opening));

  void on_connected();
  void receive();
  void on_opening();
  void on_proof();
  [[nodiscard]] Proof proof_of(Side prover) const;
  void send(const void* step) const noexcept;
  void end(Outcome outcome, const std::string& why = {});

  Reactor& reactor_;
  Fd socket_;
  const Side side_;
  const Key key_;
  Done done_;
  const Opening own_ = Opening::make();
  Opening theirs_{};
  bool opened_ = false;
  Proof step_{};
  std::size_t filled_ = 0;
};

}  // namespace weft::detail::net
