#include "twins/reductions.inc"

#include "api/mpi/collective_call.hpp"
#include "api/mpi/op.hpp"

using namespace weft::mpi;
using weft::Buffer;
using weft::Reduction;

namespace {

/// The arguments that every reduction has.
struct Operands {
  const void* sendbuf;
  void* recvbuf;
  MPI_Count count;
  MPI_Datatype datatype;
  MPI_Op op;
};

/// Turns those into what the engine takes.
class Reducing {
 public:
  Reducing(Call& call, const Operands& given, const char* count_name = "count")
      : call_{call},
        given_{given},
        count_name_{count_name},
        operator_{operator_for(given.op, given.datatype, given.count)},
        in_place_{given.sendbuf == MPI_IN_PLACE && !call.is_inter()} {
    if (operator_.context) call.keep(operator_.context);
  }

  [[nodiscard]] const Reduction& reduction() const noexcept { return operator_.reduction; }
  [[nodiscard]] bool in_place() const noexcept { return in_place_; }

  [[nodiscard]] Buffer bytes(const void* data, MPI_Count count, Access access, const char* name) const {
    const TypedBuffer buffer{data, count, given_.datatype};
    return operator_.padded ? call_.with_padding(buffer, access, {name, count_name_})
                            : call_.bytes(buffer, access, {name, count_name_});
  }

  [[nodiscard]] Buffer input() const { return bytes(given_.sendbuf, given_.count, Access::read, "sendbuf"); }
  [[nodiscard]] Buffer output() const {
    return bytes(given_.recvbuf, given_.count, in_place_ ? Access::update : Access::write, "recvbuf");
  }

  /// The input of a process that also has an output.
  [[nodiscard]] Buffer input_for(Buffer result) const {
    if (in_place_) return result;
    const Buffer mine = input();
    if (mine.data == result.data && result.size != 0) reject_overlap();
    return mine;
  }

  /// Reduces this side of an intercommunicator. Only its rank 0 gets a result.
  [[nodiscard]] Buffer reduce_side(Buffer mine) const {
    const Buffer result = call_.rank() == 0 ? call_.temporary(mine.size) : Buffer{};
    weft::reduce(call_.side(), mine, result, reduction(), 0);
    return result;
  }

