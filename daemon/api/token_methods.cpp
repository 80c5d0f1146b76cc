// `tokens` and `tokens.*`.
#include <fmt/format.h>

#include "api/methods.hpp"
#include "base/json_object.hpp"
#include "base/text.hpp"
#include "protocol/users.hpp"

namespace jobmill::api {
namespace {

constexpr std::size_t kLongestTokenName = 64;
constexpr std::size_t kMostTasksOfToken = 1000;

std::string name_in(protocol::Params& params) {
  const protocol::Param name = params.require("name");
  const auto is_plain = [](char letter) {
    return std::isalnum(static_cast<unsigned char>(letter)) != 0 ||
           std::string_view("-_.@").contains(letter);
  };
  if (name.label().size() > kLongestTokenName || !std::ranges::all_of(name.label(), is_plain)) {
    name.refuse(fmt::format("up to {} letters, digits and -_.@", kLongestTokenName));
  }
  return std::string(name.label());
}

Role role_in(protocol::Params& params) {
  const protocol::Param role = params.require("role");
  const auto* const found = std::ranges::find(kRoleNames, role.text());
  if (found == kRoleNames.end()) role.refuse("client, viewer, support or operator");
  return static_cast<Role>(found - kRoleNames.begin());
}

std::vector<std::string> tasks_in(protocol::Params& params) {
  std::vector<std::string> tasks;
  const auto given = params.get("tasks");
  if (!given) return tasks;
  const auto add = [&](protocol::JsonValue task) {
    tasks.emplace_back(protocol::Param{"tasks", task}.label());
  };
  given->value.is_array() ? given->value.for_each_element(add) : add(given->value);
  if (tasks.size() > kMostTasksOfToken) {
    given->refuse(fmt::format("up to {} names", kMostTasksOfToken));
  }
  return tasks;
}

JsonObject describe(const Pass& pass) {
  JsonObject object;
  object.text("name", pass.name).text("role", name_of(pass.role));
  object.text("user", protocol::user_name(pass.user)).list("tasks", pass.tasks, json_string);
  object.text("created_at", protocol::format_time(pass.created));
  const bool expires = pass.expires != WallTime::max();
  object.raw("expires_at", expires ? json_string(protocol::format_time(pass.expires)) : "null");
  return object;
}

std::string secret_json(std::string_view name, const AccessTokens::Secret& secret) {
  JsonObject object;
  return object.text(name, secret.text)
      .text("expires_at", protocol::format_time(secret.expires))
      .close();
}

}  // namespace

Routine<> list_tokens(Call& call, protocol::Params params) {
  params.finish();
  const std::vector<std::shared_ptr<const Pass>> passes = call.service().access_tokens.all();
  std::set<engine::UserId> users;
  for (const auto& pass : passes) users.insert(pass->user);
  co_await learn_names(call, std::move(users));
  const auto write = [](const auto& pass) { return describe(*pass).close(); };
  call.answer(JsonObject().list("tokens", passes, write).close());
}

Routine<> create_token(Call& call, protocol::Params params) {
  Pass pass{.name = name_in(params), .role = role_in(params), .tasks = tasks_in(params)};
  const std::optional<engine::UserId> user = params.user();
  pass.created = call.engine().wall();
  if (const auto life = params.seconds("expires")) {
    if (*life == Duration::zero()) throw Error("'expires' must be more than zero");
    pass.expires = pass.created + std::chrono::ceil<WallTime::duration>(*life);
  }
  params.finish();
  if (pass.role == Role::kOperator && !pass.tasks.empty()) {
    throw Error("an operator may run every task; leave 'tasks' out, or choose the role client");
  }
  std::set<engine::UserId> users;
  if (user) users.insert(*user);
  co_await learn_names(call, std::move(users));

  call.engine().check_accepting(true);
  AccessTokens& tokens = call.service().access_tokens;
  const std::string secret = tokens.create(pass, user);
  if (user) pass.user = *user;
  if (const auto made = tokens.named(pass.name)) pass = *made;
  co_await await_orders_stored(call, std::nullopt);
  call.answer(describe(pass).text("token", secret).close());
}

// It takes effect even if the store then refuses it.
Routine<> revoke_token(Call& call, protocol::Params params) {
  const std::string name = name_in(params);
  params.finish();
  call.service().access_tokens.revoke(name);
  call.persist();  // the token may be the caller's own
  co_await await_orders_stored(call, std::nullopt);
  call.answer("{}");
}

Routine<> make_login(Call& call, protocol::Params params) {
  const std::string name = name_in(params);
  params.finish();
  call.answer(secret_json("code", call.service().access_tokens.make_login_code(name)));
  co_return;
}

// A login must work while the disk is full.
Routine<> redeem_login(Call& call, protocol::Params params) {
  const std::string code(params.require("code").text());
  params.finish();
  const AccessTokens::Secret session = call.service().access_tokens.redeem(code);
  const auto* const entry = call.service().access_tokens.find(AccessTokens::hash_of(session.text));
  if (entry != nullptr) log::info("login by {}", Identity(entry->pass).name());
  try {
    co_await await_orders_stored(call, std::nullopt);
  } catch (const Error& error) {
    log::warn("a session may not outlast this daemon: {}", error.what());
  }
  call.answer(secret_json("token", session));
}

Routine<> log_out(Call& call, protocol::Params params) {
  params.finish();
  if (const auto& use = call.caller().token_use()) call.service().access_tokens.end_session(*use);
  call.answer("{}");
  co_return;
}

}  // namespace jobmill::api
