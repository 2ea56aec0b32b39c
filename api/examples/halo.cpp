// Heat spreads round a ring of cells. Each thread of each rank has a stretch of it and a worker of its own, and trades
// its edge cells with its two neighbours while it computes the others. Run it as: mpiexec -n 3 halo

#include <array>
#include <future>
#include <iostream>
#include <vector>
#include <weft/weft.hpp>

namespace {

constexpr int threads = 2;
constexpr int cells = 8;  // Of each thread.
constexpr int steps = 100;
constexpr weft::Tag leftward{1};
constexpr weft::Tag rightward{2};

/// Returns the last temperature of this thread's first cell.
double diffuse(const weft::Context& context, int thread) {
  const weft::Worker worker{context, {.index = thread}};
  const int stretches = context.size() * threads;
  const int mine = context.rank() * threads + thread;
  const auto owner = [&](int stretch) { return worker.peer(stretch % stretches / threads, stretch % threads); };
  const weft::Endpoint left = owner(mine + stretches - 1);
  const weft::Endpoint right = owner(mine + 1);

  std::vector<double> now(cells + 2);  // The first and the last are the neighbours' cells.
  std::vector<double> next(cells + 2);
  if (mine == 0) now[1] = 1000;
  const auto update = [&](int cell) { next[cell] = (now[cell - 1] + 2 * now[cell] + now[cell + 1]) / 4; };

  for (int step = 0; step < steps; ++step) {
    std::array halo{worker.receive(weft::one(now.front()), rightward, {.from = left}),
                    worker.receive(weft::one(now.back()), leftward, {.from = right}),
                    left.send(weft::one(now[1]), leftward), right.send(weft::one(now[cells]), rightward)};
    for (int cell = 2; cell < cells; ++cell) update(cell);
    weft::wait_all(halo);
    update(1);
    update(cells);
    now.swap(next);
  }
  return now[1];
}

}  // namespace

int main() try {
  const weft::Context context;
  std::array<std::future<double>, threads> results;
  for (int thread = 0; thread < threads; ++thread)
    results[thread] = std::async(std::launch::async, diffuse, std::cref(context), thread);
  for (int thread = 0; thread < threads; ++thread) {
    const double temperature = results[thread].get();
    if (context.rank() == 0) std::cout << "cell " << thread * cells << ": " << temperature << '\n';
  }
} catch (const std::exception& error) {
  std::cerr << "halo: " << error.what() << '\n';
  return 1;
}
