#include "api/tokens.hpp"

#include <filesystem>

#include "base/job_token.hpp"
#include "base/json_object.hpp"
#include "secrets/secrets.hpp"

namespace jobmill::api {

Tokens::Token::Token(Tokens& tokens, engine::RunId run) : tokens_(tokens) {
  text_ = tokens.mark_ + secrets::random_text();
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
