#include "schedules/zone.hpp"

#include <regex.h>

#include <algorithm>
#include <cstdlib>
#include <ctime>
#include <filesystem>

#include "base/descriptor.hpp"
#include "base/error.hpp"
#include "base/text.hpp"

namespace jobmill::schedules {
namespace {

bool names_zone_file(std::string_view name) {
  const char* folder = std::getenv("TZDIR");
  const std::filesystem::path base =
      folder != nullptr && *folder != '\0' ? folder : "/usr/share/zoneinfo";
  std::error_code missing;
  return std::filesystem::is_regular_file(base / name, missing) &&
         read_file(base / name).value_or("").starts_with("TZif");
}

// cctz would open any path, also a pipe, and remembers every name that it is given.
bool is_in_tzdata(std::string_view name) {
  const auto is_plain = [](std::string_view part) {
    return !part.empty() && std::ranges::all_of(part, [](unsigned char letter) {
      return std::isalnum(letter) != 0 || letter == '_' || letter == '+' || letter == '-';
    });
  };
  return name == "UTC" ||
         (std::ranges::all_of(split(name, '/'), is_plain) && names_zone_file(name));
}

// POSIX's form, as in JST-9 or CET-1CEST,M3.5.0,M10.5.0/3.
bool is_posix_rule(const std::string& text) {
  const std::string name = "([A-Za-z]{3,}|<[A-Za-z0-9+-]{3,}>)";
  const std::string minutes = "(:[0-5]?[0-9]){0,2}";
  const std::string offset = "[+-]?([01]?[0-9]|2[0-4])" + minutes;
  const std::string day = R"((J?[0-9]{1,3}|M(1[0-2]|0?[1-9])\.[1-5]\.[0-6]))";
  const std::string change = "," + day + "(/[+-]?[0-9]{1,3}" + minutes + ")?";
  const std::string summer = name + "(" + offset + ")?(" + change + change + ")?";
  const std::string whole = "^" + name + offset + "(" + summer + ")?$";

  regex_t pattern;
  if (::regcomp(&pattern, whole.c_str(), REG_EXTENDED | REG_NOSUB) != 0) throw std::bad_alloc();
  const bool matches = ::regexec(&pattern, text.c_str(), 0, nullptr, 0) == 0;
  ::regfree(&pattern);
  return matches;
}

}  // namespace

Zone Zone::named(const std::string& name) {
  cctz::time_zone zone;
  if (!is_in_tzdata(name) || !cctz::load_time_zone(name, &zone)) {
    throw Error(quoted_name(name) + " is no time zone that tzdata has, such as Europe/Paris");
  }
  return {name, zone};
}

// The C library takes a TZ that it cannot read for UTC, without a word.
Zone Zone::of_system() {
  const char* variable = std::getenv("TZ");
  std::string given = variable != nullptr ? variable : "";
  if (given.starts_with(':')) given.erase(0, 1);
  if (!given.empty() && given != "UTC" && !names_zone_file(given) && !is_posix_rule(given)) {
    throw Error("the daemon's TZ is " + quoted_name(given) +
                ", which is no time zone; correct it, or give the schedule a timezone");
  }
  return {"local", std::nullopt};
}

std::chrono::seconds Zone::offset_at(std::chrono::sys_seconds time) const {
  if (from_tzdata_) return std::chrono::seconds(from_tzdata_->lookup(time).offset);
  ::tzset();  // unlike localtime_r(), it looks whether /etc/localtime has changed
  const std::time_t seconds = time.time_since_epoch().count();
  std::tm fields{};
  ::localtime_r(&seconds, &fields);
  return std::chrono::seconds(fields.tm_gmtoff);
}

}  // namespace jobmill::schedules
