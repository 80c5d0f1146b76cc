#include "parts/output_tails.hpp"

namespace jobmill::engine {
namespace {

constexpr Duration kPeriod = std::chrono::seconds(5);
constexpr std::size_t kMostHeldBytes = 64 * kMiB;

}  // namespace

void OutputTails::add(StoredOutput piece, Instant now) {
  release_due(now);
  Tail& tail = tails_[piece.serial];
  if (tail.written_bytes <= limit) {
    tail.written_bytes += piece.bytes();
    write_(std::move(piece));
    return;
  }

  held_bytes_ -= tail.held_bytes;
  tail.held_bytes += piece.bytes();
  tail.held.push_back(std::move(piece));
  while (tail.held.size() > 1 && tail.held_bytes > limit) {
    const StoredOutput& oldest = tail.held.front();
    tail.gap = {oldest.serial, oldest.seq, oldest.attempt, "", oldest.user};
    tail.held_bytes -= oldest.bytes();
    tail.held.pop_front();
  }
  held_bytes_ += tail.held_bytes;
  if (held_bytes_ > kMostHeldBytes) write(tail);
}

void OutputTails::release(Serial job) {
  if (tails_.empty()) return;
  if (const auto entry = tails_.extract(job)) write(entry.mapped());
}

void OutputTails::release_due(Instant now) {
  if (now < period_end_) return;
  period_end_ = now + kPeriod;
  for (auto& [job, tail] : tails_) write(tail);
  tails_.clear();
}

void OutputTails::write(Tail& tail) {
  if (tail.gap) write_(*tail.gap);
  for (StoredOutput& piece : tail.held) write_(std::move(piece));
  held_bytes_ -= tail.held_bytes;
  tail = {tail.written_bytes};
}

}  // namespace jobmill::engine
