#pragma once

#include <map>
#include <memory>
#include <string>

#include "core/base/handover.hpp"
#include "core/service/peers.hpp"

namespace weft::detail {

/// One end of a talk between the leaders of two groups: what the other end has said.
using Line = Handover<std::string>;

/// Where such talks start.
struct Extension {
  std::uint64_t number = 0;
  std::string name;  ///< All that a caller needs.
  Handover<std::shared_ptr<Line>> callers;
};

/// Carries the talks, each on a control link of its own, so that two jobs that know nothing of each other can swap the
/// lists of their members. Only the service thread uses this class.
class Switchboard {
 public:
  Switchboard(Reactor& reactor, ControlNetwork& network, Peers& peers);
  ~Switchboard();

  /// Only a `wide` one can be called from other hosts. Throws if it cannot listen.
  std::shared_ptr<Extension> open(bool wide);
  void close(std::uint64_t number);
  void close_all();

  /// Throws if that is no name of an extension.
  std::shared_ptr<Line> call(std::string_view name);
  void say(const Line& line, std::string_view words);
  /// Once what was said has left.
  void hang_up(const Line& line);

 private:
  struct Talk {
    std::shared_ptr<Line> line;
    std::unique_ptr<ControlLink> link;
    std::uint64_t extension;  // Where it came in, or 0.
    bool answered = false;    // This end has spoken.
    std::string partial{};
  };

  std::shared_ptr<Line> adopt(std::unique_ptr<ControlLink> link, std::uint64_t extension);
  void on_words(Talk& talk, ControlMessage message);
  void end(Talk& talk, Errc error, const std::string& why);

  Reactor& reactor_;
  ControlNetwork& network_;
  Peers& peers_;
  std::map<std::uint64_t, std::shared_ptr<Extension>> extensions_;
  std::map<const Line*, Talk> talks_;
};

}  // namespace weft::detail
