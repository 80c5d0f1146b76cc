#include "api/tokens.hpp"

#include <fmt/ranges.h>
#include <unistd.h>

#include <filesystem>

#include "base/job_token.hpp"
#include "base/json_object.hpp"

namespace jobmill::api {

Tokens::Token::Token(Tokens& tokens, engine::RunId run) : tokens_(tokens) {
  std::array<unsigned char, 16> secret{};
  if (::getentropy(secret.data(), secret.size()) != 0) {
    throw Error("the kernel gives no random bytes");
  }
  text_ = fmt::format("{}{:02x}", tokens.mark_, fmt::join(secret, ""));
  tokens.runs_.emplace(text_, run);
}

std::string Tokens::Token::json() const {
  return JsonObject().raw("socket", json_bytes(tokens_.socket_)).text("token", text_).close();
}

void Tokens::set_socket(const std::string& path) {
  socket_ = std::filesystem::absolute(path);
  mark_ = token_mark_for(socket_);
}

std::optional<engine::RunId> Tokens::find(std::string_view token) const {
  const auto found = runs_.find(token);
  return found != runs_.end() ? std::optional(found->second) : std::nullopt;
}

}  // namespace jobmill::api
