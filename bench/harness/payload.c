#include "payload.h"

// One workload times these loops, and they should cost it little. Clang's dispatchers run before its sanitizers start.
#if defined(__x86_64__) && !defined(__clang__)
#define WIDE __attribute__((target_clones("avx2", "default")))
#else
#define WIDE
#endif

// Each word differs from its neighbours in every byte, so that a piece copied to the wrong place shows.
static const uint64_t word_step = 0x9e3779b97f4a7c15U;

WIDE void payload_write_whole(char* data, size_t size, uint64_t number) {
  const size_t words = size / sizeof number;
  for (size_t word = 0; word < words; ++word, number += word_step)
    memcpy(data + word * sizeof number, &number, sizeof number);
  for (size_t at = words * sizeof number; at < size; ++at, number >>= 8) data[at] = (char)number;
}

WIDE bool payload_holds_whole(const char* data, size_t size, uint64_t number) {
  const size_t words = size / sizeof number;
  uint64_t wrong_bits = 0;
  for (size_t word = 0; word < words; ++word, number += word_step) {
    uint64_t found;
    memcpy(&found, data + word * sizeof number, sizeof number);
    wrong_bits |= found ^ number;
  }
  for (size_t at = words * sizeof number; at < size; ++at, number >>= 8) wrong_bits |= data[at] != (char)number;
  return wrong_bits == 0;
}
