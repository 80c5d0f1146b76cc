// Names one attempt of one job across the cluster, as "OWNER.SERIAL.ATTEMPT".
#pragma once

#include <fmt/core.h>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "jobs/record.hpp"
#include "protocol/json_text.hpp"

namespace jobmill::cluster {

struct AttemptId {
  std::string owner;
  jobs::Serial serial = 0;
  std::uint32_t attempt = 0;

  std::string text() const { return fmt::format("{}.{}.{}", owner, serial, attempt); }

  // From the member "id" of a message. Throws Error.
  static AttemptId of(protocol::JsonValue message) {
    const std::string id = message["id"].string_or_empty();
    const auto parts = split(id, '.');
    if (parts.size() != 3 || parts[0].find_first_not_of("0123456789abcdef") != std::string::npos) {
      throw Error("it has no id");
    }
    return {std::string(parts[0]), parse_count(parts[1]),
            static_cast<std::uint32_t>(parse_count(parts[2]))};
  }
};

// What a message needs beyond a job's arguments, or its value and output.
inline constexpr std::size_t kEnvelopeBytes = 16 * kKiB;

}  // namespace jobmill::cluster
