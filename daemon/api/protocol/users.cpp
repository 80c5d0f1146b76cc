#include "protocol/users.hpp"

#include <grp.h>
#include <pwd.h>
#include <unistd.h>

#include <cerrno>
#include <charconv>
#include <functional>
#include <map>
#include <mutex>
#include <vector>

namespace jobmill::protocol {
namespace {

std::optional<id_t> as_id(std::string_view text) {
  id_t id = 0;
  const auto [rest, error] = std::from_chars(text.begin(), text.end(), id);
  return error == std::errc() && rest == text.end() ? std::optional(id) : std::nullopt;
}

// Calls one of the C library's reentrant lookups, and gives what `read` makes of the entry.
template <typename Value, typename Entry, typename Key, typename Read>
std::optional<Value> look_up(int (*lookup)(Key, Entry*, char*, std::size_t, Entry**), Key key,
                             Read read) {
  constexpr std::size_t kUsualBytes = 1024;
  std::vector<char> strings(kUsualBytes);
  Entry entry{};
  Entry* found = nullptr;
  while (lookup(key, &entry, strings.data(), strings.size(), &found) == ERANGE) {
    strings.resize(2 * strings.size());
  }
  return found != nullptr ? std::optional<Value>(std::invoke(read, entry)) : std::nullopt;
}

// Entries are never changed or removed, so a reference to one stays good.
class KnownNames {
 public:
  const std::string* find(uid_t user) {
    const std::scoped_lock lock(mutex_);
    const auto found = names_.find(user);
    return found != names_.end() ? &found->second : nullptr;
  }

  const std::string& add(uid_t user, const std::string& name) {
    const std::scoped_lock lock(mutex_);
    return names_.try_emplace(user, name).first->second;
  }

  std::optional<uid_t> find_token_user(const std::string& name) {
    const std::scoped_lock lock(mutex_);
    for (auto each = names_.lower_bound(kFirstTokenUser); each != names_.end(); ++each) {
      if (each->second == name) return each->first;
    }
    return std::nullopt;
  }

 private:
  std::mutex mutex_;
  std::map<uid_t, std::string> names_;
};

// It is never destroyed, since a slow lookup may outlast main().
KnownNames& known_names() {
  static auto* const names = new KnownNames;
  return *names;
}

}  // namespace

bool is_operator(uid_t user) {
  static const uid_t own = ::geteuid();
  return user == 0 || user == own;
}

void name_user(uid_t user, const std::string& name) { known_names().add(user, name); }

std::optional<uid_t> find_user(const std::string& name) {
  if (const auto own = known_names().find_token_user(name)) return own;
  const auto id = look_up<uid_t>(::getpwnam_r, name.c_str(), &passwd::pw_uid);
  return id ? id : as_id(name);
}

std::optional<gid_t> find_group(const std::string& name) {
  const auto id = look_up<gid_t>(::getgrnam_r, name.c_str(), &group::gr_gid);
  return id ? id : as_id(name);
}

bool is_private_group(gid_t id, uid_t owner) {
  const auto name = look_up<std::string>(::getpwuid_r, owner, [id](const passwd& user) {
    return user.pw_gid == id ? user.pw_name : "";
  });
  const auto is_theirs_alone = [&name](const group& entry) {
    return name == entry.gr_name && *entry.gr_mem == nullptr;
  };
  return look_up<bool>(::getgrgid_r, id, is_theirs_alone).value_or(false);
}

bool knows_name_of(uid_t user) { return known_names().find(user) != nullptr; }

const std::string& user_name(uid_t user) {
  if (const std::string* known = known_names().find(user)) return *known;
  const auto name = look_up<std::string>(::getpwuid_r, user, &passwd::pw_name);
  return known_names().add(user, name.value_or(std::to_string(user)));
}

std::string group_name(gid_t id) {
  return look_up<std::string>(::getgrgid_r, id, &group::gr_name).value_or(std::to_string(id));
}

std::vector<gid_t> groups_of(uid_t user) {
  const auto list_groups = [](const passwd& entry) {
    std::vector<gid_t> groups;
    int count = 0;
    while (::getgrouplist(entry.pw_name, entry.pw_gid, groups.data(), &count) < 0) {
      groups.resize(count);
    }
    groups.resize(count);
    return groups;
  };
  return look_up<std::vector<gid_t>>(::getpwuid_r, user, list_groups)
      .value_or(std::vector<gid_t>());
}

}  // namespace jobmill::protocol
