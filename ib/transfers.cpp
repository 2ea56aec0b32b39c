#include "ib/transfers.hpp"

#include <algorithm>
#include <cstring>

#include "core/worker/receiving.hpp"

namespace weft::ib {
namespace {

// A piece is long enough to pay for its registration, and short enough that a frame behind it does not wait long.
constexpr std::size_t shortest_piece_bytes = 1 << 20;
constexpr std::size_t longest_piece_bytes = 8 << 20;

}  // namespace

Transfers::~Transfers() {
  for (const Piece& piece : pieces_) {
    if (piece.buffer) queue_.give_back(*piece.buffer);
  }
}

bool Transfers::add(const detail::Pull& pull) {
  if (pair_.most_reads == 0) return false;
  const std::span memory{pull.destination, pull.size};
  const ibv_mr* lasting = registrations_.find(memory);
  if (!lasting && pull.size < least_registered_bytes) return false;
  transfers_.push_back({pull.receive, Purpose::pull, lasting ? Way::lasting : Way::borrowed,
                        lasting ? lasting->lkey : 0, memory, pull.source});
  return true;
}

bool Transfers::add(const detail::OneSided& access) {
  if (!access.writes && pair_.most_reads == 0) return false;
  const std::span memory{access.local, access.size};
  const bool inlined = access.writes && access.size <= pair_.inline_bytes;
  const ibv_mr* lasting = inlined ? nullptr : registrations_.find(memory);
  const Way unregistered = access.size < least_registered_bytes ? Way::buffered : Way::borrowed;
  transfers_.push_back({.operation = access.operation,
                        .purpose = access.writes ? Purpose::put : Purpose::get,
                        .way = inlined   ? Way::inlined
                               : lasting ? Way::lasting
                                         : unregistered,
                        .lasting_key = lasting ? lasting->lkey : 0,
                        .unstaged = memory,
                        .remote = {.address = access.region.address + access.offset, .key = access.region.key}});
  return true;
}

bool Transfers::start() noexcept {
  bool moved = false;
  while (started_ < transfers_.size() && queue_.has_room() && !short_of_memory_) {
    Transfer& transfer = transfers_[started_];
    // Writes leave half of the queue to frames.
    if (pieces_.size() >= (transfer.purpose == Purpose::put ? pair_.depth / 2 : pair_.most_reads)) break;
    const bool registers = transfer.way == Way::borrowed;
    const bool staged = stage_piece(transfer);
    if (!staged && registers) on_refused_registration(transfer);
    if (transfer.unstaged.empty()) ++started_;
    moved |= staged || registers;
    if (!staged || registers) break;
  }
  return moved;
}

std::size_t Transfers::piece_bytes(const Transfer& transfer) const noexcept {
  const std::size_t left = transfer.unstaged.size();
  const std::size_t wanted = transfer.way == Way::buffered   ? longest_payload_bytes
                             : transfer.way == Way::borrowed ? std::max(left / 4, shortest_piece_bytes)
                                                             : left;
  return std::min({wanted, left, longest_piece_bytes, std::size_t{pair_.longest_transfer_bytes}});
}

bool Transfers::stage_piece(Transfer& transfer) noexcept {
  const bool writes = transfer.purpose == Purpose::put;
  Piece piece{.transfer = &transfer, .memory = transfer.unstaged.first(piece_bytes(transfer))};
  std::span local = piece.memory;
  std::uint32_t key = transfer.lasting_key;
  if (transfer.way == Way::borrowed) {
    piece.region = registrations_.borrow(local, writes ? 0 : IBV_ACCESS_LOCAL_WRITE);
    if (!piece.region) return false;
    key = piece.region->lkey;
  } else if (transfer.way == Way::buffered) {
    piece.buffer = queue_.take_buffer();
    if (!piece.buffer) return false;
    local = {piece.buffer->bytes, local.size()};
    key = piece.buffer->key;
    if (writes) std::memcpy(local.data(), piece.memory.data(), local.size());
  }
  queue_.stage_transfer(writes, local, key, transfer.remote);
  pieces_.push_back(std::move(piece));
  ++transfer.in_flight;
  transfer.unstaged = transfer.unstaged.subspan(local.size());
  transfer.remote.address += local.size();
  return true;
}

void Transfers::on_refused_registration(Transfer& transfer) noexcept {
  short_of_memory_ = in_flight();
  if (short_of_memory_) return;
  if (transfer.purpose == Purpose::pull) {
    ++started_;
  } else {
    transfer.way = Way::buffered;
  }
}

void Transfers::complete_one() noexcept {
  const Piece& piece = pieces_.front();
  if (piece.buffer && piece.transfer->purpose != Purpose::put)
    std::memcpy(piece.memory.data(), piece.buffer->bytes, piece.memory.size());
  if (piece.buffer) queue_.give_back(*piece.buffer);
  --piece.transfer->in_flight;
  pieces_.pop_front();
  short_of_memory_ = false;
}

bool Transfers::settle() noexcept {
  bool moved = false;
  for (; started_ != 0 && transfers_.front().in_flight == 0; moved = true) {
    const Transfer ended = transfers_.front();
    transfers_.pop_front();
    --started_;
    if (ended.purpose != Purpose::pull) {
      detail::access_finished(*ended.operation);
    } else {
      ended.unstaged.empty() ? detail::pull_finished(*ended.operation) : detail::pull_abandoned(*ended.operation);
    }
  }
  return moved;
}

}  // namespace weft::ib
