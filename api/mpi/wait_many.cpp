// The calls on arrays of requests.

#include <algorithm>
#include <span>
#include <vector>

#include "api/mpi/request.hpp"
#include "twins/wait_many.inc"

using namespace weft::mpi;
using weft::Envelope;
using weft::Request;

namespace {

using Requests = std::span<MPI_Request>;

constexpr std::size_t batch_size = 128;

/// Room on the stack that costs nothing to make or to drop. A Request put there stays the user's.
template <class T>
union Batch {
  Batch() noexcept {}
  ~Batch() {}
  T items[batch_size];
};

void check_each(Requests requests) {
  for (const MPI_Request request : requests) check_request(request, "an element of array_of_requests");
}

Requests checked_requests(int count, MPI_Request* array, const char* count_name = "count") {
  const Requests requests = checked_array(count, array, count_name);
  check_each(requests);
  return requests;
}

/// The statuses of a call that completes many requests. Their error fields are written only if one has failed.
class Statuses {
 public:
  explicit Statuses(MPI_Status* array) noexcept : array_{array} {}

  [[nodiscard]] bool wanted() const noexcept { return array_ != MPI_STATUSES_IGNORE; }
  [[nodiscard]] std::size_t count() const noexcept { return count_; }

  /// Completes a request into the next status.
  void add(MPI_Request& request) {
    MPI_Status* status = wanted() ? array_ + count_ : nullptr;
    std::optional<Error> error = conclude(request, status);
    if (status && error && !first_error_)
      for (MPI_Status& earlier : std::span{array_, count_}) earlier.MPI_ERROR = MPI_SUCCESS;
    if (status && (error || first_error_)) status->MPI_ERROR = error ? error->error_class : MPI_SUCCESS;
    if (!first_error_) first_error_ = std::move(error);
    ++count_;
  }

  /// Takes the envelopes of requests that have succeeded, if statuses are wanted.
  void add(std::span<const Envelope> envelopes) noexcept {
    if (!wanted()) return;
    const std::span<MPI_Status> statuses{array_ + count_, envelopes.size()};
    count_ += envelopes.size();
    for (std::size_t i = 0; i < envelopes.size(); ++i) describe(&statuses[i], envelopes[i]);
    if (first_error_)
      for (MPI_Status& status : statuses) status.MPI_ERROR = MPI_SUCCESS;
  }

  int result(const char* function = __builtin_FUNCTION()) const {
    return first_error_ ? raise_in_status(function, *first_error_) : MPI_SUCCESS;
  }

