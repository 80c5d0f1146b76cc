// A job and its result, as both clients have them. Include <jobmill/client.hpp> or
// <jobmill/asio.hpp> to use them.
#pragma once

#include <chrono>
#include <jobmill/connection.hpp>
#include <jobmill/json.hpp>
#include <map>
#include <variant>

namespace jobmill::client {

struct Job {
  std::string task;
  nlohmann::json args;     // null means {}
  std::string args_text;   // JSON text, sent as it is in place of `args`
  std::string request_id;  // generated if empty
  nlohmann::json options;  // an Options, or the same as JSON
};

// The job options of the protocol. One that is left out has the task's default.
struct Options {
  using Seconds = std::chrono::duration<double>;
  using Time = std::chrono::system_clock::time_point;
  struct Backoff {
    Seconds initial{1};
    std::optional<Seconds> max{};
  };

  std::optional<int> priority{};
  std::optional<Seconds> timeout{};
  std::optional<int> retries{};
  std::optional<Backoff> backoff{};
  std::optional<bool> rerun{};
  std::optional<Seconds> delay{};
  std::optional<Time> at{};
  std::optional<std::variant<Seconds, Time>> expires{};
  bool cluster = false;
  std::map<std::string, double> needs{};
  std::string tag{};
  std::string key{};
  std::string unique_key{};
  std::optional<Seconds> debounce{};
  std::string cwd{};
  std::vector<std::string> after{};
  std::vector<std::string> after_finished{};
  std::optional<Job> on_success{};
  std::optional<Job> on_failure{};
  std::optional<Job> on_finish{};
  std::optional<Seconds> admit_timeout{};
  bool durable = false;  // only for run
};

void to_json(nlohmann::json& json, const Options& options);

class Result {
 public:
  Result(std::string request_id, std::string text);

  const std::string& request_id() const { return request_id_; }

  // False if the job failed, was cancelled or was refused, or if the connection was lost.
  bool ok() const;

  // The job's state, or "refused", or "unknown" if the connection was lost.
  std::string state() const { return json()["state"].string(); }

  // A failure's kind, a refusal's reason, or "disconnected".
  std::string error_kind() const { return json()["error"]["kind"].string(); }
  std::string error_message() const { return json()["error"]["message"].string(); }

  // Throws JobFailed unless ok().
  nlohmann::json value() const;
  // Empty where there is no value.
  std::string_view value_text() const { return json()["value"].text(); }

  // The whole outcome. It lasts as long as this Result.
  JsonView json() const { return JsonView(text_); }

 private:
  std::string request_id_;
  std::string text_;
};

// What Result::value() throws if there is none because the job did not succeed.
class JobFailed : public std::runtime_error {
 public:
  explicit JobFailed(const Result& failed);

  const Result& result() const { return *result_; }

 private:
  std::shared_ptr<const Result> result_;  // so that copying cannot throw
};

// What the clients share. None of it is for other programs.
namespace detail {

// Queues `run` or `submit`. `scratch` only saves allocations.
void send_job(Connection& connection, CallId call, std::string_view method, const Job& job,
              const std::string& request_id, std::string& scratch);

// The text of a Result, from a call's result or refusal.
std::string outcome_in(const Message& reply);
std::string refused_outcome(std::string_view reason, std::string_view message);
std::string unknown_outcome(std::string_view kind, std::string_view message);

}  // namespace detail
}  // namespace jobmill::client