 private:
  Call& call_;
  const Operands& given_;
  const char* count_name_;
  Operator operator_;
  bool in_place_;
};

void reduce(Call& call, const Operands& operands, int root) {
  const bool is_root = call.is_root(root);
  if (root == MPI_PROC_NULL) return;
  const Reducing reducing{call, operands};
  if (is_root) {
    const Buffer output = reducing.output();
    if (call.is_inter()) return Crossing{call}.receive(0, output).run();
    weft::reduce(call.team(), reducing.input_for(output), output, reducing.reduction(), root);
  } else if (call.is_inter()) {
    const Buffer result = reducing.reduce_side(reducing.input());
    Crossing{call}.send(root, result).run();
  } else {
    weft::reduce(call.team(), reducing.input(), {}, reducing.reduction(), root);
  }
}

[[gnu::noinline]] void allreduce_checked(Call& call, const Operands& operands) {
  const Reducing reducing{call, operands};
  const Buffer output = reducing.output();
  const Buffer input = reducing.input_for(output);
  if (!call.is_inter()) return weft::allreduce(call.team(), input, output, reducing.reduction());
  const Buffer result = reducing.reduce_side(input);
  if (call.rank() == 0) Crossing{call}.send(0, result).receive(0, output).run();
  weft::broadcast(call.side(), output, 0);
}

/// Programs wait for this call more than for any other, so the plain case only tests that all is well.
[[gnu::always_inline]] inline void allreduce(Call& call, const Operands& operands) {
  const bool in_place = operands.sendbuf == MPI_IN_PLACE;
  const TypedBuffer output{operands.recvbuf, operands.count, operands.datatype};
  const TypedBuffer input{in_place ? operands.recvbuf : operands.sendbuf, operands.count, operands.datatype};
  const auto* place = known_kernel(operands.op, operands.datatype);
  const Reduction::Kernel kernel = place ? place->load(std::memory_order_relaxed) : nullptr;
  if (!kernel || call.is_inter() || !input.is_plain() || !output.is_plain() || operands.sendbuf == operands.recvbuf)
    return allreduce_checked(call, operands);
  const Reduction reduction{kernel, plain_size(operands.datatype), nullptr, true};
  weft::allreduce(call.team(), input.plain(), output.plain(), reduction);
}

/// `operands.count` is that of all parts, and `count_of(rank)` that of one.
template <class CountOf>
void scatter_result(Call& call, const Operands& operands, const char* count_name, CountOf count_of) {
  const Reducing reducing{call, operands, count_name};
  const MPI_Count own_count = count_of(call.rank());
  Buffer output =
      reducing.in_place() ? reducing.output() : reducing.bytes(operands.recvbuf, own_count, Access::write, "recvbuf");
  const Buffer input = reducing.input_for(output);
  if (input.size == 0) return;
  const std::size_t item_bytes = input.size / operands.count;
  output.size = item_bytes * own_count;
  if (!call.is_inter()) {
    // A predefined operation on a derived datatype has several elements to an item.
    PerRank<std::size_t> counts(call.size(), item_bytes / reducing.reduction().element_bytes);
    for (int rank = 0; rank < call.size(); ++rank) counts[rank] *= count_of(rank);
    return weft::reduce_scatter(call.team(), input, output, reducing.reduction(), {counts.data(), counts.size()});
  }
  const Buffer ours = reducing.reduce_side(input);
  std::vector<weft::ConstBuffer> parts;
  if (call.rank() == 0) {
    const Buffer theirs = call.temporary(input.size);
    Crossing{call}.send(0, ours).receive(0, theirs).run();
    const auto* next = static_cast<const std::byte*>(theirs.data);
    for (int rank = 0; rank < call.size(); ++rank) next += parts.emplace_back(next, item_bytes * count_of(rank)).size;
  }
  weft::scatterv(call.side(), parts, output, 0);
}

void reduce_scatter_block(Call& call, Operands operands) {
  const MPI_Count each = operands.count;
  if (each < 0) fail(MPI_ERR_COUNT, "recvcount is {}, which is negative", each);
  if (__builtin_mul_overflow(each, call.size(), &operands.count))
    fail(MPI_ERR_COUNT, "recvcount is {}, which for all ranks is more than any memory holds", each);
  scatter_result(call, operands, "recvcount for all ranks", [&](int) { return each; });
}

void reduce_scatter(Call& call, Operands operands, Numbers counts) {
  counts.check("recvcounts");
  for (int rank = 0; rank < call.size(); ++rank) {
    if (counts[rank] < 0) fail(MPI_ERR_COUNT, "an element of recvcounts is {}, which is negative", counts[rank]);
    if (__builtin_add_overflow(operands.count, counts[rank], &operands.count))
      fail(MPI_ERR_COUNT, "the sum of recvcounts is more than any memory holds");
  }
  scatter_result(call, operands, "the sum of recvcounts", [&](int rank) { return counts[rank]; });
}

void check_one_sided(const Call& call) {
  if (call.is_inter()) fail(MPI_ERR_COMM, "comm is an intercommunicator, which has no scans");
}

void scan(Call& call, const Operands& operands) {
  check_one_sided(call);
  const Reducing reducing{call, operands};
  const Buffer output = reducing.output();
  weft::inclusive_scan(call.team(), reducing.input_for(output), output, reducing.reduction());
}

void exscan(Call& call, const Operands& operands) {
  check_one_sided(call);
  const Reducing reducing{call, operands};
  // Rank 0 has no output, but must not go on alone where all the others refuse.
  if (operands.sendbuf == operands.recvbuf && operands.sendbuf && operands.count > 0 && call.rank() == 0 &&
      !reducing.in_place())
    reject_overlap();
  const Buffer output = call.rank() != 0 || reducing.in_place() ? reducing.output() : Buffer{};
  weft::exclusive_scan(call.team(), reducing.input_for(output), output, reducing.reduction());
}

void reduce_local(Call& call, const Operands& operands) {
  const Reducing reducing{call, operands};
  const Buffer in = reducing.bytes(operands.sendbuf, operands.count, Access::read, "inbuf");
  const Buffer inout = reducing.bytes(operands.recvbuf, operands.count, Access::update, "inoutbuf");
  if (in.size == 0) return;
  if (in.data == inout.data) fail(MPI_ERR_BUFFER, "inbuf and inoutbuf are the same memory");
  const Reduction& reduction = reducing.reduction();
  reduction.kernel(in.data, inout.data, inout.data, in.size / reduction.element_bytes, reduction.context);
}

int reduce_local(const Operands& operands, const char* function = __builtin_FUNCTION()) {
  const auto body = [&] {
    Call call{communicator(MPI_COMM_SELF), nullptr};
    reduce_local(call, operands);
    call.finish();
  };
  return guarded(body, function);
}

}  // namespace

