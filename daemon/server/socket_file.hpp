// The listening socket and its name in the file system.
#pragma once

#include "base/descriptor.hpp"
#include "settings/settings.hpp"

namespace jobmill::server {

// Throws if a daemon answers there, or if something that is no socket has the name.
void check_socket_is_free(const std::string& path);

// Replaces a stale socket. The mode is the settings', whatever the umask. Throws.
Descriptor listen_on(const settings::Socket& socket);
void set_socket_access(const settings::Socket& socket);

// Throws where set_socket_access() could not give a socket to the settings' group.
void check_group_is_ours(const settings::Socket& socket);

// The inode of what has the name.
std::optional<ino_t> identify_socket(const std::string& path);

}  // namespace jobmill::server
