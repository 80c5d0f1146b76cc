// Calls `method` with `params`, a JSON text in which these stand for something new in each call:
// @payload, @number, @previous (number), @digit (0 to 7, in turn), @random, @uuid (random) and
// @rising (an id of the client library).
// A result must hold the payload if the call did, and `expect` in any case.
#include <jobmill/connection.hpp>
#include <random>

#include "speaker.hpp"

namespace bench {
namespace {

class JobmillClient final : public Speaker {
 public:
  JobmillClient(const Options& options, Ledger& book)
      : Speaker(book), expected_(options.text("expect", R"("state":"succeeded")")) {
    const std::string params = options.text("params", R"({"task":"echo","args":"@payload"})");
    const std::string call =
        R"(,"method":")" + options.text("method", "run") + R"(","params":)" + params + "}\n";
    echoes_ = params.find("@payload") != kNowhere && options.text("expect").empty();
    const std::map<std::string_view, Blank> blanks{
        {"@payload", Blank::kPayload}, {"@number", Blank::kNumber}, {"@previous", Blank::kPrevious},
        {"@digit", Blank::kDigit},     {"@random", Blank::kRandom}, {"@uuid", Blank::kUuid},
        {"@rising", Blank::kRising}};
    std::size_t begin = 0;
    for (std::size_t at = call.find('@'); at != kNowhere; at = call.find('@', begin)) {
      const std::size_t end = call.find_first_not_of("abcdefghijklmnopqrstuvwxyz", at + 1);
      pieces_.emplace_back(call.substr(begin, at - begin), blanks.at(call.substr(at, end - at)));
      begin = end;
    }
    ending_ = call.substr(begin);
  }

  void request(std::size_t number) override {
    say(R"({"jsonrpc":"2.0","id":)", number);
    for (const auto& [text, blank] : pieces_) {
      say(text);
      fill(blank, number);
    }
    say(ending_);
  }

  std::size_t hear(std::string_view bytes) override {
    const std::size_t end = bytes.find('\n', searched_);
    searched_ = end == kNowhere ? bytes.size() : 0;
    if (end == kNowhere) return 0;
    check(bytes.substr(0, end));
    return end + 1;
  }

 private:
  enum class Blank { kPayload, kNumber, kPrevious, kDigit, kRandom, kUuid, kRising };

  void fill(Blank blank, std::size_t number) {
    switch (blank) {
      case Blank::kPayload:
        return say(ledger.payload(number));
      case Blank::kNumber:
        return say(number + 1);
      case Blank::kPrevious:
        return say(number);
      case Blank::kDigit:
        return say(number % 8);
      case Blank::kRandom:
        return say(std::size_t{random_()});
      case Blank::kUuid:
        return say_uuid();
      case Blank::kRising:
        return say(std::string_view(ids_.next()));
    }
  }

  void say_uuid() {
    std::string uuid = "xxxxxxxx-xxxx-4xxx-8xxx-xxxxxxxxxxxx";
    std::uint64_t bits = 0;
    int digits_left = 0;
    for (char& digit : uuid) {
      if (digit != 'x') continue;
      if (digits_left-- == 0) {
        bits = random_();
        digits_left = 15;
      }
      digit = "0123456789abcdef"[bits % 16];
      bits /= 16;
    }
    say(std::string_view(uuid));
  }

  // Results are much alike, so the place where the text was last found is tried first.
  bool holds_expected(std::string_view line) {
    if (line.substr(std::min(expected_at_, line.size())).starts_with(expected_)) return true;
    expected_at_ = line.find(expected_);
    return expected_at_ != kNowhere;
  }

  void check(std::string_view line) {
    constexpr std::string_view kReply = R"({"jsonrpc":"2.0","id":)";
    if (line.starts_with(R"({"jsonrpc":"2.0","method":"output")")) return ledger.count_output();
    require(line.starts_with(kReply) && holds_expected(line), "an unexpected reply:", line);
    if (echoes_) {
      const std::size_t end = line.rfind('"');
      const std::size_t size = std::min(end, ledger.payload_size());
      return finish(line.substr(end - size, size));
    }
    ledger.finish(to_number(line.substr(kReply.size())));
    --in_flight;
  }

  std::vector<std::pair<std::string, Blank>> pieces_;
  std::string ending_;
  std::string expected_;
  std::size_t expected_at_ = 0;
  std::size_t searched_ = 0;
  bool echoes_ = false;
  jobmill::client::RequestIds ids_;
  std::mt19937_64 random_{std::random_device()()};
};

}  // namespace

std::unique_ptr<Speaker> speak_jobmill(Role role, const Options& options, Ledger& ledger) {
  return role == Role::kClient ? std::make_unique<JobmillClient>(options, ledger) : nullptr;
}

}  // namespace bench
