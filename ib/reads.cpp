#include "ib/reads.hpp"

#include <algorithm>

#include "core/worker/receiving.hpp"

namespace weft::ib {
namespace {

// A piece is long enough to pay for its registration, and short enough that a frame behind it does not wait long.
constexpr std::size_t shortest_piece_bytes = 1 << 20;
constexpr std::size_t longest_piece_bytes = 8 << 20;

}  // namespace

bool Reads::add(const detail::Pull& pull) {
  if (pair_.most_reads == 0) return false;
  const ibv_mr* lasting = registrations_.find({pull.destination, pull.size});
  if (!lasting && pull.size < least_registered_bytes) return false;
  transfers_.push_back({.pull = pull, .lasting_key = lasting ? std::optional{lasting->lkey} : std::nullopt});
  return true;
}

bool Reads::start() noexcept {
  bool moved = false;
  while (started_ < transfers_.size() && pieces_.size() < pair_.most_reads && queue_.has_room() && !short_of_memory_) {
    Transfer& transfer = transfers_[started_];
    const detail::Pull& pull = transfer.pull;
    const std::size_t wanted = transfer.lasting_key
                                   ? longest_piece_bytes
                                   : std::clamp(pull.size / 4, shortest_piece_bytes, longest_piece_bytes);
    const std::span piece{pull.destination + transfer.staged_bytes,
                          std::min({wanted, pull.size - transfer.staged_bytes, std::size_t{pair_.longest_read_bytes}})};
    auto region = transfer.lasting_key ? nullptr : registrations_.borrow(piece, IBV_ACCESS_LOCAL_WRITE);
    moved = true;
    if (!transfer.lasting_key && !region) {
      short_of_memory_ = in_flight();
      if (!short_of_memory_) ++started_;
      break;
    }
    queue_.stage_read(piece, region ? region->lkey : *transfer.lasting_key,
                      {.address = pull.source.address + transfer.staged_bytes, .key = pull.source.key});
    pieces_.push_back(std::move(region));
    ++transfer.in_flight;
    if ((transfer.staged_bytes += piece.size()) == pull.size) ++started_;
    if (!transfer.lasting_key) break;
  }
  return moved;
}

void Reads::complete_one() noexcept {
  pieces_.pop_front();
  short_of_memory_ = false;
  --std::ranges::find_if(transfers_, [](const Transfer& one) { return one.in_flight != 0; })->in_flight;
}

bool Reads::settle() noexcept {
  bool moved = false;
  for (; started_ != 0 && transfers_.front().in_flight == 0; moved = true) {
    const Transfer ended = transfers_.front();
    transfers_.pop_front();
    --started_;
    ended.staged_bytes == ended.pull.size ? detail::pull_finished(*ended.pull.receive)
                                          : detail::pull_abandoned(*ended.pull.receive);
  }
  return moved;
}

}  // namespace weft::ib
