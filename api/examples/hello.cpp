// Every rank greets rank 0. Run it as: mpiexec -n 3 hello

#include <iostream>
#include <string>
#include <weft/weft.hpp>

int main() try {
  constexpr weft::Tag greeting{1};
  const weft::Context context;
  const weft::Worker worker{context};

  const weft::Endpoint first = worker.peer(0);
  const std::string mine = "hello from rank " + std::to_string(context.rank());
  weft::Request sent = first.send(mine, greeting);
  if (context.rank() == 0) {
    for (int rank = 0; rank < context.size(); ++rank)
      std::cout << worker.receive<std::string>(greeting, {.from = rank}).wait().data << '\n';
  }
  sent.wait();
} catch (const std::exception& error) {
  std::cerr << "hello: " << error.what() << '\n';
  return 1;
}
