#include "schedules/cron.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <map>

#include "base/error.hpp"
#include "base/text.hpp"

namespace jobmill::schedules {
namespace {

constexpr int kHoursPerDay = 24;
constexpr int kMinutesPerHour = 60;
constexpr int kDaysPerWeek = 7;

struct FieldKind {
  std::string_view what;
  int least;
  int most;
  std::string_view names;  // for the values from `least` up
};

constexpr FieldKind kMinute{"minute", 0, 59, ""};
constexpr FieldKind kHour{"hour", 0, 23, ""};
constexpr FieldKind kDay{"day of the month", 1, 31, ""};
constexpr FieldKind kMonth{"month", 1, 12, "jan feb mar apr may jun jul aug sep oct nov dec"};
constexpr FieldKind kWeekday{"day of the week", 0, 7, "sun mon tue wed thu fri sat"};

int parse_value(std::string_view text, const FieldKind& kind) {
  const auto names = split(kind.names, ' ');
  const auto named = text.empty() ? names.end() : std::ranges::find(names, text);
  if (named != names.end()) return kind.least + static_cast<int>(named - names.begin());
  int value = 0;
  const auto [rest, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc() || rest != text.end() || value < kind.least || value > kind.most) {
    throw Error(fmt::format("{} is no {}; use {} to {}", quoted_name(text), kind.what, kind.least,
                            kind.most));
  }
  return value;
}

std::bitset<64> parse_field(std::string_view text, const FieldKind& kind) {
  std::bitset<64> values;
  for (const std::string_view item : split(text, ',')) {
    const std::size_t slash = item.find('/');
    const std::string_view range = item.substr(0, slash);
    const bool stepped = slash != std::string_view::npos;
    const int step =
        stepped ? parse_value(item.substr(slash + 1), {"step", 1, kind.most + 1, ""}) : 1;
    int first = kind.least;
    int last = kind.most;
    if (const std::size_t dash = range.find('-'); dash != std::string_view::npos) {
      first = parse_value(range.substr(0, dash), kind);
      last = parse_value(range.substr(dash + 1), kind);
      if (&kind == &kWeekday && last == 0 && first > 0) last = kDaysPerWeek;  // as in sat-sun
    } else if (range != "*") {
      first = parse_value(range, kind);
      if (!stepped) last = first;
    }
    if (first > last) throw Error("the range " + quoted_name(range) + " runs backwards");
    for (int value = first; value <= last; value += step) values.set(value);
  }
  return values;
}

std::string normalised(std::string_view text) {
  static const std::map<std::string, std::string> kNicknames{
      {"@hourly", "0 * * * *"},  {"@daily", "0 0 * * *"},   {"@midnight", "0 0 * * *"},
      {"@weekly", "0 0 * * 0"},  {"@monthly", "0 0 1 * *"}, {"@yearly", "0 0 1 1 *"},
      {"@annually", "0 0 1 1 *"}};
  std::string lower(trimmed(text));
  for (char& letter : lower) {
    letter =
        letter == '\t' ? ' ' : static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  }
  const auto nickname = kNicknames.find(lower);
  return nickname != kNicknames.end() ? nickname->second : lower;
}

}  // namespace

Cron::Cron(std::string_view text) {
  const std::string expression = normalised(text);
  auto fields = split(expression, ' ');
  std::erase(fields, "");
  if (fields.size() != 5) {
    throw Error(quoted_name(text) +
                " needs five fields (minute hour day month weekday), or a name such as @daily");
  }
  minutes_ = parse_field(fields[0], kMinute);
  hours_ = parse_field(fields[1], kHour);
  days_ = parse_field(fields[2], kDay);
  months_ = parse_field(fields[3], kMonth);
  weekdays_ = parse_field(fields[4], kWeekday);
  if (weekdays_[kDaysPerWeek]) weekdays_.set(0);
  either_day_ = !fields[2].starts_with('*') && !fields[4].starts_with('*');

  // Dates and weekdays repeat together every 28 years.
  cctz::civil_day day(2000, 1, 1);
  while (!matches(day)) {
    if ((++day).year() == 2028) throw Error(quoted_name(text) + " names a date that never comes");
  }
}

bool Cron::matches(cctz::civil_day day) const {
  const bool date = days_[day.day()];
  const bool weekday = weekdays_[(static_cast<int>(cctz::get_weekday(day)) + 1) % kDaysPerWeek];
  return months_[day.month()] && (either_day_ ? date || weekday : date && weekday);
}

WallTime Cron::next_after(WallTime time, const cctz::time_zone& zone) const {
  // Clocks can go back across midnight, so neighbouring days may overlap.
  for (auto day = cctz::civil_day(cctz::convert(time, zone)) - 1;; ++day) {
    const WallTime first = first_in(day, time, zone);
    if (first != WallTime::max()) return std::min(first, first_in(day + 1, time, zone));
  }
}

WallTime Cron::first_in(cctz::civil_day day, WallTime after, const cctz::time_zone& zone) const {
  using Lookup = cctz::time_zone::civil_lookup;
  WallTime first = WallTime::max();
  if (!matches(day)) return first;
  const auto consider = [&](WallTime time) {
    if (time > after) first = std::min(first, time);
  };
  const bool every_hour = hours_.count() == kHoursPerDay;
  for (int minute = 0; minute < kHoursPerDay * kMinutesPerHour; ++minute) {
    if (!hours_[minute / kMinutesPerHour] || !minutes_[minute % kMinutesPerHour]) continue;
    const Lookup lookup = zone.lookup(cctz::civil_minute(day) + minute);
    if (lookup.kind != Lookup::SKIPPED) consider(lookup.pre);
    if (lookup.kind == Lookup::SKIPPED && !every_hour) consider(lookup.trans);
    if (lookup.kind == Lookup::REPEATED && every_hour) consider(lookup.post);
  }
  return first;
}

}  // namespace jobmill::schedules
