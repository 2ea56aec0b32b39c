#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <variant>
#include <vector>
#include <weft/group.hpp>
#include <weft/reduction.hpp>

#include "core/collectives/scratch.hpp"

namespace weft::detail {

/// What a Schedule has recorded.
struct Program {
  struct Send {
    int to;
    ConstBuffer data;
    bool synchronous;
  };
  struct Receive {
    int from;
    Buffer buffer;
  };
  struct Wait {};
  struct Copy {
    const void* from;
    Buffer to;
  };
  struct Combine {
    Reduction reduction;
    const void* left;
    const void* right;
    Buffer out;

    void operator()() const {
      reduction.kernel(left, right, out.data, out.size / reduction.element_bytes, reduction.context);
    }
  };
  using Step = std::variant<Send, Receive, Wait, Copy, Combine, std::function<void()>>;

  explicit Program(Group members) noexcept : group{std::move(members)} {}

  Scratch scratch;
  Group group;
  std::vector<Step> steps;
  std::vector<std::shared_ptr<const void>> kept;
};

}  // namespace weft::detail
