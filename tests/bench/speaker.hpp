// One side of one job server's wire protocol, pipelined by hand. load.cpp moves the bytes, so every
// system gets the same client loop and the same checks.
#pragma once

#include <charconv>
#include <memory>
#include <string_view>

#include "base/byte_buffer.hpp"
#include "driver.hpp"
#include "ledger.hpp"

namespace bench {

class Speaker {
 public:
  explicit Speaker(Ledger& book) : ledger(book) {}
  virtual ~Speaker() = default;

  // False until the server has confirmed what the constructor asked of it.
  virtual bool is_ready() const { return true; }

  // For clients: writes one job.
  virtual void request(std::size_t /*number*/) {}

  // Handles the first message and gives its length, or zero if it is not all there.
  virtual std::size_t hear(std::string_view bytes) = 0;

  // Called before each write.
  virtual void end_round() {}

  Ledger& ledger;
  jobmill::ByteBuffer out;
  std::size_t in_flight = 0;

 protected:
  template <typename... Parts>
  void say(const Parts&... parts) {
    (put(parts), ...);
  }

  void finish(std::string_view payload) {
    ledger.finish(payload);
    --in_flight;
  }

 private:
  void put(std::string_view text) { out.append(text); }
  void put(std::size_t number) {
    constexpr std::size_t kMostDigits = 20;
    char* const begin = out.prepare(kMostDigits);
    out.commit(std::to_chars(begin, begin + kMostDigits, number).ptr - begin);
  }
};

enum class Role { kClient, kWorker };

std::unique_ptr<Speaker> speak_jobmill(Role role, const Options& options, Ledger& ledger);
std::unique_ptr<Speaker> speak_gearman(Role role, const Options& options, Ledger& ledger);
std::unique_ptr<Speaker> speak_redis(Role role, const Options& options, Ledger& ledger);
std::unique_ptr<Speaker> speak_beanstalk(Role role, const Options& options, Ledger& ledger);
std::unique_ptr<Speaker> speak_nats(Role role, const Options& options, Ledger& ledger);

inline constexpr std::size_t kNowhere = std::string_view::npos;

// For the text protocols, whose messages are a line that may end with the length of a body.
struct TextMessage {
  std::string_view line;
  std::string_view body;
  std::size_t length = 0;  // zero if it is not all there
};

inline TextMessage read_text_message(std::string_view bytes, std::string_view has_body) {
  const std::size_t end = bytes.find('\n');
  if (end == kNowhere) return {};
  const std::string_view line = bytes.substr(0, end - 1);
  if (!line.starts_with(has_body)) return {line, {}, end + 1};
  const std::size_t space = line.rfind(' ');
  const std::size_t size = to_number(line.substr(space == kNowhere ? has_body.size() : space + 1));
  if (bytes.size() < end + size + 3) return {};
  return {line, bytes.substr(end + 1, size), end + size + 3};
}

}  // namespace bench
