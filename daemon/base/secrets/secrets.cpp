#include "secrets/secrets.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <openssl/sha.h>
#include <unistd.h>

#include <array>

#include "base/error.hpp"

namespace jobmill::secrets {
namespace {

using Bytes = std::array<unsigned char, SHA256_DIGEST_LENGTH>;

std::string in_hex(const Bytes& bytes) { return fmt::format("{:02x}", fmt::join(bytes, "")); }

}  // namespace

std::string random_text() {
  Bytes bytes{};
  if (::getentropy(bytes.data(), bytes.size()) != 0) {
    throw Error("the kernel gives no random bytes");
  }
  return in_hex(bytes);
}

std::string digest(std::string_view secret) {
  Bytes bytes{};
  ::SHA256(reinterpret_cast<const unsigned char*>(secret.data()), secret.size(), bytes.data());
  return in_hex(bytes);
}

}  // namespace jobmill::secrets
