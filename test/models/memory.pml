// Shared memory with a store buffer for each thread. The model that includes this defines THREADS and WORDS, and
// declares its threads as its only active processes.
//
// A store waits in its thread's buffer, where only that thread sees it. A release leaves the buffer after all earlier
// stores. A relaxed store may overtake those to other words, which x86 never does and Arm may. Loads keep their order.

#define BUFFERED_STORES 3
#define relaxed 0
#define release 1

typedef Store { byte word; byte value; bit order }
typedef Buffer { byte count; Store at[BUFFERED_STORES] }  // The oldest first. Unused places are zero.

byte memory[WORDS];
Buffer buffer[THREADS];
hidden byte place;

// The processes of `drain` come first, one for each thread.
#define me (_pid - THREADS)

#define holds(thread, i, w) (buffer[thread].count > i && buffer[thread].at[i].word == (w))
#define buffers(thread, w) (holds(thread, 0, w) || holds(thread, 1, w) || holds(thread, 2, w))
#define forward(i, w, older) (holds(me, i, w) -> buffer[me].at[i].value : older)
#define load(w) forward(2, w, forward(1, w, forward(0, w, memory[w])))

#define stored(i) buffer[_pid % THREADS].at[i]
#define set_place(i, w, v, o) stored(i).word = w; stored(i).value = v; stored(i).order = o

inline store(w, v, o) {
  d_step {
    buffer[me].count < BUFFERED_STORES;
    set_place(buffer[me].count, w, v, o);
    buffer[me].count++
  }
}

// The guard of a read-modify-write, which then works on `memory` in the same step.
#define may_modify(w, o) (o == release -> buffer[me].count == 0 : !buffers(me, w))

// A buffer may drain at any time, so waiting until it has allows the same runs as flushing it.
inline fence() { buffer[me].count == 0 }

// fence_process and fence_host. Their partner, light_fence, binds only the compiler, and so is nothing here.
inline membarrier(other) { fence(); buffer[other].count == 0 }

#define word_at(i) stored(i).word
#define may_overtake(i) (buffer[_pid].count > i && stored(i).order == relaxed && word_at(i) != word_at(0))

inline commit(i) {
  memory[word_at(i)] = stored(i).value;
  buffer[_pid].count--;
  for (place : i .. buffer[_pid].count - 1) {
    set_place(place, word_at(place + 1), stored(place + 1).value, stored(place + 1).order)
  }
  set_place(buffer[_pid].count, 0, 0, 0)
}

active [THREADS] proctype drain() {
end:
  do
  :: d_step { buffer[_pid].count > 0; commit(0) }
  :: d_step { may_overtake(1); commit(1) }
  :: d_step { may_overtake(2) && word_at(2) != word_at(1); commit(2) }
  od
}
