// Two processes that may dial each other at once, send letters, leave in good order or die. Each inline has the name
// of its function in core/service/peers.cpp, and each handler is one step, as one service thread runs them all. The
// two are ranks of a job, or else guests of each other: a client and a server, which start with a link, or processes
// of two jobs, which do not.
//
// It checks that exactly one link survives, that no letter is lost, doubled or overtaken, that nobody waits for ever,
// and that only a death is taken for one.
//
// WITHOUT_TIE_BREAK: assertion violated truly_dead
// WITHOUT_KEEPING_RIVAL: assertion violated truly_unreachable
// WITHOUT_WAITING: assertion violated settled
// WITHOUT_GOODBYE: assertion violated truly_dead
// WITHOUT_FINISH: assertion violated truly_dead
// WITHOUT_DISMISSAL: assertion violated truly_unreachable

#define LETTERS 2
#define NONE 2

// A process's number is its id, and a link's number is that of its dialler.
#define me _pid
#define other (1 - _pid)

mtype = { unknown, looking_up, dialling, up, parted, gone, hello, welcome, letter, goodbye };

// A ControlLink's end. After `finish` the far end gets all that was sent, and after `close` perhaps only a first part.
mtype = { unused, open, finishing, finished, closed };
#define end_of(process, link) ends[2 * (process) + (link)]
#define sent_to(process, link) queues[2 * (process) + (link)]
mtype ends[4] = unused;
chan queues[4] = [LETTERS + 2] of { mtype, byte };

typedef Process {
  mtype state = unknown;
  byte link = NONE;
  byte rival = NONE;
  byte forwarded;  // Letters are numbered from 1, and those after `sent` are in Peer::waiting.
  byte sent;
  byte received;
  bool leaving;
  bool dead
}
Process process[2];
#define self process[me]

bool guests;
bool started;
bool dial_failed;  // For a cause that is not the callee's, such as a firewall.

bool in_order = true;
bool truly_dead = true;
bool truly_unreachable = true;
bool settled = true;

inline put(kind, number) { sent_to(other, self.link)!kind, number }

inline drop(which) {
  if
  :: which != NONE -> end_of(me, which) = closed; which = NONE
  :: else
  fi
}

inline lose() { self.state = gone; drop(self.link); drop(self.rival) }

inline send_waiting() {
  do
  :: self.sent < self.forwarded -> self.sent++; put(letter, self.sent)
  :: else -> break
  od
}

inline come_up() { self.state = up; drop(self.rival); send_waiting() }

inline welcome_caller() {
  self.rival = NONE;
  drop(self.link);
  self.link = other;
  put(welcome, 0);
  come_up()
}

inline forward() {
  self.forwarded++;
  if
  :: self.state == unknown -> self.state = looking_up  // contact
  :: self.state == up -> send_waiting()
#ifdef WITHOUT_WAITING
  :: self.state == dialling -> send_waiting()
#endif
  :: else
  fi
}

inline dial() {
  self.state = dialling;
  self.link = me;
  end_of(me, me) = open;
  put(hello, 0)
}

inline dismiss() {
#ifdef WITHOUT_DISMISSAL
  end_of(me, other) = closed
#else
  sent_to(other, other)!goodbye, 0;
  end_of(me, other) = finished
#endif
}

inline on_hello() {
  end_of(me, other) = open;
  if
  :: guests && (self.state == parted || self.state == gone) -> dismiss()
  :: self.leaving || self.state == up || (!guests && self.state == gone) -> end_of(me, other) = closed
  :: else ->
     if
#ifndef WITHOUT_TIE_BREAK
     :: self.state == dialling && me < other ->
#ifdef WITHOUT_KEEPING_RIVAL
        end_of(me, other) = closed
#else
        self.rival = other
#endif
#endif
     :: else -> welcome_caller()
     fi
  fi
}

