// Following a plan, in either direction.

#include <algorithm>
#include <cstring>

#include "core/base/copy.hpp"
#include "core/layout/plan.hpp"

namespace weft::detail {
namespace {

std::byte* at(Address address) noexcept { return reinterpret_cast<std::byte*>(address); }

template <std::size_t width>
constexpr auto copy_exactly = [](Address to, Address from, std::size_t) { std::memcpy(at(to), at(from), width); };

template <std::size_t width>
constexpr auto copy_up_to_twice =
    [](Address to, Address from, std::size_t size) { copying::both_ends<width>(at(to), at(from), size); };

[[gnu::always_inline]] inline void stream(Address to, Address from, std::size_t size) noexcept {
#if defined(__x86_64__)
  // The intrinsics would ask for an alignment that the instruction does not need.
  for (long long word = 0; size >= 8; to += 8, from += 8, size -= 8) {
    std::memcpy(&word, at(from), 8);
    asm("movnti %1, %0" : "=m"(*reinterpret_cast<char(*)[8]>(to)) : "r"(word));
  }
  for (int word = 0; size >= 4; to += 4, from += 4, size -= 4) {
    std::memcpy(&word, at(from), 4);
    asm("movnti %1, %0" : "=m"(*reinterpret_cast<char(*)[4]>(to)) : "r"(word));
  }
#endif
  if (size != 0) std::memcpy(at(to), at(from), size);
}

template <std::size_t width>
constexpr auto stream_exactly = [](Address to, Address from, std::size_t) { stream(to, from, width); };

/// Calls `loop` with the fastest way to copy `size` bytes, so that the choice is made once for all its runs.
template <bool past_caches, class Loop>
  requires past_caches
[[gnu::always_inline]] inline void with_copier(std::size_t size, Loop loop) noexcept {
  if (size == 8) return loop(stream_exactly<8>);
  if (size == 4) return loop(stream_exactly<4>);
  if (size == 16) return loop(stream_exactly<16>);
  loop([](Address to, Address from, std::size_t bytes) { stream(to, from, bytes); });
}

template <bool past_caches, class Loop>
[[gnu::always_inline]] inline void with_copier(std::size_t size, Loop loop) noexcept {
  if (size == 8) return loop(copy_exactly<8>);
  if (size == 4) return loop(copy_exactly<4>);
  if (size == 16) return loop(copy_exactly<16>);
  if (size > 64) return loop([](Address to, Address from, std::size_t bytes) { std::memcpy(at(to), at(from), bytes); });
  if (size > 32) return loop(copy_up_to_twice<32>);
  if (size > 16) return loop(copy_up_to_twice<16>);
  if (size > 8) return loop(copy_up_to_twice<8>);
  if (size > 4) return loop(copy_up_to_twice<4>);
  if (size > 1) return loop(copy_up_to_twice<2>);
  loop(copy_exactly<1>);
}

struct Runs {
  Address first;
  Address stride;
};

template <bool past_caches>
void copy_runs(Runs to, Runs from, std::size_t size, std::size_t count) noexcept {
  with_copier<past_caches>(size, [=](auto copy) {
#pragma GCC unroll 4
    for (std::size_t i = 0; i < count; ++i) copy(to.first + (i * to.stride), from.first + (i * from.stride), size);
  });
}

/// So many narrow elements stay in the first cache while each of their runs is copied in turn.
constexpr std::size_t batch_elements = 64;

}  // namespace

/// Copies between a layout's places and packed bytes, of which it keeps the next.
template <Way way>
struct Mover {
  static constexpr bool packs = way != Way::unpack;
  static constexpr bool past_caches = way == Way::pack_past_caches;

  Address packed;

  /// `size` packed bytes of a step, after the first `skip`.
  void part(const Step& step, Address base, std::size_t skip, std::size_t size) noexcept {
    if (size == 0) return;
    std::size_t block = skip / step.block_bytes;
    if (const std::size_t within = skip % step.block_bytes; within != 0) {
      const std::size_t head = std::min(size, step.block_bytes - within);
      part_of_block(step, base + step.place_of(block++), within, head);
      size -= head;
    }
    const std::size_t count = size / step.block_bytes;
    if (count != 0) blocks(step, base, block, count);
    if (const std::size_t tail = size % step.block_bytes; tail != 0)
      part_of_block(step, base + step.place_of(block + count), 0, tail);
  }

