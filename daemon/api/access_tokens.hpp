// The tokens by which callers with no Unix account act, and the dashboard's sessions. Only the hash
// of a secret is kept. Every change goes to the store through the journal.
#pragma once

#include <map>
#include <set>

#include "api/identity.hpp"
#include "engine/engine.hpp"
#include "io/loop.hpp"

namespace jobmill::api {

class Caller;

class AccessTokens {
 public:
  // A token, or one of its sessions.
  struct Entry {
    std::shared_ptr<const Pass> pass;
    WallTime expires;
    bool is_session = false;
    std::set<Caller*> callers;
  };

  // While it lasts, the caller is cut off as soon as the token is revoked or expires.
  class Use {
   public:
    Use(AccessTokens& tokens, std::string hash, Caller& caller);
    Use(const Use&) = delete;
    Use& operator=(const Use&) = delete;
    ~Use();

    const std::string& hash() const { return hash_; }

   private:
    AccessTokens& tokens_;
    const std::string hash_;
    Caller& caller_;
  };

  struct Secret {
    std::string text;
    WallTime expires;
  };

  AccessTokens(io::Loop& loop, engine::Engine& engine)
      : engine_(engine), expiry_(loop, [this] { cut_off_expired(); }) {}

  void restore(const std::vector<engine::TokenMark>& marks);

  // These throw Error. Without a `user`, a token is a user of its own, and the same one as any
  // earlier token of its name.
  std::string create(Pass pass, std::optional<engine::UserId> user);
  void revoke(const std::string& name);
  Secret make_login_code(const std::string& name);
  Secret redeem(std::string_view code);
  void end_session(const Use& use);

  // These give nothing for one that has expired.
  static std::string hash_of(std::string_view secret);
  const Entry* find(const std::string& hash) const;
  std::shared_ptr<const Pass> named(const std::string& name) const;
  // For a user that only tokens have: the one that it is named after, or else its newest.
  std::shared_ptr<const Pass> of_own_user(engine::UserId user) const;

  std::vector<std::shared_ptr<const Pass>> all() const;

 private:
  struct Code {
    std::shared_ptr<const Pass> pass;
    Instant expires;
  };

  engine::UserId own_user_for(const std::string& name);
  const std::string& hash_of_token(const std::string& name) const;
  void add(const std::string& hash, Entry entry);
  void remove(std::string hash, std::string_view why);
  void cut_off_expired();

  engine::Engine& engine_;
  std::map<std::string, Entry> entries_;             // by hash
  std::map<std::string, std::string> hashes_;        // of the tokens, by name
  std::map<std::string, engine::UserId> own_users_;  // by name; they outlast their tokens
  std::map<std::string, Code> codes_;                // by hash
  io::Timer expiry_;
};

}  // namespace jobmill::api
