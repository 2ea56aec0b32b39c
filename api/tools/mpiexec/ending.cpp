#include "api/tools/mpiexec/ending.hpp"

#include <algorithm>
#include <csignal>

#include "api/tools/mpiexec/process_tree.hpp"

namespace weft::mpiexec {
namespace {

using namespace std::chrono_literals;
using Weight = Verdict::Weight;

// A rank's peers see its sockets close before its exit status exists, and longer before if a script wraps it.
constexpr auto wait_for_true_cause = 100ms;
// Some programs simply return from main on every rank.
constexpr auto wait_for_fellow_leavers = 1s;
// For helpers that finish just after their rank, like the reader in `program > >(gzip)`.
constexpr auto wait_for_helpers = 500ms;
constexpr auto grace_after_failure = 1s;
constexpr auto grace_after_interrupt = 2s;
constexpr auto recheck_interval = 10ms;
// For a process stuck in the kernel, or one that has become another user's.
constexpr auto longest_wait_for_a_death = 5s;

}  // namespace

void Ending::blame(Verdict verdict, Time now) {
  if (phase_ > Phase::listening) return;  // From then on deaths are the launcher's own doing.
  const Weight weight = verdict.weight;
  if (!verdict_ || weight > verdict_->weight) verdict_ = std::move(verdict);
  if (weight >= Weight::exit) {
    enter(Phase::listening, now, weight == Weight::launcher ? 0ms : recheck_interval);
  } else if (weight != Weight::late_exit) {
    enter(Phase::listening, now, weight == Weight::unfinalized ? wait_for_fellow_leavers : wait_for_true_cause);
  }
}

void Ending::interrupt(Verdict verdict, int signal, Time now) {
  if (phase_ > Phase::listening) return;
  verdict_ = std::move(verdict);
  ask_to_end(signal, now, grace_after_interrupt);
}

void Ending::ranks_have_ended(Time now) {
  if (phase_ == Phase::listening && verdict_ && verdict_->weight == Weight::unfinalized) verdict_->status = 0;
  if (phase_ == Phase::running) enter(Phase::listening, now, wait_for_helpers);
}

void Ending::kill_at_once(Time now) {
  if (phase_ < Phase::killing) enter(Phase::killing, now, 0ms);
}

Time Ending::advance(Time now) {
  if (now < due_) return due_;
  const bool overdue = now - phase_start_ > longest_wait_for_a_death;
  if (phase_ == Phase::listening) {
    const auto ranks = verdict_ && verdict_->weight < Weight::signal ? ranks_() : std::vector<pid_t>{};
    if (!overdue && std::any_of(ranks.begin(), ranks.end(), is_dying)) return due_ = now + recheck_interval;
    ask_to_end(SIGTERM, now, grace_after_failure);
  } else if (phase_ == Phase::asking) {
    kill_at_once(now);
  } else if (overdue) {
    phase_ = Phase::given_up;
    due_ = never;
  } else {
    signal_everyone(SIGKILL);  // Repeated, as a process may fork between being listed and being killed.
    due_ = now + recheck_interval;
  }
  return due_;
}

void Ending::signal_everyone(int signal) const {
  auto processes = descendants();
  if (processes.empty()) processes = ranks_();
  for (const pid_t pid : processes) ::kill(pid, signal);
}

// Within a phase the end can only come nearer, so a stream of failures cannot put it off.
void Ending::enter(Phase phase, Time now, Clock::duration length) {
  if (phase != phase_) {
    phase_ = phase;
    phase_start_ = now;
    due_ = never;
  }
  due_ = std::min(due_, now + length);
}

void Ending::ask_to_end(int signal, Time now, Clock::duration grace) {
  if (signal != 0) signal_everyone(signal);
  signal_everyone(SIGCONT);  // A stopped process cannot act on the request.
  enter(Phase::asking, now, grace);
}

}  // namespace weft::mpiexec
