// The secrets by which a running job's programs speak for it. They are kept only in memory.
#pragma once

#include <map>

#include "engine/run.hpp"

namespace jobmill::api {

class Tokens {
 public:
  // It is good for as long as both it and its run last.
  class Token {
   public:
    // Throws Error.
    Token(Tokens& tokens, engine::RunId run);
    Token(const Token&) = delete;
    Token& operator=(const Token&) = delete;
    ~Token() { tokens_.runs_.erase(text_); }

    // As the answer to abi::Question::kToken.
    std::string json() const;

   private:
    Tokens& tokens_;
    std::string text_;
  };

  // Each token starts with the mark of this socket, so that a client gives it to no other daemon.
  void set_socket(const std::string& path);

  std::optional<engine::RunId> find(std::string_view token) const;

 private:
  std::string socket_;
  std::string mark_;
  std::map<std::string, engine::RunId, std::less<>> runs_;
};

}  // namespace jobmill::api
