#include "engine/job.hpp"

#include "base/block_cache.hpp"
#include "engine/request_queue.hpp"

namespace jobmill::engine {

namespace {

BlockCache job_memory;  // for the engine's thread

}  // namespace

void Job::Deleter::operator()(Job* job) const {
  const std::size_t bytes = sizeof(Job) + job->name_size + job->call_id_size + job->args_size;
  job->~Job();
  job_memory.give_back(job, bytes);
}

void Job::release_spare_memory() { job_memory.clear(); }

JobPointer Job::create(std::string_view name, const CallTag& call, std::string_view args) {
  void* memory = job_memory.take(sizeof(Job) + name.size() + call.id.size() + args.size());
  JobPointer job(new (memory) Job);
  char* text = static_cast<char*>(memory) + sizeof(Job);
  text = std::copy(name.begin(), name.end(), text);
  std::copy(args.begin(), args.end(), std::copy(call.id.begin(), call.id.end(), text));
  job->name_size = static_cast<std::uint8_t>(name.size());
  job->call_id_size = static_cast<std::uint16_t>(call.id.size());
  job->args_size = static_cast<std::uint32_t>(args.size());
  job->batch = call.batch;
  return job;
}

std::string Job::request_id() const {
  return std::string(name_size > 0 ? name() : GeneratedId(serial).view());
}

Details& Job::details() {
  if (!rare) rare = std::make_unique<Details>();
  return *rare;
}

std::size_t Job::bytes() const {
  constexpr std::size_t kOverhead = sizeof(Job) + 32;  // the allocator's, and the index of names
  return kOverhead + name_size + call_id_size + args_size + options_bytes;
}

Record Job::record(bool with_args) const {
  const auto shown = rare ? std::make_shared<History>(rare->history) : nullptr;
  if (shown && phase == Phase::kFinishing && !is_finished(state)) {  // not on disk yet
    shown->failure.reset();
    shown->callbacks.clear();
  }
  return {.serial = serial,
          .user = lane->user->id,
          .state = state,
          .durable = durable,
          .attempts = attempts,
          .created = created,
          .started = started,
          .task = lane->task->name,
          .name = std::string(name()),
          .args = std::string(with_args ? args() : ""),
          .options = options,
          .history = shown};
}

bool matches(const Filter& filter, const Job& job, const Failure* failure) {
  return !is_guest(job.lane->user->id) && filter.allows(job.state) &&
         (!filter.user || *filter.user == job.lane->user->id) &&
         (!filter.task || *filter.task == job.lane->task->name) &&
         (!filter.tag || *filter.tag == job.options->tag) &&
         (!filter.error_kind || (failure != nullptr && failure->kind == *filter.error_kind)) &&
         (!filter.since || job.created >= *filter.since) &&
         (!filter.before || job.created < *filter.before);
}

}  // namespace jobmill::engine
