// The Reader's side of the FamilyLog.
#include "store/codec.hpp"
#include "store/reader.hpp"

namespace jobmill::store {

std::string Reader::checkpoint(engine::Serial job) {
  Query row = database_.query("SELECT data FROM checkpoints WHERE job = ?", job);
  return row.step() ? std::string(row.text(0)) : "";
}

std::optional<engine::Offspring> Reader::offspring(engine::Serial job) {
  Query row = database_.query(
      "SELECT children, children_succeeded, children_failed, children_cancelled, "
      "tree, tree_succeeded, tree_failed, tree_cancelled FROM families WHERE job = ?",
      job);
  if (!row.step()) return std::nullopt;
  const auto from_column = [&row](int first) -> engine::Headcount {
    return {row.integer(first), row.integer(first + 1), row.integer(first + 2),
            row.integer(first + 3)};
  };
  return engine::Offspring{from_column(0), from_column(4)};
}

engine::OutcomePage Reader::outcomes_of_children(engine::Serial job, engine::Serial after) {
  engine::OutcomePage page;
  Slice slice(Slice::kUsualLength, engine::OutcomePage::kUsualBytes);
  Query rows = database_.query(
      "SELECT serial, state, attempts, value, job FROM children LEFT JOIN finished ON serial = job "
      "WHERE parent = ? AND job > ? ORDER BY job",
      job, after);
  while (rows.step()) {
    const engine::Serial child = rows.integer(4);
    const engine::GeneratedId id(child);
    const std::size_t size_before = page.list.size();
    if (rows.is_null(0)) {
      engine::append_outcome(page.list, id.view(), engine::State::kWaiting, 0, "");
    } else {
      append_outcome(page.list, id.view(), rows);
    }
    slice.count(page.list.size() - size_before);
    if (!slice.is_over()) continue;
    page.resume_after = child;
    break;
  }
  return page;
}

void Reader::add_offspring(engine::Record& record) {
  const auto counts = record.history ? offspring(record.serial) : std::nullopt;
  if (!counts) return;
  const auto history = std::make_shared<engine::History>(*record.history);
  history->offspring = counts;
  record.history = history;
}

void Reader::add_brood(engine::StoredJob& job) {
  const engine::Serial serial = job.record.serial;
  Query family = database_.query(
      "SELECT outcome_bytes, last_child, unmatched FROM families LEFT JOIN checkpoints USING (job) "
      "WHERE job = ?",
      serial);
  if (!family.step()) return;
  engine::StoredBrood& brood = job.brood.emplace();
  brood.outcome_bytes = std::max<std::int64_t>(family.integer(0), 0);
  const engine::Serial last_covered = family.integer(1);
  brood.last_child = last_covered;
  if (!family.is_null(2)) brood.unmatched = decode_numbers(json_.read(family.text(2)));
  Query later = database_.query(
      "SELECT job, fingerprint FROM children WHERE parent = ? AND job > ? ORDER BY job", serial,
      last_covered);
  while (later.step()) {
    brood.last_child = later.integer(0);
    brood.unmatched.push_back(later.integer(1));
  }
}

}  // namespace jobmill::store
