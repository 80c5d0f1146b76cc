#include "app/fetcher.hpp"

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
  for (auto& [user, line] : lines_) {
    if (line.is_reading || line.waiting.empty()) continue;
    if (engine_.now() < line.rests_until) {
      rest_.fire_by(line.rests_until);
    } else {
      read_for(user, line);
    }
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
    hand_over(*reading, line, !error.empty());
  });
}

void Fetcher::hand_over(Reading& reading, Line& line, bool has_failed) {
  line.is_reading = false;
  for (; reading.fetches.size() > reading.done; reading.fetches.pop_back()) {
    line.waiting.push_front(std::move(reading.fetches.back()));
  }
  if (has_failed) {  // the others must not wait behind a row that cannot be read
    line.rests_until = engine_.now() + kRestAfterFailure;
    std::ranges::rotate(line.waiting, std::next(line.waiting.begin()));
  }
  for (engine::Fetch& fetch : reading.fetches) engine_.fetched(std::move(fetch));
}

}  // namespace jobmill::app
