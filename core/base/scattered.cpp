#include <algorithm>
#include <vector>
#include <weft/callback.hpp>
#include <weft/scattered.hpp>

#include "core/base/copy.hpp"
#include "core/os/check.hpp"

namespace weft {
namespace {

using detail::PoolAllocator;

class BufferList final : public detail::Arrangement {
 public:
  template <class AnyBuffer>
  explicit BufferList(std::span<const AnyBuffer> buffers) {
    parts_.reserve(buffers.size());
    for (const ConstBuffer buffer : buffers) {
      if (buffer.size == 0) continue;
      if (!buffer.data) detail::fail(Errc::invalid_argument, "a buffer of the list is null");
      if (buffer.size > PTRDIFF_MAX - size()) detail::fail(Errc::invalid_argument, "no list has that many bytes");
      parts_.push_back({static_cast<std::byte*>(const_cast<void*>(buffer.data)), size(), size() + buffer.size});
    }
  }

  [[nodiscard]] std::size_t size() const noexcept { return parts_.empty() ? 0 : parts_.back().end; }

  void pack(const void*, std::size_t offset, Buffer out) const noexcept override {
    walk(offset, out.size, [&](const std::byte* run, std::size_t at, std::size_t count) {
      detail::copy_bytes(static_cast<std::byte*>(out.data) + at, run, count);
    });
  }

  void unpack(void*, std::size_t offset, ConstBuffer in) const noexcept override {
    walk(offset, in.size, [&](std::byte* run, std::size_t at, std::size_t count) {
      detail::copy_bytes(run, static_cast<const std::byte*>(in.data) + at, count);
    });
  }

 private:
  struct Part {
    std::byte* data;
    std::size_t start;
    std::size_t end;
  };

  template <class Copy>
  void walk(std::size_t offset, std::size_t size_bytes, Copy copy) const noexcept {
    auto part = std::ranges::upper_bound(parts_, offset, {}, &Part::end);
    for (std::size_t at = 0; at < size_bytes; ++part) {
      const std::size_t count = std::min(part->end - (offset + at), size_bytes - at);
      copy(part->data + (offset + at - part->start), at, count);
      at += count;
    }
  }

  std::vector<Part, PoolAllocator<Part>> parts_;
};

template <class AnyBuffer>
Scattered from_list(std::span<const AnyBuffer> parts) {
  auto list = std::allocate_shared<BufferList>(PoolAllocator<BufferList>{}, parts);
  const std::size_t size = list->size();
  return {.arrangement = std::move(list), .size = size, .writable = std::is_same_v<AnyBuffer, Buffer>};
}

}  // namespace

Scattered gather(std::span<const ConstBuffer> parts) { return from_list(parts); }

Scattered scatter(std::span<const Buffer> parts) { return from_list(parts); }

}  // namespace weft
