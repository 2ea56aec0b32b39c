#pragma once

#include <boost/container/small_vector.hpp>
#include <memory>
#include <optional>
#include <span>
#include <vector>
#include <weft/collectives.hpp>

#include "api/mpi/communicator.hpp"
#include "api/mpi/datatype.hpp"
#include "api/mpi/numbers.hpp"
#include "api/mpi/request.hpp"

// What all collectives share: how their typed buffers become the engine's bytes, and who takes part.

namespace weft::mpi {

inline constexpr BufferNames send_names{"sendbuf", "sendcount", "sendtype"};
inline constexpr BufferNames receive_names{"recvbuf", "recvcount", "recvtype"};

/// A buffer of a "v" or "w" form, which has a part for each peer.
struct TypedParts {
  const void* data;
  Numbers counts;
  Numbers displacements;
  MPI_Datatype datatype;
  /// In a "w" form, which has no `datatype`, and whose displacements count bytes.
  std::optional<const MPI_Datatype*> datatypes{};
};

template <class Bytes>
using PerRank = boost::container::small_vector<Bytes, 16>;

/// What a collective does with a buffer.
enum class Access : unsigned char { read, write, update };

/// One call of a collective, blocking or not.
class Call {
 public:
  Call(const Communicator& on, Schedule* schedule) noexcept : on_{on}, schedule_{schedule} {}
  Call(const Call&) = delete;

  [[nodiscard]] bool is_inter() const noexcept { return on_.inter != nullptr; }

  /// All who take part, on both sides if there are two.
  [[nodiscard]] Team team() const noexcept { return schedule_ ? Team{*schedule_} : Team{on_.everybody()}; }

  /// This side of an intercommunicator.
  [[nodiscard]] Team side() const { return team().part(on_.inter->local_first, size()); }

  // Of the local group.
  [[nodiscard]] int rank() const noexcept { return on_.local().rank(); }
  [[nodiscard]] int size() const noexcept { return on_.local().size(); }

  /// How many ranks a root or an array argument can name.
  [[nodiscard]] int peers() const noexcept { return is_inter() ? on_.inter->remote_size : on_.group.size(); }

  /// Checks `root`, and says whether this process is it.
  [[nodiscard]] bool is_root(int root) const;

  /// Checks a buffer, and gives its packed form: its own memory if it can, and else a copy, which the end of the call
  /// unpacks unless it is only read.
  [[nodiscard]] Buffer bytes(const TypedBuffer& buffer, Access access, const BufferNames& names) {
    return buffer.is_plain() ? buffer.plain() : stage(buffer, access, names);
  }

  /// The same for a buffer that has `part.count` elements for each peer.
  [[nodiscard]] Buffer all_bytes(const TypedBuffer& part, Access access, const BufferNames& names) {
    return bytes(times(part, peers(), names), access, names);
  }

  /// A copy of an array of pairs, as whole structs. The program's own padding may be in use, or not be there.
  [[nodiscard]] Buffer with_padding(const TypedBuffer& buffer, Access access, const BufferNames& names);

  /// As `bytes`, for each part. They have the standard's names for the sending side if they are only read.
  [[nodiscard]] PerRank<Buffer> parts(const TypedParts& parts, Access access, const char* displacements_name);

  [[nodiscard]] static TypedBuffer times(TypedBuffer part, int factor, const BufferNames& names);

  // These last as long as the operation.
  [[nodiscard]] Buffer temporary(std::size_t size_bytes);
  void keep(std::shared_ptr<const void> object);

  /// The last step of every call.
  void finish() {
    if (staging_) [[unlikely]]
      deliver();
  }

 private:
  friend class Crossing;
  struct Staging;

  Buffer stage(const TypedBuffer& buffer, Access access, const BufferNames& names);
  Staging& staging();
  void deliver();

  const Communicator& on_;
  Schedule* schedule_;
  std::shared_ptr<Staging> staging_;
};

/// Messages between the two sides of an intercommunicator, by remote rank. Those left empty are not sent.
class Crossing {
 public:
  explicit Crossing(const Call& call);

  Crossing& send(int to, ConstBuffer data);
  Crossing& receive(int from, Buffer buffer);

  // With a part for each remote rank.
  Crossing& send(std::span<const Buffer> parts);
  Crossing& receive(std::span<const Buffer> parts);

  void run() const { alltoallv(team_, outgoing_, incoming_); }

 private:
  Team team_;
  int remote_first_;
  std::vector<ConstBuffer> outgoing_;
  std::vector<Buffer> incoming_;
};

/// One of `parts` equal parts, or all of them.
inline Buffer equal_part(Buffer whole, int parts, int index) noexcept {
  const std::size_t size_bytes = whole.size / parts;
  return {static_cast<std::byte*>(whole.data) + size_bytes * index, size_bytes};
}
PerRank<Buffer> equal_parts(Buffer whole, int parts);

inline std::span<const Buffer> list(const PerRank<Buffer>& parts) noexcept { return {parts.data(), parts.size()}; }
inline std::vector<ConstBuffer> to_read(const PerRank<Buffer>& parts) { return {parts.begin(), parts.end()}; }

[[noreturn, gnu::cold]] void reject_overlap(const char* in_place_name = "sendbuf");

/// Throws unless what a process sends to itself fills the place for it, and is not that place.
void check_own_part(ConstBuffer sent, Buffer place, const char* in_place_name = "sendbuf");

/// For a receive buffer. With MPI_IN_PLACE, a copy of it must have what was there.
inline Access access_for(const void* sendbuf) noexcept {
  return sendbuf == MPI_IN_PLACE ? Access::update : Access::write;
}

/// What a process gives to a gather in which it also receives, into `place`.
Buffer input_for(Call& call, const TypedBuffer& send, Buffer place);

/// The body of a blocking collective, where `record` is given the Call.
template <class Record>
[[gnu::always_inline]] inline int collective(MPI_Comm comm, Record record,
                                             const char* function = __builtin_FUNCTION()) {
  const auto body = [&] {
    Call call{communicator(comm), nullptr};
    record(call);
    call.finish();
  };
  return guarded(comm, body, function);
}

int start_collective(MPI_Comm comm, MPI_Request* request, void (*record)(Call&, const void*), const void* context,
                     const char* function);

/// The body of a nonblocking one.
template <class Record>
int collective(MPI_Comm comm, MPI_Request* request, Record record, const char* function = __builtin_FUNCTION()) {
  const auto erased = [](Call& call, const void* context) { (*static_cast<const Record*>(context))(call); };
  return start_collective(comm, request, erased, &record, function);
}

}  // namespace weft::mpi
