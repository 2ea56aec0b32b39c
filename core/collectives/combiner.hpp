#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <weft/reduction.hpp>
#include <weft/scattered.hpp>

namespace weft::detail {

/// Receives an operand by combining each piece where the transport holds it, which saves a copy. The base is where the
/// result goes. Pieces come in order, but may be cut and placed anyhow. The reduction is a predefined one.
class Combiner final : public Arrangement {
 public:
  Combiner(const Reduction& reduction, const void* own, bool own_is_left) noexcept
      : reduction_{reduction}, own_{static_cast<const std::byte*>(own)}, own_is_left_{own_is_left} {}

  void pack(const void*, std::size_t, Buffer) const noexcept override {}  // It is never sent from.

  void unpack(void* base, std::size_t offset, ConstBuffer in) const noexcept override {
    const std::size_t element_bytes = reduction_.element_bytes;
    const auto* next = static_cast<const std::byte*>(in.data);
    for (const std::byte* const end = next + in.size; next != end;) {
      const std::size_t held = offset % element_bytes;
      std::size_t taken = end - next;
      if (held == 0 && taken >= element_bytes && is_aligned(next)) {
        taken -= taken % element_bytes;
        combine(base, offset, {next, taken});
      } else {
        taken = std::min(taken, staged_.size() - held);
        std::memcpy(staged_.data() + held, next, taken);
        const std::size_t rest = (held + taken) % element_bytes;
        combine(base, offset - held, {staged_.data(), held + taken - rest});
        std::memmove(staged_.data(), staged_.data() + held + taken - rest, rest);
      }
      next += taken;
      offset += taken;
    }
  }

 private:
  [[nodiscard]] bool is_aligned(const std::byte* bytes) const noexcept {
    return reinterpret_cast<std::uintptr_t>(bytes) % std::min(reduction_.element_bytes, alignof(std::max_align_t)) == 0;
  }

  void combine(void* base, std::size_t offset, ConstBuffer theirs) const noexcept {
    const void* left = own_ + offset;
    const void* right = theirs.data;
    if (!own_is_left_) std::swap(left, right);
    reduction_.kernel(left, right, static_cast<std::byte*>(base) + offset, theirs.size / reduction_.element_bytes,
                      reduction_.context);
  }

  const Reduction& reduction_;
  const std::byte* own_;
  bool own_is_left_;
  /// Between pieces it holds the start of an element that was cut.
  alignas(std::max_align_t) mutable std::array<std::byte, 2048> staged_;
};

}  // namespace weft::detail
