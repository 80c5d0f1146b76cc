#include "pool/backlog.hpp"

#include <algorithm>
#include <utility>

namespace jobmill::pool {

void Backlog::take(Line& line, std::size_t most, std::vector<Entry>& batch) {
  auto& queue = line.queue;
  auto end = queue.begin() + static_cast<std::ptrdiff_t>(std::min(most, queue.size()));
  if (waiting_.size() > 1 && waiting_[0] == &line) {
    const std::uint64_t rival = waiting_[1]->queue.front().ticket;
    end = std::ranges::lower_bound(queue.begin(), end, rival, {}, &Entry::ticket);
  }
  if (line.has_had_needs) {
    const auto has_needs = [](const Entry& entry) { return !entry.work->needs().empty(); };
    end = std::max(std::find_if(queue.begin(), end, has_needs), queue.begin() + 1);
  }
  batch.assign(queue.begin(), end);
  queue.erase(queue.begin(), end);
  // It will be first after the next start, and is then read under the pool's lock.
  if (queue.size() > 1) __builtin_prefetch(queue[1].work);
  size_ -= batch.size();
  rank(line);
}

void Backlog::put_back(Line& line, std::span<const Entry> entries) {
  if (entries.empty()) return;
  auto& queue = line.queue;
  const auto later = std::ranges::lower_bound(queue, entries.back().ticket, {}, &Entry::ticket);
  const auto earlier = later - queue.begin();
  queue.insert(later, entries.begin(), entries.end());
  std::ranges::sort(queue.begin(), queue.begin() + earlier + std::ssize(entries), {},
                    &Entry::ticket);
  size_ += entries.size();
  rank(line);
}

std::vector<Work*> Backlog::withdraw(const std::function<bool(const Work&)>& test) {
  std::vector<Entry> found;
  for (Line* const line : std::exchange(waiting_, {})) {
    std::erase_if(line->queue, [&](const Entry& entry) {
      if (!test(*entry.work)) return false;
      found.push_back(entry);
      return true;
    });
    rank(*line);
  }
  size_ -= found.size();
  std::ranges::sort(found, {}, &Entry::ticket);
  std::vector<Work*> work(found.size());
  std::ranges::transform(found, work.begin(), &Entry::work);
  return work;
}

void Backlog::forget_idle_lines() {
  constexpr std::size_t kMany = 2048;
  if (lines_.size() < kMany + waiting_.size()) return;
  last_pushed_ = nullptr;
  std::erase_if(lines_, [](const auto& entry) {
    return entry.second.queue.empty() && entry.second.running.size() == 0;
  });
}

void Backlog::find_line(const Key& key) {
  last_key_ = key;
  last_pushed_ = &lines_[key];
  last_pushed_->kind = key.first;
}

// Moves a line whose first ticket has changed to its place in waiting_.
void Backlog::rank(Line& line) {
  std::erase(waiting_, &line);
  if (line.queue.empty()) return;
  const auto first_ticket = [](const Line* of) { return of->queue.front().ticket; };
  waiting_.insert(std::ranges::lower_bound(waiting_, first_ticket(&line), {}, first_ticket), &line);
}

}  // namespace jobmill::pool
