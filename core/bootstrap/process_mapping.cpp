#include "core/bootstrap/process_mapping.hpp"

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <vector>

namespace weft::detail {
namespace {

struct Block {
  std::int64_t first_host = 0;
  std::int64_t hosts = 1;
  std::int64_t each = 1;

  [[nodiscard]] std::int64_t ranks() const noexcept { return hosts * each; }
};

/// Reads blocks, and keeps those that place the job's ranks.
class Parser {
 public:
  Parser(std::string_view text, int size) noexcept : text_{text}, size_{size} {}

  [[nodiscard]] bool read() { return take("(vector,") && take_list(0) && take(")") && text_.empty(); }

  std::vector<Block> blocks;
  std::int64_t ranks = 0;

 private:
  bool take(std::string_view word) noexcept {
    if (!text_.starts_with(word)) return false;
    text_.remove_prefix(word.size());
    return true;
  }

  bool take(std::int64_t& number, int least) noexcept {
    int value = 0;
    const auto [end, error] = std::from_chars(text_.begin(), text_.end(), value);
    text_ = {end, text_.end()};
    number = value;
    return error == std::errc{} && value >= least;
  }

  bool take_list(int depth) {
    do {
      if (!(take("[") ? take_repeated(depth + 1) : take_block())) return false;
    } while (take(","));
    return true;
  }

  bool take_block() {
    Block block;
    const bool triple = take("(");
    if (!take(block.first_host, 0)) return false;
    if (triple && !(take(",") && take(block.hosts, 1) && take(",") && take(block.each, 1) && take(")"))) return false;
    add(block);
    return true;
  }

  bool take_repeated(int depth) {
    constexpr int deepest = 8;
    const std::size_t first = blocks.size();
    std::int64_t times = 0;
    if (depth > deepest || !take_list(depth) || !take("]x") || !take(times, 1)) return false;
    const std::size_t end = blocks.size();
    while (--times > 0 && ranks < size_) {
      for (std::size_t i = first; i < end; ++i) add(blocks[i]);
    }
    return true;
  }

  void add(Block block) {
    if (ranks >= size_) return;
    blocks.push_back(block);
    ranks += block.ranks();
  }

  std::string_view text_;
  int size_;
};

std::int64_t host_of(const std::vector<Block>& blocks, std::int64_t rank) noexcept {
  auto block = blocks.begin();
  for (; rank >= block->ranks(); ++block) rank -= block->ranks();
  return block->first_host + (rank / block->each);
}

/// How many of the first `ranks` are on that host.
std::int64_t count_on(const std::vector<Block>& blocks, std::int64_t host, std::int64_t ranks) noexcept {
  std::int64_t count = 0;
  for (const Block& block : blocks) {
    if (const std::int64_t place = host - block.first_host; place >= 0 && place < block.hosts)
      count += std::clamp<std::int64_t>(ranks - (place * block.each), 0, block.each);
    ranks -= block.ranks();
  }
  return count;
}

}  // namespace

std::optional<int> count_local_ranks(std::string_view mapping, int rank, int size) {
  Parser parser{mapping, size};
  if (!parser.read() || parser.ranks == 0) return std::nullopt;
  const std::int64_t round = parser.ranks;
  const std::int64_t host = host_of(parser.blocks, rank % round);
  return static_cast<int>((size / round * count_on(parser.blocks, host, round)) +
                          count_on(parser.blocks, host, size % round));
}

}  // namespace weft::detail
