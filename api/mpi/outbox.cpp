// The buffer that a program attaches is only a budget, and the copies are on the heap. So it never fragments, and a
// send fits whenever it would in the standard's model.

#include "api/mpi/outbox.hpp"

#include <mutex>
#include <vector>

#include "api/mpi/error.hpp"
#include "api/mpi/runtime.hpp"
#include "api/mpi/status.hpp"
#include "twins/outbox.inc"

namespace weft::mpi {

namespace {

struct Attachment {
  void* address;
  std::size_t size_bytes;
};

struct Parcel {
  std::unique_ptr<std::byte[]> copy;
  std::size_t charge_bytes;
  Request send;
};

class Outbox {
 public:
  void attach(Attachment buffer) {
    const std::scoped_lock lock{mutex_};
    if (buffer_) fail(MPI_ERR_BUFFER, "a buffer is attached already");
    buffer_ = buffer;
  }

  Attachment detach() {
    const std::scoped_lock lock{mutex_};
    return std::exchange(buffer_, std::nullopt).value_or(Attachment{});
  }

  /// Takes from the budget, until `keep` or `refund` settles it.
  void charge(std::size_t bytes) {
    const std::scoped_lock lock{mutex_};
    if (!buffer_) fail(MPI_ERR_BUFFER, "no buffer is attached: call MPI_Buffer_attach first");
    const auto fits = [&] {
      return buffer_->address == MPI_BUFFER_AUTOMATIC || used_bytes_ + bytes <= buffer_->size_bytes;
    };
    if (!fits()) sweep(&Request::test);
    if (!fits())
      fail(MPI_ERR_BUFFER, "the message has {} bytes, but the attached buffer has {}, of which {} are in use", bytes,
           buffer_->size_bytes, used_bytes_);
    used_bytes_ += bytes;
  }

  void refund(std::size_t bytes) {
    const std::scoped_lock lock{mutex_};
    used_bytes_ -= bytes;
  }

  void keep(Parcel parcel) {
    const std::scoped_lock lock{mutex_};
    parcels_.push_back(std::move(parcel));
    if (parcels_.size() >= sweep_at_) sweep(&Request::done);
  }

  void flush() {
    std::unique_lock lock{mutex_};
    std::vector<Parcel> pending = std::exchange(parcels_, {});
    lock.unlock();
    for (Parcel& parcel : pending) std::ignore = parcel.send.finish();
    lock.lock();
    for (Parcel& parcel : pending) settle(parcel);
    if (const std::optional<Failure> failure = std::exchange(failure_, std::nullopt))
      fail(class_of(failure->code), "a buffered send failed: {}", failure->message);
  }

 private:
  /// For a send that is done.
  void settle(Parcel& parcel) {
    used_bytes_ -= parcel.charge_bytes;
    if (!parcel.send.finish() && !failure_) failure_ = parcel.send.failure();
  }

  /// Drops the sends that are done. Doing so only when the count has doubled keeps the cost for each constant.
  void sweep(bool (Request::*is_done)() const) {
    std::vector<Parcel> pending;
    pending.reserve(parcels_.size());
    for (Parcel& parcel : parcels_) {
      if ((parcel.send.*is_done)())
        settle(parcel);
      else
        pending.push_back(std::move(parcel));
    }
    parcels_ = std::move(pending);
    sweep_at_ = 2 * parcels_.size();
  }

  std::mutex mutex_;
  std::optional<Attachment> buffer_;
  std::size_t used_bytes_ = 0;
  std::vector<Parcel> parcels_;
  std::size_t sweep_at_ = 0;
  std::optional<Failure> failure_;  // The first since the last flush.
};

Outbox& outbox() {
  static auto* const box = new Outbox;  // Never destroyed: dropping a send waits, and an exit must not.
  return *box;
}

void attach(void* buffer, MPI_Count size) {
  require_running();
  if (buffer == MPI_BUFFER_AUTOMATIC) size = 0;
  if (size < 0) fail(MPI_ERR_ARG, "size is {}, which is negative", size);
  if (!buffer && size > 0) fail(MPI_ERR_BUFFER, "buffer is a null pointer, but size is {}", size);
  outbox().attach({buffer, static_cast<std::size_t>(size)});
}

template <class Count>
void detach(void* buffer_addr, Count* size) {
  require_running();
  void*& address = required(static_cast<void**>(buffer_addr), "buffer_addr");
  required(size, "size");
  const Attachment buffer = outbox().detach();
  address = buffer.address;
  *size = narrow_count<Count>(buffer.size_bytes);
  flush_outbox();
}

}  // namespace

std::unique_ptr<std::byte[]> packed_copy_of(const TypedBuffer& data) {
  auto copy = std::make_unique_for_overwrite<std::byte[]>(data.packed_size());
  data.pack({copy.get(), data.packed_size()});
  return copy;
}

void send_buffered(Endpoint to, const TypedBuffer& data, Tag tag) {
  const std::size_t size = data.packed_size();
  outbox().charge(size);
  Parcel parcel{.copy = {}, .charge_bytes = size, .send = {}};
  try {
    parcel.copy = packed_copy_of(data);
    parcel.send = to.send(ConstBuffer{parcel.copy.get(), size}, tag);
  } catch (const std::exception&) {
    outbox().refund(size);
    throw;
  }
  outbox().keep(std::move(parcel));
}

void keep_until_sent(Request send, std::unique_ptr<std::byte[]> copy) {
  outbox().keep({.copy = std::move(copy), .charge_bytes = 0, .send = std::move(send)});
}

void flush_outbox() { outbox().flush(); }

}  // namespace weft::mpi

using namespace weft::mpi;

int PMPI_Buffer_attach(void* buffer, int size) {
  return guarded([&] { attach(buffer, size); });
}

int PMPI_Buffer_attach_c(void* buffer, MPI_Count size) {
  return guarded([&] { attach(buffer, size); });
}

int PMPI_Buffer_detach(void* buffer_addr, int* size) {
  return guarded([&] { detach(buffer_addr, size); });
}

int PMPI_Buffer_detach_c(void* buffer_addr, MPI_Count* size) {
  return guarded([&] { detach(buffer_addr, size); });
}
