// The methods that take a filter. Each works in steps, so that a million jobs hold up nobody.

#include "api/lookup.hpp"
#include "api/methods.hpp"
#include "base/json_object.hpp"
#include "protocol/records.hpp"

namespace jobmill::api {
namespace {

using store::kAboveAll;

constexpr std::size_t kJobsSeenInStep = 4000;
constexpr std::size_t kJobsCancelledInStep = 2000;
constexpr std::int64_t kDefaultPage = 100;
constexpr std::int64_t kLargestPage = 1000;

// Visits the matching jobs in memory, newest first, from below `before` until `visit` returns
// false or the step is used up. Gives where to go on, or nothing at the end.
template <typename Visit>
std::optional<engine::Serial> walk(engine::Engine& engine, const engine::Filter& filter,
                                   engine::Serial before, Visit visit) {
  std::optional<engine::JobView> job = engine.next_below(before);
  for (std::size_t seen = 1; job; ++seen) {
    const engine::Serial serial = job->serial();
    const std::optional<engine::JobView> next = engine.before(*job);
    engine.refresh(*job);
    if (job->matches(filter) && !visit(*job)) return serial;
    if (seen == kJobsSeenInStep) return serial;
    job = next;
  }
  return std::nullopt;
}

// A parent whose children were cancelled before it would go on, and might succeed.
void cancel_from_top(engine::Engine& engine, const engine::Filter& filter, engine::JobView job) {
  const engine::Serial serial = job.serial();
  if (const std::shared_ptr<const engine::Lineage> lineage = job.options().lineage) {
    for (const engine::Serial ancestor : lineage->ancestors) {
      const std::optional<engine::JobView> above = engine.find(ancestor);
      if (above && above->matches(filter)) engine.cancel(*above);
    }
  }
  if (const std::optional<engine::JobView> still_there = engine.find(serial)) {
    engine.cancel(*still_there);
  }
}

// Adds the jobs in memory, which right after the read are exactly those that the page cannot have.
// Leaves the newest `room` of all that both cover.
void merge_unfinished(engine::Engine& engine, const engine::Filter& filter, engine::Serial before,
                      std::size_t room, store::Page& page) {
  std::size_t taken = 0;
  const auto stop = walk(engine, filter, before, [&](engine::JobView job) {
    if (job.is_accepted()) {
      page.records.push_back(job.record(job.args().size() <= protocol::kLongestReadForList));
      ++taken;
    }
    return taken < room && job.serial() > page.resume_at;
  });
  page.resume_at = std::max(stop, page.resume_at);
  std::erase_if(page.records,
                [&](const engine::Record& job) { return job.serial < page.resume_at; });
  std::ranges::sort(page.records, std::greater(), &engine::Record::serial);
  if (page.records.size() < room) return;
  page.records.resize(room);
  page.resume_at = page.records.back().serial;
}

using Records = std::shared_ptr<std::vector<engine::Record>>;

// Completes the unfinished ones from `first` on, for a while. Gives the next.
std::size_t complete_some(store::Reader& reader, const Records& records, std::size_t first) {
  store::Slice slice;
  for (; first < records->size() && !slice.is_over(); ++first) {
    engine::Record& record = (*records)[first];
    if (is_finished(record.state)) continue;
    reader.complete(record, protocol::kLongestReadForList);
    slice.count(record.args.size());
  }
  return first;
}

Routine<> complete_all(Call& call, std::vector<engine::Record>& records) {
  const auto may_lack_some = [](const engine::Record& job) {
    return !is_finished(job.state) && job.durable && (job.args.empty() || job.attempts > 0);
  };
  if (std::ranges::none_of(records, may_lack_some)) co_return;
  const Records shared = std::make_shared<std::vector<engine::Record>>(std::move(records));
  const std::size_t count = shared->size();
  std::size_t next = 0;
  while (next < count) next = co_await read_store(call, &complete_some, shared, next);
  records = std::move(*shared);
}

// Waits for one matching job after another. Gives whether there was any.
Routine<bool> await_each(Call& call, const engine::Filter& filter, Instant deadline) {
  bool found_any = false;
  std::optional<engine::Serial> before = kAboveAll;
  while (before) {
    co_await take_turn(call);
    std::optional<engine::JobView> unfinished;
    before = walk(call.engine(), filter, *before, [&](engine::JobView job) {
      unfinished = job;
      return false;
    });
    if (!unfinished) continue;
    if (deadline <= call.engine().now()) throw timed_out();
    found_any = true;
    Listening listening(call);
    listening.add(*unfinished, [](const Event&) { return false; });
    co_await listening.finish(deadline);
  }
  co_return found_any;
}

Routine<engine::StateCounts> count_finished(Call& call, const engine::Filter& filter) {
  engine::StateCounts counts;
  std::optional<engine::Serial> before = kAboveAll;
  while (before) {
    const store::Tally tally = co_await read_store(call, &store::Reader::count, filter, *before);
    counts += tally.counts;
    before = tally.resume_at;
  }
  co_return counts;
}

Routine<> answer_with_counts(Call& call, const engine::Filter& filter) {
  const engine::StateCounts counts = co_await count_finished(call, filter);
  using enum engine::State;
  JsonObject result;
  result.scalar("count", counts[kSucceeded] + counts[kFailed] + counts[kCancelled]);
  for (const engine::State state : engine::kStates) {
    if (is_finished(state)) result.scalar(name_of(state), counts[state]);
  }
  call.answer(result.close());
}

// Each job that is being cancelled holds more memory until that is on disk. So this lets the
// round end, and then waits behind the commit that is out.
Routine<> let_store_catch_up(Call& call) {
  co_await pause_for(call, Duration::zero());
  co_await take_turn(call);
}

// The jobs that a retry has yet to reopen count as waiting. Gives how many it took from them.
Routine<std::size_t> withdraw_from_retries(Call& call, engine::Filter filter) {
  Retries& retries = call.service().retries;
  const bool covers_them =
      filter.allows(engine::State::kWaiting) || filter.allows(engine::State::kQueued);
  if (retries.empty() || !covers_them || filter.error_kind) co_return 0;
  filter.states = 0;
  std::size_t count = 0;
  const auto withdraw = [&](Serials jobs) { count += retries.withdraw(std::move(jobs)); };
  co_await for_each_retriable(call, filter, withdraw);
  co_return count;
}

}  // namespace

Routine<> list_jobs(Call& call, protocol::Params params) {
  const auto given_limit = params.get("limit");
  const auto cursor = params.get("cursor");
  const engine::Filter filter = filter_in(call, params, true);
  const std::size_t limit = given_limit ? given_limit->integer(1, kLargestPage) : kDefaultPage;
  std::optional<engine::Serial> before = kAboveAll;
  if (cursor) before = engine::GeneratedId::parse(cursor->text());
  if (!before) cursor->refuse("the cursor of an earlier page");

  std::vector<std::string> records;
  while (before && records.size() < limit) {
    const std::size_t room = limit - records.size();
    store::Page page = co_await read_store(call, &store::Reader::list, filter, *before, room);
    merge_unfinished(call.engine(), filter, *before, room, page);
    before = page.resume_at;
    co_await complete_all(call, page.records);
    std::set<engine::UserId> users;
    for (const engine::Record& record : page.records) users.insert(record.user);
    co_await learn_names(call, users);
    for (const engine::Record& record : page.records) {
      records.push_back(protocol::record_json(record, true));
    }
  }
  JsonObject result;
  result.list("jobs", records, std::identity());
  result.raw("cursor", before ? json_string(engine::GeneratedId(*before).view()) : "null");
  call.answer(result.close());
}

// The finished ones come first, so a job that ends meanwhile is missed rather than counted twice.
Routine<> count_jobs(Call& call, protocol::Params params) {
  const engine::Filter filter = filter_in(call, params, true);
  engine::StateCounts counts = co_await count_finished(call, filter);
  std::optional<engine::Serial> before = kAboveAll;
  while (before) {
    before = walk(call.engine(), filter, *before, [&](engine::JobView job) {
      if (job.is_accepted()) ++counts[job.state()];
      return true;
    });
    if (before) co_await take_turn(call);
  }
  JsonObject result;
  std::uint64_t total = 0;
  for (const engine::State state : engine::kStates) {
    result.scalar(name_of(state), counts[state]);
    total += counts[state];
  }
  call.answer(result.scalar("count", total).close());
}

Routine<> watch_jobs(Call& call, protocol::Params params) {
  call.service().events.watches().add(call.caller(), call.tag().id, filter_in(call, params, true));
  call.answer(R"({"watching":true})");
  co_return;
}

Routine<> wait_for_jobs(Call& call, protocol::Params params) {
  const Instant deadline = deadline_in(call, params);
  const engine::Filter filter = filter_in(call, params, false);
  engine::Filter in_any_state = filter;
  in_any_state.states = 0;
  in_any_state.error_kind.reset();
  in_any_state.finished_since.reset();
  // More may have come meanwhile, so it takes a whole walk that finds none.
  bool found_any = true;
  while (found_any) found_any = co_await await_each(call, in_any_state, deadline);
  co_await answer_with_counts(call, filter);
}

// Newest first, so that a dependent is cancelled before its prerequisite could fail it.
Routine<> cancel_jobs(Call& call, protocol::Params params) {
  const bool dry_run = params.flag("dry_run");
  const engine::Filter filter = filter_in(call, params, false);
  std::optional<engine::Serial> before = call.engine().next_serial();
  co_await take_turn(call);
  call.persist();

  std::size_t count = 0;
  if (!dry_run) count = co_await withdraw_from_retries(call, filter);
  Listening ends(call);
  while (before) {
    const auto cancel = [&](engine::JobView job) {
      if (job.is_ending()) return true;
      ++count;
      if (dry_run) return true;
      ends.add(job, [](const Event&) { return false; });
      if (job.is_durable()) ends.needs_store();
      cancel_from_top(call.engine(), filter, job);
      return count % kJobsCancelledInStep != 0;
    };
    before = walk(call.engine(), filter, *before, cancel);
    if (before) co_await let_store_catch_up(call);
  }
  co_await ends.finish();
  if (!dry_run) co_await await_cascades(call, filter.user);
  call.answer(JsonObject().scalar("count", count).close());
}

}  // namespace jobmill::api
