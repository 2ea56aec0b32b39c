#include <string>
#include <weft/error.hpp>

namespace weft {
namespace {

class Category final : public std::error_category {
 public:
  [[nodiscard]] const char* name() const noexcept override { return "weft"; }

  [[nodiscard]] std::string message(int code) const override {
    switch (static_cast<Errc>(code)) {
      case Errc::truncated: return "message truncated";
      case Errc::cancelled: return "operation cancelled";
      case Errc::peer_failed: return "peer failed";
      case Errc::peer_closed: return "peer closed";
      case Errc::unreachable: return "peer unreachable";
      case Errc::protocol: return "protocol error";
      case Errc::closed: return "context closed";
      case Errc::invalid_argument: return "invalid argument";
      case Errc::bad_setting: return "bad setting";
      case Errc::launcher: return "launcher error";
      case Errc::no_handler: return "no such handler";
      case Errc::declined: return "declined";
      case Errc::bad_key: return "bad key";
      case Errc::out_of_bounds: return "out of bounds";
      case Errc::misaligned: return "misaligned";
    }
    return code == 0 ? "success" : "unknown error";
  }
};

}  // namespace

const std::error_category& error_category() noexcept {
  // Never destroyed: errors may be raised while statics are.
  static const auto* const category = new Category;
  return *category;
}

}  // namespace weft
