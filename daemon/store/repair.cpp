#include "store/repair.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <cstdio>

#include "base/text.hpp"
#include "store/backup_file.hpp"
#include "store/folder.hpp"
#include "store/loss.hpp"

namespace jobmill::store {
namespace {

// A restore makes the new database as a draft. It has happened once that has the second name.
std::string draft_in(const Files& files) { return files.database + ".restoring"; }
std::string restored_in(const Files& files) { return files.database + ".restored"; }

void remove_draft(const Files& files) {
  for (const char* ending : {"-wal", "-journal", ""}) ::unlink((draft_in(files) + ending).c_str());
}

void rename_in_folder(const Files& files, const std::string& from, const std::string& to) {
  if (std::rename(from.c_str(), to.c_str()) != 0) throw_errno("cannot rename " + from);
  sync_folder(files.folder);
}

void check_integrity(const std::string& draft) {
  Connection database(draft, nullptr, Connection::Access::kWithoutLog);
  Query check = database.query("PRAGMA integrity_check(1)");
  if (check.step() && check.text(0) != "ok") {
    throw SqlError(SQLITE_CORRUPT, std::string(check.text(0)));
  }
}

void check_draft(const std::string& draft, const Source& source) {
  const FileKind kind = kind_of(draft);
  if (kind == FileKind::kOther) throw Unusable(source.name + " is not a backup of Jobmill");
  if (kind == FileKind::kBackup && !unseal(draft)) {
    throw Unusable(source.name + " is damaged or cut short: its checksum does not match");
  }
  if (kind == FileKind::kStore && source.has_log) {
    throw Unusable(fmt::format(
        "{0} is only part of a store, whose latest work is in {0}-wal; to use that store, copy "
        "both files into an empty state folder while no daemon has them open",
        source.name));
  }
  try {
    check_integrity(draft);
  } catch (const SqlError& error) {
    throw Unusable(fmt::format("{} is damaged ({})", source.name, error.what()));
  }
}

// The identity stays, so that in a cluster this is still the owner of the jobs that it published.
// The numbers leap past all that the old store can have reached, so that its files are told apart.
void ready_draft(const std::string& draft) {
  const auto database = open_database(draft, "", nullptr);
  database->transaction([&] {
    database->run("UPDATE daemon SET running = 0, writes = max(writes, ?)", wall_now());
    // The row with no name stands for all tasks.
    database->run("INSERT OR REPLACE INTO tasks VALUES ('', 1, 0)");
    database->run("DELETE FROM tokens");  // some may have been revoked since
  });
  database->checkpoint();
}

// Each step can be repeated. The folder is named after the new database, so it is the same again.
std::optional<std::string> put_restored_in_place(const Files& files) {
  struct stat status{};
  if (::stat(restored_in(files).c_str(), &status) != 0) return std::nullopt;
  const auto made = std::chrono::seconds(status.st_mtim.tv_sec) +
                    std::chrono::nanoseconds(status.st_mtim.tv_nsec);
  SetAside aside(files, WallTime(std::chrono::floor<WallTime::duration>(made)));
  try {
    aside.move_whole_store();
    rename_in_folder(files, restored_in(files), files.database);
  } catch (const std::system_error& error) {
    throw Unusable(
        fmt::format("{}; once that is mended, a start completes the restore", error.what()));
  }
  // Even an empty witness says that there was a store.
  const Descriptor witness(::open(files.witness.c_str(), O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR));
  return size_of(aside.folder()) ? std::optional(aside.folder()) : std::nullopt;
}

std::string restore_in_locked_folder(const Files& files, const Source& source) {
  const std::string draft = draft_in(files);
  try {
    copy_to_new_file(source.descriptor.get(), source.name, draft);
    check_draft(draft, source);
    ready_draft(draft);
  } catch (const std::system_error& error) {
    remove_draft(files);
    const bool is_full = error.code().value() == ENOSPC;
    throw Unusable(fmt::format(
        "nothing was restored: {}{}", error.what(),
        is_full ? "; to make room, first move all of the state folder's files to another volume"
                : ""));
  } catch (const std::runtime_error& error) {
    remove_draft(files);
    throw Unusable("nothing was restored: " +
                   replaced(error.what(), draft + " ", source.name + " "));
  }
  rename_in_folder(files, draft, restored_in(files));
  const std::optional<std::string> old = put_restored_in_place(files);
  return fmt::format(
      "restored {}{}. The daemon will start paused, since jobs may have run after the backup was "
      "taken; look at 'jobmill list', then 'jobmill resume'. It has no tokens, so make those again",
      source.name, old ? ", and set the old store aside in " + *old : "");
}

// Gives what the store goes on from.
const char* set_aside_for(Loss::Kind kind, const Files& files, SetAside& aside) {
  if (kind == Loss::Kind::kNoDatabase || kind == Loss::Kind::kDamaged) {
    aside.move_whole_store();
    return "an empty store";
  }
  // A log that is only damaged still gives its first commits, and is then written over.
  if (kind == Loss::Kind::kBehind) {
    aside.copy(files.log);
  } else {
    aside.move(files.log);
  }
  aside.move(files.witness);
  return "what is left";
}

// As a start would find it.
std::optional<Loss> find_damage(const Files& files) {
  if (size_of(files.database).value_or(0) == 0) return std::nullopt;
  try {
    inspect_database(files.database);
  } catch (const Damaged& damaged) {
    return Loss{Loss::Kind::kDamaged, damaged.finding};
  }
  return std::nullopt;
}

}  // namespace

Source::Source(std::string file)
    : name(std::move(file)), descriptor(::open(name.c_str(), O_RDONLY | O_CLOEXEC)) {
  if (!descriptor) throw_errno("cannot read " + name);
  has_log = size_of(name + "-wal").value_or(0) > 0;
}

void check_backup(const std::string& file) {
  if (kind_of(file) != FileKind::kBackup) throw Unusable(file + " is not a backup of Jobmill");
  try {
    check_integrity(file);
  } catch (const SqlError& error) {
    throw Unusable(fmt::format("the backup is damaged ({})", error.what()));
  }
}

std::string restore(const Files& files, const Source& source) {
  const Descriptor lock = lock_folder(files.folder);
  finish_restore(files);
  return restore_in_locked_folder(files, source);
}

std::string accept_loss(const Files& files) {
  const Descriptor lock = lock_folder(files.folder);
  finish_restore(files);
  std::optional<Loss> loss = find_loss(files);
  if (loss && loss->kind == Loss::Kind::kBackup) {
    return restore_in_locked_folder(files, Source(files.database));
  }
  if (!loss) loss = find_damage(files);
  if (!loss) return "";

  SetAside aside(files, wall_now());
  const char* rest = set_aside_for(loss->kind, files, aside);
  if (const std::optional<Loss> damage = find_damage(files)) {
    SetAside later(files, wall_now());
    rest = set_aside_for(damage->kind, files, later);
    loss->finding += fmt::format("; {}, and is now in {}", damage->finding, later.folder());
  }
  if (size_of(files.database).value_or(0) > 0) {
    // What is lost may have revoked some.
    const auto database = open_database(files.database, "", nullptr);
    database->transaction([&] { database->run("DELETE FROM tokens"); });
    database->checkpoint();
  }
  return fmt::format(
      "accepted a loss: {}. Going on from {}, so jobs that ended in what is lost may run "
      "again, and tokens must be made anew. What was set aside is in {}, and takes room on the "
      "volume until you "
      "move it",
      loss->finding, rest, aside.folder());
}

void finish_restore(const Files& files) {
  remove_draft(files);
  put_restored_in_place(files);
}

}  // namespace jobmill::store
