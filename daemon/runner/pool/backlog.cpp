#include "pool/backlog.hpp"

#include <algorithm>
#include <utility>

namespace jobmill::pool {

void Backlog::push(std::span<Work* const> work) {
  for (Work* const piece : work) {
    if (piece->kind >= queues_.size()) queues_.resize(piece->kind + 1);
    auto& queue = queues_[piece->kind];
    if (queue.empty()) kinds_.push_back(piece->kind);
    queue.push_back({piece, next_ticket_++});
  }
  size_ += work.size();
}

void Backlog::take(std::uint32_t kind, std::size_t most, std::vector<Entry>& batch) {
  auto& queue = queues_[kind];
  auto end = queue.begin() + static_cast<std::ptrdiff_t>(std::min(most, queue.size()));
  if (kinds_.size() > 1 && kinds_[0] == kind) {
    const std::uint64_t rival = queues_[kinds_[1]].front().ticket;
    end = std::ranges::lower_bound(queue.begin(), end, rival, {}, &Entry::ticket);
  }
  batch.assign(queue.begin(), end);
  queue.erase(queue.begin(), end);
  size_ -= batch.size();
  rank(kind);
}

void Backlog::put_back(std::uint32_t kind, std::span<const Entry> entries) {
  if (entries.empty()) return;
  auto& queue = queues_[kind];
  const auto later = std::ranges::lower_bound(queue, entries.back().ticket, {}, &Entry::ticket);
  const auto earlier = later - queue.begin();
  queue.insert(later, entries.begin(), entries.end());
  std::ranges::sort(queue.begin(), queue.begin() + earlier + std::ssize(entries), {},
                    &Entry::ticket);
  size_ += entries.size();
  rank(kind);
}

std::vector<Work*> Backlog::withdraw(const std::function<bool(const Work&)>& test) {
  std::vector<Entry> found;
  for (const std::uint32_t kind : std::exchange(kinds_, {})) {
    std::erase_if(queues_[kind], [&](const Entry& entry) {
      if (!test(*entry.work)) return false;
      found.push_back(entry);
      return true;
    });
    rank(kind);
  }
  size_ -= found.size();
  std::ranges::sort(found, {}, &Entry::ticket);
  std::vector<Work*> work(found.size());
  std::ranges::transform(found, work.begin(), &Entry::work);
  return work;
}

// Moves a kind whose first ticket has changed to its place in kinds_.
void Backlog::rank(std::uint32_t kind) {
  std::erase(kinds_, kind);
  if (queues_[kind].empty()) return;
  const auto first_ticket = [this](std::uint32_t of) { return queues_[of].front().ticket; };
  kinds_.insert(std::ranges::lower_bound(kinds_, first_ticket(kind), {}, first_ticket), kind);
}

}  // namespace jobmill::pool
