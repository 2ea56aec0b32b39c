#include "api/tools/mpiexec/pmi_request.hpp"

#include "api/tools/mpiexec/error.hpp"
#include "api/tools/mpiexec/text.hpp"

namespace weft::mpiexec {
namespace {

/// These come last in their line, and may hold blanks.
bool is_free_text(std::string_view name) { return name == "value" || name == "message" || name == "error_msg"; }

int count_in(const PmiRequest& request, std::string_view name) { return request.has(name) ? request.number(name) : 0; }

Variables pairs_in(const PmiRequest& request, std::string_view kind) {
  Variables pairs;
  for (int i = 0, count = count_in(request, fmt::format("{}_num", kind)); i < count; ++i) {
    pairs[request.text(fmt::format("{}_key_{}", kind, i))] = request.text(fmt::format("{}_val_{}", kind, i));
  }
  return pairs;
}

}  // namespace

std::optional<PmiRequest> PmiRequest::take(std::string_view& input) {
  const bool is_block = input.starts_with("mcmd=");
  const std::string_view terminator = is_block ? "\nendcmd\n" : "\n";
  const auto end = input.find(terminator);
  if (end == std::string_view::npos) return std::nullopt;
  const auto body = input.substr(0, end);
  input.remove_prefix(end + terminator.size());
  PmiRequest request;
  is_block ? request.read_lines(body) : request.read_words(body);
  const auto command = request.fields_.find(is_block ? "mcmd" : "cmd");
  if (command == request.fields_.end()) reject("'{}' has no command", excerpt(body));
  request.command_ = command->second;
  return request;
}

void PmiRequest::read_words(std::string_view line) {
  for (const auto word : split(line, " \t")) {
    const auto [name, value] = cut(word, '=');
    if (!value) reject("'{}' is not made of name=value words", excerpt(line));
    if (is_free_text(name)) {
      fields_.emplace(name, line.substr(value->data() - line.data()));
      return;
    }
    fields_.emplace(name, *value);
  }
}

void PmiRequest::read_lines(std::string_view block) {
  for (const auto line : split(block, "\n")) {
    const auto [name, value] = cut(line, '=');
    if (!value) reject("'{}' is not a name=value line", excerpt(line));
    fields_.emplace(name, *value);
  }
}

const std::string& PmiRequest::text(std::string_view name) const {
  const auto field = fields_.find(name);
  if (field == fields_.end()) reject("'{}' lacks '{}'", excerpt(command_), name);
  return field->second;
}

int PmiRequest::number(std::string_view name) const {
  const auto value = to_number(text(name));
  if (!value) reject("'{}' has '{}' for the number '{}'", excerpt(command_), excerpt(text(name)), name);
  return *value;
}

bool SpawnRequest::add(const PmiRequest& part) {
  Program& program = programs.emplace_back();
  program.count = part.number("nprocs");
  program.arguments.push_back(part.text("execname"));
  // MPICH numbers arguments from one; a client that starts at zero is understood too.
  const int first = part.has("arg0") ? 0 : 1;
  for (int i = 0, count = count_in(part, "argcnt"); i < count; ++i) {
    program.arguments.push_back(part.text(fmt::format("arg{}", first + i)));
  }
  preput.merge(pairs_in(part, "preput"));
  for (const auto& [key, value] : pairs_in(part, "info")) {
    if (key == "host") hosts.push_back(value);
    if (key == "wdir") program.directory = value;
    if (key == "path") program.search_path = value;
    if (key == "weft_watch") watch_tag = value;
  }
  return std::ssize(programs) >= count_in(part, "totspawns");
}

}  // namespace weft::mpiexec
