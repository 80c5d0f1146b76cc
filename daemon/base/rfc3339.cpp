#include "base/rfc3339.hpp"

#include <algorithm>

namespace jobmill {
namespace {

namespace chrono = std::chrono;

// Takes the parts of a time off a text, and remembers whether any was missing or out of range.
class Parts {
 public:
  explicit Parts(std::string_view text) : rest_(text) {}

  bool all_fitted() const { return fits_ && rest_.empty(); }

  bool take(std::string_view one_of) {
    if (rest_.empty() || !one_of.contains(rest_.front())) return false;
    rest_.remove_prefix(1);
    return true;
  }

  void expect(std::string_view one_of) {
    if (!take(one_of)) fits_ = false;
  }

  int number(int fewest_digits, int most_digits, int highest) {
    int value = 0;
    int digits = 0;
    for (; digits < most_digits && at_digit(); ++digits) value = value * 10 + take_digit();
    if (digits < fewest_digits || value > highest) fits_ = false;
    return value;
  }

  chrono::microseconds fraction() {
    chrono::microseconds sum{0};
    if (!take(".")) return sum;
    if (!at_digit()) fits_ = false;
    for (chrono::microseconds unit = chrono::milliseconds(100); at_digit(); unit /= 10) {
      sum += unit * take_digit();
    }
    return sum;
  }

  chrono::minutes offset() {
    if (take("Zz")) return chrono::minutes(0);
    const bool is_west = rest_.starts_with('-');
    expect("+-");
    chrono::minutes size = chrono::hours(number(2, 2, 23));
    if (take(":") || at_digit()) size += chrono::minutes(number(2, 2, 59));
    return is_west ? -size : size;
  }

 private:
  bool at_digit() const { return !rest_.empty() && rest_.front() >= '0' && rest_.front() <= '9'; }

  int take_digit() {
    const int digit = rest_.front() - '0';
    rest_.remove_prefix(1);
    return digit;
  }

  std::string_view rest_;
  bool fits_ = true;
};

}  // namespace

std::string format_rfc3339(WallTime time, TimeDigits digits) {
  const auto midnight = chrono::floor<chrono::days>(time);
  const chrono::year_month_day date(midnight);
  const chrono::hh_mm_ss clock(time - midnight);
  auto fraction = static_cast<int>(clock.subseconds().count());
  if (digits == TimeDigits::kMilliseconds) fraction /= 1000;
  // A record has three of these, and snprintf() would take a tenth of a callback's time.
  std::string text;
  text.reserve(sizeof "2030-01-31T12:00:00.000000Z");
  const auto put = [&text](long number, std::size_t width, char after) {
    const std::string written = std::to_string(number);
    text.append(width - std::min(width, written.size()), '0').append(written) += after;
  };
  put(static_cast<int>(date.year()), 4, '-');
  put(static_cast<unsigned>(date.month()), 2, '-');
  put(static_cast<unsigned>(date.day()), 2, 'T');
  put(clock.hours().count(), 2, ':');
  put(clock.minutes().count(), 2, ':');
  put(clock.seconds().count(), 2, '.');
  put(fraction, static_cast<std::size_t>(digits), 'Z');
  return text;
}

std::optional<WallTime> parse_rfc3339(std::string_view text) {
  constexpr int kLeapSecond = 60;
  Parts parts(text);
  const chrono::year year(parts.number(4, 4, 9999));
  parts.expect("-");
  const chrono::month month(parts.number(1, 2, 12));
  parts.expect("-");
  const chrono::day day(parts.number(1, 2, 31));
  parts.expect("Tt ");
  const chrono::hours hour(parts.number(1, 2, 23));
  parts.expect(":");
  const chrono::minutes minute(parts.number(1, 2, 59));
  parts.expect(":");
  const chrono::seconds second(parts.number(1, 2, kLeapSecond));
  const chrono::microseconds fraction = parts.fraction();
  const chrono::minutes offset = parts.offset();

  const chrono::year_month_day date(year, month, day);
  if (!parts.all_fitted() || !date.ok()) return std::nullopt;
  const WallTime whole = chrono::sys_days(date) + hour + minute + second - offset;
  return second.count() == kLeapSecond ? whole : whole + fraction;
}

}  // namespace jobmill
