// Redis Streams with a consumer group. The worker reads, answers and acknowledges up to `depth`
// jobs at once. Results return through a second stream, or with `results=list` through a list.
#include <vector>

#include "speaker.hpp"

namespace bench {
namespace {

class RedisSpeaker final : public Speaker {
 public:
  RedisSpeaker(Role role, const Options& options, Ledger& book)
      : Speaker(book),
        role_(role),
        depth_(options.text("depth", "512")),
        uses_list_(options.text("results") == "list") {
    if (role == Role::kClient) return;
    command({"FLUSHALL"});
    command({"XGROUP", "CREATE", "jobs", "workers", "$", "MKSTREAM"});
  }

  bool is_ready() const override { return role_ == Role::kClient || replies_ >= 2; }

  void request(std::size_t number) override {
    command({"XADD", "jobs", "*", "d", ledger.payload(number)});
  }

  std::size_t hear(std::string_view bytes) override {
    strings_.clear();
    const std::size_t length = flatten(bytes);
    if (length == 0) return 0;
    ++replies_;
    if (bytes.front() != '*') return length;
    is_reading_ = false;
    const auto entries = std::span(strings_).subspan(1);  // after the key
    role_ == Role::kClient ? take_results(entries) : take_jobs(entries);
    return length;
  }

  void end_round() override {
    if (is_reading_ || (role_ == Role::kClient && in_flight == 0)) return;
    is_reading_ = true;
    if (role_ == Role::kWorker) {
      command({"XREADGROUP", "GROUP", "workers", "only", "COUNT", depth_, "BLOCK", "0", "STREAMS",
               "jobs", ">"});
    } else if (uses_list_) {
      command({"BLMPOP", "0", "1", "results", "LEFT", "COUNT", depth_});
    } else {
      command({"XREAD", "COUNT", depth_, "BLOCK", "0", "STREAMS", "results", last_result_});
    }
  }

 private:
  using Strings = std::span<const std::string_view>;

  // A stream's entry is its id, the field's name and the value.
  static constexpr std::size_t kEntry = 3;

  // The words given, and then the string at `offset` in each entry.
  void command(std::initializer_list<std::string_view> words, Strings entries = {},
               std::size_t offset = 0) {
    const auto bulk = [this](std::string_view word) {
      say("$", word.size(), "\r\n", word, "\r\n");
    };
    say("*", words.size() + entries.size() / kEntry, "\r\n");
    for (const std::string_view word : words) bulk(word);
    for (std::size_t at = offset; at < entries.size(); at += kEntry) bulk(entries[at]);
  }

  // Collects the strings of one reply, however they are nested.
  std::size_t flatten(std::string_view bytes) {
    std::size_t length = 0;
    for (std::size_t pending = 1; pending > 0; --pending) {
      const TextMessage message = read_text_message(bytes.substr(length), "$");
      if (message.length == 0) return 0;
      length += message.length;
      require(message.line.front() != '-', "Redis refused:", message.line);
      if (message.line.front() == '*') pending += to_number(message.line.substr(1));
      if (message.line.front() == '$') strings_.push_back(message.body);
    }
    return length;
  }

  void take_jobs(Strings entries) {
    if (uses_list_) {
      command({"RPUSH", "results"}, entries, kEntry - 1);
    } else {
      for (std::size_t at = kEntry - 1; at < entries.size(); at += kEntry) {
        command({"XADD", "results", "*", "d", entries[at]});
      }
    }
    command({"XACK", "jobs", "workers"}, entries);
  }

  void take_results(Strings entries) {
    const std::size_t stride = uses_list_ ? 1 : kEntry;
    for (std::size_t at = stride - 1; at < entries.size(); at += stride) finish(entries[at]);
    if (!uses_list_) last_result_ = entries[entries.size() - kEntry];
  }

  Role role_;
  std::string depth_;
  bool uses_list_;
  bool is_reading_ = false;
  std::size_t replies_ = 0;
  std::string last_result_ = "0";
  std::vector<std::string_view> strings_;
};

}  // namespace

std::unique_ptr<Speaker> speak_redis(Role role, const Options& options, Ledger& ledger) {
  return std::make_unique<RedisSpeaker>(role, options, ledger);
}

}  // namespace bench
