#include "api/access_tokens.hpp"

#include <fmt/format.h>

#include "api/caller.hpp"
#include "base/json_object.hpp"
#include "base/text.hpp"
#include "protocol/users.hpp"
#include "secrets/secrets.hpp"

namespace jobmill::api {
namespace {

using Mark = engine::TokenMark;

constexpr std::size_t kMostTokens = 10'000;
constexpr std::size_t kMostSessionsOfToken = 20;
constexpr std::size_t kMostCodes = 1000;
constexpr Duration kLifeOfCode = std::chrono::minutes(10);
constexpr std::chrono::days kLifeOfSession(7);

// The wall clock may be stepped, and a timer does not follow it.
constexpr Duration kBetweenLooksAtClock = std::chrono::seconds(10);

std::string new_secret() { return std::string(kAccessTokenStart) + secrets::random_text(); }

std::string own_users_name(const std::string& token) { return "token:" + token; }

std::vector<std::string> read_tasks(const std::string& json) {
  std::vector<std::string> tasks;
  protocol::JsonReader().read(json).for_each_element(
      [&tasks](protocol::JsonValue task) { tasks.emplace_back(task.string()); });
  return tasks;
}

std::string write_tasks(const std::vector<std::string>& tasks) {
  std::string json;
  for (const std::string& task : tasks) json += (json.empty() ? "" : ",") + json_string(task);
  return "[" + json + "]";
}

}  // namespace

AccessTokens::Use::Use(AccessTokens& tokens, std::string hash, Caller& caller)
    : tokens_(tokens), hash_(std::move(hash)), caller_(caller) {
  Entry& entry = tokens_.entries_.at(hash_);
  entry.callers.insert(&caller_);
  if (entry.expires != WallTime::max()) tokens_.expiry_.fire_by(tokens_.engine_.now());
}

AccessTokens::Use::~Use() {
  const auto entry = tokens_.entries_.find(hash_);
  if (entry != tokens_.entries_.end()) entry->second.callers.erase(&caller_);
}

// Tokens come before their sessions.
void AccessTokens::restore(const std::vector<Mark>& marks) {
  for (const Mark& mark : marks) {
    if (mark.type == Mark::Type::kOwnUser) {
      own_users_[mark.name] = mark.user;
      protocol::name_user(mark.user, own_users_name(mark.name));
    } else if (mark.type == Mark::Type::kToken) {
      const Pass pass{mark.name,    static_cast<Role>(mark.role),
                      mark.user,    read_tasks(mark.tasks),
                      mark.created, mark.expires};
      entries_[mark.hash] = {std::make_shared<const Pass>(pass), mark.expires};
      hashes_[mark.name] = mark.hash;
    } else if (const auto token = hashes_.find(mark.name); token != hashes_.end()) {
      entries_[mark.hash] = {entries_.at(token->second).pass, mark.expires, true};
    }
  }
}

std::string AccessTokens::create(Pass pass, std::optional<engine::UserId> user) {
  if (hashes_.contains(pass.name)) {
    throw Error(Reason::kConflict, "there is a token " + quoted_name(pass.name) +
                                       " already; revoke it, or choose another name");
  }
  if (hashes_.size() >= kMostTokens) {
    throw Error(Reason::kTooLarge, fmt::format("there may be {} tokens; revoke some", kMostTokens));
  }
  pass.user = user ? *user : own_user_for(pass.name);
  std::string secret = new_secret();
  hashes_[pass.name] = hash_of(secret);
  add(hashes_[pass.name], {std::make_shared<const Pass>(pass), pass.expires});
  return secret;
}

engine::UserId AccessTokens::own_user_for(const std::string& name) {
  if (const auto known = own_users_.find(name); known != own_users_.end()) return known->second;
  engine::UserId user = protocol::kFirstTokenUser + own_users_.size();
  while (protocol::knows_name_of(user)) ++user;
  own_users_[name] = user;
  protocol::name_user(user, own_users_name(name));
  engine_.mark_token({.type = Mark::Type::kOwnUser, .name = name, .user = user});
  return user;
}

void AccessTokens::add(const std::string& hash, Entry entry) {
  const Pass& pass = *entry.pass;
  engine_.mark_token({entry.is_session ? Mark::Type::kSession : Mark::Type::kToken, hash, pass.name,
                      static_cast<std::uint8_t>(pass.role), pass.user, write_tasks(pass.tasks),
                      pass.created, entry.expires});
  entries_[hash] = std::move(entry);
}

// Its callers go at the end of the round, since one of them may be in the middle of this call.
void AccessTokens::remove(std::string hash, std::string_view why) {
  for (Caller* const caller : entries_.at(hash).callers) caller->cut_off(why);
  entries_.erase(hash);
  engine_.mark_token({.type = Mark::Type::kRemoval, .hash = std::move(hash)});
}

const std::string& AccessTokens::hash_of_token(const std::string& name) const {
  const auto found = hashes_.find(name);
  if (found != hashes_.end()) return found->second;
  throw Error("there is no token " + quoted_name(name) + suggestion(name, keys_of(hashes_)));
}

void AccessTokens::revoke(const std::string& name) {
  const std::shared_ptr<const Pass> pass = entries_.at(hash_of_token(name)).pass;
  for (const std::string& hash : keys_of(entries_)) {
    if (entries_.at(hash).pass == pass) remove(hash, "the token has been revoked");
  }
  std::erase_if(codes_, [&](const auto& code) { return code.second.pass == pass; });
  hashes_.erase(name);
}

AccessTokens::Secret AccessTokens::make_login_code(const std::string& name) {
  const Entry* const token = find(hash_of_token(name));
  if (token == nullptr) throw Error("the token " + quoted_name(name) + " has expired");
  std::erase_if(codes_, [this](const auto& code) { return code.second.expires <= engine_.now(); });
  if (codes_.size() >= kMostCodes) {
    throw Error(Reason::kTooLarge, fmt::format("{} logins are open; let some expire", kMostCodes));
  }
  Secret code{secrets::random_text(),
              engine_.wall() + std::chrono::floor<WallTime::duration>(kLifeOfCode)};
  codes_[hash_of(code.text)] = {token->pass, engine_.now() + kLifeOfCode};
  return code;
}

AccessTokens::Secret AccessTokens::redeem(std::string_view code) {
  const auto found = codes_.extract(hash_of(code));
  if (!found || found.mapped().expires <= engine_.now()) {
    throw Error(Reason::kForbidden, "this login is wrong, used or too old; ask for a new one");
  }
  const std::shared_ptr<const Pass>& pass = found.mapped().pass;
  std::multimap<WallTime, std::string> sessions;
  for (const auto& [hash, entry] : entries_) {
    if (entry.is_session && entry.pass == pass) sessions.emplace(entry.expires, hash);
  }
  if (sessions.size() >= kMostSessionsOfToken) {
    remove(sessions.begin()->second, "the session has given way to newer ones");
  }
  Secret session{new_secret(), std::min(pass->expires, engine_.wall() + kLifeOfSession)};
  add(hash_of(session.text), {pass, session.expires, true});
  return session;
}

void AccessTokens::end_session(const Use& use) {
  const Entry* const entry = find(use.hash());
  if (entry != nullptr && entry->is_session) remove(use.hash(), "the session has ended");
}

// A secret is random and long, so a fast hash is as good as a slow one.
std::string AccessTokens::hash_of(std::string_view secret) { return secrets::digest(secret); }

const AccessTokens::Entry* AccessTokens::find(const std::string& hash) const {
  const auto found = entries_.find(hash);
  if (found == entries_.end() || found->second.expires <= engine_.wall()) return nullptr;
  return &found->second;
}

std::shared_ptr<const Pass> AccessTokens::named(const std::string& name) const {
  const auto hash = hashes_.find(name);
  const Entry* const token = hash != hashes_.end() ? find(hash->second) : nullptr;
  return token != nullptr ? token->pass : nullptr;
}

std::shared_ptr<const Pass> AccessTokens::of_own_user(engine::UserId user) const {
  if (user < protocol::kFirstTokenUser) return nullptr;
  std::shared_ptr<const Pass> newest;
  for (const auto& [hash, entry] : entries_) {
    const Pass& pass = *entry.pass;
    if (pass.user != user || pass.expires <= engine_.wall()) continue;
    if (protocol::user_name(user) == own_users_name(pass.name)) return entry.pass;
    if (!newest || pass.created > newest->created) newest = entry.pass;
  }
  return newest;
}

std::vector<std::shared_ptr<const Pass>> AccessTokens::all() const {
  std::vector<std::shared_ptr<const Pass>> passes;
  passes.reserve(hashes_.size());
  for (const auto& [name, hash] : hashes_) passes.push_back(entries_.at(hash).pass);
  return passes;
}

void AccessTokens::cut_off_expired() {
  for (auto& [hash, entry] : entries_) {
    if (entry.callers.empty() || entry.expires == WallTime::max()) continue;
    if (entry.expires > engine_.wall()) {
      const auto left = std::min<WallTime::duration>(
          entry.expires - engine_.wall(),
          std::chrono::floor<WallTime::duration>(kBetweenLooksAtClock));
      expiry_.fire_by(engine_.now() + left);
      continue;
    }
    for (Caller* const caller : entry.callers) caller->cut_off("the token has expired");
  }
}

}  // namespace jobmill::api
