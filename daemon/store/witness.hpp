// Numbers the commits, and writes each number to a small file beside the database, so that a start
// can tell whether the database has fallen behind what was acknowledged.
//
// The file is written after the commit and never synced. So it is exact after `kill -9`, and after
// a power loss it may lag or be torn. It never claims more than is on disk.
#pragma once

#include <compare>

#include "base/descriptor.hpp"
#include "store/tap.hpp"

namespace jobmill::store {

// A place in a store's history. A migration may start the numbers afresh.
struct CommitNumber {
  std::int64_t format = 0;
  std::int64_t number = 0;

  auto operator<=>(const CommitNumber&) const = default;
};

// What the file says.
struct Testimony {
  std::string identity;
  CommitNumber last;

  // The database has come this far without its log, which may no longer reach back further.
  std::optional<CommitNumber> checkpointed;
  // Meanwhile the database can have the latest number and yet lack pages that only its log has.
  bool is_checkpointing = false;
};

// Nothing if the file is missing, empty or torn.
std::optional<Testimony> read_testimony(const std::string& file);

class Witness final : private Connection::Observer {
 public:
  // It sees each transaction() from now on. The file is first touched after one of them.
  Witness(Connection& database, std::string file);
  Witness(const Witness&) = delete;
  Witness& operator=(const Witness&) = delete;
  ~Witness();

 private:
  void before_commit() override;
  void after_commit() override;
  void note_checkpoints();
  void write();

  Connection& database_;
  Tap& tap_;
  const std::string file_;
  Descriptor descriptor_;
  Testimony testimony_;
  std::int64_t committing_ = 0;
  std::uint64_t checkpoints_seen_;
  bool has_seen_commit_ = false;
};

}  // namespace jobmill::store
