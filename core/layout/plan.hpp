#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>
#include <weft/scattered.hpp>

namespace weft::detail {

class Plan;

/// An address, or a distance between two. It wraps around, so a base may be null and a stride negative.
using Address = std::uintptr_t;

enum class Way : unsigned char { pack, pack_past_caches, unpack };

/// Equal blocks, which are packed one after another.
struct Step {
  Address offset = 0;
  std::size_t block_bytes = 0;  ///< When packed. Never 0.
  std::size_t count = 1;
  const Plan* body = nullptr;  ///< What a block is, unless it is one run of bytes.
  Address stride = 0;
  const Address* table = nullptr;  ///< Each block's distance from `offset`, unless they are `stride` apart.
  std::size_t start = 0;           ///< How many packed bytes of its plan come before it.

  [[nodiscard]] bool is_run() const noexcept { return count == 1 && !body; }
  [[nodiscard]] Address place_of(std::size_t block) const noexcept {
    return offset + (table ? table[block] : block * stride);
  }
};

/// A layout's bytes as a flat list of steps. Whatever can be folded into one step is, so a step has a body only where
/// one loop cannot do the work of two. A packed offset is found by a division in each loop and a bisection in each
/// list.
class Plan final : public Arrangement {
 public:
  // A plan is built by these, then finished, and is constant from then on. No `part` is empty.

  /// One run of bytes at the base.
  void add_run(std::size_t size);
  void add(const std::shared_ptr<const Plan>& part, Address offset, std::size_t count, Address stride);
  void add_at_each(const std::shared_ptr<const Plan>& part, std::vector<Address> offsets);
  void finish(Address extent);

  [[nodiscard]] bool is_run() const noexcept { return steps_.size() == 1 && steps_[0].is_run(); }

  void pack(const void* base, std::size_t offset, Buffer out) const noexcept override;
  [[nodiscard]] bool pack_past_caches(const void* base, std::size_t offset, Buffer out) const noexcept override;
  void unpack(void* base, std::size_t offset, ConstBuffer in) const noexcept override;

 private:
  template <Way way>
  friend struct Mover;

  [[nodiscard]] static bool is_in_words(const Step& step) noexcept;
  [[nodiscard]] Step as_block() const noexcept;
  [[nodiscard]] Step repeated(std::size_t count, Address stride) const noexcept;
  void append(Step step, Address offset, const std::shared_ptr<const Plan>& source);

  std::vector<Step> steps_;
  std::size_t size_ = 0;
  Step elements_;          // As many as any memory holds, an extent apart.
  bool narrow_ = false;    // It is a few short runs, which are best copied for many elements at a time.
  bool in_words_ = false;  // Every step is.
  std::vector<Address> table_;
  std::vector<std::shared_ptr<const Plan>> parts_;  // Own what the steps point to.
};

}  // namespace weft::detail
