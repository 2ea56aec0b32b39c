// The gate of one worker, with two application threads that come and go for ever, and the service thread. At most one
// may be inside, it must see all that the last one wrote, and no evictor may sleep for ever. Each inline has the name
// of its function in core/thread/gate.hpp or gate.cpp, and `hold` stands for Hold in core/worker/sleeping.hpp.
//
// A thread may stop between any two steps, and so be an ex-owner that has lost its core. Where the code counts spins
// or streaks to decide, the model takes both ways.
//
// WITHOUT_EVICTION_FENCE: assertion violated exclusive
// WITHOUT_VISIT_FENCE: assertion violated exclusive
// WITHOUT_HANDING_BACK: assertion violated exclusive
// WITHOUT_OWN_MARKS: assertion violated exclusive
// WITHOUT_SLEEP_FENCE: invalid end state
// WITHOUT_LEAVING_RELEASE: assertion violated exclusive
// WITHOUT_DISOWNING_RELEASE: assertion violated exclusive

#define THREADS 3
#define record(thread) ((thread) + 1)  // As a value of OWNER, where 0 is null.

#define OWNER 0
#define WORKER 1  // All that the gate guards.
#ifdef WITHOUT_OWN_MARKS
#define INSIDE(thread) 2
#else
#define INSIDE(thread) (2 + (thread))
#endif
#define WORDS 4

#include "memory.pml"

bool locked;
bool biased;  // Guarded by the mutex.
byte entered;
bool exclusive = true;

// Only read-modify-writes change these two of ThreadRecord. An evictor holds the mutex, so there is at most one, and
// `departed` says whether the futex has changed since it last looked.
bool evictors[2];
bool departed[2];

#define unseen(thread) (me != thread && buffers(thread, WORKER))

inline use_worker() {
  d_step {
    exclusive = entered == 0 && !unseen(0) && !unseen(1) && !unseen(2);
    assert(exclusive);
    entered++
  }
  atomic { store(WORKER, 0, relaxed); entered-- }
}

inline leave() {
#ifdef WITHOUT_LEAVING_RELEASE
  store(INSIDE(me), false, relaxed);
#else
  store(INSIDE(me), false, release);
#endif
  if
  :: evictors[me] -> atomic { fence(); departed[me] = evictors[me] }  // wake_evictors
  :: else
  fi
}

#define evicted (owner - 1)
#define gone (!load(INSIDE(evicted)))

inline evict() {
#ifndef WITHOUT_EVICTION_FENCE
  membarrier(evicted);
#endif
  if
  :: gone
  :: !gone ->
     evictors[evicted] = true;
#ifndef WITHOUT_SLEEP_FENCE
     membarrier(evicted);
#endif
     do
     :: departed[evicted] = false;
        if
        :: gone -> break
        :: else -> departed[evicted]
        fi
     od;
     atomic { evictors[evicted] = false; departed[evicted] = false }
  fi
}

inline take_owner() {
  d_step { may_modify(OWNER, relaxed); owner = memory[OWNER]; memory[OWNER] = 0 }
}

inline lock_mutex() { d_step { !locked; locked = true } }
inline unlock_mutex() { atomic { fence(); locked = false; owner = 0 } }

inline lock() {
  lock_mutex();
  if
  :: d_step { biased; biased = false }
     take_owner();
     if
     :: owner != 0 && owner != record(me) -> evict()
     :: else
     fi
  :: else
  fi
}

inline unlock() {
  if
  :: atomic { biased = true; store(OWNER, record(me), relaxed) }
  :: skip
  fi;
  unlock_mutex()
}

inline hold() {
  store(INSIDE(me), true, release);  // knock
  if
  :: load(OWNER) == record(me) -> use_worker(); leave()
  :: else -> leave(); lock(); use_worker(); unlock()
  fi
}

inline disown() {
  load(OWNER) == record(me);
  d_step {
#ifdef WITHOUT_DISOWNING_RELEASE
    may_modify(OWNER, relaxed);
#else
    may_modify(OWNER, release);
#endif
    memory[OWNER] = (memory[OWNER] == record(me) -> 0 : memory[OWNER])
  }
}

active [2] proctype application() {
  byte owner;
  do
  :: hold()
  :: disown()
  :: break
  od
}

// Gate::try_visit, and Gate::unlock(false).
active proctype service() {
  byte owner;
  do
  :: lock_mutex();
     take_owner();
#ifndef WITHOUT_VISIT_FENCE
     if
     :: owner != 0 -> membarrier(evicted)
     :: else
     fi;
#endif
     if
     :: owner != 0 && !gone ->
#ifndef WITHOUT_HANDING_BACK
        store(OWNER, owner, relaxed)
#endif
     :: else -> biased = false; use_worker()
     fi;
     unlock_mutex()
  :: break
  od
}
