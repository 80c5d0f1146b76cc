// `retry`: reopens failed jobs, and with them the jobs that failed for depending on them.

#include "api/lookup.hpp"
#include "api/methods.hpp"
#include "base/json_object.hpp"
#include "protocol/records.hpp"

namespace jobmill::api {
namespace {

constexpr std::size_t kJobsReopenedInStep = 1024;
constexpr std::size_t kBytesReopenedInStep = 4 * kMiB;

using Loaded = std::vector<std::optional<engine::StoredJob>>;

std::size_t bytes_of(const std::optional<engine::StoredJob>& job) {
  constexpr std::size_t kForAnyJob = 2 * kKiB;
  return job ? kForAnyJob + job->record.args.size() + job->record.options->bytes() : 0;
}

// As many of them as make a step, with nothing for one that cannot be retried any more.
Loaded load_step(store::Reader& reader, const Serials& serials) {
  Loaded loaded;
  store::Slice slice(2 * store::Slice::kUsualLength, kBytesReopenedInStep);
  while (loaded.size() < serials.size() && !slice.is_over()) {
    slice.count(bytes_of(loaded.emplace_back(reader.load_unsuccessful(serials[loaded.size()]))));
  }
  return loaded;
}

bool search_on(store::Reader& reader, const std::shared_ptr<store::DependentSearch>& search) {
  return reader.find_dependents(*search);
}

class Retry {
 public:
  explicit Retry(Call& call)
      : call_(call),
        identity_(call.identity()),
        ticket_(call.service().retries, identity_.user()) {}

  // Call one of these two, and then run().
  Routine<> ask_for(engine::Serial job, engine::UserId owner) {
    asked_ = {job};
    ticket_.jobs_left = {job};
    co_await begin(owner);
  }

  Routine<> ask_for(const engine::Filter& filter) {
    co_await begin(filter.user);
    const auto take = [this](const Serials& jobs) {
      asked_.insert(asked_.end(), jobs.begin(), jobs.end());
      std::ranges::copy(jobs, std::front_inserter(ticket_.jobs_left));
    };
    co_await for_each_retriable(call_, filter, take);
    std::ranges::reverse(asked_);
  }

  // Oldest first, so that a prerequisite is open again before its dependents look at it.
  Routine<> run() {
    co_await add_dependents();
    while (!ticket_.jobs_left.empty()) {
      co_await reopen_some();
      if (refusal_) throw Error(*refusal_);
      if (!ticket_.jobs_left.empty()) co_await wait_for_turn();
    }
  }

  // These count only the jobs that were asked for.
  std::size_t reopened() const { return reopened_; }
  std::size_t skipped() const { return skipped_; }
  const std::optional<Error>& first_obstacle() const { return first_obstacle_; }
  const std::optional<engine::Record>& only_record() const { return only_record_; }

 private:
  Routine<> begin(std::optional<engine::UserId> owner) {
    co_await wait_for_turn();
    call_.persist();
    co_await await_cascades(call_, owner);
  }

  Routine<> wait_for_turn() {
    Pending<> turn(call_);
    io::Loop& loop = call_.service().loop;
    const bool has_turn = ticket_.ask_for_turn([&loop, give = turn.giver()] { loop.post(give); });
    if (!has_turn) co_await turn;
  }

  Routine<> add_dependents() {
    std::deque<engine::Serial>& left = ticket_.jobs_left;
    const auto search = std::make_shared<store::DependentSearch>();
    search->roots.assign(left.begin(), left.end());
    bool has_more = true;
    while (has_more) has_more = co_await read_store(call_, &search_on, search);
    std::deque<engine::Serial> all;
    std::ranges::merge(left, search->found, std::back_inserter(all));
    left = std::move(all);
  }

