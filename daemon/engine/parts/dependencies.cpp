#include "parts/dependencies.hpp"

#include <fmt/format.h>

#include "base/text.hpp"

namespace jobmill::engine {

namespace {

bool needs_success(const Edge& edge) {
  const Job& job = *edge.dependent;
  return job.options->needs_success_of(&edge - job.find_extras()->links.prerequisites.data());
}

Edges& list_for(const Edge& edge, Links& of_prerequisite) {
  if (!edge.dependent->is_durable()) return of_prerequisite.attached_dependents;
  return needs_success(edge) ? of_prerequisite.durable_dependents
                             : of_prerequisite.patient_dependents;
}

}  // namespace

void Dependencies::link(Job& job, const std::vector<Prerequisite>& prerequisites) {
  if (prerequisites.empty()) return;
  invariant(prerequisites.size() == job.options->prerequisite_count(), "each id has its job");
  Links& links = job.extras().links;
  links.prerequisites.resize(prerequisites.size());
  links.unfinished = prerequisites.size();
  const Place place = job.is_durable() ? Place::kDisk : Place::kMemory;
  auto edge = links.prerequisites.begin();
  for (const Prerequisite& given : prerequisites) {
    edge->dependent = &job;
    edge->serial = given.serial;
    if (Job* other = table_.find(given.serial)) {
      list_for(*edge, other->extras().links).push_back(*edge);
      other->recharge();
    } else if (!is_finished(given.state)) {
      settle_edge(*edge, State::kCancelled, 0, nullptr);  // it was refused, or has expired
    } else {
      const std::string_view text = given.value ? *given.value : std::string_view();
      if (place == Place::kMemory) links.bytes_brought += text.size();
      settle_edge(*edge, given.state, given.attempts, share(job.lane->user, given, place, text));
    }
    ++edge;
  }
  job.recharge();
}

void Dependencies::settle_edge(Edge& edge, State state, std::uint32_t attempts,
                               std::shared_ptr<const SharedValue> value) {
  Links& links = edge.dependent->extras().links;
  --links.unfinished;
  if (value) links.value_bytes += value->size;
  if (value && value->is_dropped) links.lacks_value = true;
  const bool is_bad = state != State::kSucceeded && needs_success(edge);
  if (is_bad && links.first_bad == nullptr) links.first_bad = &edge;
  edge.state = state;
  edge.attempts = attempts;
  edge.value = std::move(value);
}

void Dependencies::tell_dependents(Job& job, const Outcome& outcome, Whom whom) {
  if (!has_dependents(job)) return;
  User& user = job.lane->user;
  const std::string error = outcome.failure != nullptr ? failure_json(*outcome.failure) : "";
  const std::string_view detail = outcome.failure != nullptr ? error : outcome.value;
  const Prerequisite ended{.serial = job.serial,
                           .state = outcome.state,
                           .value_size = outcome.value.size(),
                           .bytes_on_disk = job.charge.amount().disk + outcome.value.size()};
  const auto tell = [&](Edges& edges, Place place) {
    if (edges.empty()) return;
    Tidings tidings{.state = outcome.state, .attempts = job.attempts};
    tidings.value = share(user, ended, place, detail);
    if (tidings.value && outcome.value.size() > kLongestArgsInJob && !has_room_for_more(user)) {
      const auto dropped = std::make_shared<SharedValue>();
      dropped->is_dropped = true;
      tidings.value = dropped;
    }
    if (whom == Whom::kDurable) tidings.cascade = cascade_from(job);
    tidings.edges.swap(edges);
    agenda_.add(user, std::move(tidings));
  };
  Links& links = job.extras().links;
  tell(links.durable_dependents, Place::kDisk);
  if (whom == Whom::kDurable) return;
  tell(links.patient_dependents, Place::kDisk);
  tell(links.attached_dependents, Place::kMemory);
}

void Dependencies::tell_next(Tidings& tidings) {
  Edge& edge = tidings.edges.front();
  tidings.edges.pop_front();
  settle_edge(edge, tidings.state, tidings.attempts, tidings.value);
  Job& job = *edge.dependent;
  Links& links = job.extras().links;
  if (links.first_bad == &edge && job.phase == Phase::kWaiting) links.cascade = tidings.cascade;
  if (links.unfinished == 0 || links.first_bad != nullptr || links.lacks_value) agenda_.add(job);
}

// A job that has room never loses it, so none is looked at twice.
bool Dependencies::has_parked_prerequisite(Job& job) {
  if (job.find_extras() == nullptr) return false;
  Links& links = job.extras().links;
  for (; links.known_to_have_room < links.prerequisites.size(); ++links.known_to_have_room) {
    const Edge& edge = links.prerequisites[links.known_to_have_room];
    const Job* other = is_finished(edge.state) ? nullptr : table_.find(edge.serial);
    if (other != nullptr && other->phase == Phase::kParked) return true;
  }
  return false;
}

bool Dependencies::is_cascading(UserId user, std::uint64_t up_to) const {
  const auto oldest = cascades_.lower_bound({user, 0});
  return oldest != cascades_.end() && *oldest <= std::pair(user, up_to);
}

bool Dependencies::are_pending(const Job& job) {
  const Extras* extras = job.find_extras();
  return extras != nullptr && extras->links.unfinished > 0;
}

bool Dependencies::has_dependents(const Job& job) {
  const Extras* extras = job.find_extras();
  return extras != nullptr && extras->links.has_dependents();
}

std::optional<Failure> Dependencies::failure_of(const Job& job) {
  const Extras* extras = job.find_extras();
  if (extras == nullptr) return std::nullopt;
  const Links& links = extras->links;
  if (const Edge* bad = links.first_bad) {
    const std::string& id = job.options->after[bad - links.prerequisites.data()];
    return Failure{
        .kind = Kind::kDependency,
        .message = fmt::format("its prerequisite {} {}", quoted_name(id),
                               bad->state == State::kFailed ? "failed" : "was cancelled"),
        .prerequisite = id};
  }
  if (links.lacks_value) {
    return Failure{Kind::kTooLarge,
                   "the values that your jobs wait with have filled your share of the queue; retry "
                   "it later, or raise queue.max_bytes or queue.max_disk"};
  }
  if (links.value_bytes > kMostPrerequisiteBytes) return values_too_large();
  return std::nullopt;
}

std::string Dependencies::outcomes_json(const Job& job) {
  if (const Cargo* cargo = job.cargo()) return cargo->prerequisites_json;
  if (job.is_durable() || !job.options->has_prerequisites()) return {};
  std::string json;
  std::size_t place = 0;
  for (const Edge& edge : job.find_extras()->links.prerequisites) {
    const std::string_view detail = edge.value ? edge.value->text : std::string_view();
    append_outcome(json, job.options->prerequisite_id(place), edge.state, edge.attempts, detail);
    ++place;
  }
  return json + ']';
}

// While some job will take results up, Dispatch holds back those that make more. Otherwise nothing
// would stop them, since holding those back could be for ever.
bool Dependencies::has_room_for_more(const User& user) const {
  return user.consumers > 0 || !ledger_.is_overdrawn(user.account, user.results);
}

// On disk a dependent keeps all of the job's record from being erased.
std::shared_ptr<const SharedValue> Dependencies::share(User& user, const Prerequisite& job,
                                                       Place place, std::string_view text) {
  const std::size_t size = std::max(text.size(), job.value_size);
  if (job.state != State::kSucceeded && (place == Place::kDisk || text.empty())) return nullptr;
  const bool is_small = size <= kLongestArgsInJob && job.bytes_on_disk <= kKiB;
  if (place == Place::kDisk && is_small) return nullptr;
  const std::pair key(job.serial, place);
  if (auto known = shared_[key].lock()) return known;
  const auto forget = [this, key](const SharedValue* unused) {
    shared_.erase(key);
    delete unused;
  };
  const std::shared_ptr<SharedValue> made(new SharedValue, forget);
  made->size = size;
  if (place == Place::kMemory) made->text = text;
  constexpr std::size_t kForKeeping = 3 * node_bytes(sizeof(SharedValue));
  const std::size_t on_disk = place == Place::kDisk ? std::max(size, job.bytes_on_disk) : 0;
  made->charge.resize({kForKeeping + heap_bytes(made->text), on_disk});
  made->charge.move_to(user.account);
  made->as_result.resize(made->charge.amount());
  made->as_result.move_to(user.results);
  shared_[key] = made;
  return made;
}

std::shared_ptr<const Cascade> Dependencies::cascade_from(const Job& job) {
  if (const auto& running = job.find_extras()->links.cascade) return running;
  const auto forget = [this](const Cascade* over) {
    cascades_.erase(over->name);
    delete over;
  };
  return {new Cascade{*cascades_.emplace(job.lane->user.id, ++last_cascade_).first}, forget};
}

}  // namespace jobmill::engine
