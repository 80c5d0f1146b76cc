// `retry`: reopens failed jobs, and with them the jobs that failed for depending on them.
#include <span>

#include "api/lookup.hpp"
#include "api/methods.hpp"
#include "protocol/json_object.hpp"
#include "protocol/records.hpp"

namespace jobmill::api {
namespace {

constexpr std::size_t kJobsReopenedInStep = 256;
constexpr std::size_t kBytesReopenedInStep = 16 * kMiB;

using Serials = std::vector<engine::Serial>;
using Loaded = std::vector<std::optional<engine::StoredJob>>;

// As many of them as make a step, with nothing for one that cannot be retried any more.
Loaded load_step(store::Reader& reader, const Serials& serials) {
  Loaded loaded;
  std::size_t bytes = 0;
  while (loaded.size() < serials.size() && bytes < kBytesReopenedInStep) {
    const auto& job = loaded.emplace_back(reader.load_unsuccessful(serials[loaded.size()]));
    if (job) bytes += job->record.args.size() + job->record.options->bytes();
  }
  return loaded;
}

class Retry {
 public:
  Retry(Call& call, Serials asked)
      : call_(call), identity_(call.identity()), asked_(std::move(asked)) {
    std::ranges::sort(asked_);
  }

  // Oldest first, so that a prerequisite is open again before its dependents look at it. Each step
  // waits until its jobs have found room, so no more than one step's are held outside the queue.
  Routine<> run() {
    call_.persist();
    const Serials all = co_await read_store(call_, &store::Reader::with_failed_dependents, asked_);
    std::span<const engine::Serial> left = all;
    while (!left.empty()) {
      const auto step = left.first(std::min(kJobsReopenedInStep, left.size()));
      const Serials serials(step.begin(), step.end());
      Loaded loaded = co_await read_store(call_, &load_step, serials);
      left = left.subspan(std::max<std::size_t>(loaded.size(), 1));
      co_await learn_names(call_, users_of(loaded));
      Listening acceptances(call_);
      for (auto& job : loaded) {
        if (job) reopen(std::move(*job), acceptances);
      }
      loaded.clear();
      co_await acceptances.finish();
      if (refusal_) throw Error(*refusal_);
    }
  }

  // These count only the jobs that were asked for.
  std::size_t reopened() const { return reopened_; }
  std::size_t skipped() const { return skipped_; }
  const std::optional<Error>& first_obstacle() const { return first_obstacle_; }
  const std::optional<engine::Record>& only_record() const { return only_record_; }

 private:
  static std::set<engine::UserId> users_of(const Loaded& loaded) {
    std::set<engine::UserId> users;
    for (const auto& job : loaded) {
      if (job) users.insert(job->record.user);
    }
    return users;
  }

  void reopen(engine::StoredJob stored, Listening& acceptances) {
    const bool was_asked = std::ranges::binary_search(asked_, stored.record.serial);
    try {
      const Gate gate = call_.service().gate_for(identity_);
      acceptances.add(call_.engine().reopen(gate, std::move(stored)),
                      [this, was_asked](const Event& event) {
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
  Serials asked_;
  std::size_t reopened_ = 0;
  std::size_t skipped_ = 0;
  std::optional<Error> first_obstacle_;
  std::optional<Error> refusal_;
  std::optional<engine::Record> only_record_;
};

}  // namespace

Routine<> retry_job(Call& call, protocol::Params params) {
  const Found found = co_await find_job(call, params);
  if (found.job || found.record->state == engine::State::kSucceeded) {
    const engine::State state = found.job ? found.job->state() : found.record->state;
    throw Error(
        Reason::kConflict,
        fmt::format("only a failed or cancelled job can be retried, and this one's state is {}",
                    name_of(state)));
  }
  Retry retry(call, Serials(1, found.record->serial));
  co_await retry.run();
  if (const auto& obstacle = retry.first_obstacle()) throw Error(*obstacle);
  const auto& record = retry.only_record();
  if (!record) throw Error(Reason::kConflict, "the job has just been retried, or has expired");
  call.answer(protocol::record_json(*record));
}

Routine<> retry_jobs(Call& call, protocol::Params params) {
  const bool dry_run = params.flag("dry_run");
  const engine::Filter filter = filter_in(call, params, false);
  Serials serials = co_await read_store(call, &store::Reader::retriable, filter);
  protocol::JsonObject result;
  if (dry_run) {
    call.answer(result.scalar("count", serials.size()).close());
    co_return;
  }
  Retry retry(call, std::move(serials));
  co_await retry.run();
  result.scalar("count", retry.reopened());
  if (const auto& obstacle = retry.first_obstacle()) {
    result.scalar("skipped", retry.skipped()).text("cause", obstacle->what());
  }
  call.answer(result.close());
}

}  // namespace jobmill::api
