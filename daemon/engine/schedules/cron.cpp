#include "schedules/cron.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <map>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace jobmill::schedules {
namespace {

constexpr int kHoursPerDay = 24;
constexpr int kMinutesPerHour = 60;
constexpr int kDaysPerWeek = 7;
constexpr std::chrono::days kOneDay(1);
constexpr int kLastDay = 0;  // the bit for L, among the days of the month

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
    if (&kind == &kDay && item == "l") {
      values.set(kLastDay);
      continue;
    }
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

std::chrono::seconds parse_interval(std::string_view text) {
  const Duration interval = parse_duration(text);
  const auto seconds = std::chrono::floor<std::chrono::seconds>(interval);
  if (seconds != interval || interval == Duration::zero()) {
    throw Error("@every takes a whole number of seconds, such as 30s or 90m, and not " +
                quoted_name(text));
  }
  return seconds;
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

// A zone's offsets in the days around one day, in which clocks change at most once.
struct Offsets {
  Offsets(const Zone& zone, std::chrono::sys_days day) {
    std::chrono::sys_seconds early = day - std::chrono::days(1);
    change = day + std::chrono::days(2);
    before = zone.offset_at(early);
    after = zone.offset_at(change);
    while (before != after && change - early > std::chrono::seconds(1)) {
      const auto middle = early + (change - early) / 2;
      if (zone.offset_at(middle) == before) {
        early = middle;
      } else {
        change = middle;
      }
    }
  }

  std::chrono::seconds before;
  std::chrono::seconds after;
  std::chrono::sys_seconds change;  // the first second of `after`
};

}  // namespace

Cron::Cron(std::string_view text) {
  constexpr std::string_view kEvery = "@every ";
  const std::string expression = normalised(text);
  if (expression.starts_with(kEvery)) {
    interval_ = parse_interval(trimmed(std::string_view(expression).substr(kEvery.size())));
    is_periodic_ = true;
  } else {
    read_fields(expression, text);
  }
}

void Cron::read_fields(std::string_view expression, std::string_view as_written) {
  auto fields = split(expression, ' ');
  std::erase(fields, "");
  if (fields.size() != 5) {
    throw Error(quoted_name(as_written) +
                " needs five fields (minute hour day month weekday), a name such as @daily, or an "
                "interval such as @every 30s");
  }
  minutes_ = parse_field(fields[0], kMinute);
  hours_ = parse_field(fields[1], kHour);
  days_ = parse_field(fields[2], kDay);
  months_ = parse_field(fields[3], kMonth);
  weekdays_ = parse_field(fields[4], kWeekday);
  if (weekdays_[kDaysPerWeek]) weekdays_.set(0);
  either_day_ = !fields[2].starts_with('*') && !fields[4].starts_with('*');

  is_periodic_ =
      fields[0].starts_with('*') || fields[1].starts_with('*') || hours_.count() == kHoursPerDay;

  // Dates and weekdays repeat together every 28 years.
  constexpr std::chrono::sys_days kCycleEnd = std::chrono::year(2028) / 1 / 1;
  for (std::chrono::sys_days day = std::chrono::year(2000) / 1 / 1; !matches(day); day += kOneDay) {
    if (day == kCycleEnd) throw Error(quoted_name(as_written) + " names a date that never comes");
  }
}

bool Cron::matches(std::chrono::sys_days day) const {
  const std::chrono::year_month_day calendar(day);
  const bool is_last = calendar.month() != std::chrono::year_month_day(day + kOneDay).month();
  const bool date = days_[static_cast<unsigned>(calendar.day())] || (is_last && days_[kLastDay]);
  const bool weekday = weekdays_[std::chrono::weekday(day).c_encoding()];
  return months_[static_cast<unsigned>(calendar.month())] &&
         (either_day_ ? date || weekday : date && weekday);
}

WallTime Cron::next_after(WallTime time, const Zone& zone) const {
  // Counted from the epoch, so that neither a restart nor a slow run shifts the times.
  if (interval_) return WallTime((time.time_since_epoch() / *interval_ + 1) * *interval_);

  // The zone's date may lag UTC's, and clocks can go back across midnight, so days may overlap.
  for (auto day = std::chrono::floor<std::chrono::days>(time) - 2 * kOneDay;; day += kOneDay) {
    const WallTime first = first_in(day, time, zone);
    if (first != WallTime::max()) return std::min(first, first_in(day + kOneDay, time, zone));
  }
}

// `day` is a date on the zone's calendar.
WallTime Cron::first_in(std::chrono::sys_days day, WallTime after, const Zone& zone) const {
  WallTime first = WallTime::max();
  if (!matches(day)) return first;
  const auto consider = [&](WallTime time) {
    if (time > after) first = std::min(first, time);
  };
  const Offsets offsets(zone, day);
  const bool every_hour = hours_.count() == kHoursPerDay;
  for (int minute = 0; minute < kHoursPerDay * kMinutesPerHour; ++minute) {
    if (!hours_[minute / kMinutesPerHour] || !minutes_[minute % kMinutesPerHour]) continue;
    const auto on_the_clock = day + std::chrono::minutes(minute);
    const bool comes_before_change = on_the_clock - offsets.before < offsets.change;
    const bool comes_after_change = on_the_clock - offsets.after >= offsets.change;
    if (comes_before_change) consider(on_the_clock - offsets.before);
    if (comes_after_change && (every_hour || !comes_before_change)) {
      consider(on_the_clock - offsets.after);
    }
    const bool is_skipped = !comes_before_change && !comes_after_change;
    if (is_skipped && !every_hour) consider(offsets.change);
  }
  return first;
}

}  // namespace jobmill::schedules
