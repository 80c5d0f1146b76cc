#include "store/name_table.hpp"

#include <random>

#include "base/invariant.hpp"

namespace jobmill::store {
namespace {

constexpr std::size_t kFewestSlots = 8;

std::uint64_t folded_product(std::uint64_t one, std::uint64_t other) {
  const __uint128_t product = __uint128_t{one} * other;
  return static_cast<std::uint64_t>(product) ^ static_cast<std::uint64_t>(product >> 64U);
}

}  // namespace

NameTable::NameTable() {
  std::random_device random;
  for (std::uint64_t& word : secret_) word = std::uint64_t{random()} << 32U | random();
}

NameTable::Place NameTable::place_of(std::string_view name) const {
  std::uint64_t hash = name.size();
  while (!name.empty()) {
    std::uint64_t word = 0;
    name.remove_prefix(name.copy(reinterpret_cast<char*>(&word), sizeof word));
    hash = folded_product(word ^ secret_[0], hash ^ secret_[1]);
  }
  hash = folded_product(hash ^ secret_[0], secret_[1]);
  return {hash % kShards, static_cast<std::uint32_t>(hash >> 32U)};
}

void NameTable::add(std::string_view name, Job job) {
  invariant(job.serial != 0, "serials start at 1");
  const Place place = place_of(name);
  shards_[place.shard].add({place.hash, job.user, job.serial});
}

void NameTable::remove(std::string_view name, engine::Serial serial) {
  const Place place = place_of(name);
  shards_[place.shard].remove(place.hash, serial);
}

bool NameTable::may_have(engine::UserId user, std::string_view name) const {
  const Place place = place_of(name);
  bool is_found = false;
  shards_[place.shard].for_each_with(
      place.hash, [&](const Shard::Entry& entry) { is_found |= entry.user == user; });
  return is_found;
}

std::vector<NameTable::Job> NameTable::candidates(std::string_view name) const {
  const Place place = place_of(name);
  std::vector<Job> jobs;
  shards_[place.shard].for_each_with(
      place.hash, [&](const Shard::Entry& entry) { jobs.push_back({entry.user, entry.serial}); });
  return jobs;
}

// The job's slot, or else the empty one where it belongs.
std::size_t NameTable::Shard::place_of(std::uint32_t hash, engine::Serial serial) const {
  std::size_t at = home_of(hash);
  while (slots_[at].serial != 0 && slots_[at].serial != serial) at = after(at);
  return at;
}

void NameTable::Shard::add(Entry entry) {
  const std::scoped_lock lock(mutex_);
  if (5 * (count_ + 1) > 4 * slots_.size()) resize();
  Entry& slot = slots_[place_of(entry.hash, entry.serial)];
  if (slot.serial == 0) ++count_;
  slot = entry;
}

void NameTable::Shard::remove(std::uint32_t hash, engine::Serial serial) {
  const std::scoped_lock lock(mutex_);
  if (slots_.empty()) return;
  const std::size_t gap = place_of(hash, serial);
  if (slots_[gap].serial == 0) return;
  slots_[gap] = {};
  --count_;
  // Those that follow may have passed over this slot, so they are placed anew.
  for (std::size_t at = after(gap); slots_[at].serial != 0; at = after(at)) {
    const Entry moved = std::exchange(slots_[at], {});
    slots_[place_of(moved.hash, moved.serial)] = moved;
  }
  if (4 * count_ < slots_.size() && slots_.size() > kFewestSlots) resize();
}

// It is then half full, and grows again at four fifths.
void NameTable::Shard::resize() {
  const std::vector<Entry> old =
      std::exchange(slots_, std::vector<Entry>(std::max(2 * count_, kFewestSlots)));
  for (const Entry& entry : old) {
    if (entry.serial != 0) slots_[place_of(entry.hash, entry.serial)] = entry;
  }
}

}  // namespace jobmill::store
