#include "store/witness.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <boost/crc.hpp>
#include <sstream>

namespace jobmill::store {
namespace {

// One line and its checksum, padded so that each covers the one before. Format 0 stands for none.
std::string testimony_text(const Testimony& testimony) {
  const CommitNumber checkpointed = testimony.checkpointed.value_or(CommitNumber());
  const std::string line = fmt::format(
      "{} {:3} {:20} {:3} {:20} {:d}", testimony.identity, testimony.last.format,
      testimony.last.number, checkpointed.format, checkpointed.number, testimony.is_checkpointing);
  boost::crc_32_type checksum;
  checksum.process_bytes(line.data(), line.size());
  return fmt::format("{} {:08x}\n", line, checksum.checksum());
}

}  // namespace

std::optional<Testimony> read_testimony(const std::string& file) {
  const std::optional<std::string> text = read_file(file);
  if (!text && errno != ENOENT) throw_errno("cannot read " + file);
  if (!text) return std::nullopt;
  Testimony testimony;
  CommitNumber checkpointed;
  std::istringstream(*text) >> testimony.identity >> testimony.last.format >>
      testimony.last.number >> checkpointed.format >> checkpointed.number >>
      testimony.is_checkpointing;
  if (checkpointed.format != 0) testimony.checkpointed = checkpointed;
  if (!text->starts_with(testimony_text(testimony))) return std::nullopt;
  return testimony;
}

Witness::Witness(Connection& database, std::string file)
    : database_(database),
      tap_(Tap::of(database)),
      file_(std::move(file)),
      checkpoints_seen_(tap_.whole_checkpoints()) {
  testimony_.last.format = database.number("PRAGMA user_version");
  if (Query row = database.query("SELECT identity, writes FROM daemon"); row.step()) {
    testimony_.identity = row.text(0);
    testimony_.last.number = row.integer(1);
  }
  if (const auto earlier = read_testimony(file_)) testimony_.checkpointed = earlier->checkpointed;
  database.observe(this);
  tap_.on_checkpoint([this] {
    if (has_seen_commit_) write();
  });
}

Witness::~Witness() {
  tap_.on_checkpoint(nullptr);
  database_.observe(nullptr);
}

void Witness::before_commit() {
  note_checkpoints();
  committing_ = database_.number("SELECT writes FROM daemon") + 1;
  database_.run("UPDATE daemon SET writes = ?", committing_);
}

void Witness::after_commit() {
  testimony_.last.number = committing_;
  if (!has_seen_commit_) {
    // Nobody noted the checkpoint with which the last daemon stopped, so this makes a known one.
    has_seen_commit_ = true;
    try {
      database_.checkpoint();
    } catch (const SqlError&) {  // NOLINT(bugprone-empty-catch): the next whole one is noted
    }
  }
  note_checkpoints();
  write();
}

void Witness::note_checkpoints() {
  if (checkpoints_seen_ == tap_.whole_checkpoints()) return;
  checkpoints_seen_ = tap_.whole_checkpoints();
  testimony_.checkpointed = testimony_.last;
}

// The commit stands whether or not this works. The file then lags, until a later write does.
void Witness::write() {
  if (!descriptor_) {
    descriptor_.reset(::open(file_.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR));
  }
  if (!descriptor_) return;
  testimony_.is_checkpointing = tap_.is_checkpointing();
  const std::string text = testimony_text(testimony_);
  [[maybe_unused]] const ssize_t written = ::pwrite(descriptor_.get(), text.data(), text.size(), 0);
}

}  // namespace jobmill::store
