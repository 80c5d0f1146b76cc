#include "api/finished_jobs.hpp"

#include "api/waits.hpp"

namespace jobmill::api {
namespace {

// More take several reads, and the caller's later calls wait for those.
constexpr std::size_t kIdsInOneRead = 8;

struct Step {
  FinishedJobs found;
  std::size_t next = 0;
};

// The last step looks for the call's own id, so that no job can take that and end unseen.
Step ask_some(store::Reader& reader, engine::UserId user,
              const std::shared_ptr<const Question>& question, std::size_t first) {
  const std::vector<std::string>& ids = question->other_ids;
  Step step{.next = first};
  store::Slice slice;
  for (; step.next < ids.size(); ++step.next) {
    if (slice.is_over() && ids.size() > kIdsInOneRead) return step;
    slice.count();
    const auto job = reader.find_prerequisite(user, ids[step.next], question->wants_values);
    if (!job) continue;
    if (job->value) slice.count(job->value_size);
    step.found.others.emplace(ids[step.next], *job);
  }
  if (auto own = question->own_id.empty() ? std::nullopt : reader.find(user, question->own_id)) {
    step.found.own = std::make_shared<const engine::Record>(std::move(*own));
  }
  step.found.joined = question->joined;
  if (question->joined != 0) {
    step.found.joined_args = reader.args_apart(question->joined).value_or("null");
  }
  return step;
}

// It is light if its answer can have no arguments and no values.
store::Store::Weight weight_of(const Question& question, Call& call) {
  const std::string& id = question.own_id;
  if (question.wants_values || question.joined != 0) return store::Store::kUsual;
  if (question.other_ids.size() > kIdsInOneRead) return store::Store::kUsual;
  if (id.empty()) return store::Store::kLight;
  const bool is_known = call.service().store.may_have(call.user(), id) ||
                        call.engine().find(call.user(), id) ||
                        call.caller().ids_in_lookup.contains(id);
  return is_known ? store::Store::kUsual : store::Store::kLight;
}

// While it lasts, later calls that name the id wait their turn behind this one.
class LookupNote {
 public:
  LookupNote(Caller& caller, const std::string& id)
      : caller_(caller), place_(caller.ids_in_lookup.insert(id)) {}
  LookupNote(const LookupNote&) = delete;
  LookupNote& operator=(const LookupNote&) = delete;
  ~LookupNote() { caller_.ids_in_lookup.erase(place_); }

 private:
  Caller& caller_;
  decltype(Caller::ids_in_lookup)::iterator place_;
};

// Gathers the steps' answers, and the outcomes that come between them.
class Gathering {
 public:
  Gathering(Call& call, bool wants_values)
      : call_(call), ends_(call), wants_values_(wants_values) {}

  void add(FinishedJobs some) {
    for (const auto& [id, job] : some.others) value_bytes_ += job.value_size;
    found.others.merge(some.others);
    found.own = std::move(some.own);
    found.joined = some.joined;
    found.joined_args = std::move(some.joined_args);
    if (value_bytes_ <= engine::kMostPrerequisiteBytes) return;
    throw Error(Reason::kTooLarge, "the values of the jobs in 'after' have more than " +
                                       format_size(engine::kMostPrerequisiteBytes));
  }

  void follow(const std::string& id) {
    const auto job = call_.engine().find(call_.user(), id);
    if (!job || !job->is_durable()) return;
    ends_.add(*job, [this, id](const Event& event) {
      if (event.outcome == nullptr) return false;
      const engine::Failure* failure = event.outcome->failure;
      const std::string error = failure != nullptr ? failure_json(*failure) : "";
      const std::string_view value = failure != nullptr ? error : event.outcome->value;
      value_bytes_ += value.size();
      const bool keeps_value = wants_values_ && value_bytes_ <= engine::kMostPrerequisiteBytes;
      found.others[id] = {event.job.serial(), event.outcome->state, event.job.attempts(),
                          keeps_value ? std::make_shared<const std::string>(value) : nullptr,
                          value.size()};
      return true;
    });
  }

  FinishedJobs found;

 private:
  Call& call_;
  Listening ends_;
  const bool wants_values_;
  std::size_t value_bytes_ = 0;
};

}  // namespace

Routine<FinishedJobs> look_up(Call& call, Question question) {
  std::vector<std::string>& named = question.other_ids;
  std::ranges::sort(named);
  named.erase(std::unique(named.begin(), named.end()), named.end());
  const auto asked = std::make_shared<const Question>(std::move(question));
  const std::vector<std::string>& ids = asked->other_ids;

  const store::Store::Weight weight = weight_of(*asked, call);
  const LookupNote note(call.caller(), asked->own_id);
  std::optional<Caller::Precedence> precedence;
  if (ids.size() > kIdsInOneRead) precedence.emplace(call.caller());
  Gathering gathering(call, asked->wants_values);
  std::size_t next = 0;
  do {
    Step step = co_await read_store(call, weight, &ask_some, call.user(), asked, next);
    gathering.add(std::move(step.found));
    const bool is_last = step.next == ids.size();
    for (; next < step.next; ++next) {
      if (!is_last) gathering.follow(ids[next]);
    }
  } while (next < ids.size());
  co_return std::move(gathering.found);
}

}  // namespace jobmill::api
