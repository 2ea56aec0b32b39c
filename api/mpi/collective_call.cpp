#include "api/mpi/collective_call.hpp"

namespace weft::mpi {

constexpr MPI_Aint first_page_bytes = 4096;

/// What a call needs besides the program's own memory.
struct Call::Staging {
  struct Delivery {
    DatatypeReference type;
    void* place;
    Buffer packed;
    const void* padded = nullptr;  ///< What is first to be packed, if anything.
  };
  std::vector<Delivery> deliveries;
  std::vector<std::shared_ptr<const void>> kept;

  void deliver() const noexcept {
    for (const Delivery& each : deliveries) {
      if (each.padded) each.type->layout.pack(each.padded, each.packed);
      each.type->layout.unpack(each.place, each.packed);
    }
  }
};

bool Call::is_root(int root) const {
  if (is_inter() && (root == MPI_ROOT || root == MPI_PROC_NULL)) return root == MPI_ROOT;
  if (root < 0 || root >= peers())
    fail(MPI_ERR_ROOT, "root is {}, but the {} has ranks 0 to {}", root, is_inter() ? "remote group" : "communicator",
         peers() - 1);
  return !is_inter() && root == rank();
}

Call::Staging& Call::staging() {
  if (!staging_) staging_ = std::make_shared<Staging>();
  return *staging_;
}

void Call::keep(std::shared_ptr<const void> object) { staging().kept.push_back(std::move(object)); }

Buffer Call::temporary(std::size_t size_bytes) {
  std::unique_ptr<std::byte[]> memory = std::make_unique_for_overwrite<std::byte[]>(size_bytes);
  const Buffer buffer{memory.get(), size_bytes};
  keep(std::shared_ptr<std::byte[]>{std::move(memory)});
  return buffer;
}

Buffer Call::stage(const TypedBuffer& buffer, Access access, const BufferNames& names) {
  buffer.check(names);
  if (buffer.is_contiguous()) return buffer.contiguous();
  const Buffer packed = temporary(buffer.packed_size());
  if (access != Access::write) buffer.pack(packed);
  if (access != Access::read) staging().deliveries.push_back({buffer.keep(), const_cast<void*>(buffer.data), packed});
  return packed;
}

Buffer Call::with_padding(const TypedBuffer& buffer, Access access, const BufferNames& names) {
  buffer.check(names);
  const auto padded_bytes = static_cast<std::size_t>(buffer.count * buffer.extent());
  const Buffer both = temporary(padded_bytes + buffer.packed_size());
  const Buffer packed{static_cast<std::byte*>(both.data) + padded_bytes, buffer.packed_size()};
  if (access != Access::write) {
    buffer.pack(packed);
    buffer.type().layout.unpack(both.data, packed);
  }
  if (access != Access::read)
    staging().deliveries.push_back({buffer.keep(), const_cast<void*>(buffer.data), packed, both.data});
  return {both.data, padded_bytes};
}

void Call::deliver() {
  if (!schedule_) return staging_->deliver();
  schedule_->then([staged = std::move(staging_)] { staged->deliver(); });
}

TypedBuffer Call::times(TypedBuffer part, int factor, const BufferNames& names) {
  part.check(names);
  const MPI_Count count = part.count;
  if (__builtin_mul_overflow(count, factor, &part.count))
    fail(MPI_ERR_COUNT, "{} is {}, which for all ranks is more than any memory holds", names.count, count);
  return part;
}

PerRank<Buffer> Call::parts(const TypedParts& parts, Access access, const char* displacements_name) {
  const bool sends = access == Access::read;
  BufferNames names = sends ? send_names : receive_names;
  names.count = sends ? "an element of sendcounts" : "an element of recvcounts";
  parts.counts.check(sends ? "sendcounts" : "recvcounts");
  parts.displacements.check(displacements_name);
  MPI_Aint unit_bytes = 1;
  if (parts.datatypes) {
    required(*parts.datatypes, sends ? "sendtypes" : "recvtypes");
    names.datatype = sends ? "an element of sendtypes" : "an element of recvtypes";
  } else {
    const TypedBuffer none{parts.data, 0, parts.datatype};
    none.check(names);
    unit_bytes = none.extent();
  }

  PerRank<Buffer> each(peers());
  for (int peer = 0; peer < peers(); ++peer) {
    TypedBuffer part{parts.data, parts.counts[peer], parts.datatypes ? (*parts.datatypes)[peer] : parts.datatype};
    if (part.count == 0) continue;  // Programs leave the rest of such a part unset.
    MPI_Aint offset = 0;
    if (__builtin_mul_overflow(parts.displacements[peer], unit_bytes, &offset))
      fail(MPI_ERR_ARG, "an element of {} is {}, which is beyond any memory", displacements_name,
           parts.displacements[peer]);
    // After MPI_BOTTOM a displacement is an address, and no object has one in the first page.
    if (parts.data || offset < first_page_bytes) part.check(names);
    part.data = reinterpret_cast<const void*>(bits(parts.data) + offset);
    each[peer] = bytes(part, access, names);
  }
  return each;
}

Crossing::Crossing(const Call& call)
    : team_{call.team()},
      remote_first_{call.on_.inter->remote_first},
      outgoing_(team_.size()),
      incoming_(team_.size()) {}

Crossing& Crossing::send(int to, ConstBuffer data) {
  outgoing_[remote_first_ + to] = data;
  return *this;
}

Crossing& Crossing::receive(int from, Buffer buffer) {
  incoming_[remote_first_ + from] = buffer;
  return *this;
}

Crossing& Crossing::send(std::span<const Buffer> parts) {
  std::ranges::copy(parts, outgoing_.begin() + remote_first_);
  return *this;
}

Crossing& Crossing::receive(std::span<const Buffer> parts) {
  std::ranges::copy(parts, incoming_.begin() + remote_first_);
  return *this;
}

PerRank<Buffer> equal_parts(Buffer whole, int parts) {
  PerRank<Buffer> each;
  for (int index = 0; index < parts; ++index) each.push_back(equal_part(whole, parts, index));
  return each;
}

void reject_overlap(const char* in_place_name) {
  fail(MPI_ERR_BUFFER, "sendbuf and recvbuf are the same memory: pass MPI_IN_PLACE as {}", in_place_name);
}

void check_own_part(ConstBuffer sent, Buffer place, const char* in_place_name) {
  if (sent.data == place.data && sent.size != 0) reject_overlap(in_place_name);
  if (sent.size != place.size)
    fail(sent.size > place.size ? MPI_ERR_TRUNCATE : MPI_ERR_COUNT,
         "sendcount and sendtype make {} bytes, but recvcount and recvtype make {}", sent.size, place.size);
}

Buffer input_for(Call& call, const TypedBuffer& send, Buffer place) {
  if (send.data == MPI_IN_PLACE) return place;
  const Buffer input = call.bytes(send, Access::read, send_names);
  check_own_part(input, place);
  return input;
}

int start_collective(MPI_Comm comm, MPI_Request* request, void (*record)(Call&, const void*), const void* context,
                     const char* function) {
  const auto post = [&] {
    const Communicator& on = communicator(comm);
    Schedule schedule{on.everybody()};
    Call call{on, &schedule};
    record(call, context);
    call.finish();
    return to_mpi(std::move(schedule).start());
  };
  return post_only(comm, request, post, function);
}

}  // namespace weft::mpi
