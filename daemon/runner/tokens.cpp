#include "runner/tokens.hpp"

#include <simdjson.h>

#include <algorithm>
#include <bit>
#include <vector>

#include "base/byte_buffer.hpp"
#include "base/units.hpp"

namespace jobmill::runner {
namespace {

// There may be hundreds of workers, so each keeps only the memory for a text this short.
constexpr std::size_t kLongestKeptFor = 2 * kKiB;

// The tokens take several times the memory of the values that are made of them.
bool has_too_many_values(std::string_view json) {
  constexpr std::ptrdiff_t kMostValues = 200'000;
  return std::ssize(json) > 2 * kMostValues && std::ranges::count(json, ',') > kMostValues;
}

class Tokenizer {
 public:
  // Null where simdjson refuses, as it does a number that no 64 bits hold.
  const abi::Token* read(std::string_view json) {
    padded_.clear();
    padded_.append(json);
    simdjson::dom::element root;
    if (parser_.parse(padded_.data(), json.size(), false).get(root)) return nullptr;
    tokens_.clear();
    add(root);
    return tokens_.data();
  }

 private:
  using Type = abi::Token::Type;

  void add(Type type, std::uint64_t number = 0, const char* text = nullptr) {
    abi::Token& token = tokens_.emplace_back();
    token.type = type;
    token.number = number;
    token.text = text;
  }

  void add(std::string_view text) { add(Type::kString, text.size(), text.data()); }

  // NOLINTNEXTLINE(misc-no-recursion): simdjson has bounded the depth
  void add(simdjson::dom::element value) {
    using Kind = simdjson::dom::element_type;
    switch (value.type()) {
      case Kind::OBJECT:
        add(Type::kObject);
        for (const auto [name, member] : simdjson::dom::object(value)) {
          add(name);
          add(member);
        }
        return add(Type::kEnd);
      case Kind::ARRAY:
        add(Type::kArray);
        for (const simdjson::dom::element element : simdjson::dom::array(value)) add(element);
        return add(Type::kEnd);
      case Kind::STRING:
        return add(std::string_view(value));
      case Kind::INT64:
        return add(std::int64_t(value) < 0 ? Type::kNegative : Type::kUnsigned,
                   std::int64_t(value));
      case Kind::UINT64:
        return add(Type::kUnsigned, std::uint64_t(value));
      case Kind::DOUBLE:
        return add(Type::kDouble, std::bit_cast<std::uint64_t>(double(value)));
      case Kind::BOOL:
        return add(Type::kBoolean, bool(value) ? 1 : 0);
      default:
        return add(Type::kNull);
    }
  }

  ByteBuffer padded_;
  simdjson::dom::parser parser_;
  std::vector<abi::Token> tokens_;
};

}  // namespace

void parse_tokens(abi::Text json, void (*take)(void*, const abi::Token*), void* target) {
  if (has_too_many_values(abi::view(json))) return;
  static thread_local Tokenizer kept;
  Tokenizer for_once;
  const abi::Token* tokens = nullptr;
  try {
    tokens = (json.size <= kLongestKeptFor ? kept : for_once).read(abi::view(json));
  } catch (const std::bad_alloc&) {
    return;
  }
  if (tokens != nullptr) take(target, tokens);
}

}  // namespace jobmill::runner
