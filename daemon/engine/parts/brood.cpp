#include "parts/brood.hpp"

#include "engine/run.hpp"

namespace jobmill::engine {
namespace {

std::shared_ptr<const Lineage> lineage_below(const Job& parent) {
  Lineage lineage{.parent_id = parent.request_id()};
  if (parent.options->lineage) lineage.ancestors = parent.options->lineage->ancestors;
  lineage.ancestors.push_back(parent.serial);
  return std::make_shared<const Lineage>(std::move(lineage));
}

}  // namespace

Brood::Brood(Families& families, const Job& parent, const StoredBrood& stored)
    : lineage_(lineage_below(parent)),
      family_(families.find_or_add(parent.lane->user, lineage_->ancestors)),
      is_durable_(parent.is_durable()),
      last_child_(stored.last_child),
      outcome_bytes_(std::min(stored.outcome_bytes, kMostOutcomeBytes)) {
  for (const Fingerprint child : stored.unmatched) ++unmatched_[child];
  recharge();
  charge_.move_to(parent.lane->user.account);
}

bool Brood::match(Fingerprint child) {
  const auto found = unmatched_.find(child);
  if (found == unmatched_.end()) return false;
  if (--found->second == 0) unmatched_.erase(found);
  if (unmatched_.empty()) unmatched_.rehash(0);
  since_checkpoint_.push_back(child);
  recharge();
  return true;
}

void Brood::add(Fingerprint child, Serial serial) {
  since_checkpoint_.push_back(child);
  last_child_ = serial;
  recharge();
}

void Brood::end_run() {
  unmatched_.reserve(unmatched_.size() + since_checkpoint_.size());
  for (const Fingerprint child : since_checkpoint_) ++unmatched_[child];
  since_checkpoint_ = std::vector<Fingerprint>();
  recharge();
}

void Brood::note_checkpoint(Checkpoint& checkpoint) {
  checkpoint.last_child = last_child_;
  for (const auto& [child, count] : unmatched_) {
    checkpoint.unmatched.insert(checkpoint.unmatched.end(), count, child);
  }
  since_checkpoint_ = std::vector<Fingerprint>();
  recharge();
}

void Brood::keep_outcome(const Job& child, const Outcome& outcome) {
  if (has_dropped_outcomes_) return;
  if (is_durable_) {
    outcome_bytes_ += child.charge.amount().disk + outcome.value.size();
  } else {
    const std::string error = outcome.failure != nullptr ? failure_json(*outcome.failure) : "";
    std::string list;
    append_outcome(list, child.request_id(), outcome.state, child.attempts,
                   error.empty() ? outcome.value : error);
    const std::string& kept = outcomes_[child.serial] = list.substr(1);
    outcome_bytes_ += node_bytes(sizeof(Serial) + sizeof(std::string)) + heap_bytes(kept);
  }
  recharge();
}

void Brood::drop_outcomes() {
  has_dropped_outcomes_ = true;
  if (is_durable_) return;  // they stay on disk until the job has ended
  outcomes_.clear();
  outcome_bytes_ = 0;
  recharge();
}

void Brood::recharge() {
  constexpr std::size_t kForPlace = 2 * sizeof(Fingerprint) + 2;
  Amount amount{block_bytes(sizeof *this) + lineage_->bytes() + heap_bytes(since_checkpoint_)};
  amount.memory += block_bytes(unmatched_.bucket_count() * kForPlace);
  (is_durable_ ? amount.disk : amount.memory) += outcome_bytes_;
  charge_.resize(amount);
}

}  // namespace jobmill::engine
