// A layout's sizes and bounds. Its bytes are its plan's business.

#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <utility>
#include <weft/error.hpp>
#include <weft/layout.hpp>

#include "core/layout/plan.hpp"

namespace weft {
namespace {

using detail::Address;

[[noreturn]] void refuse(const std::string& why) { throw std::system_error{Errc::invalid_argument, why}; }
[[noreturn]] void overflow() { refuse("the layout is larger than any memory"); }

std::ptrdiff_t sum(auto left, auto right) {
  std::ptrdiff_t result = 0;
  if (__builtin_add_overflow(left, right, &result)) overflow();
  return result;
}

std::ptrdiff_t product(auto left, auto right) {
  std::ptrdiff_t result = 0;
  if (__builtin_mul_overflow(left, right, &result)) overflow();
  return result;
}

std::ptrdiff_t extent_of(Bounds bounds) {
  std::ptrdiff_t result = 0;
  if (__builtin_sub_overflow(bounds.upper, bounds.lower, &result)) overflow();
  return result;
}

/// Widens `all` to hold `one` at every offset within `places`.
void include(std::optional<Bounds>& all, Bounds one, Bounds places) {
  const Bounds added{sum(one.lower, places.lower), sum(one.upper, places.upper)};
  all = all ? Bounds{std::min(all->lower, added.lower), std::max(all->upper, added.upper)} : added;
}

}  // namespace

/// Collects the parts of a new layout, in the order in which they are packed.
class Layout::Builder {
 public:
  void add(const Layout& part, std::ptrdiff_t offset, std::size_t count, std::ptrdiff_t stride) {
    if (count == 0) return;
    const std::ptrdiff_t last = sum(offset, product(count - 1, stride));
    measure(part, count, {std::min(offset, last), std::max(offset, last)});
    if (part.plan_) plan_->add(part.plan_, offset, count, stride);
  }

  void add_at_each(const Layout& part, std::span<const Block> blocks, std::ptrdiff_t unit_bytes) {
    std::vector<Address> offsets;
    offsets.reserve(blocks.size());
    for (const Block& block : blocks) {
      const std::ptrdiff_t offset = product(block.offset, unit_bytes);
      measure(part, 1, {offset, offset});
      offsets.push_back(offset);
    }
    if (part.plan_) plan_->add_at_each(part.plan_, std::move(offsets));
  }

  void add_bytes(std::size_t size, std::size_t alignment) {
    made_.size_ = size;
    made_.alignment_ = alignment;
    true_bounds_ = {0, sum(size, 0)};
    if (size != 0) plan_->add_run(size);
  }

  Layout finish(std::optional<Bounds> resized = std::nullopt) {
    if (resized) set_bounds_ = resized;
    made_.true_bounds_ = true_bounds_.value_or(Bounds{});
    made_.resized_ = set_bounds_.has_value();
    const std::size_t excess = extent_of(made_.true_bounds_) % made_.alignment_;
    const auto [lower, upper] = made_.true_bounds_;
    made_.bounds_ = set_bounds_ ? *set_bounds_ : Bounds{lower, sum(upper, excess == 0 ? 0 : made_.alignment_ - excess)};
    const std::ptrdiff_t extent = extent_of(made_.bounds_);
    if (made_.size_ != 0) {
      plan_->finish(extent);
      made_.one_run_ = plan_->is_run();
      made_.plan_ = std::move(plan_);
    }
    return std::move(made_);
  }

 private:
  void measure(const Layout& part, std::size_t count, Bounds places) {
    if (part.resized_) include(set_bounds_, part.bounds_, places);
    if (part.size_ == 0) return;
    include(true_bounds_, part.true_bounds_, places);
    made_.size_ = sum(made_.size_, product(count, part.size_));
    made_.alignment_ = std::max(made_.alignment_, part.alignment_);
  }

