// One ring in shared memory, with a writer and a reader that may each go to sleep at any time. Every record must
// arrive once and in order, and nobody may sleep for ever. Each inline has the name of its function in shm/ring.hpp,
// channel.cpp, receiving.cpp or port.cpp, and `nap` stands for Nap::take in core/wait/waiting.cpp.
//
// A record is one word. Where the code counts frames or polls to decide, the model takes both ways.
//
// WITHOUT_PARKING_FENCE: invalid end state
// WITHOUT_LOOK_AFTER_PARKING: invalid end state
// WITHOUT_HEAVY_ROOM_FENCE: invalid end state
// WITHOUT_READERS_ROOM_FENCE: invalid end state
// WITHOUT_LOOK_FOR_ROOM: invalid end state
// WITHOUT_BELL_CHECK: invalid end state
// WITHOUT_PUBLISHING_RELEASE: assertion violated in_order

#define RING_WORDS 3
#define OWED_WORDS 2
#define RECORDS 4
#define SKIP 255

// The words of the Lane. The ring comes first.
#define HEAD RING_WORDS
#define HOT (RING_WORDS + 1)
#define WANTS_ROOM (RING_WORDS + 2)
#define WORDS (RING_WORDS + 3)

#define WRITER 0
#define READER 1
#define THREADS 2
#define peer (1 - me)

#include "memory.pml"

// Each port's bell and eventfd. Only read-modify-writes and system calls change them.
bool rung[THREADS];
bool asleep[THREADS];
bool signalled[THREADS];

// The writer chooses it before its first step, and the reader waits for that.
bool may_go_hot;
bool opened;

inline ring_bell() {
  atomic { fence(); must_signal = asleep[peer] && !rung[peer]; rung[peer] = true }
  if
  :: d_step { must_signal; signalled[peer] = true; must_signal = false }
  :: else
  fi
}

// The end of ShmPort::arm, the sleep, and ShmPort::disarm.
inline sleep_unless(pending) {
#ifdef WITHOUT_BELL_CHECK
  atomic { fence(); asleep[me] = true; idle = !pending }
#else
  atomic { fence(); asleep[me] = true; idle = !rung[me] && !pending }
#endif
  (!idle || signalled[me]);
  d_step { asleep[me] = false; idle = false }
}

inline announce() {
  if
  :: !load(HOT) -> ring_bell()
  :: else
  fi
}

#define fits (next < limit)
#define least(a, b) ((a) < (b) -> (a) : (b))

inline make_room() {
  head = load(HEAD);
  if
  :: next + 2 > RING_WORDS && lap_start + 1 <= head ->
     store(0, 0, relaxed);
     store(next, SKIP, release);
     d_step { next = 0; lap_start = lap_start + RING_WORDS }
  :: else
  fi;
  limit = least(RING_WORDS, head + RING_WORDS - lap_start) - 1
}

inline publish() {
  store(next + 1, 0, relaxed);
#ifdef WITHOUT_PUBLISHING_RELEASE
  store(next, sent + 1, relaxed);
#else
  store(next, sent + 1, release);
#endif
  d_step { next++; sent++ }
}

inline refuse() {
  if
  :: announced != lap_start + next -> announced = lap_start + next; announce()
  :: else
  fi
}

inline await_room() {
  store(WANTS_ROOM, 1, relaxed);
  fence();
#ifndef WITHOUT_HEAVY_ROOM_FENCE
  if
  :: may_go_hot -> membarrier(READER)
  :: else
  fi;
#endif
#ifndef WITHOUT_LOOK_FOR_ROOM
  d_step { moved = load(HEAD) != head; head = load(HEAD) }
#endif
}

active proctype writer() {
  byte sent, next, lap_start, head, announced;
  byte limit = RING_WORDS - 1;
  bool must_signal, idle, moved;

  atomic {
    if
    :: may_go_hot = true
    :: skip
    fi;
    opened = true
  }
  do
  :: sent == RECORDS -> break
  :: else ->
     if
     :: fits
     :: else -> make_room()
     fi;
     if
     :: fits -> publish(); announce()
     :: else ->
        refuse();
        if
        :: atomic { fence(); rung[me] = false }  // ShmPort::poll
        :: signalled[me] = false;                // nap
           await_room();
           if
           :: d_step { moved; moved = false }
           :: else -> sleep_unless(false)
           fi
        fi
     fi
  od
}

#define has_frames (load(next) != 0)

inline release_room() {
  released = lap_start + next;
  store(HEAD, released, release);
#ifndef WITHOUT_READERS_ROOM_FENCE
  (may_go_hot || buffer[me].count == 0);
#endif
  if
  :: load(WANTS_ROOM) ->
     d_step { may_modify(WANTS_ROOM, relaxed); memory[WANTS_ROOM] = 0 }
     ring_bell()
  :: else
  fi
}

inline receive_record() {
  d_step {
    has_frames;
    if
    :: load(next) == SKIP -> next = 0; lap_start = lap_start + RING_WORDS
    :: else -> in_order = load(next) == received + 1; assert(in_order); received++; next++
    fi
  }
}

// A batch may end before the ring is empty.
inline receive_ring() {
  receive_record();
  do
  :: receive_record()
  :: break
  od;
  if
  :: lap_start + next - released >= OWED_WORDS -> release_room()
  :: else
  fi
}

inline serve() {
  if
  :: !hot && has_frames ->
     receive_ring();
     if
     :: may_go_hot -> hot = true; store(HOT, 1, relaxed)
     :: pending = has_frames
     fi
  :: else
  fi
}

inline poll() {
  if
  :: hot && has_frames -> receive_ring()
  :: else
  fi;
  if
  :: rung[me] -> atomic { fence(); rung[me] = false; pending = false }; serve()
  :: !rung[me] && pending -> pending = false; serve()
  :: else
  fi
}

inline start_epoch() {
  if
  :: hot ->
     hot = false;
     store(HOT, 0, relaxed);
#ifdef WITHOUT_PARKING_FENCE
     fence();
#else
     membarrier(WRITER);
#endif
#ifndef WITHOUT_LOOK_AFTER_PARKING
     pending = pending || has_frames
#endif
  :: else
  fi
}

active proctype reader() {
  byte received, next, lap_start, released;
  bool pending = true;  // ShmPort::add
  bool in_order = true;
  bool hot, must_signal, idle;

  opened;
  do
  :: received == RECORDS -> break
  :: received < RECORDS -> poll()
  :: received < RECORDS && hot -> start_epoch()
  :: received < RECORDS ->  // nap
     signalled[me] = false;
     if
     :: pending || (hot && has_frames)
     :: else -> start_epoch(); sleep_unless(pending)
     fi
  od
}