 private:
  void part_of_block(const Step& step, Address place, std::size_t skip, std::size_t size) noexcept {
    if (!step.body) return run(place + skip, size);
    auto inner = std::ranges::upper_bound(step.body->steps_, skip, {}, &Step::start) - 1;
    for (skip -= inner->start; size != 0; ++inner, skip = 0) {
      const std::size_t all = inner->count * inner->block_bytes;
      const std::size_t taken = std::min(size, all - skip);
      taken == all ? whole(*inner, place) : part(*inner, place, skip, taken);
      size -= taken;
    }
  }

  [[gnu::always_inline]] void run(Address place, std::size_t size) noexcept {
    if constexpr (past_caches)
      stream(packed, place, size);
    else
      packs ? copy_bytes(at(packed), at(place), size) : copy_bytes(at(place), at(packed), size);
    packed += size;
  }

  [[gnu::always_inline]] void whole(const Step& step, Address base) noexcept {
    step.is_run() ? run(base + step.offset, step.block_bytes) : blocks(step, base, 0, step.count);
  }

  void blocks(const Step& step, Address base, std::size_t first, std::size_t count) noexcept {
    if (step.body) {
      if (!past_caches && step.body->narrow_ && !step.table && count >= 4)
        return narrow_elements(*step.body, {base + step.place_of(first), step.stride}, count);
      for (std::size_t block = first; block < first + count; ++block) {
        const Address place = base + step.place_of(block);
        for (const Step& inner : step.body->steps_) whole(inner, place);
      }
      return;
    }
    const std::size_t size = step.block_bytes;
    if (step.table)
      listed_runs(base + step.offset, step.table + first, packed, size, count);
    else
      strided_runs({base + step.place_of(first), step.stride}, {packed, size}, size, count);
    packed += count * size;
  }

  void narrow_elements(const Plan& plan, Runs elements, std::size_t count) noexcept {
    while (count != 0) {
      const std::size_t batch = std::min(count, batch_elements);
      Address column = packed;
      for (const Step& step : plan.steps_) {
        for (std::size_t block = 0; block < step.count; ++block, column += step.block_bytes)
          strided_runs({elements.first + step.place_of(block), elements.stride}, {column, plan.size_}, step.block_bytes,
                       batch);
      }
      packed += batch * plan.size_;
      elements.first += batch * elements.stride;
      count -= batch;
    }
  }

  static void strided_runs(Runs places, Runs slots, std::size_t size, std::size_t count) noexcept {
    copy_runs<past_caches>(packs ? slots : places, packs ? places : slots, size, count);
  }

  static void listed_runs(Address base, const Address* table, Address slots, std::size_t size,
                          std::size_t count) noexcept {
    with_copier<past_caches>(size, [=](auto copy) {
      for (std::size_t i = 0; i < count; ++i)
        packs ? copy(slots + (i * size), base + table[i], size) : copy(base + table[i], slots + (i * size), size);
    });
  }
};

template <Way way>
static void move(const Step& elements, const void* base, std::size_t offset, ConstBuffer packed) noexcept {
  Mover<way>{reinterpret_cast<Address>(packed.data)}.part(elements, reinterpret_cast<Address>(base), offset,
                                                          packed.size);
}

void Plan::pack(const void* base, std::size_t offset, Buffer out) const noexcept {
  move<Way::pack>(elements_, base, offset, out);
}

bool Plan::pack_past_caches(const void* base, std::size_t offset, Buffer out) const noexcept {
  if (!is_in_words(elements_)) return false;
  move<Way::pack_past_caches>(elements_, base, offset, out);
#if defined(__x86_64__)
  asm volatile("sfence" : : : "memory");
#endif
  return true;
}

void Plan::unpack(void* base, std::size_t offset, ConstBuffer in) const noexcept {
  move<Way::unpack>(elements_, base, offset, in);
}

}  // namespace weft::detail
