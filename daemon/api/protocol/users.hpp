// The names of users and groups, from the system's databases.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

namespace jobmill::protocol {

// Root and the daemon's own user.
bool is_operator(uid_t user);

// Each takes a name or a number, and gives the number where there is no name. The name service
// may be slow, so a daemon that is serving calls them from its errands' thread.
std::optional<uid_t> find_user(const std::string& name);
std::optional<gid_t> find_group(const std::string& name);
std::string group_name(gid_t id);
std::vector<gid_t> groups_of(uid_t user);  // as a login would have them

// Whether the group is the user's own and has no other member, as with a umask of 002.
bool is_private_group(gid_t id, uid_t owner);

// Tokens that are users of their own have numbers from here up, which Linux systems leave unused.
inline constexpr uid_t kFirstTokenUser = 0xf000'0000;
void name_user(uid_t user, const std::string& name);

// It asks the name service only the first time.
const std::string& user_name(uid_t user);
bool knows_name_of(uid_t user);

}  // namespace jobmill::protocol
