#include "app/fetcher.hpp"

#include "io/log.hpp"

namespace jobmill::app {
namespace {

constexpr Duration kRestAfterFailure = std::chrono::milliseconds(250);
constexpr std::size_t kMostInRead = 1024;

// Apart from the user's own calls, which may be many.
store::Party party_of(engine::UserId user) { return store::Party{1} << 32 | user; }

}  // namespace

Fetcher::Fetcher(io::Loop& loop, engine::Engine& engine, store::Store& store)
    : engine_(engine), store_(store), rest_(loop, [] {}) {}

void Fetcher::pump() {
  for (engine::Fetch& fetch : engine_.take_fetches()) {
    lines_[fetch.user].waiting.push_back(std::move(fetch));
  }
  if (rest_.pending()) return;
  for (auto& [user, line] : lines_) {
    if (!line.is_reading && !line.waiting.empty()) read_for(user, line);
  }
}

void Fetcher::read_for(engine::UserId user, Line& line) {
  const auto reading = std::make_shared<Reading>();
  while (!line.waiting.empty() && reading->fetches.size() < kMostInRead) {
    reading->fetches.push_back(std::move(line.waiting.front()));
    line.waiting.pop_front();
  }
  const auto read = [reading](store::Reader& reader) {
    store::Slice slice;
    for (engine::Fetch& fetch : reading->fetches) {
      if (slice.is_over() || !reader.fetch(fetch, slice)) break;
      ++reading->done;
    }
  };
  line.is_reading = true;
  store_.read(party_of(user), read, [this, reading, &line](const std::string& error) {
    static log::Throttle throttle(10, 0.1);
    hand_over(*reading, line);
    if (error.empty()) return;
    throttle.write(log::Level::kError, error);
    rest_.start(kRestAfterFailure);
  });
}

void Fetcher::hand_over(Reading& reading, Line& line) {
  line.is_reading = false;
  for (; reading.fetches.size() > reading.done; reading.fetches.pop_back()) {
    line.waiting.push_front(std::move(reading.fetches.back()));
  }
  for (engine::Fetch& fetch : reading.fetches) engine_.fetched(std::move(fetch));
}

}  // namespace jobmill::app
