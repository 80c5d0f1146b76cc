// JSON-RPC calls and job options, read from JSON. The views last as long as the JsonValue.
#pragma once

#include "engine/options.hpp"
#include "protocol/json_text.hpp"

namespace jobmill::protocol {

struct Call {
  std::string_view id;  // JSON; empty for a notification
  std::string_view method;
  JsonValue params;
};

// Throws Error. `call.id` is then what the error's reply should carry.
void read_call(JsonValue message, Call& call);

struct JobRequest {
  std::string_view task;
  std::string_view args = "{}";
  std::string_view request_id;
  std::optional<Duration> admit_timeout;
  std::optional<bool> durable;
  engine::Options options;
};

// These throw Error.
void read_job_request(JsonValue params, JobRequest& request);
engine::Options read_options(JsonValue object);

// For a job that is made later, and so cannot wait for room or name other jobs.
engine::Blueprint read_blueprint(JsonValue object);

}  // namespace jobmill::protocol
