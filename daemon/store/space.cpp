#include "store/space.hpp"

#include <fmt/core.h>

#include "store/files.hpp"

namespace jobmill::store {
namespace {

std::size_t beyond(std::size_t bytes, std::size_t there) { return bytes - std::min(bytes, there); }

// Rows leave parts of their pages empty, and any commit changes a few pages more.
std::size_t growth_by(const engine::Batch& batch) {
  return batch.bytes + std::min(batch.bytes / 2, 2 * kMiB);
}

}  // namespace

Space::Space(Connection& database, std::string file)
    : database_(database), file_(std::move(file)), page_bytes_(database.pages().size) {
  measure();
}

std::size_t Space::log_for(const engine::Batch& batch) const {
  return growth_by(batch) + batch.rewritten_bytes + 8 * page_bytes_;
}

void Space::measure() {
  volume_ = Volume::holding(file_);
  if (volume_.for_log() == log_bytes_) return;
  log_bytes_ = volume_.for_log();
  database_.execute(fmt::format("PRAGMA wal_autocheckpoint = {}; PRAGMA journal_size_limit = {}",
                                1 + log_bytes_ / page_bytes_, log_bytes_ + 2 * volume_.for_batch())
                        .c_str());
}

std::size_t Space::pages_bytes(const char* pragma) {
  return database_.number(pragma) * page_bytes_;
}

std::int64_t Space::excess_after(const engine::Batch& batch) {
  const std::size_t beside = volume_.for_log() + log_for(batch) + volume_.reserve();
  const std::size_t cap = std::min({volume_.cap(), beyond(volume_.size, beside), SIZE_MAX / 2});
  const std::size_t used = pages_bytes("PRAGMA page_count") - pages_bytes("PRAGMA freelist_count");
  return static_cast<std::int64_t>(used + growth_by(batch)) - static_cast<std::int64_t>(cap);
}

bool Space::has_room_for(const engine::Batch& batch) {
  constexpr std::size_t kPlenty = kGiB;
  if (volume_.free > kPlenty + growth_by(batch) + log_for(batch)) return true;
  // What is in the log still has to go into the file.
  const std::size_t pages = pages_bytes("PRAGMA page_count") +
                            beyond(growth_by(batch), pages_bytes("PRAGMA freelist_count"));
  const std::size_t log = volume_.for_log() + log_for(batch) + volume_.reserve();
  return beyond(pages, size_of(file_).value_or(0)) +
             beyond(log, size_of(file_ + "-wal").value_or(0)) <=
         volume_.free;
}

bool Space::has_much_unused() {
  const std::size_t unused = pages_bytes("PRAGMA freelist_count");
  return unused > 0 && unused * 4 > pages_bytes("PRAGMA page_count");
}

// Each page that moves also changes its parent.
std::size_t Space::bytes_in_step() const {
  constexpr std::size_t kMostPages = 64;
  return std::clamp(volume_.reserve() / 2, page_bytes_, kMostPages * page_bytes_);
}

void Space::give_some_back() {
  const std::size_t pages = bytes_in_step() / page_bytes_;
  database_.transaction([&] {
    database_.execute(fmt::format("PRAGMA incremental_vacuum({})", pages).c_str());
    database_.run("UPDATE daemon SET running = running");  // so that this commit gets a number
  });
}

void Space::give_back(const engine::Batch& batch) {
  const std::size_t unused = beyond(pages_bytes("PRAGMA freelist_count"), growth_by(batch));
  const std::size_t wanted = std::min(unused, volume_.for_log() + log_for(batch));
  for (std::size_t given = 0; given < wanted; given += bytes_in_step()) give_some_back();
  database_.checkpoint();
  measure();
}

}  // namespace jobmill::store
