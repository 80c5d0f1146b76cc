#include "parts/families.hpp"

namespace jobmill::engine {
namespace {

void recharge(Family& family) {
  constexpr std::size_t kForPlace = sizeof(Serial) + 2;
  const std::size_t places = block_bytes(family.unfinished.bucket_count() * kForPlace);
  family.charge.resize({block_bytes(sizeof family) + node_bytes(2 * sizeof(Serial)) + places});
}

void count(Family& family, const Headcount& change) {
  family.counts.children += change;
  for (Family* each = &family; each != nullptr; each = each->above.get()) {
    each->counts.tree += change;
  }
}

}  // namespace

Family::Family(Families& all, User& owner, Serial of_job, FamilyPointer parents_family)
    : families(all), user(owner), parent(of_job), above(std::move(parents_family)) {
  if (above) above->below.push_back(*this);
  families.by_parent_.emplace(parent, this);
  recharge(*this);
  charge.move_to(user.account);
}

Family::~Family() {
  unlink();  // while the list that it is in still exists
  families.by_parent_.erase(parent);
}

const Family& Family::root() const {
  const Family* top = this;
  while (top->above) top = top->above.get();
  return *top;
}

bool Family::is_doomed() const { return is_cancelled || (above && above->is_doomed()); }

FamilyPointer Families::find_or_add(User& user, std::span<const Serial> ancestors) {
  if (ancestors.empty()) return nullptr;
  if (Family* known = find(ancestors.back())) return known;
  return new Family(*this, user, ancestors.back(),
                    find_or_add(user, ancestors.first(ancestors.size() - 1)));
}

void Families::add(const Job& child) {
  Family& family = *child.family();
  family.unfinished.insert(child.serial);
  recharge(family);
  count(family, {.made = 1});
}

void Families::remove(const Job& child) {
  Family& family = *child.family();
  if (family.unfinished.erase(child.serial) == 0) return;  // it never had room
  Headcount change;
  if (is_finished(child.state)) {
    change.ended_as(child.state) = 1;
  } else {
    change.made = -1;
  }
  count(family, change);
  if (family.unfinished.empty()) {
    family.unfinished.rehash(0);
    recharge(family);
    agenda_.add(family.user, family.parent);
  }
  for (Family* each = &family; each != nullptr; each = each->above.get()) {
    if (!each->is_cancelled || each->counts.tree.unfinished() > 0) continue;
    each->is_cancelled = false;
    agenda_.add(each->user, each->parent);
  }
}

bool Families::has_unfinished_children(Serial job) const {
  const Family* family = find(job);
  return family != nullptr && !family->unfinished.empty();
}

bool Families::has_unfinished_descendants(Serial job) const {
  const Family* family = find(job);
  return family != nullptr && family->counts.tree.unfinished() > 0;
}

void Families::cancel_tree(Serial job) {
  if (Family* family = find(job)) cancel(*family);
}

// Parents come before their children, or the end of those would start them again.
void Families::cancel(Family& family) {
  if (family.is_cancelled || family.counts.tree.unfinished() == 0) return;
  family.is_cancelled = true;
  std::vector<Serial> children(family.unfinished.begin(), family.unfinished.end());
  std::ranges::sort(children);  // so that the store changes its pages in order
  agenda_.add_to_cancel(family.user, children);
  for (Family& next : family.below) cancel(next);
}

Family* Families::find(Serial job) const {
  const auto found = by_parent_.find(job);
  return found != by_parent_.end() ? found->second : nullptr;
}

}  // namespace jobmill::engine
