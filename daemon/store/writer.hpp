// Everything that changes the database. Each method is one transaction, and throws SqlError.
#pragma once

#include <deque>
#include <span>

#include "engine/batch.hpp"
#include "store/name_index.hpp"
#include "store/output_log.hpp"

namespace jobmill::store {

class Writer {
 public:
  explicit Writer(Connection& database) : database_(database) {}

  // On disk when it returns. If it throws, none of the batch is there after a restart either.
  void commit(const engine::Batch& batch);

  // Whether a daemon has the store open, so that the next one can tell that it died.
  void set_running(bool running);

  void set_output_limit(std::size_t bytes) { output_.set_limit(bytes); }

 private:
  using Records = std::vector<const engine::Record*>;

  void apply(const engine::Batch& batch);
  void prepare_to_accept(const engine::Change& change);
  void insert(std::string_view table, std::size_t columns,
              std::span<const engine::Record* const> records,
              void (Writer::*bind_row)(Query&, const engine::Record&));
  void bind_unfinished(Query& query, const engine::Record& record);
  void bind_finished(Query& query, const engine::Record& record);
  void delete_unfinished(const Records& sorted);
  TextOrNull options_text(const engine::SharedOptions& options);
  TextOrNull history_text(const engine::Record& record);
  void forget_texts();

  Connection& database_;
  NameIndex names_{database_};
  OutputLog output_{database_};

  // Of the commit in progress.
  std::int64_t added_bytes_ = 0;
  std::deque<std::string> texts_;
  engine::SharedOptions last_options_;
  TextOrNull last_options_text_;
};

}  // namespace jobmill::store
