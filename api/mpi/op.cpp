#include "api/mpi/op.hpp"

#include <algorithm>
#include <climits>
#include <cstring>
#include <variant>

#include "twins/op.inc"

namespace weft::mpi {

namespace {

template <class... Kinds>
constexpr unsigned set_of(Kinds... kinds) noexcept {
  return (0U | ... | (1U << static_cast<unsigned>(kinds)));
}

struct PredefinedOp {
  const char* name;
  Op op;
  unsigned kinds;  ///< The kinds of datatype for which the standard defines it.
};

PredefinedOp predefined(MPI_Op op) {
  using enum Kind;
  constexpr unsigned ordered = set_of(c_integer, fortran_integer, real);
  constexpr unsigned bitwise = set_of(c_integer, fortran_integer, byte);
  if (op == MPI_SUM) return {"MPI_SUM", Op::sum, ordered | set_of(complex)};
  if (op == MPI_MAX) return {"MPI_MAX", Op::max, ordered};
  if (op == MPI_MIN) return {"MPI_MIN", Op::min, ordered};
  if (op == MPI_PROD) return {"MPI_PROD", Op::product, ordered | set_of(complex)};
  if (op == MPI_BAND) return {"MPI_BAND", Op::bit_and, bitwise};
  if (op == MPI_BOR) return {"MPI_BOR", Op::bit_or, bitwise};
  if (op == MPI_BXOR) return {"MPI_BXOR", Op::bit_xor, bitwise};
  if (op == MPI_LAND) return {"MPI_LAND", Op::logical_and, set_of(c_integer, logical)};
  if (op == MPI_LOR) return {"MPI_LOR", Op::logical_or, set_of(c_integer, logical)};
  if (op == MPI_LXOR) return {"MPI_LXOR", Op::logical_xor, set_of(c_integer, logical)};
  if (op == MPI_MINLOC) return {"MPI_MINLOC", Op::min_location, set_of(pair)};
  if (op == MPI_MAXLOC) return {"MPI_MAXLOC", Op::max_location, set_of(pair)};
  if (op == MPI_REPLACE || op == MPI_NO_OP) fail(MPI_ERR_OP, "op is only for one-sided calls");
  reject_handle(MPI_ERR_OP, "op", op, MPI_OP_NULL, "MPI_OP_NULL");
}

struct UserOp {
  std::variant<MPI_User_function*, MPI_User_function_c*> function;
  bool commutes;
};

constinit HandleTable<MPI_Op, UserOp> user_ops;

/// Gives a program's function what it expects: operands laid out as their datatype says, and the result in place of the
/// right one. The order of the operands is kept even if it commutes, so that all ranks compute the same bits.
class UserKernel {
 public:
  UserKernel(const UserOp& op, const Datatype& type, MPI_Count count)
      : op_{op},
        type_{type.reference()},
        packed_{type.layout.is_contiguous(2) && type.layout.true_bounds().lower == 0} {
    const Layout& layout = type.layout;
    const auto element_bytes = std::max<std::size_t>({1, layout.size(), std::size_t(std::abs(layout.extent()))});
    batch_ = std::max<std::size_t>(1, std::min<std::size_t>(batch_bytes / element_bytes, count));
    // A function may well copy whole structs, so there is room for the bounds as well as for the data.
    const Bounds data = layout.true_bounds(batch_);
    const std::ptrdiff_t last = layout.extent() * static_cast<std::ptrdiff_t>(batch_ - 1);
    const auto [lower, upper] = std::minmax({data.lower, data.upper, layout.bounds().lower, layout.bounds().upper,
                                             layout.bounds().lower + last, layout.bounds().upper + last});
    lower_ = lower & -alignment;
    room_bytes_ = (upper - lower_ + alignment - 1) & -alignment;
    room_ = std::make_unique_for_overwrite<std::byte[]>(room_bytes_ * (packed_ ? 1 : 2));
  }

  static void run(const void* left, const void* right, void* out, std::size_t count, const void* context) {
    const auto& self = *static_cast<const UserKernel*>(context);
    const std::size_t element_bytes = self.type_->layout.size();
    const std::size_t batch = self.packed_ && out != left ? INT_MAX : self.batch_;
    for (std::size_t first = 0; first < count; first += batch) {
      const std::size_t offset = first * element_bytes;
      const std::size_t some = std::min(batch, count - first);
      self.combine(static_cast<const std::byte*>(left) + offset, static_cast<const std::byte*>(right) + offset,
                   {static_cast<std::byte*>(out) + offset, some * element_bytes}, some);
    }
  }