inline on_message() {
  if
  :: self.state == parted
  :: self.state == dialling && kind == welcome -> come_up()
  :: self.state == up && kind == goodbye ->
     in_order = self.received == process[other].forwarded;
     lose()
  :: self.state == dialling && guests && kind == goodbye -> lose()
  :: self.state == up && kind == letter -> self.received++; in_order = number == self.received
  :: else -> in_order = false
  fi;
  assert(in_order)
}

// What is lost after this side's goodbye is told to nobody.
inline on_closed() {
  if
  :: self.rival != NONE -> welcome_caller()
  :: else ->
     truly_dead = self.state != up || self.leaving || process[other].dead;
     truly_unreachable = self.state != dialling || dial_failed || process[other].dead || process[other].leaving;
     assert(truly_dead);
     assert(truly_unreachable);
     lose()
  fi
}

inline send_goodbye() {
#ifndef WITHOUT_GOODBYE
  put(goodbye, 0);
#endif
#ifdef WITHOUT_FINISH
  lose()
#else
  end_of(me, self.link) = finishing
#endif
}

inline say_goodbye() {
  self.leaving = true;
  if
  :: self.state == up -> send_goodbye()
  :: self.state == dialling -> drop(self.rival); self.forwarded = 0; self.state = parted; send_goodbye()
  :: else -> lose()
  fi
}

// Workers hold the `parted` letter back while they wait for a channel, so it does not come during a dial.
inline see_off() {
  if
  :: self.state == up -> self.state = parted; send_goodbye()
  :: self.state == unknown -> lose()
  fi
}

#define far_end(link) end_of(other, link)
#define hung_up(link) (far_end(link) == closed || process[other].dead || \
                       ((far_end(link) == finishing || far_end(link) == finished) && len(sent_to(me, link)) == 0))
#define has_link (self.link != NONE)
#define has_rival (self.rival != NONE)

// With nothing left to happen, the two have not met, or have both lost each other, or share one link.
inline check_settled() {
  if
  :: self.state == up ->
     settled = !self.leaving && process[other].state == up && process[other].link == self.link &&
               end_of(me, 1 - self.link) != open && self.received == process[other].forwarded
  :: self.state == gone -> settled = !has_link && !has_rival
  :: else -> settled = self.state == unknown
  fi;
  assert(settled)
}

active [2] proctype service() {
  mtype kind;
  byte number;

  atomic {
    if
    :: !started ->
       guests = true;
       process[0].state = up; process[0].link = 0; end_of(0, 0) = open;  // admit
       process[1].state = up; process[1].link = 0; end_of(1, 0) = open
    :: !started -> guests = true
    :: skip
    fi;
    started = true
  }

  // The first five steps are the user's, who may also stop acting.
  bool may_act = true;
  do
  :: d_step { may_act && self.forwarded < LETTERS && self.state != parted && self.state != gone; forward() }
  :: d_step { may_act && !guests; may_act = false; say_goodbye() }
  :: d_step { may_act && guests && (self.state == up || self.state == unknown); may_act = false; see_off() }
  :: d_step { may_act; may_act = false }
  :: atomic { may_act && !process[other].dead; self.dead = true; break }

  :: d_step { self.state == looking_up; dial() }
  :: d_step {
       self.state == dialling && far_end(me) == unused;
       dial_failed = true; sent_to(other, me)?hello, _; far_end(me) = closed
     }
  :: d_step { end_of(me, other) == unused && sent_to(me, other)?[hello, _]; sent_to(me, other)?hello, _; on_hello() }
  :: d_step {
       has_link && len(sent_to(me, self.link)) > 0;
       sent_to(me, self.link)?kind, number; on_message(); kind = 0; number = 0
     }
  :: d_step { has_link && hung_up(self.link); on_closed() }
  :: d_step {
       has_link && end_of(me, self.link) == finishing;
       end_of(me, self.link) = finished; self.link = NONE; lose()
     }
  :: d_step { has_rival && (len(sent_to(me, self.rival)) > 0 || hung_up(self.rival)); drop(self.rival) }

  :: atomic { timeout; check_settled(); break }
  od
}
