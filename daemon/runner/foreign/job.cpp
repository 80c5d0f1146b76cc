#include "foreign/job.hpp"

#include <algorithm>
#include <jobmill/bytes.hpp>

#include "base/invariant.hpp"
#include "base/json_object.hpp"
#include "foreign/interpreter.hpp"

namespace jobmill::foreign {
namespace {

std::string details_of(const runner::Order& order) {
  if (order.cwd.empty() && order.prerequisites.empty() && order.shares.empty()) return "null";
  JsonObject details;
  if (!order.cwd.empty()) details.raw("cwd", json_bytes(order.cwd));
  if (!order.prerequisites.empty()) details.raw("prerequisites", order.prerequisites);
  return details.text_if_any("shares", order.shares).close();
}

}  // namespace

void Job::renew(link::Table& table, link::Frame& frame) {
  invariant(frame.slot >> kSlotBits == 0, "a job's number has room for its slot");
  const runner::Order order(frame);
  is_resumed = false;
  needs_ = order.needs();
  order.describe(*this);
  is_present = true;
  slot_number = frame.slot;
  slot = &table[frame.slot];
  fields = order.fields;
  timeout = order.terms.timeout;
  runs_once = order.terms.runs_once != 0;

  line = '[';
  append_json_string(line, order.request_id);
  line.append(",").append(std::to_string(fields.attempt)).append(",").append(order.args);
  line.append(",").append(details_of(order)).append("]");
  if (line.contains('\n')) std::ranges::replace(line, '\n', ' ');
  line += '\n';
}

void Stint::cancel(Job& job, Instant now) {
  job.cancelled_at = now;
  has_cancelled_job = true;
  home->tell("cancel", job.number());
}

Job& Jobs::add(link::Table& table, link::Frame& frame) {
  if (frame.slot >= jobs_.size()) jobs_.resize(frame.slot + 1);
  Job& job = jobs_[frame.slot];
  invariant(!job.is_present, "the daemon uses a slot again only after its job's last frame");
  job.renew(table, frame);
  ++count_;
  return job;
}

Job* Jobs::in_slot(std::uint32_t slot) {
  return slot < jobs_.size() && jobs_[slot].is_present ? &jobs_[slot] : nullptr;
}

Job* Jobs::numbered(std::int64_t number) {
  Job* const job = in_slot(Job::slot_in(number));
  return job != nullptr && job->number() == number ? job : nullptr;
}

void Jobs::remove(Job& job) {
  job.is_present = false;
  job.cancelled_at.reset();
  job.questions.clear();
  job.failure.reset();
  if (job.line.capacity() > kKiB) std::string().swap(job.line);
  --count_;
}

}  // namespace jobmill::foreign
