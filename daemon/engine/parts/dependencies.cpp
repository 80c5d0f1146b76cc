#include "parts/dependencies.hpp"

#include <fmt/format.h>

#include <jobmill/bytes.hpp>

#include "base/text.hpp"

namespace jobmill::engine {
namespace {

bool ended_badly(const Prerequisite& prerequisite) {
  return is_finished(prerequisite.state) && prerequisite.state != State::kSucceeded;
}

}  // namespace

void Dependencies::link(Job& job, std::vector<Prerequisite> prerequisites) {
  if (prerequisites.empty()) return;
  invariant(prerequisites.size() == job.options->after.size(), "each id in `after` has its job");
  Links& links = job.details().links;
  links.prerequisites = std::move(prerequisites);
  for (std::size_t place = 0; place < links.prerequisites.size(); ++place) {
    Prerequisite& prerequisite = links.prerequisites[place];
    if (Job* other = table_.find(prerequisite.serial)) {
      prerequisite = {other->serial};
      other->details().links.dependents.push_back({job.serial, place});
      ++links.unfinished;
    } else if (!is_finished(prerequisite.state)) {
      prerequisite = {prerequisite.serial, State::kCancelled};  // it was refused, or has expired
    } else if (prerequisite.value) {
      prerequisite.value = share(prerequisite.serial, *prerequisite.value);
    }
  }
}

void Dependencies::tell_dependents(Job& job, const Outcome& outcome, Whom whom) {
  if (!job.rare || job.rare->links.dependents.empty()) return;
  const auto value = share(job.serial, outcome.value);
  for (const auto& [serial, place] : job.rare->links.dependents) {
    Job* dependent = table_.find(serial);
    if (dependent == nullptr) continue;
    if (whom == Whom::kDurable && !dependent->is_durable()) continue;

    Links& links = dependent->rare->links;
    Prerequisite& prerequisite = links.prerequisites[place];
    if (is_finished(prerequisite.state)) continue;  // it has been told before
    prerequisite = {job.serial, outcome.state, job.attempts, value};
    --links.unfinished;
    if (links.unfinished == 0 || ended_badly(prerequisite)) agenda_.add(serial);
  }
}

// A job that has room never loses it, so none is looked at twice.
bool Dependencies::has_parked_prerequisite(Job& job) {
  if (!job.rare) return false;
  Links& links = job.rare->links;
  for (; links.known_to_have_room < links.prerequisites.size(); ++links.known_to_have_room) {
    const Prerequisite& prerequisite = links.prerequisites[links.known_to_have_room];
    const Job* other = is_finished(prerequisite.state) ? nullptr : table_.find(prerequisite.serial);
    if (other != nullptr && other->phase == Phase::kParked) return true;
  }
  return false;
}

std::optional<Failure> Dependencies::failure_of(const Job& job) {
  if (!job.rare) return std::nullopt;
  const auto& prerequisites = job.rare->links.prerequisites;
  std::size_t bytes = 0;
  for (std::size_t place = 0; place < prerequisites.size(); ++place) {
    const Prerequisite& prerequisite = prerequisites[place];
    if (prerequisite.value) bytes += prerequisite.value->size();
    if (!ended_badly(prerequisite)) continue;
    const std::string& id = job.options->after[place];
    const bool failed = prerequisite.state == State::kFailed;
    return Failure{.kind = Kind::kDependency,
                   .message = fmt::format("its prerequisite {} {}", quoted_name(id),
                                          failed ? "failed" : "was cancelled"),
                   .prerequisite = id};
  }
  if (bytes <= kMostPrerequisiteBytes) return std::nullopt;
  return Failure{Kind::kTooLarge, "the values of its prerequisites have more than " +
                                      format_size(kMostPrerequisiteBytes)};
}

std::string Dependencies::outcomes_json(const Job& job) {
  if (!job.rare) return {};
  const Links& links = job.rare->links;
  if (links.prerequisites.empty()) return links.given_json;
  std::string json;
  auto id = job.options->after.begin();
  for (const Prerequisite& prerequisite : links.prerequisites) {
    json += json.empty() ? '[' : ',';
    json += fmt::format(R"({{"request_id":{},"state":"succeeded","attempts":{},"value":{}}})",
                        json_string(*id), prerequisite.attempts, *prerequisite.value);
    ++id;
  }
  return json + ']';
}

std::shared_ptr<const std::string> Dependencies::share(Serial job, std::string_view value) {
  if (value.empty()) return nullptr;
  if (auto known = (*shared_)[job].lock()) return known;
  const auto forget = [shared = shared_, job](const SharedValue* unused) {
    shared->erase(job);
    delete unused;
  };
  const std::shared_ptr<SharedValue> made(new SharedValue(value), forget);
  made->charge.move_to(values_);
  std::shared_ptr<const std::string> text(made, &made->text);
  (*shared_)[job] = text;
  return text;
}

}  // namespace jobmill::engine