 private:
  MPI_Status* array_;
  std::size_t count_ = 0;
  std::optional<Error> first_error_;
};

/// Completes up to a batch of requests with one call of the engine, if each is ordinary or null.
bool finish_batch(Requests requests, Statuses& statuses) {
  Batch<Request> batch;
  bool any_null = false;
  for (std::size_t i = 0; i < requests.size(); ++i) {
    Request::Handle handle = to_engine(requests[i]);
    if (!is_ordinary(requests[i])) [[unlikely]] {
      if (requests[i] != MPI_REQUEST_NULL) return false;
      handle = Request::empty_handle;
      any_null = true;
    }
    std::construct_at(batch.items + i, handle);
  }
  Batch<Envelope> envelopes;
  const std::size_t failed =
      weft::finish_all({batch.items, requests.size()}, statuses.wanted() ? envelopes.items : nullptr);
  if (failed == 0 && !(any_null && statuses.wanted())) [[likely]] {
    statuses.add({envelopes.items, requests.size()});
  } else {
    for (std::size_t i = 0; i < requests.size(); ++i) {
      if (batch.items[i] || requests[i] == MPI_REQUEST_NULL)
        statuses.add(requests[i]);
      else
        statuses.add({envelopes.items + i, 1});
    }
  }
  std::ranges::fill(requests, MPI_REQUEST_NULL);
  return true;
}

void finish_all(Requests requests, Statuses& statuses) {
  while (!requests.empty()) {
    const Requests first = requests.first(std::min(requests.size(), batch_size));
    if (!finish_batch(first, statuses)) break;
    requests = requests.subspan(first.size());
  }
  check_each(requests);
  for (MPI_Request& request : requests) statuses.add(request);
}

/// Makes progress on all, and says whether all are done.
bool poll(Requests requests) noexcept {
  Batch<Request> batch;
  std::size_t size = 0;
  bool done = true;
  const auto add = [&](Request::Handle part) {
    if (!Request::is_operation(part)) return;
    if (size == batch_size) done &= weft::test_all({batch.items, std::exchange(size, 0)});
    std::construct_at(batch.items + size++, part);
  };
  for (const MPI_Request request : requests) {
    if (is_ordinary(request))
      add(to_engine(request));
    else
      std::ranges::for_each(parts_of(request), add);
  }
  return weft::test_all({batch.items, size}) && done;
}

bool is_ready(MPI_Request request) noexcept { return is_active(request) && is_done(request); }

/// Returns once a request is ready, or at once if none is active.
void await_any(Requests requests) {
  while (std::ranges::none_of(requests, is_ready) && std::ranges::any_of(requests, is_active)) {
    Batch<Request> batch;
    std::vector<Request> many(requests.size() > batch_size ? requests.size() : 0);
    const std::span<Request> parts{many.empty() ? batch.items : many.data(), requests.size()};
    for (std::size_t i = 0; i < requests.size(); ++i) {
      // One part that is missing stands for its request. The loop comes back for the other.
      const auto [first, send] = parts_of(requests[i]);
      std::construct_at(&parts[i], send != Request::empty_handle && Borrowed { first } -> done() ? send : first);
    }
    std::ignore = weft::wait_any(parts);
    for (Request& part : many) std::ignore = part.release();
  }
}

/// Completes the first request that is ready. Returns whether there was one, or none is active.
bool finish_any(Requests requests, int& index, MPI_Status* status) {
  index = MPI_UNDEFINED;
  if (const auto ready = std::ranges::find_if(requests, is_ready); ready != requests.end()) {
    index = static_cast<int>(ready - requests.begin());
    if (std::optional<Error> error = conclude(*ready, status)) throw *std::move(error);
    return true;
  }
  if (std::ranges::any_of(requests, is_active)) return false;
  describe_empty(status);
  return true;
}

template <class Progress>
int finish_some(int incount, MPI_Request* array, int* outcount, int* indices, MPI_Status* array_of_statuses,
                Progress progress, const char* function = __builtin_FUNCTION()) {
  Statuses statuses{array_of_statuses};
  const auto body = [&] {
    const Requests requests = checked_requests(incount, array, "incount");
    required(outcount, "outcount") = MPI_UNDEFINED;
    if (std::ranges::none_of(requests, is_active)) return;
    required(indices, "array_of_indices");
    progress(requests);
    for (int i = 0; i < incount; ++i) {
      if (!is_ready(requests[i])) continue;
      indices[statuses.count()] = i;
      statuses.add(requests[i]);
    }
    *outcount = static_cast<int>(statuses.count());
  };
  const int error = guarded(body, function);
  return error ? error : statuses.result(function);
}

}  // namespace

int PMPI_Waitall(int count, MPI_Request array_of_requests[], MPI_Status* array_of_statuses) {
  Statuses statuses{array_of_statuses};
  const int error = guarded([&] { finish_all(checked_array(count, array_of_requests), statuses); });
  return error ? error : statuses.result();
}

int PMPI_Testall(int count, MPI_Request array_of_requests[], int* flag, MPI_Status* array_of_statuses) {
  Statuses statuses{array_of_statuses};
  const int error = guarded([&] {
    const Requests requests = checked_requests(count, array_of_requests);
    required(flag, "flag") = poll(requests);
    if (*flag) finish_all(requests, statuses);
  });
  return error ? error : statuses.result();
}

int PMPI_Waitany(int count, MPI_Request array_of_requests[], int* index, MPI_Status* status) {
  return guarded([&] {
    const Requests requests = checked_requests(count, array_of_requests);
    while (!finish_any(requests, required(index, "index"), status)) await_any(requests);
  });
}

int PMPI_Testany(int count, MPI_Request array_of_requests[], int* index, int* flag, MPI_Status* status) {
  return guarded([&] {
    const Requests requests = checked_requests(count, array_of_requests);
    required(flag, "flag") = true;  // It stands if the request that is found has failed.
    poll(requests);
    *flag = finish_any(requests, required(index, "index"), status);
  });
}

int PMPI_Waitsome(int incount, MPI_Request array_of_requests[], int* outcount, int array_of_indices[],
                  MPI_Status* array_of_statuses) {
  // Polling first keeps a request that is always ready from starving the others.
  return finish_some(incount, array_of_requests, outcount, array_of_indices, array_of_statuses, [](Requests requests) {
    if (!poll(requests)) await_any(requests);
  });
}

int PMPI_Testsome(int incount, MPI_Request array_of_requests[], int* outcount, int array_of_indices[],
                  MPI_Status* array_of_statuses) {
  return finish_some(incount, array_of_requests, outcount, array_of_indices, array_of_statuses, poll);
}
