// Walks the finished jobs a slice at a time, without reading their texts.
#pragma once

#include <functional>

#include "engine/record.hpp"
#include "engine/sizes.hpp"
#include "store/slice.hpp"
#include "store/sqlite.hpp"

namespace jobmill::store {

inline constexpr engine::Serial kAboveAll = INT64_MAX;

// Its views last only through the visit.
struct FinishedRow {
  engine::Serial serial = 0;
  engine::Filter::Facts facts;
  WallTime finished;
  std::size_t bytes = 0;  // on disk, without output and errors
  bool has_name = false;
  bool has_history = false;  // or else it has no output, errors, links or children
  bool has_args_apart = false;
};

enum class Direction { kNewestFirst, kOldestFirst };

// What a visit says.
enum class Next { kGoOn, kStopAfter, kStopBefore };

// Visits the rows beyond `from` that match. Gives where to go on, or nothing at the end.
std::optional<engine::Serial> walk_finished(Connection& database, const engine::Filter& filter,
                                            Direction direction, engine::Serial from, Slice& slice,
                                            const std::function<Next(const FinishedRow&)>& visit);

// The column `bytes` has the length of a row's content. Where the arguments are a second row, it
// has what both take of their pages.
inline std::size_t bytes_on_disk(std::size_t column, bool has_args_apart, engine::Pages pages) {
  return has_args_apart ? column : pages.row_bytes(column);
}

engine::State state_from(std::int64_t stored);

}  // namespace jobmill::store
