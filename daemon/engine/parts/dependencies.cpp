#include "parts/dependencies.hpp"

#include <fmt/format.h>

#include "base/text.hpp"

namespace jobmill::engine {

void Dependencies::link(Job& job, const std::vector<Prerequisite>& prerequisites) {
  if (prerequisites.empty()) return;
  invariant(prerequisites.size() == job.options->after.size(), "each id in `after` has its job");
  Links& links = job.extras().links;
  links.prerequisites.resize(prerequisites.size());
  links.unfinished = prerequisites.size();
  const Place place = job.is_durable() ? Place::kDisk : Place::kMemory;
  auto edge = links.prerequisites.begin();
  for (const Prerequisite& given : prerequisites) {
    edge->dependent = &job;
    edge->serial = given.serial;
    if (Job* other = table_.find(given.serial)) {
      Links& theirs = other->extras().links;
      (job.is_durable() ? theirs.durable_dependents : theirs.attached_dependents).push_back(*edge);
      other->recharge();
    } else if (!is_finished(given.state)) {
      settle_edge(*edge, State::kCancelled, 0, nullptr);  // it was refused, or has expired
    } else {
      const std::string_view text = given.value ? *given.value : std::string_view();
      const std::size_t size = std::max(text.size(), given.value_size);
      settle_edge(*edge, given.state, given.attempts,
                  share(job.lane->user, given.serial, place, text, size));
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
  if (state != State::kSucceeded && links.first_bad == nullptr) links.first_bad = &edge;
  edge.state = state;
  edge.attempts = attempts;
  edge.value = std::move(value);
}

void Dependencies::tell_dependents(Job& job, const Outcome& outcome, Whom whom) {
  if (!has_dependents(job)) return;
  User& user = job.lane->user;
  const auto tell = [&](Edges& edges, Place place) {
    if (edges.empty()) return;
    Tidings tidings{.state = outcome.state, .attempts = job.attempts};
    tidings.value = share(user, job.serial, place, outcome.value, outcome.value.size());
    if (whom == Whom::kDurable) tidings.cascade = cascade_from(job);
    tidings.edges.swap(edges);
    agenda_.add(user, std::move(tidings));
  };
  Links& links = job.extras().links;
  tell(links.durable_dependents, Place::kDisk);
  if (whom == Whom::kAll) tell(links.attached_dependents, Place::kMemory);
}

void Dependencies::tell_next(Tidings& tidings) {
  Edge& edge = tidings.edges.front();
  tidings.edges.pop_front();
  settle_edge(edge, tidings.state, tidings.attempts, tidings.value);
  Job& job = *edge.dependent;
  Links& links = job.extras().links;
  if (links.first_bad == &edge && job.phase == Phase::kWaiting) links.cascade = tidings.cascade;
  if (links.unfinished == 0 || links.first_bad == &edge) agenda_.add(job);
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
  if (extras == nullptr) return false;
  return !extras->links.durable_dependents.empty() || !extras->links.attached_dependents.empty();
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
  if (links.value_bytes > kMostPrerequisiteBytes) return values_too_large();
  return std::nullopt;
}

std::string Dependencies::outcomes_json(const Job& job) {
  if (const Cargo* cargo = job.cargo()) return cargo->prerequisites_json;
  if (job.is_durable() || job.options->after.empty()) return {};
  std::string json;
  auto id = job.options->after.begin();
  for (const Edge& edge : job.find_extras()->links.prerequisites) {
    append_prerequisite(json, *id, edge.attempts, edge.value->text);
    ++id;
  }
  return json + ']';
}

std::shared_ptr<const SharedValue> Dependencies::share(User& user, Serial job, Place place,
                                                       std::string_view text, std::size_t size) {
  // A short value on disk is within what its dependent is charged anyway.
  if (size == 0 || (place == Place::kDisk && size <= kLongestArgsInJob)) return nullptr;
  const std::pair key(job, place);
  if (auto known = shared_[key].lock()) return known;
  const auto forget = [this, key](const SharedValue* unused) {
    shared_.erase(key);
    delete unused;
  };
  const std::shared_ptr<SharedValue> made(new SharedValue, forget);
  made->size = size;
  if (place == Place::kMemory) made->text = text;
  constexpr std::size_t kForKeeping = 3 * node_bytes(sizeof(SharedValue));
  made->charge.resize(
      {kForKeeping + heap_bytes(made->text), place == Place::kDisk ? row_bytes(size) : 0});
  made->charge.move_to(user.account);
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
