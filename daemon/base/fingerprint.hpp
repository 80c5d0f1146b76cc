// FNV-1a of 64 bits. Unlike std::hash it is the same in every build, so it may be stored.
#pragma once

#include <cstdint>
#include <string_view>

namespace jobmill {

using Fingerprint = std::uint64_t;

// Give it an earlier result to go on from there.
inline Fingerprint fingerprint(std::string_view bytes, Fingerprint hash = 0xcbf29ce484222325) {
  constexpr Fingerprint kPrime = 0x100000001b3;
  for (const unsigned char byte : bytes) hash = (hash ^ byte) * kPrime;
  return hash;
}

}  // namespace jobmill
