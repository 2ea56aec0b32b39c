#pragma once

#include <cstddef>
#include <memory>

#include "core/os/fd.hpp"
#include "core/os/mapping.hpp"

// Shared memory is a sealed memfd: it has no name that could leak, no size limit of /dev/shm's, and no peer can shrink
// it under a mapping.

namespace weft::shm {

using detail::Fd;
using detail::Mapping;

/// A file of zeroes with no pages yet.
Fd make_segment(const char* label, std::size_t size);

/// Gives a range its pages now, so that a lack of memory is an error here and not a SIGBUS later.
[[nodiscard]] bool reserve_pages(const Fd& file, std::size_t offset, std::size_t size) noexcept;

/// The same for a range that is mapped, with huge pages for as much of it as the kernel can.
[[nodiscard]] bool reserve_huge_pages(const Fd& file, const Mapping& mapping, std::size_t offset,
                                      std::size_t size) noexcept;

/// The size of a file that a peer sent. Throws unless it is sealed.
std::size_t segment_size(const Fd& file);

/// Maps a segment of exactly that size. A process maps each once, however many of its workers use it.
std::shared_ptr<Mapping> map_segment(const Fd& file, std::size_t size);

/// The longest file that this process may make. A longer one would raise SIGXFSZ.
std::size_t longest_segment() noexcept;

}  // namespace weft::shm
