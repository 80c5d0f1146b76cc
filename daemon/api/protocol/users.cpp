#include "protocol/users.hpp"

#include <grp.h>
#include <pwd.h>
#include <unistd.h>

#include <charconv>
#include <map>

namespace jobmill::protocol {
namespace {

std::optional<id_t> as_id(std::string_view text) {
  id_t id = 0;
  const auto [rest, error] = std::from_chars(text.begin(), text.end(), id);
  return error == std::errc() && rest == text.end() ? std::optional(id) : std::nullopt;
}

}  // namespace

bool is_operator(uid_t user) {
  static const uid_t own = ::geteuid();
  return user == 0 || user == own;
}

std::optional<uid_t> find_user(const std::string& name) {
  const passwd* entry = ::getpwnam(name.c_str());
  return entry != nullptr ? entry->pw_uid : as_id(name);
}

std::optional<gid_t> find_group(const std::string& name) {
  const group* entry = ::getgrnam(name.c_str());
  return entry != nullptr ? entry->gr_gid : as_id(name);
}

const std::string& user_name(uid_t user) {
  static std::map<uid_t, std::string> known;
  const auto [place, is_new] = known.try_emplace(user);
  if (is_new) {
    const passwd* entry = ::getpwuid(user);
    place->second = entry != nullptr ? entry->pw_name : std::to_string(user);
  }
  return place->second;
}

std::string group_name(gid_t group) {
  const auto* entry = ::getgrgid(group);
  return entry != nullptr ? entry->gr_name : std::to_string(group);
}

}  // namespace jobmill::protocol
