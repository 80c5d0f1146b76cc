#include "store/loss.hpp"

#include <fmt/core.h>

#include "store/backup_file.hpp"
#include "store/witness.hpp"

namespace jobmill::store {
namespace {

// Which store a database is, and how far it has come.
struct Position {
  std::string identity;
  CommitNumber commit;
  bool was_in_use = false;
};

struct Sighting {
  std::optional<Position> position;
  std::string damage;  // if neither is set, the file is sound but no store
};

Sighting look_into(const std::string& file, Connection::Access access) {
  try {
    Connection database(file, nullptr, access);
    // The conditions rule out another table's page, which a checkpoint cut short can leave here.
    Query row = database.query(
        "SELECT identity, writes, running FROM daemon WHERE typeof(identity) = 'text' "
        "AND typeof(writes) = 'integer' AND running IN (0, 1)");
    if (!row.step()) return {};
    const CommitNumber commit{database.number("PRAGMA user_version"), row.integer(1)};
    return {.position = Position{std::string(row.text(0)), commit, row.integer(2) != 0}};
  } catch (const SqlError& error) {
    if (error.is_damage()) return {.damage = error.what()};
    if (error.code == SQLITE_ERROR) return {};  // there is no such table
    throw Unusable(fmt::format("cannot open {}: {}", file, error.what()));
  }
}

class Inquiry {
 public:
  explicit Inquiry(const Files& files)
      : files_(files),
        has_log_(size_of(files.log).value_or(0) > 0),
        has_witness_(size_of(files.witness).has_value()),
        testimony_(read_testimony(files.witness)) {}

  std::optional<Loss> conclude() const {
    // The log and the witness come only after the database has a header, so a first start that was
    // cut short has neither.
    const bool had_database = has_log_ || has_witness_;
    const std::optional<std::int64_t> size = size_of(files_.database);
    if (size.value_or(0) == 0) {
      if (!had_database) return std::nullopt;
      return loss(Loss::Kind::kNoDatabase, size ? "is empty, but held a store" : "is missing");
    }
    const FileKind kind = kind_of(files_.database);
    if (kind == FileKind::kBackup) {
      return loss(Loss::Kind::kBackup, "is a backup that was copied there");
    }
    if (kind == FileKind::kOther && has_log_ && testimony_ && testimony_->checkpointed) {
      return loss(Loss::Kind::kNoDatabase, "no longer holds a store");  // the log would hide that
    }
    if (!had_database) return std::nullopt;

    // The file alone may be unreadable through no fault, in the middle of a checkpoint.
    const Sighting alone = look_into(files_.database, Connection::Access::kWithoutLog);
    if (alone.position) {
      if (auto found = compare_with_witness(*alone.position)) return found;
    }
    const Sighting whole =
        has_log_ ? look_into(files_.database, Connection::Access::kInspect) : alone;
    if (alone.position && log_is_foreign(*alone.position, whole)) {
      return loss(Loss::Kind::kReplaced, "does not belong with its log, jobs.db-wal");
    }
    return has_witness_ ? judge_whole(whole) : std::nullopt;
  }

 private:
  Loss loss(Loss::Kind kind, std::string_view predicate) const {
    return {kind, fmt::format("{} {}", files_.database, predicate)};
  }

  // The log holds the latest number whatever lies under it, so the file has to answer by itself.
  std::optional<Loss> compare_with_witness(const Position& alone) const {
    if (!testimony_) return std::nullopt;
    if (alone.identity != testimony_->identity) {
      // If it came with its own log, that must stay in use.
      const auto whole = has_log_
                             ? look_into(files_.database, Connection::Access::kInspect).position
                             : std::nullopt;
      const bool has_own_log = whole && whole->identity == alone.identity;
      return loss(has_own_log ? Loss::Kind::kBehind : Loss::Kind::kReplaced,
                  "is the database of another store");
    }
    if (testimony_->checkpointed && alone.commit < *testimony_->checkpointed) {
      return loss(Loss::Kind::kReplaced,
                  "is an older copy, and " + what_is_missing_after(alone.commit));
    }
    return std::nullopt;
  }

  bool log_is_foreign(const Position& alone, const Sighting& whole) const {
    if (!whole.position) return false;
    if (whole.position->identity != alone.identity) return true;
    // Until a checkpoint is known, the file may still have a number from before its migration.
    const bool is_numbered = testimony_ && testimony_->checkpointed;
    return is_numbered && whole.position->commit < alone.commit;
  }

  std::optional<Loss> judge_whole(const Sighting& whole) const {
    if (!whole.damage.empty()) {
      return loss(Loss::Kind::kDamaged, "is damaged (" + whole.damage + ")");
    }
    if (!whole.position) return loss(Loss::Kind::kNoDatabase, "no longer holds a store");
    if (testimony_ && testimony_->is_checkpointing && whole.position->was_in_use && !has_log_) {
      return loss(Loss::Kind::kBehind, "was taking in its log, jobs.db-wal, which is missing");
    }
    if (!testimony_ || whole.position->commit >= testimony_->last) return std::nullopt;
    const char* cause = has_log_ ? "its log, jobs.db-wal, is damaged or is an older copy"
                                 : "its log, jobs.db-wal, is missing, or it is an older copy";
    return loss(Loss::Kind::kBehind,
                fmt::format("{}: {}", what_is_missing_after(whole.position->commit), cause));
  }

  std::string what_is_missing_after(const CommitNumber& reached) const {
    const CommitNumber& last = testimony_.value().last;
    if (reached.format != last.format) return "lacks all that was acknowledged since an upgrade";
    return fmt::format("ends at commit {} of the {} that were acknowledged", reached.number,
                       last.number);
  }

  const Files& files_;
  const bool has_log_;
  const bool has_witness_;
  const std::optional<Testimony> testimony_;
};

std::string choices_after(const Loss& loss, const Files& files) {
  if (loss.kind == Loss::Kind::kBackup) {
    return "To go back to it, run jobmilld with --restore " + files.database;
  }
  return fmt::format(
      "Put back the store's own files if you have them. Or else run jobmilld with --restore FILE "
      "to go back to a backup, or with --accept-loss (for a service, --accept-loss-only) to go on "
      "from {}",
      loss.kind == Loss::Kind::kNoDatabase ? "an empty store" : "what is left");
}

}  // namespace

std::optional<Loss> find_loss(const Files& files) { return Inquiry(files).conclude(); }

void refuse_loss(const Files& files) {
  const std::optional<Loss> loss = find_loss(files);
  if (!loss) return;
  if (loss->kind == Loss::Kind::kDamaged) throw Damaged(loss->finding);
  throw LostWork(
      fmt::format("{}. The daemon does not start without work that it has acknowledged, and has "
                  "changed no file. {}; see jobmilld(8)",
                  loss->finding, choices_after(*loss, files)));
}

}  // namespace jobmill::store
