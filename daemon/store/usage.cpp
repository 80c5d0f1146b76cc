#include "store/usage.hpp"

#include <algorithm>

#include "engine/sizes.hpp"

namespace jobmill::store {

Use& Use::operator+=(const Use& other) {
  successes += other.successes;
  failures += other.failures;
  traces += other.traces;
  failed_jobs += other.failed_jobs;
  return *this;
}

Use& Usage::changing(engine::UserId user, std::string_view task) {
  const bool is_last =
      last_ != nullptr && last_->first.first == user && last_->first.second == task;
  if (!is_last) {
    last_ = &*uses_.try_emplace({user, std::string(task)}).first;
    unwritten_.insert(last_);
  }
  return last_->second;
}

void Usage::count_job(const engine::Filter::Facts& job, std::size_t bytes_on_disk, int sign) {
  const std::int64_t change = sign * static_cast<std::int64_t>(bytes_on_disk);
  Use& use = changing(job.user, job.task);
  (job.state == engine::State::kSucceeded ? use.successes : use.failures) += change;
  if (job.state == engine::State::kFailed) use.failed_jobs += sign;
  bytes_ += change;
}

void Usage::count_trace(engine::UserId user, std::size_t length, int sign) {
  constexpr std::size_t kForKey = 32;
  const std::size_t bytes = database_.pages().row_bytes(length) + kForKey;
  const std::int64_t change = sign * static_cast<std::int64_t>(bytes);
  changing(user, "").traces += change;
  bytes_ += change;
}

void Usage::write() {
  last_ = nullptr;
  for (const Uses::value_type* entry : unwritten_) {
    const auto& [key, use] = *entry;
    database_.run("INSERT OR REPLACE INTO usage VALUES (?, ?, ?, ?, ?, ?)", key.first, key.second,
                  use.successes, use.failures, use.traces, use.failed_jobs);
  }
  news_.merge(unwritten_);
  unwritten_.clear();
}

void Usage::reload() {
  last_ = nullptr;
  unwritten_.clear();
  for (auto& [key, use] : uses_) use = {};
  bytes_ = 0;
  for (Query rows = database_.query("SELECT * FROM usage"); rows.step();) {
    const Use use{rows.integer(2), rows.integer(3), rows.integer(4), rows.integer(5)};
    uses_[{rows.integer(0), std::string(rows.text(1))}] = use;
    bytes_ += use.bytes();
  }
  for (const Uses::value_type& entry : uses_) news_.insert(&entry);
}

std::vector<std::pair<engine::UserId, Use>> Usage::largest_first() const {
  std::map<engine::UserId, Use> by_user;
  for (const auto& [key, use] : uses_) by_user[key.first] += use;
  std::vector<std::pair<engine::UserId, Use>> users(by_user.begin(), by_user.end());
  std::ranges::sort(users, std::greater(), [](const auto& user) { return user.second.bytes(); });
  return users;
}

Uses Usage::take_news() {
  Uses news;
  for (const Uses::value_type* entry : news_) news.insert(*entry);
  news_.clear();
  return news;
}

}  // namespace jobmill::store