 private:
  static constexpr std::size_t batch_bytes = 64 << 10;
  static constexpr std::ptrdiff_t alignment = alignof(std::max_align_t);

  void combine(const void* left, const void* right, Buffer out, std::size_t count) const {
    if (packed_) {
      void* inout = out.data == left ? room_.get() : out.data;
      if (inout != right) std::memcpy(inout, right, out.size);
      call(left, inout, count);
      if (inout != out.data) std::memcpy(out.data, inout, out.size);
      return;
    }
    auto* in = reinterpret_cast<void*>(bits(room_.get()) - lower_);
    auto* inout = reinterpret_cast<void*>(bits(in) + room_bytes_);
    type_->layout.unpack(in, {left, out.size});
    type_->layout.unpack(inout, {right, out.size});
    call(in, inout, count);
    type_->layout.pack(inout, out);
  }

  void call(const void* in, void* inout, std::size_t count) const {
    const auto with = [&]<class Count>(void (*function)(void*, void*, Count*, MPI_Datatype*)) {
      auto length = static_cast<Count>(count);
      MPI_Datatype handle = type_->handle;
      function(const_cast<void*>(in), inout, &length, &handle);
    };
    std::visit(with, op_.function);
  }

  UserOp op_;  // A copy, as the program may free the operation while a request still uses it.
  DatatypeReference type_;
  bool packed_;  // Its elements lie in memory just as they travel.
  std::size_t batch_;
  std::ptrdiff_t lower_;
  std::size_t room_bytes_;
  std::unique_ptr<std::byte[]> room_;
};

template <class Function>
int create(Function* user_fn, int commute, MPI_Op* op, const char* function = __builtin_FUNCTION()) {
  const auto body = [&] {
    required(op, "op") = MPI_OP_NULL;
    required(user_fn, "user_fn");
    *op = user_ops.add(std::make_unique<UserOp>(UserOp{user_fn, commute != 0}));
  };
  return guarded(body, function);
}

}  // namespace

Operator operator_for(MPI_Op op, MPI_Datatype datatype, MPI_Count count) {
  const Datatype& type = datatype_of(datatype);
  if (const UserOp* own = user_ops.find(op)) {
    auto kernel = std::make_shared<UserKernel>(*own, type, std::max<MPI_Count>(count, 0));
    const Reduction reduction{UserKernel::run, std::max<std::size_t>(1, type.layout.size()), kernel.get()};
    return {reduction, false, std::move(kernel)};
  }
  const PredefinedOp known = predefined(op);
  // The standard has predefined operations only on predefined types. One that repeats such a type works here too.
  const Datatype* basic =
      type.is_predefined() || !type.basic || plain_size(type.basic->handle) == 0 ? &type : type.basic;
  if (!(known.kinds & set_of(basic->kind)))
    fail(MPI_ERR_OP, "op is {}, which is not defined for {}", known.name, basic->name);
  const std::optional<Reduction> found = Reduction::find(known.op, basic->element);
  if (!found) fail(MPI_ERR_UNSUPPORTED_OPERATION, "datatype is {}, which Weft cannot reduce", basic->name);
  if (auto* place = known_kernel(op, datatype)) place->store(found->kernel, std::memory_order_relaxed);
  return {*found, found->element_bytes != basic->layout.size()};
}

}  // namespace weft::mpi

using namespace weft::mpi;

int PMPI_Op_create(MPI_User_function* user_fn, int commute, MPI_Op* op) { return create(user_fn, commute, op); }

int PMPI_Op_create_c(MPI_User_function_c* user_fn, int commute, MPI_Op* op) { return create(user_fn, commute, op); }

int PMPI_Op_free(MPI_Op* op) {
  return guarded([&] {
    if (!user_ops.find(required(op, "op"))) fail(MPI_ERR_OP, "op is {}, which is predefined", predefined(*op).name);
    user_ops.remove(std::exchange(*op, MPI_OP_NULL));
  });
}

int PMPI_Op_commutative(MPI_Op op, int* commute) {
  return guarded([&] {
    const UserOp* own = user_ops.find(op);
    const bool one_sided = op == MPI_REPLACE || op == MPI_NO_OP;
    if (!own && !one_sided) predefined(op);
    required(commute, "commute") = own ? own->commutes : !one_sided;
  });
}
