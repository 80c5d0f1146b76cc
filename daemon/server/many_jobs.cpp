// The methods that take a filter. Each works in steps, so that a million jobs hold up nobody.
#include <numeric>

#include "protocol/json_object.hpp"
#include "protocol/records.hpp"
#include "server/methods.hpp"

namespace jobmill::server {
namespace {

constexpr engine::Serial kAboveAll = INT64_MAX;
constexpr std::size_t kJobsSeenInStep = 20'000;
constexpr std::size_t kJobsCancelledInStep = 2000;
constexpr std::int64_t kDefaultPage = 100;
constexpr std::int64_t kLargestPage = 1000;

// Visits the matching jobs in memory, newest first, from below `before` until `visit` returns
// false or the step is used up. Gives where to go on, or nothing at the end.
template <typename Visit>
std::optional<engine::Serial> walk(engine::Engine& engine, const engine::Filter& filter,
                                   engine::Serial before, Visit visit) {
  engine::Job* job = engine.table().next_below(before);
  for (std::size_t seen = 1; job != nullptr; ++seen) {
    const engine::Serial serial = job->serial;
    engine::Job* const next = engine.table().before(*job);
    engine.refresh(*job);
    if ((engine::matches(filter, *job) && !visit(*job)) || seen == kJobsSeenInStep) return serial;
    job = next;
  }
  return std::nullopt;
}

struct Listing : std::enable_shared_from_this<Listing> {
  Listing(Reply to, engine::Filter wanted) : reply(std::move(to)), filter(std::move(wanted)) {}

  void next() {
    reply.read_store([wanted = filter, from = before, room = limit - records.size()](
                         store::Reader& reader) { return reader.list(wanted, from, room); },
                     [self = shared_from_this()](Session& session, store::Page& page) {
                       self->merge(session, page);
                     });
  }

  // Memory is looked at now, when it holds exactly the jobs that the page cannot.
  void merge(Session& session, store::Page& page) {
    const std::size_t room = limit - records.size();
    std::size_t taken = 0;
    const auto stop = walk(session.service().engine, filter, before, [&](const engine::Job& job) {
      if (job.accepted()) {
        page.records.push_back(job.record(job.args_size <= protocol::kLongestReadForList));
      }
      if (job.accepted()) ++taken;
      return taken < room && job.serial > page.resume_at;
    });
    auto covered = std::max(stop, page.resume_at);
    std::ranges::sort(page.records, std::greater(), &engine::Record::serial);
    for (const engine::Record& record : page.records) {
      if (record.serial < covered) break;
      records.push_back(protocol::record_json(record, true));
      if (records.size() == limit) covered = record.serial;
    }
    if (covered && records.size() < limit) {
      before = *covered;
      next();
      return;
    }
    reply.result(
        protocol::JsonObject()
            .list("jobs", records, std::identity())
            .raw("cursor", covered ? json_string(engine::GeneratedId(*covered).view()) : "null")
            .close());
  }

  Reply reply;
  engine::Filter filter;
  std::size_t limit = 0;
  engine::Serial before = kAboveAll;
  std::vector<std::string> records;
};

// Waits for one matching job after another, until a whole walk finds none.
struct Waiting : std::enable_shared_from_this<Waiting> {
  Waiting(Reply to, engine::Filter wanted, Instant until)
      : reply(std::move(to)), filter(std::move(wanted)), deadline(until) {}

  void next(Session& session) {
    engine::Filter in_any_state = filter;
    in_any_state.states = 0;
    in_any_state.error_kind.reset();
    engine::Job* unfinished = nullptr;
    const auto stop = walk(session.service().engine, in_any_state, before, [&](engine::Job& job) {
      unfinished = &job;
      return false;
    });
    before = stop.value_or(kAboveAll);
    const auto go_on = [self = shared_from_this()] {
      self->reply.in_turn([self](Session& open) { self->next(open); });
    };
    if (unfinished != nullptr) {
      if (deadline <= session.service().engine.now()) throw timed_out();
      found_any = true;
      const auto listener = [go_on](const Event& event) {
        if (event.is_last()) go_on();
        return false;
      };
      session.service().events.listen(*unfinished, reply, listener, deadline);
    } else if (stop || std::exchange(found_any, false)) {
      go_on();
    } else {
      count();
    }
  }

