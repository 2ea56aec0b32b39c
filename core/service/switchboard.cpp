#include "core/service/switchboard.hpp"

#include <fmt/core.h>

#include "core/base/delay.hpp"
#include "core/os/random.hpp"

namespace weft::detail {
namespace {

constexpr std::size_t piece_bytes = control_message_bytes - 64;

/// The addresses of a million processes fit.
constexpr std::size_t longest_words_bytes = std::size_t{1} << 30;

}  // namespace

Switchboard::Switchboard(Reactor& reactor, ControlNetwork& network, Peers& peers)
    : reactor_{reactor}, network_{network}, peers_{peers} {
  peers.on_summons = [this](std::unique_ptr<ControlLink> link, const Summons& summons) {
    const auto called = extensions_.find(summons.extension);
    if (called == extensions_.end()) return drop_link(reactor_, std::move(link));
    called->second->callers.push(adopt(std::move(link), summons.extension));
    peers_.make_room(talks_.size());
  };
}

Switchboard::~Switchboard() {
  peers_.on_summons = nullptr;
  close_all();
  for (auto& [line, talk] : talks_) talk.line->end(Errc::closed, "the other group was still being met");
}

std::shared_ptr<Extension> Switchboard::open(bool wide) {
  auto extension = std::make_shared<Extension>();
  extension->number = random_id() | 1;
  const Record self{.version = wire_version, .id = peers_.id(), .address = wide ? network_.widen() : ""};
  extension->name = to_text(PortName{extension->number, self});
  return extensions_[extension->number] = extension;
}

void Switchboard::close(std::uint64_t number) {
  const auto closed = extensions_.find(number);
  if (closed == extensions_.end()) return;
  closed->second->callers.end(Errc::unreachable, "the port has been closed");
  for (auto next = talks_.begin(); next != talks_.end();) {
    if (Talk& talk = next++->second; talk.extension == number && !talk.answered)
      end(talk, Errc::unreachable, "the port has been closed");
  }
  extensions_.erase(closed);
}

void Switchboard::close_all() {
  while (!extensions_.empty()) close(extensions_.begin()->first);
}

std::shared_ptr<Line> Switchboard::call(std::string_view name) {
  const auto port = parse_port_name(name);
  if (!port) fail(Errc::unreachable, "that is not the name of a port");
  if (port->owner.version != wire_version)
    fail(Errc::protocol, "the port's process " + version_mismatch(port->owner.version));
  auto link = network_.dial(port->owner.id, port->owner.address);
  link->send(encode(Summons{.extension = port->extension}));
  return adopt(std::move(link), 0);
}

std::shared_ptr<Line> Switchboard::adopt(std::unique_ptr<ControlLink> link, std::uint64_t extension) {
  auto line = std::make_shared<Line>();
  Talk& talk = talks_.emplace(line.get(), Talk{line, std::move(link), extension}).first->second;
  talk.link->on_message = [this, &talk](Greeting message) { on_words(talk, decode(std::move(message))); };
  talk.link->on_closed = [this, &talk](const std::string& why) {
    const bool met = talk.extension != 0 || talk.answered;
    end(talk, Errc::unreachable,
        fmt::format("{} ({})", met ? "the other group's root has gone" : "the port is closed, or cannot be reached",
                    why));
  };
  return line;
}

void Switchboard::on_words(Talk& talk, ControlMessage message) {
  delay_point();
  auto* words = std::get_if<Remark>(&message);
  if (!words || talk.partial.size() > longest_words_bytes)
    return end(talk, Errc::protocol, "the other group's root sent a malformed control message");
  talk.partial += words->bytes;
  if (words->last) talk.line->push(std::exchange(talk.partial, {}));
}

void Switchboard::say(const Line& line, std::string_view words) {
  const auto found = talks_.find(&line);
  if (found == talks_.end()) return;
  found->second.answered = true;
  do {
    const std::string_view piece = words.substr(0, piece_bytes);
    words.remove_prefix(piece.size());
    found->second.link->send(encode(Remark{.last = words.empty(), .bytes = std::string{piece}}));
  } while (!words.empty());
}

void Switchboard::hang_up(const Line& line) {
  const auto found = talks_.find(&line);
  if (found == talks_.end()) return;
  Talk& talk = found->second;
  talk.answered ? talk.link->finish() : end(talk, Errc::closed, {});
}

void Switchboard::end(Talk& talk, Errc error, const std::string& why) {
  talk.line->end(error, why);
  if (const auto called = extensions_.find(talk.extension); called != extensions_.end())
    called->second->callers.withdraw(talk.line);
  drop_link(reactor_, std::move(talk.link));
  talks_.erase(talk.line.get());
}

}  // namespace weft::detail
