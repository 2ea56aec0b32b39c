#include <weft/memory.hpp>

#include "shm/arena.hpp"

namespace weft {

void* allocate(std::size_t size_bytes) {
  try {
    return shm::Arena::instance().allocate(size_bytes);
  } catch (const std::system_error&) {
    throw std::bad_alloc{};
  }
}

void deallocate(void* memory) {
  if (memory && !shm::Arena::instance().deallocate(memory))
    detail::fail(Errc::invalid_argument, "the memory is not from weft::allocate, or has been freed already");
}

}  // namespace weft