  void count() {
    reply.read_store([wanted = filter,
                      from = before](store::Reader& reader) { return reader.count(wanted, from); },
                     [self = shared_from_this()](Session&, const store::Tally& tally) {
                       std::ranges::transform(self->counts, tally.counts, self->counts.begin(),
                                              std::plus());
                       self->before = tally.resume_at.value_or(0);
                       tally.resume_at ? self->count() : self->finish();
                     });
  }

  void finish() const {
    protocol::JsonObject result;
    result.scalar("count", std::reduce(counts.begin(), counts.end()));
    for (const auto state :
         {engine::State::kSucceeded, engine::State::kFailed, engine::State::kCancelled}) {
      result.scalar(name_of(state), counts[static_cast<int>(state)]);
    }
    reply.result(result.close());
  }

  Reply reply;
  engine::Filter filter;
  Instant deadline;
  engine::Serial before = kAboveAll;
  bool found_any = false;
  decltype(store::Tally::counts) counts{};
};

// Newest first, so that a dependent is cancelled before its prerequisite could fail it.
struct Cancelling : std::enable_shared_from_this<Cancelling> {
  Cancelling(Service& daemon, Reply to, engine::Filter wanted, bool only_count)
      : service(daemon), reply(std::move(to)), filter(std::move(wanted)), dry_run(only_count) {}

  // It goes on even if the caller has gone.
  void next(engine::Serial before) {
    const auto self = shared_from_this();
    const auto stop = walk(service.engine, filter, before, [&](engine::Job& job) {
      if (job.phase == engine::Phase::kFinishing) return true;
      ++count;
      if (dry_run) return true;
      ++pending;
      service.events.listen(job, reply, [self](const Event& event) {
        if (event.is_last()) self->release();
        return false;
      });
      service.engine.cancel(job);
      return count % kJobsCancelledInStep != 0;
    });
    stop ? service.loop.post([self, stop] { self->next(*stop); }) : release();
  }

  void release() {
    if (--pending == 0) reply.result(protocol::JsonObject().scalar("count", count).close());
  }

  Service& service;
  Reply reply;
  engine::Filter filter;
  bool dry_run;
  std::size_t count = 0;
  std::size_t pending = 1;  // the walk, and each job that has yet to end
};

}  // namespace

engine::Filter filter_in(const Session& session, protocol::Params& params, bool may_be_empty) {
  engine::Filter filter = params.filter();
  params.finish();
  if (!may_be_empty && filter == engine::Filter()) {
    throw Error("give a request_id, or a filter such as tag, task or state");
  }
  if (filter.user.value_or(session.peer().user()) != session.peer().user()) {
    require_operator(session);
  }
  if (!session.peer().is_operator()) filter.user = session.peer().user();
  return filter;
}

void list_jobs(Session& session, protocol::Params& params, const Reply& reply) {
  const auto limit = params.get("limit");
  const auto cursor = params.get("cursor");
  const auto listing = std::make_shared<Listing>(reply, filter_in(session, params, true));
  listing->limit = limit ? limit->integer(1, kLargestPage) : kDefaultPage;
  if (cursor) {
    const auto serial = engine::GeneratedId::parse(cursor->text());
    if (!serial) cursor->refuse("the cursor of an earlier page");
    listing->before = *serial;
  }
  listing->next();
}

void watch_jobs(Session& session, protocol::Params& params, const Reply& reply) {
  session.service().events.watch(session, reply.call().id, filter_in(session, params, true));
  reply.result(R"({"watching":true})");
}

void wait_for_jobs(Session& session, protocol::Params& params, const Reply& reply) {
  const Instant deadline = deadline_in(session, params);
  const auto waiting =
      std::make_shared<Waiting>(reply, filter_in(session, params, false), deadline);
  reply.in_turn([waiting](Session& open) { waiting->next(open); });
}

void cancel_jobs(Session& session, protocol::Params& params, const Reply& reply) {
  const bool dry_run = params.flag("dry_run");
  const auto cancelling = std::make_shared<Cancelling>(session.service(), reply,
                                                       filter_in(session, params, false), dry_run);
  reply.in_turn([cancelling, before = session.service().engine.next_serial()](Session&) {
    cancelling->next(before);
  });
}

}  // namespace jobmill::server
