#include "cluster/puller.hpp"

#include <fmt/core.h>

namespace jobmill::cluster {

Puller::Puller(Bus& bus, const Streams& streams, std::string_view stream, std::string_view consumer,
               Bus::OnMessage handler)
    : bus_(bus),
      streams_(streams),
      subject_(fmt::format("$JS.API.CONSUMER.MSG.NEXT.{}.{}", stream, consumer)),
      inbox_(bus.new_inbox()) {
  bus.subscribe(inbox_, [this, handler = std::move(handler)](Message& message) {
    constexpr int kBadRequest = 400;
    constexpr int kPastALimit = 409;
    if (message.status == kBadRequest || message.status == kPastALimit) {
      bus_.note_refusal("a request for messages: " + message.data);
    }
    if (message.reply_to.empty()) return;  // a status, such as a pull's expiry
    if (!pulls_.empty() && --pulls_.front().count == 0) pulls_.pop_front();
    recent_size_ = std::max(message.data.size(), recent_size_ - recent_size_ / 8);
    handler(message);
  });
}

Instant Puller::want(std::size_t count, Instant now) {
  // A large pull must lapse soon, or a host that has since become busy would get all of it.
  constexpr Duration kShortLife = std::chrono::milliseconds(200);
  constexpr Duration kLongLife = std::chrono::seconds(2);
  constexpr std::size_t kMostBytes = 16 * kMiB;
  count = std::min({count, 1 + kMostBytes / (1 + recent_size_), streams_.largest_pull()});
  std::erase_if(pulls_, [now](const Pull& pull) { return pull.expires <= now; });
  std::size_t asked = 0;
  for (const Pull& pull : pulls_) asked += pull.count;
  if (count > 0 && 2 * asked <= count) {
    const Duration life = count == 1 ? kLongLife : kShortLife;
    bus_.publish({subject_,
                  fmt::format(R"({{"batch":{},"expires":{}}})", count - asked, life.count()),
                  inbox_});
    pulls_.push_back({count - asked, now + life});
  }
  return pulls_.empty() ? Instant::max() : std::ranges::min(pulls_, {}, &Pull::expires).expires;
}

}  // namespace jobmill::cluster
