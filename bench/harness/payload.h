// The contents of messages, for C and C++. A message is made from a number, and checked against the same number.
// Writing and reading all of a long message would take longer than moving it, so timed loops use only its two ends.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#ifdef __cplusplus
extern "C" {
#endif

void payload_write_whole(char* data, size_t size, uint64_t number);
bool payload_holds_whole(const char* data, size_t size, uint64_t number);

#ifdef __cplusplus
}
#endif

/// Tells apart the messages of different senders or threads, in the low bits too, which are all that a tiny one has.
static inline uint64_t payload_number(uint64_t sequence, int stream) {
  return sequence + (uint64_t)(stream + 1) * 0x0001000100010025U;
}

static inline void payload_write(char* data, size_t size, uint64_t number, bool whole) {
  if (__builtin_expect(whole || size < sizeof number, 0)) {
    payload_write_whole(data, size, number);
    return;
  }
  memcpy(data, &number, sizeof number);
  if (size >= 2 * sizeof number) memcpy(data + size - sizeof number, &number, sizeof number);
}

static inline bool payload_holds(const char* data, size_t size, uint64_t number, bool whole) {
  if (__builtin_expect(whole || size < sizeof number, 0)) return payload_holds_whole(data, size, number);
  return memcmp(data, &number, sizeof number) == 0 &&
         (size < 2 * sizeof number || memcmp(data + size - sizeof number, &number, sizeof number) == 0);
}
