// JSON-RPC replies and notifications as text. None ends its line: a reply may be part of a batch.
#pragma once

#include "base/byte_buffer.hpp"
#include "base/error.hpp"
#include "engine/job_view.hpp"

namespace jobmill::protocol {

void write_result(ByteBuffer& out, std::string_view id, std::string_view result);
void write_error(ByteBuffer& out, std::string_view id, const Error& error,
                 std::string_view request_id = {});
void write_notification(ByteBuffer& out, std::string_view method, std::string_view params);

// Names a job without copying its request_id, or allocating for a generated one.
struct JobName {
  JobName(engine::Serial number, std::string_view name) : serial(number), chosen(name) {}
  JobName(engine::JobView job) : serial(job.serial()), chosen(job.name()) {}
  JobName(const engine::Record& record) : serial(record.serial), chosen(record.name) {}

  engine::Serial serial;
  std::string_view chosen;
};

void write_outcome(ByteBuffer& out, std::string_view id, const JobName& job, std::uint32_t attempts,
                   const engine::Outcome& outcome);
// The call's job was there already.
struct Joining {
  std::vector<std::string> ignored;  // the call's parameters that the job has otherwise
};

void write_acceptance(ByteBuffer& out, std::string_view id, const JobName& job, engine::State state,
                      const Joining* joining);

// Empty `data` marks where stored output was cut.
void write_output(ByteBuffer& out, std::string_view id, const JobName& job, std::uint32_t attempt,
                  std::uint64_t seq, std::string_view data);

}  // namespace jobmill::protocol
