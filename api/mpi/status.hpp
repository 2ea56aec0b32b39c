#pragma once

#include <mpi.h>

#include <cstdint>
#include <cstring>
#include <utility>
#include <weft/envelope.hpp>

namespace weft::mpi {

// A tag travels as its successor, which makes MPI_ANY_TAG the engine's `any_tag` with no branch either way.
constexpr Tag to_tag(int tag) noexcept { return Tag{static_cast<std::uint64_t>(std::int64_t{tag} + 1)}; }
constexpr int from_tag(Tag tag) noexcept { return static_cast<int>(tag.value - 1); }
static_assert(to_tag(MPI_ANY_TAG) == any_tag && MPI_ANY_SOURCE == any_source);

/// What a receive from MPI_PROC_NULL gets.
inline constexpr Envelope from_nobody{.source = MPI_PROC_NULL};

// The hidden words of a status hold the length in bytes, in the first two, and whether it was cancelled.
inline constexpr int cancelled_word = 2;

inline void set_bytes(MPI_Status& status, std::uint64_t bytes) noexcept {
  std::memcpy(status.MPI_internal, &bytes, sizeof bytes);
}

/// Leaves MPI_ERROR alone, as the standard asks. `status` may be MPI_STATUS_IGNORE.
inline void describe(MPI_Status* status, const Envelope& envelope, bool cancelled = false) noexcept {
  if (!status) return;
  status->MPI_SOURCE = envelope.source;
  status->MPI_TAG = from_tag(envelope.tag);
  set_bytes(*status, envelope.size);
  status->MPI_internal[cancelled_word] = cancelled;
}

/// The status of a null or inactive request.
inline void describe_empty(MPI_Status* status) noexcept {
  describe(status, {});
  if (status) status->MPI_ERROR = MPI_SUCCESS;
}

/// A count as an output argument, which is MPI_UNDEFINED if it does not fit.
template <class Count>
constexpr Count narrow_count(std::uint64_t count) noexcept {
  return std::in_range<Count>(count) ? static_cast<Count>(count) : MPI_UNDEFINED;
}

}  // namespace weft::mpi