  // Ends once these jobs have found room and are on disk.
  Routine<> reopen_some() {
    std::deque<engine::Serial>& left = ticket_.jobs_left;
    const auto count = static_cast<std::ptrdiff_t>(std::min(kJobsReopenedInStep, left.size()));
    const Serials serials(left.begin(), left.begin() + count);
    Loaded loaded = co_await read_store(call_, &load_step, serials);
    if (loaded.empty()) throw Error(Reason::kStorage, "the store is not open");
    co_await learn_names(call_, users_of(loaded));
    const Pass* const pass = identity_.pass();
    if (pass != nullptr && call_.service().access_tokens.named(pass->name).get() != pass) {
      throw Error(Reason::kForbidden, "the token has been revoked, or has expired");
    }

    Listening acceptances(call_);
    std::size_t bytes = (asked_.size() + left.size()) * sizeof(engine::Serial);
    for (std::size_t index = 0; index < loaded.size(); ++index) {
      const bool was_withdrawn = left.empty() || left.front() != serials[index];
      if (was_withdrawn) continue;
      left.pop_front();
      bytes += bytes_of(loaded[index]);
      reopen(serials[index], std::move(loaded[index]), acceptances);
    }
    loaded.clear();
    ticket_.hold(bytes);
    co_await acceptances.finish();
  }

  static std::set<engine::UserId> users_of(const Loaded& loaded) {
    std::set<engine::UserId> users;
    for (const auto& job : loaded) {
      if (job) users.insert(job->record.user);
    }
    return users;
  }

  void reopen(engine::Serial serial, std::optional<engine::StoredJob> stored,
              Listening& acceptances) {
    const bool was_asked = std::ranges::binary_search(asked_, serial);
    try {
      if (!stored) throw Error(Reason::kConflict, "the job has just been retried, or has expired");
      const Gate gate = call_.service().gate_for(identity_).for_steering();
      const engine::JobView job = call_.engine().reopen(gate, std::move(*stored));
      if (job.is_parked()) call_.say_waiting(call_.engine().lack_of_room(job));
      acceptances.add(job, [this, was_asked](const Event& event) {
        note_acceptance(event, was_asked);
        return true;
      });
    } catch (const Error& error) {
      const bool stops_all =
          error.reason() == Reason::kStorage || error.reason() == Reason::kShuttingDown;
      if (stops_all) throw;
      if (was_asked && skipped_++ == 0) first_obstacle_ = error;
    }
  }

  void note_acceptance(const Event& event, bool was_asked) {
    if (event.refusal != nullptr) {
      refusal_ = *event.refusal;
    } else if (was_asked) {
      ++reopened_;
      if (asked_.size() == 1) only_record_ = event.job.record();
    }
  }

  Call& call_;
  const Identity identity_;
  Retries::Ticket ticket_;
  Serials asked_;
  std::size_t reopened_ = 0;
  std::size_t skipped_ = 0;
  std::optional<Error> first_obstacle_;
  std::optional<Error> refusal_;
  std::optional<engine::Record> only_record_;
};

Routine<engine::Record> find_unsuccessful(Call& call, protocol::Params& params) {
  const Found found = co_await find_job(call, params);
  if (found.record && found.record->state != engine::State::kSucceeded) {
    co_return engine::Record{.serial = found.record->serial, .user = found.record->user};
  }
  const engine::State state = found.job ? found.job->state() : engine::State::kSucceeded;
  throw Error(
      Reason::kConflict,
      fmt::format("only a failed or cancelled job can be retried, and this one's state is {}",
                  name_of(state)));
}

}  // namespace

Routine<> retry_job(Call& call, protocol::Params params) {
  const engine::Record job = co_await find_unsuccessful(call, params);
  Retry retry(call);
  co_await retry.ask_for(job.serial, job.user);
  co_await retry.run();
  if (const auto& obstacle = retry.first_obstacle()) throw Error(*obstacle);
  std::optional<engine::Record> record = retry.only_record();
  if (!record) throw Error(Reason::kConflict, "the job was cancelled before its turn came");
  co_await complete(call, *record);
  call.answer(protocol::record_json(*record));
}

Routine<> retry_jobs(Call& call, protocol::Params params) {
  const bool dry_run = params.flag("dry_run");
  const engine::Filter filter = filter_in(call, params, false);
  JsonObject result;
  if (dry_run) {
    std::size_t count = 0;
    const auto add = [&count](const Serials& jobs) { count += jobs.size(); };
    co_await for_each_retriable(call, filter, add);
    call.answer(result.scalar("count", count).close());
    co_return;
  }
  Retry retry(call);
  co_await retry.ask_for(filter);
  co_await retry.run();
  result.scalar("count", retry.reopened());
  if (const auto& obstacle = retry.first_obstacle()) {
    result.scalar("skipped", retry.skipped()).text("cause", obstacle->what());
  }
  call.answer(result.close());
}

}  // namespace jobmill::api
