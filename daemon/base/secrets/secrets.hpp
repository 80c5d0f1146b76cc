// Makes secrets, and the hashes by which they are kept.
#pragma once

#include <string>
#include <string_view>

namespace jobmill::secrets {

// 256 random bits, in hex. Throws Error.
std::string random_text();

// SHA-256, in hex.
std::string digest(std::string_view secret);

}  // namespace jobmill::secrets
