// Cartesian topologies. Ranks run through the last dimension fastest, and are never reordered.

#include <climits>
#include <span>

#include "api/mpi/making.hpp"
#include "twins/cartesian.inc"

namespace weft::mpi {

struct Grid {
  struct Axis {
    int size;
    bool periodic;

    /// A coordinate brought into range, or MPI_PROC_NULL if it falls off an end.
    [[nodiscard]] int wrap(long long coordinate) const noexcept {
      if (periodic) return static_cast<int>(((coordinate % size) + size) % size);
      return coordinate >= 0 && coordinate < size ? static_cast<int>(coordinate) : MPI_PROC_NULL;
    }
  };

  std::vector<Axis> axes;

  [[nodiscard]] std::vector<int> coordinates(int rank) const {
    std::vector<int> point(axes.size());
    for (std::size_t axis = axes.size(); axis-- > 0; rank /= axes[axis].size) point[axis] = rank % axes[axis].size;
    return point;
  }

  [[nodiscard]] int rank_at(const std::vector<int>& point) const noexcept {
    int rank = 0;
    for (std::size_t axis = 0; axis < axes.size(); ++axis) rank = (rank * axes[axis].size) + point[axis];
    return rank;
  }

  /// An array argument with an element for each dimension.
  template <class T>
  std::span<T> array(T* elements, const char* name) const {
    if (!axes.empty()) required(elements, name);
    return {elements, axes.size()};
  }

  void check_room(int maxdims) const {
    if (maxdims < std::ssize(axes))
      fail(MPI_ERR_ARG, "maxdims is {}, but the topology has {} dimensions", maxdims, axes.size());
  }
};

namespace {

const Grid& grid_of(MPI_Comm comm) {
  const auto& grid = communicator_object(comm).grid;
  if (!grid) fail(MPI_ERR_TOPOLOGY, "comm has no Cartesian topology");
  return *grid;
}

MPI_Comm split_onto(Grid grid, const Communicator& parent, std::optional<int> color) {
  auto shared = std::make_shared<const Grid>(std::move(grid));
  const MPI_Comm made = split_communicator(parent, color, 0);
  if (made != MPI_COMM_NULL) communicator_object(made).grid = std::move(shared);
  return made;
}

void check_ndims(int ndims) {
  if (ndims < 0) fail(MPI_ERR_DIMS, "ndims is {}, which is negative", ndims);
}

/// Factors a number so that the largest and the smallest factor are closest, and then the smaller ones are largest.
class Balancer {
 public:
  Balancer(int product, std::size_t count) : count_{count} {
    for (int divisor = 1; divisor <= product / divisor; ++divisor) {
      if (product % divisor != 0) continue;
      divisors_.push_back(divisor);
      if (divisor != product / divisor) divisors_.push_back(product / divisor);
    }
    std::ranges::sort(divisors_);
    extend(product);
    best_.resize(count, 1);
  }

  /// The largest first.
  [[nodiscard]] const std::vector<int>& factors() const noexcept { return best_; }

 private:
  /// Stops counting once it is past every `int`.
  static long long power(int base, std::size_t exponent) noexcept {
    long long result = 1;
    for (; exponent > 0 && base > 1 && result <= INT_MAX; --exponent) result *= base;
    return result;
  }

  /// The factors that are left out are 1.
  [[nodiscard]] bool wins_tie() const noexcept {
    if (chosen_.size() != best_.size()) return chosen_.size() > best_.size();
    return std::lexicographical_compare(best_.rbegin(), best_.rend(), chosen_.rbegin(), chosen_.rend());
  }

  void extend(int rest) {
    const std::size_t left = count_ - chosen_.size();
    if (rest == 1) {
      const int spread = chosen_.empty() ? 0 : chosen_.front() - (left > 0 ? 1 : chosen_.back());
      if (spread < best_spread_ || (spread == best_spread_ && wins_tie())) best_ = chosen_;
      best_spread_ = std::min(best_spread_, spread);
      return;
    }
    for (const int factor : divisors_) {
      if (!chosen_.empty() && factor > chosen_.back()) return;
      if (rest % factor != 0 || power(factor, left) < rest) continue;
      // To do as well, every factor that follows must be at least this, and a larger choice here only makes that
      // harder.
      const int least = (chosen_.empty() ? factor : chosen_.front()) - best_spread_;
      if (power(least, left - 1) > rest / factor) return;
      chosen_.push_back(factor);
      extend(rest / factor);
      chosen_.pop_back();
    }
  }

  std::size_t count_;
  std::vector<int> divisors_;
  std::vector<int> chosen_;
  std::vector<int> best_;
  int best_spread_ = INT_MAX;
};

}  // namespace

}  // namespace weft::mpi

using namespace weft::mpi;

int PMPI_Dims_create(int nnodes, int ndims, int dims[]) {
  return guarded([&] {
    if (nnodes < 1) fail(MPI_ERR_ARG, "nnodes is {}, which is not positive", nnodes);
    check_ndims(ndims);
    if (ndims > 0) required(dims, "dims");
    int rest = nnodes;
    std::vector<int*> open;
    for (int axis = 0; axis < ndims; ++axis) {
      const int size = dims[axis];
      if (size < 0) fail(MPI_ERR_DIMS, "dims[{}] is {}, which is negative", axis, size);
      if (size > 0 && rest % size != 0)
        fail(MPI_ERR_DIMS, "dims[{}] is {}, so the given sizes do not divide nnodes, {}", axis, size, nnodes);
      size == 0 ? open.push_back(&dims[axis]) : void(rest /= size);
    }
    if (open.empty() && rest != 1) fail(MPI_ERR_DIMS, "dims has no 0, and its product is not nnodes, {}", nnodes);
    const Balancer balanced{rest, open.size()};
    for (std::size_t index = 0; index < open.size(); ++index) *open[index] = balanced.factors()[index];
  });
}

