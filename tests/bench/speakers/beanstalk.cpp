// beanstalkd, with results in a second tube. Each side reserves up to `depth` jobs at once. Only
// the first reserve of a round blocks, because a blocked one holds up the commands behind it.
#include "speaker.hpp"

namespace bench {
namespace {

class BeanstalkSpeaker final : public Speaker {
 public:
  BeanstalkSpeaker(Role role, const Options& options, Ledger& book)
      : Speaker(book), role_(role), depth_(options.count("depth", 64)) {
    say(role == Role::kClient ? "use jobs\r\nwatch results\r\n" : "use results\r\nwatch jobs\r\n");
    say("ignore default\r\n");
  }

  void request(std::size_t number) override { put_job(ledger.payload(number)); }

  std::size_t hear(std::string_view bytes) override {
    constexpr std::string_view kReserved = "RESERVED ";
    const auto [line, body, length] = read_text_message(bytes, kReserved);
    if (line.starts_with(kReserved)) {
      role_ == Role::kClient ? finish(body) : put_job(body);
      say("delete ", to_number(line.substr(kReserved.size())), "\r\n");
      --reserves_;
    } else if (line == "TIMED_OUT") {
      --reserves_;
    } else if (length > 0) {
      require(line.starts_with("INSERTED") || line == "DELETED" || line.starts_with("USING") ||
                  line.starts_with("WATCHING"),
              "beanstalkd refused:", line);
    }
    return length;
  }

  void end_round() override {
    if (reserves_ > 0 || (role_ == Role::kClient && in_flight == 0)) return;
    say("reserve\r\n");
    for (reserves_ = 1; reserves_ < depth_; ++reserves_) say("reserve-with-timeout 0\r\n");
  }

 private:
  void put_job(std::string_view body) { say("put 0 0 600 ", body.size(), "\r\n", body, "\r\n"); }

  Role role_;
  std::size_t depth_;
  std::size_t reserves_ = 0;
};

}  // namespace

std::unique_ptr<Speaker> speak_beanstalk(Role role, const Options& options, Ledger& ledger) {
  return std::make_unique<BeanstalkSpeaker>(role, options, ledger);
}

}  // namespace bench
