// Finds finished jobs by the request_ids that callers chose. Such ids are often random, so an index
// on disk would have a page written for each job. The disk has them in order of serial instead, in
// the table `named`, and the index is made from that in memory.
//
// The index has every job of `named`. It may have more, such as those of a commit that failed.
#pragma once

#include <map>

#include "store/name_table.hpp"
#include "store/sqlite.hpp"

namespace jobmill::store {

class NameIndex {
 public:
  explicit NameIndex(Connection& database);

  // Any thread may read it.
  const NameTable& table() const { return table_; }

  // These two are for inside a transaction, and the next two for after it.
  void note_inserted(const engine::Record& record);  // into `named`
  void remove(engine::Serial serial);
  void note_committed();
  void note_rolled_back() { leaving_.clear(); }

 private:
  Connection& database_;
  NameTable table_;
  std::map<engine::Serial, std::string> leaving_;
};

}  // namespace jobmill::store