int PMPI_Cart_create(MPI_Comm comm_old, int ndims, const int dims[], const int periods[], int, MPI_Comm* comm_cart) {
  return guarded(comm_old, [&] {
    required(comm_cart, "comm_cart") = MPI_COMM_NULL;
    const Communicator& parent = intracommunicator(comm_old, "comm_old");
    check_ndims(ndims);
    Grid grid;
    long long points = 1;
    for (int axis = 0; axis < ndims; ++axis) {
      const int size = (&required(dims, "dims"))[axis];
      if (size < 1) fail(MPI_ERR_DIMS, "dims[{}] is {}, which is not positive", axis, size);
      points *= size;
      if (points > parent.group.size())
        fail(MPI_ERR_ARG, "dims describes a grid larger than comm_old, of {} processes", parent.group.size());
      grid.axes.push_back({size, (&required(periods, "periods"))[axis] != 0});
    }
    *comm_cart = split_onto(std::move(grid), parent, parent.group.rank() < points ? std::optional{0} : std::nullopt);
  });
}

int PMPI_Cart_sub(MPI_Comm comm, const int remain_dims[], MPI_Comm* newcomm) {
  return guarded(comm, [&] {
    required(newcomm, "newcomm") = MPI_COMM_NULL;
    const Grid& grid = grid_of(comm);
    const Communicator& parent = communicator(comm);
    const auto remains = grid.array(remain_dims, "remain_dims");
    Grid part;
    std::vector<int> origin = grid.coordinates(parent.group.rank());
    for (std::size_t axis = 0; axis < remains.size(); ++axis) {
      if (!remains[axis]) continue;
      part.axes.push_back(grid.axes[axis]);
      origin[axis] = 0;
    }
    *newcomm = split_onto(std::move(part), parent, grid.rank_at(origin));
  });
}

int PMPI_Topo_test(MPI_Comm comm, int* status) {
  return guarded(comm, [&] { required(status, "status") = communicator_object(comm).grid ? MPI_CART : MPI_UNDEFINED; });
}

int PMPI_Cartdim_get(MPI_Comm comm, int* ndims) {
  return guarded(comm, [&] { required(ndims, "ndims") = static_cast<int>(grid_of(comm).axes.size()); });
}

int PMPI_Cart_get(MPI_Comm comm, int maxdims, int dims[], int periods[], int coords[]) {
  return guarded(comm, [&] {
    const Grid& grid = grid_of(comm);
    grid.check_room(maxdims);
    std::ranges::transform(grid.axes, grid.array(dims, "dims").begin(), &Grid::Axis::size);
    std::ranges::transform(grid.axes, grid.array(periods, "periods").begin(), &Grid::Axis::periodic);
    std::ranges::copy(grid.coordinates(communicator(comm).group.rank()), grid.array(coords, "coords").begin());
  });
}

int PMPI_Cart_coords(MPI_Comm comm, int rank, int maxdims, int coords[]) {
  return guarded(comm, [&] {
    const Grid& grid = grid_of(comm);
    check_member(communicator(comm).group, rank, "rank");
    grid.check_room(maxdims);
    std::ranges::copy(grid.coordinates(rank), grid.array(coords, "coords").begin());
  });
}

int PMPI_Cart_rank(MPI_Comm comm, const int coords[], int* rank) {
  return guarded(comm, [&] {
    const Grid& grid = grid_of(comm);
    std::vector<int> point;
    for (const int given : grid.array(coords, "coords")) {
      const Grid::Axis& axis = grid.axes[point.size()];
      if (axis.wrap(given) == MPI_PROC_NULL)
        fail(MPI_ERR_ARG, "coords[{}] is {}, but that dimension runs from 0 to {} and is not periodic", point.size(),
             given, axis.size - 1);
      point.push_back(axis.wrap(given));
    }
    required(rank, "rank") = grid.rank_at(point);
  });
}

int PMPI_Cart_shift(MPI_Comm comm, int direction, int disp, int* rank_source, int* rank_dest) {
  return guarded(comm, [&] {
    const Grid& grid = grid_of(comm);
    if (direction < 0 || direction >= std::ssize(grid.axes))
      fail(grid.axes.empty() ? MPI_ERR_TOPOLOGY : MPI_ERR_ARG, "direction is {}, but the topology has {} dimensions",
           direction, grid.axes.size());
    const auto neighbour = [&](long long distance) {
      std::vector<int> point = grid.coordinates(communicator(comm).group.rank());
      point[direction] = grid.axes[direction].wrap(point[direction] + distance);
      return point[direction] == MPI_PROC_NULL ? MPI_PROC_NULL : grid.rank_at(point);
    };
    required(rank_source, "rank_source") = neighbour(-static_cast<long long>(disp));
    required(rank_dest, "rank_dest") = neighbour(disp);
  });
}