  Layout made_;
  std::shared_ptr<detail::Plan> plan_ = std::make_shared<detail::Plan>();
  std::optional<Bounds> true_bounds_;
  std::optional<Bounds> set_bounds_;
};

Layout Layout::bytes(std::size_t size, std::size_t alignment) {
  if (alignment == 0) refuse("a layout's alignment is 0");
  Builder builder;
  builder.add_bytes(size, alignment);
  return builder.finish();
}

Layout Layout::record(std::span<const Field> fields) {
  Builder builder;
  for (const auto& [offset, layout, count] : fields) builder.add(layout, offset, count, layout.extent());
  return builder.finish();
}

Layout Layout::repeated(std::size_t count) const {
  if (count == 1) return *this;
  Builder builder;
  builder.add(*this, 0, count, extent());
  return builder.finish();
}

Layout Layout::strided(Stride blocks, Unit unit) const {
  if (blocks.count == 0 || blocks.length == 0) return {};
  if (blocks.count == 1) return repeated(blocks.length);
  Builder builder;
  builder.add(repeated(blocks.length), 0, blocks.count, product(blocks.stride, unit == Unit::bytes ? 1 : extent()));
  return builder.finish();
}

Layout Layout::indexed(std::span<const Block> blocks, Unit unit) const {
  const std::ptrdiff_t unit_bytes = unit == Unit::bytes ? 1 : extent();
  Builder builder;
  if (!blocks.empty() &&
      std::ranges::adjacent_find(blocks, std::ranges::not_equal_to{}, &Block::length) == blocks.end()) {
    builder.add_at_each(repeated(blocks[0].length), blocks, unit_bytes);
  } else {
    for (const Block& block : blocks) builder.add(*this, product(block.offset, unit_bytes), block.length, extent());
  }
  return builder.finish();
}

Layout Layout::subarray(std::span<const Slice> dimensions) const {
  Layout box = *this;
  for (std::size_t i = dimensions.size(); i-- > 0;) {
    const auto [size, start, count] = dimensions[i];
    if (start > size || count > size - start)
      refuse(fmt::format("dimension {} has {} indices, so not {} from {} on", i, size, count, start));
    Builder builder;
    builder.add(box, product(start, box.extent()), count, box.extent());
    box = builder.finish(Bounds{0, product(size, box.extent())});
  }
  return box;
}

Layout Layout::resized(Bounds bounds) const {
  Builder builder;
  builder.add(*this, 0, 1, 0);
  return builder.finish(bounds);
}

bool Layout::fits(std::size_t count) const noexcept {
  if (count <= 1 || size_ == 0) return true;
  std::ptrdiff_t last = 0;
  std::ptrdiff_t unused = 0;
  return !__builtin_mul_overflow(count, size_, &unused) && !__builtin_mul_overflow(count - 1, extent(), &last) &&
         !__builtin_add_overflow(last, last < 0 ? true_bounds_.lower : true_bounds_.upper, &unused) &&
         !__builtin_add_overflow(last < 0 ? -Address(last) : Address(last), true_bounds_.extent(), &unused);
}

Bounds Layout::true_bounds(std::size_t count) const noexcept {
  if (count == 0 || size_ == 0) return {};
  const std::ptrdiff_t last = static_cast<std::ptrdiff_t>(count - 1) * extent();
  return {true_bounds_.lower + std::min<std::ptrdiff_t>(last, 0),
          true_bounds_.upper + std::max<std::ptrdiff_t>(last, 0)};
}

void Layout::pack(const void* base, Buffer out, std::size_t offset) const noexcept {
  if (plan_) plan_->pack(base, offset, out);
}

void Layout::unpack(void* base, ConstBuffer in, std::size_t offset) const noexcept {
  if (plan_) plan_->unpack(base, offset, in);
}

Scattered Layout::place(const void* base, std::size_t count, bool writable) const {
  if (!fits(count)) overflow();
  // An empty message needs some arrangement too.
  return {plan_ ? plan_ : bytes(1).plan_, const_cast<void*>(base), count * size_, writable};
}

void Layout::check_inside(std::size_t memory_bytes, std::size_t count) const {
  if (!fits(count)) overflow();
  if (const auto [lower, upper] = true_bounds(count); lower < 0 || std::cmp_greater(upper, memory_bytes))
    refuse(fmt::format("the layout reaches from byte {} to {}, but the memory has {}", lower, upper, memory_bytes));
}

}  // namespace weft
