// What the daemon, the exec plugin and the clients all know of a job's token.
#pragma once

#include <array>
#include <climits>
#include <cstdlib>
#include <string>

#include "base/fingerprint.hpp"

namespace jobmill {

inline constexpr const char* kSocketName = "JOBMILL_SOCKET";
inline constexpr const char* kTokenName = "JOBMILL_TOKEN";

// What the tokens of the daemon at this socket start with, by whichever path it is reached.
inline std::string token_mark_for(const std::string& socket) {
  std::array<char, PATH_MAX> real{};
  const bool is_there = ::realpath(socket.c_str(), real.data()) != nullptr;
  return std::to_string(fingerprint(is_there ? real.data() : socket.c_str())) + ".";
}

}  // namespace jobmill
