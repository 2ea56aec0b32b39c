#pragma once

#include <functional>
#include <list>
#include <memory>
#include <unordered_map>
#include <vector>

#include "core/control/control_network.hpp"
#include "core/service/rounds.hpp"
#include "core/service/testimony.hpp"

namespace weft::detail {

/// Answers inquiries about what this process waits for. It wakes the sleeping threads, so that each notes its own call
/// as it goes back to sleep, and then reads their notes and the workers' queues. Only the service thread uses it.
class Witness {
 public:
  Witness(Reactor& reactor, Commons& commons, Rounds& rounds, std::function<Standing()> standing);

  void answer(std::unique_ptr<ControlLink> link);

 private:
  struct Inquirer {
    std::unique_ptr<ControlLink> link;
    bool answered = false;
  };
  using Look = void (Witness::*)(WorkerCore&);

  void go_round(Look look, int tries_left, const Reactor::Handler& then);
  void rouse(WorkerCore& worker);
  void read(WorkerCore& worker);
  void testify();

  Reactor& reactor_;
  Commons& commons_;
  Rounds& rounds_;
  const std::function<Standing()> standing_;
  Reactor::Timer timer_;
  std::list<Inquirer> inquirers_;
  std::vector<WorkerCore*> unvisited_;
  std::unordered_map<const WaitNote*, std::uint32_t> threads_;
  std::vector<Item> items_;
};

}  // namespace weft::detail