int PMPI_Reduce_local(const void* inbuf, void* inoutbuf, int count, MPI_Datatype datatype, MPI_Op op) {
  return reduce_local({inbuf, inoutbuf, count, datatype, op});
}

int PMPI_Reduce_local_c(const void* inbuf, void* inoutbuf, MPI_Count count, MPI_Datatype datatype, MPI_Op op) {
  return reduce_local({inbuf, inoutbuf, count, datatype, op});
}

int PMPI_Reduce(const void* sendbuf, void* recvbuf, int count, MPI_Datatype datatype, MPI_Op op, int root,
                MPI_Comm comm) {
  return collective(comm, [&](Call& call) { reduce(call, {sendbuf, recvbuf, count, datatype, op}, root); });
}

int PMPI_Reduce_c(const void* sendbuf, void* recvbuf, MPI_Count count, MPI_Datatype datatype, MPI_Op op, int root,
                  MPI_Comm comm) {
  return collective(comm, [&](Call& call) { reduce(call, {sendbuf, recvbuf, count, datatype, op}, root); });
}

int PMPI_Ireduce(const void* sendbuf, void* recvbuf, int count, MPI_Datatype datatype, MPI_Op op, int root,
                 MPI_Comm comm, MPI_Request* request) {
  return collective(comm, request, [&](Call& call) { reduce(call, {sendbuf, recvbuf, count, datatype, op}, root); });
}

int PMPI_Ireduce_c(const void* sendbuf, void* recvbuf, MPI_Count count, MPI_Datatype datatype, MPI_Op op, int root,
                   MPI_Comm comm, MPI_Request* request) {
  return collective(comm, request, [&](Call& call) { reduce(call, {sendbuf, recvbuf, count, datatype, op}, root); });
}

int PMPI_Allreduce(const void* sendbuf, void* recvbuf, int count, MPI_Datatype datatype, MPI_Op op, MPI_Comm comm) {
  return collective(comm, [&](Call& call) { allreduce(call, {sendbuf, recvbuf, count, datatype, op}); });
}

int PMPI_Allreduce_c(const void* sendbuf, void* recvbuf, MPI_Count count, MPI_Datatype datatype, MPI_Op op,
                     MPI_Comm comm) {
  return collective(comm, [&](Call& call) { allreduce(call, {sendbuf, recvbuf, count, datatype, op}); });
}

int PMPI_Iallreduce(const void* sendbuf, void* recvbuf, int count, MPI_Datatype datatype, MPI_Op op, MPI_Comm comm,
                    MPI_Request* request) {
  return collective(comm, request, [&](Call& call) { allreduce(call, {sendbuf, recvbuf, count, datatype, op}); });
}

int PMPI_Iallreduce_c(const void* sendbuf, void* recvbuf, MPI_Count count, MPI_Datatype datatype, MPI_Op op,
                      MPI_Comm comm, MPI_Request* request) {
  return collective(comm, request, [&](Call& call) { allreduce(call, {sendbuf, recvbuf, count, datatype, op}); });
}

int PMPI_Reduce_scatter_block(const void* sendbuf, void* recvbuf, int recvcount, MPI_Datatype datatype, MPI_Op op,
                              MPI_Comm comm) {
  return collective(comm, [&](Call& call) { reduce_scatter_block(call, {sendbuf, recvbuf, recvcount, datatype, op}); });
}

int PMPI_Reduce_scatter_block_c(const void* sendbuf, void* recvbuf, MPI_Count recvcount, MPI_Datatype datatype,
                                MPI_Op op, MPI_Comm comm) {
  return collective(comm, [&](Call& call) { reduce_scatter_block(call, {sendbuf, recvbuf, recvcount, datatype, op}); });
}

int PMPI_Ireduce_scatter_block(const void* sendbuf, void* recvbuf, int recvcount, MPI_Datatype datatype, MPI_Op op,
                               MPI_Comm comm, MPI_Request* request) {
  return collective(comm, request,
                    [&](Call& call) { reduce_scatter_block(call, {sendbuf, recvbuf, recvcount, datatype, op}); });
}

