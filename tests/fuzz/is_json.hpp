// A second opinion on what is JSON.
#pragma once

#include <nlohmann/json.hpp>

inline bool is_json(std::string_view text) {
  try {
    return !nlohmann::json::parse(text).is_discarded();
  } catch (const nlohmann::json::exception& error) {
    constexpr int kNumberOverflow = 406;
    return error.id == kNumberOverflow;
  }
}
