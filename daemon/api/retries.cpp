#include "api/retries.hpp"

#include <algorithm>

namespace jobmill::api {
namespace {

constexpr std::size_t kMostLoading = 4;
constexpr std::size_t kMostHeldBytes = 32 * kMiB;

}  // namespace

std::size_t Retries::withdraw(Serials jobs) {
  if (jobs.empty()) return 0;
  std::ranges::sort(jobs);
  const auto is_named = [&jobs](engine::Serial job) {
    return std::ranges::binary_search(jobs, job);
  };
  std::size_t count = 0;
  for (Ticket* ticket : tickets_) {
    std::deque<engine::Serial>& left = ticket->jobs_left;
    const auto last = std::ranges::upper_bound(left, jobs.back());
    const auto kept = std::remove_if(std::ranges::lower_bound(left, jobs.front()), last, is_named);
    count += last - kept;
    left.erase(kept, last);
  }
  return count;
}

void Retries::give_turns(Share& share) {
  while (!share.waiting.empty() && share.loading < kMostLoading &&
         share.held_bytes < kMostHeldBytes) {
    Ticket& next = *share.waiting.front();
    share.waiting.pop_front();
    next.place_in_line_.reset();
    next.has_turn_ = true;
    ++share.loading;
    if (next.on_turn_) next.on_turn_();
  }
}

Retries::Ticket::Ticket(Retries& retries, engine::UserId user)
    : retries_(retries),
      share_(retries.shares_[user]),
      place_(retries.tickets_.insert(retries.tickets_.end(), this)) {}

Retries::Ticket::~Ticket() {
  retries_.tickets_.erase(place_);
  if (place_in_line_) share_.waiting.erase(*place_in_line_);
  release();
  give_turns(share_);
}

bool Retries::Ticket::ask_for_turn(io::Handler on_turn) {
  release();
  on_turn_ = nullptr;
  place_in_line_ = share_.waiting.insert(share_.waiting.end(), this);
  give_turns(share_);
  on_turn_ = std::move(on_turn);
  return has_turn_;
}

void Retries::Ticket::hold(std::size_t bytes) {
  release();
  held_bytes_ = bytes;
  share_.held_bytes += bytes;
  give_turns(share_);
}

void Retries::Ticket::release() {
  if (has_turn_) --share_.loading;
  has_turn_ = false;
  share_.held_bytes -= held_bytes_;
  held_bytes_ = 0;
}

}  // namespace jobmill::api