int PMPI_Ireduce_scatter_block_c(const void* sendbuf, void* recvbuf, MPI_Count recvcount, MPI_Datatype datatype,
                                 MPI_Op op, MPI_Comm comm, MPI_Request* request) {
  return collective(comm, request,
                    [&](Call& call) { reduce_scatter_block(call, {sendbuf, recvbuf, recvcount, datatype, op}); });
}

int PMPI_Reduce_scatter(const void* sendbuf, void* recvbuf, const int recvcounts[], MPI_Datatype datatype, MPI_Op op,
                        MPI_Comm comm) {
  return collective(comm, [&](Call& call) { reduce_scatter(call, {sendbuf, recvbuf, 0, datatype, op}, recvcounts); });
}

int PMPI_Reduce_scatter_c(const void* sendbuf, void* recvbuf, const MPI_Count recvcounts[], MPI_Datatype datatype,
                          MPI_Op op, MPI_Comm comm) {
  return collective(comm, [&](Call& call) { reduce_scatter(call, {sendbuf, recvbuf, 0, datatype, op}, recvcounts); });
}

int PMPI_Ireduce_scatter(const void* sendbuf, void* recvbuf, const int recvcounts[], MPI_Datatype datatype, MPI_Op op,
                         MPI_Comm comm, MPI_Request* request) {
  return collective(comm, request,
                    [&](Call& call) { reduce_scatter(call, {sendbuf, recvbuf, 0, datatype, op}, recvcounts); });
}

int PMPI_Ireduce_scatter_c(const void* sendbuf, void* recvbuf, const MPI_Count recvcounts[], MPI_Datatype datatype,
                           MPI_Op op, MPI_Comm comm, MPI_Request* request) {
  return collective(comm, request,
                    [&](Call& call) { reduce_scatter(call, {sendbuf, recvbuf, 0, datatype, op}, recvcounts); });
}

int PMPI_Scan(const void* sendbuf, void* recvbuf, int count, MPI_Datatype datatype, MPI_Op op, MPI_Comm comm) {
  return collective(comm, [&](Call& call) { scan(call, {sendbuf, recvbuf, count, datatype, op}); });
}

int PMPI_Scan_c(const void* sendbuf, void* recvbuf, MPI_Count count, MPI_Datatype datatype, MPI_Op op, MPI_Comm comm) {
  return collective(comm, [&](Call& call) { scan(call, {sendbuf, recvbuf, count, datatype, op}); });
}

int PMPI_Iscan(const void* sendbuf, void* recvbuf, int count, MPI_Datatype datatype, MPI_Op op, MPI_Comm comm,
               MPI_Request* request) {
  return collective(comm, request, [&](Call& call) { scan(call, {sendbuf, recvbuf, count, datatype, op}); });
}

int PMPI_Iscan_c(const void* sendbuf, void* recvbuf, MPI_Count count, MPI_Datatype datatype, MPI_Op op, MPI_Comm comm,
                 MPI_Request* request) {
  return collective(comm, request, [&](Call& call) { scan(call, {sendbuf, recvbuf, count, datatype, op}); });
}

int PMPI_Exscan(const void* sendbuf, void* recvbuf, int count, MPI_Datatype datatype, MPI_Op op, MPI_Comm comm) {
  return collective(comm, [&](Call& call) { exscan(call, {sendbuf, recvbuf, count, datatype, op}); });
}

int PMPI_Exscan_c(const void* sendbuf, void* recvbuf, MPI_Count count, MPI_Datatype datatype, MPI_Op op,
                  MPI_Comm comm) {
  return collective(comm, [&](Call& call) { exscan(call, {sendbuf, recvbuf, count, datatype, op}); });
}

int PMPI_Iexscan(const void* sendbuf, void* recvbuf, int count, MPI_Datatype datatype, MPI_Op op, MPI_Comm comm,
                 MPI_Request* request) {
  return collective(comm, request, [&](Call& call) { exscan(call, {sendbuf, recvbuf, count, datatype, op}); });
}

int PMPI_Iexscan_c(const void* sendbuf, void* recvbuf, MPI_Count count, MPI_Datatype datatype, MPI_Op op, MPI_Comm comm,
                   MPI_Request* request) {
  return collective(comm, request, [&](Call& call) { exscan(call, {sendbuf, recvbuf, count, datatype, op}); });
}
