#include "parts/job.hpp"

#include "base/block_cache.hpp"
#include "parts/lanes.hpp"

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

JobPointer Job::create(const Texts& texts, std::size_t other_bytes) {
  constexpr std::size_t kOverhead = 32;  // the allocator's, and the index of names
  const auto& [name, call, args] = texts;
  invariant(name.size() <= UINT8_MAX, "a request_id fits its field");
  invariant(call.id.size() <= UINT16_MAX, "a call's id fits its field");
  const std::size_t own_bytes = sizeof(Job) + name.size() + call.id.size() + args.size();
  void* memory = job_memory.take(own_bytes);
  JobPointer job(new (memory) Job(own_bytes + kOverhead + other_bytes));

  char* text = static_cast<char*>(memory) + sizeof(Job);
  text = std::copy(name.begin(), name.end(), text);
  text = std::copy(call.id.begin(), call.id.end(), text);
  std::copy(args.begin(), args.end(), text);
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

Record Job::record(bool with_args) const {
  const auto shown = rare ? std::make_shared<History>(rare->history) : nullptr;
  const bool end_is_not_on_disk = phase == Phase::kFinishing && !is_finished(state);
  if (shown && end_is_not_on_disk) {
    shown->failure.reset();
    shown->callbacks.clear();
  }
  return {.serial = serial,
          .user = lane->user.id,
          .state = state,
          .durable = is_durable(),
          .attempts = attempts,
          .created = created,
          .started = started,
          .task = lane->task.name,
          .name = std::string(name()),
          .args = std::string(with_args ? args() : ""),
          .options = options,
          .history = shown};
}

}  // namespace jobmill::engine
