// Names one attempt of one job across the cluster, as "OWNER.SERIAL.ATTEMPT".
#pragma once

#include <fmt/core.h>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "engine/record.hpp"
#include "protocol/json_text.hpp"

namespace jobmill::cluster {

struct AttemptId {
  static constexpr std::size_t kOwnerDigits = 16;
  static constexpr std::size_t kLongest = 64;

  std::string owner;
  engine::Serial serial = 0;
  std::uint32_t attempt = 0;

  std::string text() const { return fmt::format("{}.{}.{}", owner, serial, attempt); }

  // From the member "id" of a message. Throws Error.
  static AttemptId of(protocol::JsonValue message) {
    const std::string id = message["id"].string_or_empty();
    const auto parts = split(id, '.');
    if (parts.size() != 3 || parts[0].size() != kOwnerDigits || id.size() > kLongest ||
        parse_count(parts[2]) - 1 >= UINT32_MAX ||
        parts[0].find_first_not_of("0123456789abcdef") != std::string::npos) {
      throw Error("it has no id");
    }
    return {std::string(parts[0]), parse_count(parts[1]),
            static_cast<std::uint32_t>(parse_count(parts[2]))};
  }
};

}  // namespace jobmill::cluster
