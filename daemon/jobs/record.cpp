#include "jobs/record.hpp"

namespace jobmill::jobs {
namespace {

// Base 32 without the letters that look like digits.
constexpr std::string_view kIdDigits = "0123456789abcdefghjkmnpqrstvwxyz";
constexpr std::string_view kIdPrefix = "jm-";
constexpr int kBitsPerDigit = 5;

}  // namespace

GeneratedId::GeneratedId(Serial serial) {
  kIdPrefix.copy(text_.data(), kIdPrefix.size());
#pragma GCC unroll 12
  for (std::size_t at = text_.size() - 1; at >= kIdPrefix.size(); --at) {
    text_[at] = kIdDigits[serial % kIdDigits.size()];
    serial >>= kBitsPerDigit;
  }
}

std::optional<Serial> GeneratedId::parse(std::string_view text) {
  if (text.size() != sizeof text_ || !text.starts_with(kIdPrefix)) return std::nullopt;
  Serial serial = 0;
  for (const char digit : text.substr(kIdPrefix.size())) {
    const std::size_t value = kIdDigits.find(digit);
    if (value == std::string_view::npos) return std::nullopt;
    serial = serial << kBitsPerDigit | value;
  }
  return serial;
}

std::string Record::request_id() const {
  return name.empty() ? std::string(GeneratedId(serial).view()) : name;
}

}  // namespace jobmill::jobs
