// Which jobs a command is about: ids, or a filter.
#pragma once

#include "cli/session.hpp"

namespace jobmill::cli {

// Adds the flags that fill `filter`.
void add_filter_flags(CommandLine& line, ObjectText& filter);

// Calls `visit` with each matching record, newest first. True if there are more than `limit`.
bool for_each_record(Session& session, ObjectText filter, std::size_t limit,
                     const std::function<void(JsonView)>& visit);

class Selection {
 public:
  // Parses the command line, so other flags must be added first.
  explicit Selection(CommandLine& line);

  bool by_filter() const { return by_filter_; }
  const ObjectText& filter() const { return filter_; }

  // For a filter that names no state.
  void narrow_to_states(const Words& states);

  // The ids given, or those that the filter matches, oldest first.
  const Words& ids(Session& session);

  // The parameters that name one job.
  ObjectText naming(const std::string& id) const;

  // Calls a method on each job, many at a time, and gives the results to `visit` in order. A
  // refusal is reported and the rest go on. Returns the exit code.
  int call_each(Session& session, std::string_view method,
                const std::function<void(JsonView)>& visit, const ObjectText& more_params = {});

 private:
  ObjectText filter_;
  Words ids_;
  bool by_filter_ = false;
};

// Goes on after a refusal for one job, and returns the worst exit code.
int for_each_id(const Words& ids, const std::function<int(const std::string&)>& action);

}  // namespace jobmill::cli
