#pragma once

#include <algorithm>
#include <cstddef>
#include <random>
#include <vector>
#include <weft/layout.hpp>

namespace weft::test {

/// The reference for layouts and datatypes: a list of every item and marker, as the MPI standard defines a type map.
struct TypeMap {
  struct Item {
    long offset;
    long size;
    long alignment;
  };

  std::vector<Item> items{};
  std::vector<Bounds> markers{};

  void add(const TypeMap& part, long offset, long count = 1) {
    const long extent = part.extent();
    for (long copy = 0; copy < count; ++copy, offset += extent) {
      for (const Item& item : part.items) items.push_back({item.offset + offset, item.size, item.alignment});
      for (const Bounds& marker : part.markers) markers.push_back({marker.lower + offset, marker.upper + offset});
    }
  }

  [[nodiscard]] TypeMap times(long count) const {
    TypeMap all;
    all.add(*this, 0, count);
    return all;
  }

  [[nodiscard]] Bounds true_bounds() const {
    std::vector<Bounds> each;
    for (const Item& item : items) each.push_back({item.offset, item.offset + item.size});
    return widest(each);
  }

  [[nodiscard]] Bounds bounds() const {
    if (!markers.empty()) return widest(markers);
    Bounds padded = true_bounds();
    for (const Item& item : items)
      while (padded.extent() % item.alignment != 0) ++padded.upper;
    return padded;
  }

  [[nodiscard]] long extent() const { return bounds().extent(); }

  /// The offset of each byte, in the order of packing.
  [[nodiscard]] std::vector<long> bytes() const {
    std::vector<long> offsets;
    for (const Item& item : items)
      for (long byte = 0; byte < item.size; ++byte) offsets.push_back(item.offset + byte);
    return offsets;
  }

  /// Whether some byte comes twice, so that it cannot be received.
  [[nodiscard]] bool overlaps() const {
    std::vector<Item> sorted = items;
    std::ranges::sort(sorted, {}, &Item::offset);
    const auto touch = [](const Item& left, const Item& right) { return left.offset + left.size > right.offset; };
    return std::ranges::adjacent_find(sorted, touch) != sorted.end();
  }

 private:
  static Bounds widest(const std::vector<Bounds>& each) {
    Bounds all = each.empty() ? Bounds{} : each[0];
    for (const Bounds& one : each) all = {std::min(all.lower, one.lower), std::max(all.upper, one.upper)};
    return all;
  }
};

/// Memory for a type map, with a margin on both sides.
struct Canvas {
  using Bytes = std::vector<unsigned char>;

  Canvas(const TypeMap& map, unsigned salt) : offsets{map.bytes()}, origin{16 - std::min(0L, map.true_bounds().lower)} {
    memory.resize(origin + std::max(0L, map.true_bounds().upper) + 16);
    for (unsigned char& byte : memory) byte = (salt = (salt * 1103515245) + 12345) >> 16;
  }

  [[nodiscard]] unsigned char* base() { return memory.data() + origin; }

  [[nodiscard]] Bytes packed() const {
    Bytes bytes;
    for (const long offset : offsets) bytes.push_back(memory[origin + offset]);
    return bytes;
  }

  /// What the memory should be once `bytes` are unpacked.
  [[nodiscard]] Bytes with(const Bytes& bytes) const {
    Bytes changed = memory;
    for (std::size_t i = 0; i < bytes.size(); ++i) changed[origin + offsets[i]] = bytes[i];
    return changed;
  }

  std::vector<long> offsets;
  long origin;
  Bytes memory;
};

struct Dice {
  std::mt19937 engine;

  long operator()(long least, long most) { return least + static_cast<long>(engine() % (most - least + 1)); }
};

}  // namespace weft::test
