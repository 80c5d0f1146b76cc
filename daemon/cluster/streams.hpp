// A cluster's three streams, their subjects and their consumers.
//   NAME           NAME.jobs.TASK.OWNER.JOB  work queue; a consumer for each task, shared by hosts
//   NAME-outcomes  NAME.outcomes.OWNER       work queue; a consumer for each owner
//   NAME-claims    NAME.claims.ATTEMPT       one message for each start that must not be repeated
#pragma once

#include "cluster/bus.hpp"

namespace jobmill::cluster {

// JetStream's err_code values.
inline constexpr int kNoSuchMessage = 10037;
inline constexpr int kWrongLastSequence = 10071;

class Streams {
 public:
  Streams(Bus& bus, settings::Cluster settings, std::string identity);

  // Call repair() regularly. It makes whatever is missing after set_up_later(), and now and then
  // looks for what else NATS has lost or left.
  void set_up_later() { ready_ = false; }
  void repair();
  bool ready() const { return ready_ && bus_.connected(); }
  const std::string& error() const { return error_; }

  std::size_t largest_pull() const { return largest_pull_; }  // that the server allows
  const settings::Cluster& settings() const { return settings_; }
  const std::string& identity() const { return identity_; }

  std::string jobs_stream() const { return settings_.name; }
  std::string outcomes_stream() const { return settings_.name + "-outcomes"; }
  std::string claims_stream() const { return settings_.name + "-claims"; }
  std::string subject(std::string_view kind, std::string_view rest) const;

  // A task's name as one token of a subject.
  static std::string token_for(std::string_view task);

  // Calls "$JS.API.<operation>.<target>".
  void call(std::string_view operation, std::string_view target, std::string body,
            Bus::OnAnswer done);
  void delete_message(std::string_view stream, std::uint64_t sequence, Bus::OnAnswer done);

  void remove_claim(const std::string& attempt, Bus::OnAnswer done);

  // Whether the stream of jobs holds a message on the subject, or nothing if it will not say.
  // Unlike STREAM.MSG.GET, it does not fetch the message.
  void look_for_job(const std::string& subject, std::function<void(std::optional<bool>)> done);

  // For STREAM.MSG.GET.
  static std::string first_message_query(std::uint64_t from_sequence, std::string_view filter);

 private:
  struct Consumer {
    std::string stream;
    std::string name;
    std::string filter;
    std::uint64_t oldest_known = 0;  // no message before this one is left
  };

  struct NewStream {
    std::size_t which = 0;
    std::size_t replicas = 1;
    std::uint64_t max_bytes = 0;  // none, unless the account demands it
  };

  void check(Consumer& consumer);
  void probe_acknowledgements(const Consumer& consumer);
  void delete_through(Consumer& consumer, std::uint64_t last);
  std::string stream_name(std::size_t which) const;
  void create_stream(NewStream stream);
  void create_stream_within_limits(NewStream stream);
  void create_consumer(std::size_t which);
  void fail(const Answer& answer);

  Bus& bus_;
  const settings::Cluster settings_;
  const std::string identity_;
  std::vector<Consumer> consumers_;
  std::size_t largest_pull_ = SIZE_MAX;
  std::size_t repairs_ = 0;
  bool ready_ = false;
  bool setting_up_ = false;
  std::string error_;
};

}  // namespace jobmill::cluster
