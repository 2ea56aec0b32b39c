// Building a plan. Its caller has checked that every size fits.

#include "core/layout/plan.hpp"

#include <algorithm>
#include <cassert>

namespace weft::detail {
namespace {

/// A longer plan is referred to and not copied, or a layout that doubles at each level would too.
constexpr std::size_t most_copied_steps = 16;

constexpr std::size_t most_narrow_runs = 16;
constexpr std::size_t most_narrow_bytes = 256;

/// A table is faster than a list of runs, unless joining neighbours makes the list this many times shorter.
constexpr std::size_t least_gain_of_joining = 4;

std::size_t count_gaps_other_than(Address gap, const std::vector<Address>& offsets) noexcept {
  std::size_t others = 0;
  for (std::size_t i = 1; i < offsets.size(); ++i) others += offsets[i] - offsets[i - 1] != gap ? 1 : 0;
  return others;
}

}  // namespace

/// Whether it is best packed in order, and in whole words, as stores that bypass the caches must be.
bool Plan::is_in_words(const Step& step) noexcept {
  return step.body ? step.body->in_words_ && !step.body->narrow_ : step.block_bytes % 4 == 0;
}

/// The whole plan as a step of one block.
Step Plan::as_block() const noexcept {
  if (steps_.size() == 1 && steps_[0].count == 1) return steps_[0];
  return {.block_bytes = size_, .body = this};
}

Step Plan::repeated(std::size_t count, Address stride) const noexcept {
  if (Step only = steps_[0];
      steps_.size() == 1 && only.count > 1 && !only.table && only.count * only.stride == stride) {
    only.count *= count;
    return only;
  }
  Step step = as_block();
  if (!step.body && step.block_bytes == stride) {
    step.block_bytes *= count;
  } else {
    step.count = count;
    step.stride = stride;
  }
  return step;
}

void Plan::append(Step step, Address offset, const std::shared_ptr<const Plan>& source) {
  if ((step.body || step.table) && (parts_.empty() || parts_.back() != source)) parts_.push_back(source);
  step.offset += offset;
  step.start = size_;
  size_ += step.count * step.block_bytes;
  if (step.is_run() && !steps_.empty()) {
    if (Step& last = steps_.back(); last.is_run() && last.offset + last.block_bytes == step.offset) {
      last.block_bytes += step.block_bytes;
      return;
    }
  }
  steps_.push_back(step);
}

void Plan::add_run(std::size_t size) { append({.block_bytes = size}, 0, nullptr); }

void Plan::add(const std::shared_ptr<const Plan>& part, Address offset, std::size_t count, Address stride) {
  if (count > 1 || part->steps_.size() > most_copied_steps) return append(part->repeated(count, stride), offset, part);
  for (const Step& step : part->steps_) append(step, offset, part);
}

void Plan::add_at_each(const std::shared_ptr<const Plan>& part, std::vector<Address> offsets) {
  const Address first_gap = offsets.size() > 1 ? offsets[1] - offsets[0] : 0;
  if (count_gaps_other_than(first_gap, offsets) == 0) return add(part, offsets[0], offsets.size(), first_gap);
  if (part->is_run() && count_gaps_other_than(part->size_, offsets) * least_gain_of_joining < offsets.size()) {
    for (const Address offset : offsets) add(part, offset, 1, 0);
    return;
  }
  assert(table_.empty());
  table_ = std::move(offsets);
  Step step = part->as_block();
  step.count = table_.size();
  step.table = table_.data();
  append(step, 0, part);
}

void Plan::finish(Address extent) {
  steps_.shrink_to_fit();
  elements_ = repeated(PTRDIFF_MAX / size_, extent);
  std::size_t runs = 0;
  for (const Step& step : steps_) runs += step.body ? most_narrow_runs + 1 : step.count;
  narrow_ = size_ <= most_narrow_bytes && runs <= most_narrow_runs;
  in_words_ = std::ranges::all_of(steps_, is_in_words);
}

}  // namespace weft::detail
