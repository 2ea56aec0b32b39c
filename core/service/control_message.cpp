#include "core/service/control_message.hpp"

#include <fmt/core.h>

#include <charconv>
#include <weft/worker.hpp>

#include "core/base/wire.hpp"
#include "core/control/control_network.hpp"

namespace weft::detail {
namespace {

enum class Type : std::uint32_t {
  hello = 1,
  welcome,
  goodbye,
  letter,
  knock,
  ticket,
  claim,
  admission,
  summons,
  words,
  last_words,
  inquiry,
  standing,
  item
};

constexpr std::string_view port_prefix = "weft:";

/// The start of every message, in every version.
struct Head {
  std::uint32_t version;
  Type type;
};

/// The transport's name follows, and then the greeting's bytes.
struct LetterHead {
  std::uint16_t from_worker;
  std::uint16_t to_worker;
  Letter::Kind kind;
  Errc error;
  std::uint16_t name_bytes;
};

Greeting headed(Type type, const std::string& rest = {}, std::vector<Fd> descriptors = {}) {
  return {.bytes = pack(Head{wire_version, type}) + rest, .descriptors = std::move(descriptors)};
}

Greeting encode_letter(Letter& letter) {
  const LetterHead head{static_cast<std::uint16_t>(letter.worker), static_cast<std::uint16_t>(letter.remote_worker),
                        letter.kind, letter.error, static_cast<std::uint16_t>(letter.transport.size())};
  std::string rest = pack(head) + letter.transport + letter.greeting.bytes;
  // Only the words of a reason can be this long.
  rest.resize(std::min(rest.size(), control_message_bytes - sizeof(Head)));
  return headed(Type::letter, rest, std::move(letter.greeting.descriptors));
}

ControlMessage decode_letter(std::string_view bytes, std::vector<Fd> descriptors) {
  const auto head = take<LetterHead>(bytes);
  if (!head || head->kind > Letter::Kind::broken || head->from_worker >= max_workers ||
      head->to_worker >= max_workers || head->name_bytes > bytes.size())
    return Malformed{};
  const bool known_error =
      head->error == Errc::unreachable || head->error == Errc::protocol || head->error == Errc::peer_closed;
  return Letter{
      .kind = head->kind,
      .worker = head->to_worker,
      .remote_worker = head->from_worker,
      .error = known_error ? head->error : Errc::peer_failed,
      .transport = std::string{bytes.substr(0, head->name_bytes)},
      .greeting = {.bytes = std::string{bytes.substr(head->name_bytes)}, .descriptors = std::move(descriptors)}};
}

template <class Message>
ControlMessage decode_record(std::string_view bytes) {
  const auto message = take<Message>(bytes);
  if (!message) return Malformed{};
  if constexpr (requires { message->worker; }) {
    if (message->worker >= max_workers) return Malformed{};
  }
  return *message;
}

/// Takes a number and the colon after it.
template <class Number>
bool take_field(std::string_view& text, Number& number, int base) {
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number, base);
  if (error != std::errc{} || end == text.end() || *end != ':') return false;
  text = {end + 1, text.end()};
  return true;
}

}  // namespace

std::string to_text(const Record& record) {
  return fmt::format("{}:{:x}:{}", record.version, record.id, record.address);
}

std::optional<Record> parse_record(std::string_view text) {
  Record record;
  if (!take_field(text, record.version, 10)) return std::nullopt;
  if (record.version != wire_version) return record;
  if (!take_field(text, record.id, 16)) return std::nullopt;
  record.address = text;
  return record;
}

std::string to_text(const PortName& port) {
  return fmt::format("{}{:x}:{}", port_prefix, port.extension, to_text(port.owner));
}

std::optional<PortName> parse_port_name(std::string_view text) {
  if (!text.starts_with(port_prefix)) return std::nullopt;
  text.remove_prefix(port_prefix.size());
  std::uint64_t extension = 0;
  auto owner = take_field(text, extension, 16) ? parse_record(text) : std::nullopt;
  return owner ? std::optional{PortName{extension, *std::move(owner)}} : std::nullopt;
}

Greeting encode(ControlMessage message) {
  if (const auto* summons = std::get_if<Summons>(&message)) return headed(Type::summons, pack(*summons));
  if (const auto* words = std::get_if<Remark>(&message))
    return headed(words->last ? Type::last_words : Type::words, words->bytes);
  if (auto* letter = std::get_if<Letter>(&message)) return encode_letter(*letter);
  if (const auto* hello = std::get_if<Hello>(&message)) return headed(Type::hello, pack(*hello));
  if (const auto* knock = std::get_if<Knock>(&message)) return headed(Type::knock, pack(*knock));
  if (const auto* ticket = std::get_if<Ticket>(&message)) return headed(Type::ticket, pack(*ticket));
  if (const auto* claim = std::get_if<Claim>(&message)) return headed(Type::claim, pack(*claim));
  if (const auto* admission = std::get_if<Admission>(&message)) return headed(Type::admission, pack(*admission));
  if (const auto* standing = std::get_if<Standing>(&message)) return headed(Type::standing, pack(*standing));
  if (const auto* item = std::get_if<Item>(&message)) return headed(Type::item, pack(*item));
  if (std::holds_alternative<Inquiry>(message)) return headed(Type::inquiry);
  return headed(std::holds_alternative<Welcome>(message) ? Type::welcome : Type::goodbye);
}

ControlMessage decode(Greeting message) {
  std::string_view bytes = message.bytes;
  const auto head = take<Head>(bytes);
  if (!head) return Malformed{};
  if (head->version != wire_version) return OtherVersion{head->version};
  switch (head->type) {
    case Type::hello: return decode_record<Hello>(bytes);
    case Type::knock: return decode_record<Knock>(bytes);
    case Type::ticket: return decode_record<Ticket>(bytes);
    case Type::claim: return decode_record<Claim>(bytes);
    case Type::admission: return decode_record<Admission>(bytes);
    case Type::summons: return decode_record<Summons>(bytes);
    case Type::words:
    case Type::last_words: return Remark{.last = head->type == Type::last_words, .bytes = std::string{bytes}};
    case Type::standing: return decode_record<Standing>(bytes);
    case Type::item: return decode_record<Item>(bytes);
    case Type::inquiry: return Inquiry{};
    case Type::welcome: return Welcome{};
    case Type::goodbye: return Goodbye{};
    case Type::letter: return decode_letter(bytes, std::move(message.descriptors));
  }
  return Malformed{};
}

}  // namespace weft::detail
