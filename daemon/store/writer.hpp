// Writes the engine's batches. Each method is one transaction, and throws SqlError.
#pragma once

#include <deque>
#include <map>
#include <span>

#include "store/books.hpp"
#include "store/reader.hpp"

namespace jobmill::store {

class Writer {
 public:
  explicit Writer(Connection& database) : database_(database), books_(database) {}

  Books& books() { return books_; }

  // On disk when it returns. If it throws, none of the batch is there after a restart either.
  // It gives the batch's callbacks their arguments.
  void commit(engine::Batch& batch);

  // Whether a daemon has the store open, so that the next one can tell that it died.
  void set_running(bool running);

 private:
  using Records = std::vector<const engine::Record*>;

  void apply(const engine::Batch& batch);
  void make_callback_args(engine::Batch& batch);
  void update(const engine::Record& record);
  void amend(const engine::Change& change);
  void prepare_to_accept(const engine::Change& change);
  void take_out_of_finished(const engine::Record& record);
  void write_marks(const engine::Batch& batch);
  void write_key_marks(const std::vector<engine::KeyMark>& marks);
  void insert(std::string_view table, std::size_t columns,
              std::span<const engine::Record* const> records,
              void (Writer::*bind_row)(Query&, const engine::Record&));
  void bind_unfinished(Query& query, const engine::Record& record);
  void bind_finished(Query& query, const engine::Record& record);
  void bind_named(Query& query, const engine::Record& record);
  void delete_unfinished(const Records& sorted);
  TextOrNull options_text(const engine::SharedOptions& options);
  TextOrNull history_text(const engine::Record& record);
  void forget_texts();

  Connection& database_;
  Books books_;
  Reader reader_{database_, books_.names.table()};
  std::map<std::pair<std::string, std::size_t>, sqlite3_stmt*> inserts_;  // by table and rows

  // Of the commit in progress.
  std::deque<std::string> texts_;
  engine::SharedOptions last_options_;
  TextOrNull last_options_text_;
};

}  // namespace jobmill::store
