#pragma once

#include <concepts>
#include <cstddef>
#include <initializer_list>
#include <memory>
#include <span>
#include <type_traits>
#include <weft/buffer.hpp>
#include <weft/export.hpp>
#include <weft/scattered.hpp>

namespace weft {

namespace detail {
class Plan;
}

/// Byte offsets from a base address: from `lower` up to `upper`.
struct Bounds {
  std::ptrdiff_t lower = 0;
  std::ptrdiff_t upper = 0;

  [[nodiscard]] constexpr std::ptrdiff_t extent() const noexcept { return upper - lower; }
  friend bool operator==(const Bounds&, const Bounds&) = default;
};

/// Which bytes around a base address make up one element, and in what order they travel. It is immutable and cheap to
/// copy, and any thread may use it. Whatever makes one throws `std::system_error` if a size or an offset would not fit
/// a `std::ptrdiff_t`.
class WEFT_API Layout {
 public:
  struct Field;

  /// `count` blocks of `length` elements. The start of each is `stride` after that of the one before.
  struct Stride {
    std::size_t count = 0;
    std::size_t length = 1;
    std::ptrdiff_t stride = 0;
  };

  /// `length` elements from `offset`.
  struct Block {
    std::ptrdiff_t offset = 0;
    std::size_t length = 1;
  };

  /// `count` indices from `start`, along a dimension that has `size`.
  struct Slice {
    std::size_t size = 0;
    std::size_t start = 0;
    std::size_t count = 0;
  };

  /// What strides and offsets count.
  enum class Unit : bool { elements, bytes };

  /// No bytes at all.
  Layout() noexcept = default;

  [[nodiscard]] static Layout bytes(std::size_t size, std::size_t alignment = 1);

  template <class T>
    requires std::is_trivially_copyable_v<T>
  [[nodiscard]] static Layout of() {
    return bytes(sizeof(T), alignof(T));
  }

  /// Some members of each T: `Layout::of(&Particle::position, &Particle::id)`.
  template <std::default_initializable T, class... Members>
    requires(std::is_trivially_copyable_v<Members> && ...)
  [[nodiscard]] static Layout of(Members T::*... members);

  [[nodiscard]] static Layout record(std::span<const Field> fields);
  [[nodiscard]] static Layout record(std::initializer_list<Field> fields);

  // These make a larger layout from elements of this one.

  [[nodiscard]] Layout repeated(std::size_t count) const;
  [[nodiscard]] Layout strided(Stride blocks, Unit unit = Unit::elements) const;
  [[nodiscard]] Layout indexed(std::span<const Block> blocks, Unit unit = Unit::elements) const;
  [[nodiscard]] Layout indexed(std::initializer_list<Block> blocks, Unit unit = Unit::elements) const {
    return indexed(std::span{blocks}, unit);
  }

  /// A box in an array whose last dimension varies fastest. Its bounds are those of the whole array.
  [[nodiscard]] Layout subarray(std::span<const Slice> dimensions) const;
  [[nodiscard]] Layout subarray(std::initializer_list<Slice> dimensions) const {
    return subarray(std::span{dimensions});
  }

  /// The same bytes with other bounds. In any layout made from it, bounds that were set so outrank all others.
  [[nodiscard]] Layout resized(Bounds bounds) const;

  /// Of one element when packed.
  [[nodiscard]] std::size_t size() const noexcept { return size_; }

  /// From one element to the next.
  [[nodiscard]] std::ptrdiff_t extent() const noexcept { return bounds_.extent(); }

  /// Unless `resized` has set them: the true bounds, padded to a multiple of the strictest alignment.
  [[nodiscard]] Bounds bounds() const noexcept { return bounds_; }

  /// The least range that holds the bytes of `count` elements. They must fit.
  [[nodiscard]] Bounds true_bounds(std::size_t count = 1) const noexcept;

  /// Whether the size and the bounds of `count` elements can be expressed.
  [[nodiscard]] bool fits(std::size_t count) const noexcept;

  /// Whether `count` elements lie in memory just as they are packed, from the lower true bound on.
  [[nodiscard]] bool is_contiguous(std::size_t count = 1) const noexcept {
    return count == 0 || size_ == 0 || (one_run_ && (count == 1 || extent() == static_cast<std::ptrdiff_t>(size_)));
  }

  /// Fills `out` with the packed form of the elements at `base`, from its byte `offset` on.
  void pack(const void* base, Buffer out, std::size_t offset = 0) const noexcept;

  /// Puts `in`, which is the packed form from its byte `offset` on, in its places.
  void unpack(void* base, ConstBuffer in, std::size_t offset = 0) const noexcept;

  /// `count` elements at `base`, to send or to receive into. The result needs the memory, but not the layout.
  [[nodiscard]] Scattered at(void* base, std::size_t count = 1) const { return place(base, count, true); }
  [[nodiscard]] Scattered at(const void* base, std::size_t count = 1) const { return place(base, count, false); }

  /// As `at` for the start of `memory`, but throws unless every byte is inside it.
  template <DataRange Range>
  [[nodiscard]] Scattered in(Range&& memory, std::size_t count = 1) const {
    check_inside(std::span{memory}.size_bytes(), count);
    return at(std::ranges::data(memory), count);
  }

 private:
  class Builder;

  [[nodiscard]] Scattered place(const void* base, std::size_t count, bool writable) const;
  void check_inside(std::size_t memory_bytes, std::size_t count) const;

  std::shared_ptr<const detail::Plan> plan_;  // Null if the size is 0.
  std::size_t size_ = 0;
  std::size_t alignment_ = 1;
  Bounds bounds_;
  Bounds true_bounds_;
  bool resized_ = false;
  bool one_run_ = false;
};

/// `count` elements of `layout`, from `offset_bytes`.
struct Layout::Field {
  std::ptrdiff_t offset_bytes = 0;
  Layout layout;
  std::size_t count = 1;
};

inline Layout Layout::record(std::initializer_list<Field> fields) { return record(std::span{fields}); }

template <std::default_initializable T, class... Members>
  requires(std::is_trivially_copyable_v<Members> && ...)
Layout Layout::of(Members T::*... members) {
  const auto sample = std::make_unique<T>();
  const auto offset_of = [&](const void* member) {
    return static_cast<const char*>(member) - reinterpret_cast<const char*>(sample.get());
  };
  return record({Field{offset_of(std::addressof((*sample).*members)), of<Members>()}...}).resized({0, sizeof(T)});
}

}  // namespace weft
