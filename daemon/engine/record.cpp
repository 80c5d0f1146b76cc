#include "engine/record.hpp"

#include <fmt/format.h>

#include <cstring>
#include <jobmill/bytes.hpp>

#include "base/json_object.hpp"
#include "base/text.hpp"
#include "engine/sizes.hpp"

namespace jobmill::engine {
namespace {

// Base 32 without the letters that look like digits.
constexpr std::string_view kIdDigits = "0123456789abcdefghjkmnpqrstvwxyz";
constexpr std::string_view kIdPrefix = "jm-";
constexpr int kBitsPerDigit = 5;

}  // namespace

void GeneratedId::write(Serial serial, char* text) {
  static constexpr auto kPairs = [] {
    std::array<std::array<char, 2>, kIdDigits.size() * kIdDigits.size()> pairs{};
    for (std::size_t value = 0; value < pairs.size(); ++value) {
      pairs[value] = {kIdDigits[value / kIdDigits.size()], kIdDigits[value % kIdDigits.size()]};
    }
    return pairs;
  }();
  kIdPrefix.copy(text, kIdPrefix.size());
  for (std::size_t end = kSize; end > kIdPrefix.size(); end -= 2) {
    std::memcpy(text + end - 2, kPairs[serial % kPairs.size()].data(), 2);
    serial /= kPairs.size();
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

bool Filter::matches(const Facts& job) const {
  if (!allows(job.state)) return false;
  if (user && *user != job.user) return false;
  if (task && *task != job.task) return false;
  if (tag && *tag != job.tag) return false;
  if (error_kind && error_kind != job.error_kind) return false;
  if (key && *key != job.key) return false;
  if (parent && *parent != job.parent) return false;
  if (finished_since && (job.finished == WallTime() || job.finished < *finished_since)) {
    return false;
  }
  if (since && job.created < *since) return false;
  return !before || job.created < *before;
}

void Failure::set_hint(std::string_view text) {
  hint = text;
  if (!hint.empty()) message.insert(first_line(message).size(), " (" + hint + ")");
}

std::size_t Failure::bytes() const {
  return heap_bytes(message) + heap_bytes(backtrace) + heap_bytes(prerequisite) + heap_bytes(hint);
}

Headcount& Headcount::operator+=(const Headcount& other) {
  made += other.made;
  succeeded += other.succeeded;
  failed += other.failed;
  cancelled += other.cancelled;
  return *this;
}

bool Story::empty() const {
  const bool has_texts = !parent.empty() || !schedule.empty() || !host.empty();
  if (checkpoint_bytes > 0 || gathers > 0 || awaits != Awaits::kNothing) return false;
  if (reruns > 0) return false;
  return !has_texts && !failure && !progress && !retried && errors.empty() && callbacks.empty();
}

std::size_t Story::bytes() const {
  std::size_t total = heap_bytes(parent) + heap_bytes(schedule) + heap_bytes(host);
  total += heap_bytes(errors) + heap_bytes(callbacks);
  if (failure) total += failure->bytes();
  if (progress) total += heap_bytes(progress->note);
  for (const FailedAttempt& error : errors) total += heap_bytes(error.message);
  for (const std::string& id : callbacks) total += heap_bytes(id);
  return total;
}

std::string failure_json(const Failure& failure) {
  JsonObject object;
  object.text("kind", name_of(failure.kind)).text("message", failure.message);
  if (failure.exit_code != 0) object.scalar("exit_code", failure.exit_code);
  if (failure.signal != 0) object.scalar("signal", failure.signal);
  if (failure.reruns != 0) object.scalar("reruns", unsigned{failure.reruns});
  object.text_if_any("backtrace", failure.backtrace).text_if_any("hint", failure.hint);
  return object.text_if_any("prerequisite", failure.prerequisite).close();
}

void append_outcome(std::string& list, std::string_view request_id, State state,
                    std::uint32_t attempts, std::string_view detail) {
  list.append(list.empty() ? "[" : ",").append(R"({"request_id":)");
  append_json_string(list, request_id);
  list.append(R"(,"state":")").append(name_of(state));
  list.append(R"(","attempts":)").append(std::to_string(attempts));
  if (!detail.empty()) {
    list.append(state == State::kSucceeded ? R"(,"value":)" : R"(,"error":)").append(detail);
  }
  list += '}';
}

Failure values_too_large() {
  return {Kind::kTooLarge,
          "the values of its prerequisites have more than " + format_size(kMostPrerequisiteBytes)};
}

Failure outcomes_too_large() {
  return {Kind::kTooLarge,
          "the outcomes of its children have filled your share of the queue, or 3GiB; give smaller "
          "values, or raise queue.max_bytes or queue.max_disk",
          true};
}

std::string Record::request_id() const {
  return name.empty() ? std::string(GeneratedId(serial).view()) : name;
}

}  // namespace jobmill::engine
