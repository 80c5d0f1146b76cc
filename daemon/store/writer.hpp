// Everything that changes the database. Each method is one transaction, and throws SqlError.
#pragma once

#include "jobs/journal.hpp"
#include "store/sqlite.hpp"

namespace jobmill::store {

class Writer {
 public:
  explicit Writer(Connection& database) : database_(database) {}

  // On disk when it returns. If it throws, none of the batch is there after a restart either.
  void commit(const jobs::Batch& batch);

  // Whether a daemon has the store open, so that the next one can tell that it died.
  void set_running(bool running);

 private:
  void apply(const jobs::Batch& batch);
  void insert_unfinished(const jobs::Change& change);
  void insert_finished(const jobs::Record& record);
  void delete_unfinished(std::vector<jobs::Serial>& serials);
  TextOrNull options_text(const jobs::SharedOptions& options);

  Connection& database_;
  std::int64_t added_bytes_ = 0;
  jobs::SharedOptions last_options_;
  std::string last_options_text_;
  sqlite3_stmt* insert_unfinished_ = nullptr;
  sqlite3_stmt* insert_finished_ = nullptr;
};

}  // namespace jobmill::store
