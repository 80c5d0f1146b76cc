// One client's connection: splits its lines into calls, gathers the replies, and pushes back on
// that client alone when it sends too much or reads too little.
#pragma once

#include "api/caller.hpp"
#include "io/channel.hpp"
#include "protocol/requests.hpp"
#include "server/result_queue.hpp"

namespace jobmill::server {

// What one user's connections hold together, so that many of them cannot multiply the limits.
struct Account {
  std::size_t connections = 0;
  std::size_t bytes = 0;
  std::size_t long_lines = 0;  // being received
};

using Accounts = std::map<engine::UserId, Account>;

class Session final : private engine::Client,
                      public api::Caller,
                      public std::enable_shared_from_this<Session> {
 public:
  // It adds itself to `attention` when it needs a flush().
  Session(api::Service& service, Descriptor socket, api::Identity identity, Accounts& accounts,
          std::vector<std::shared_ptr<Session>>& attention);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;

  // Writes, and resumes or closes as that allows. True if the engine has more to do for it.
  bool flush();
  bool is_closed() const { return channel_.descriptor() < 0; }
  bool is_flushed() const { return is_closed() || output_.empty(); }
  Instant opened_at() const { return opened_at_; }
  void close();
  void tidy();

  // Answers the calls whose durable jobs go on without them.
  void abandon_jobs(const Error& error);

 private:
  static constexpr std::size_t kSmallReply = 4 * kKiB;
  static constexpr std::size_t kMostLongLines = 16;  // for one user at a time

  // `write` is given a buffer and the call's id. `bytes` is about the reply's size, where it could
  // be large and nothing else has held the client back.
  template <typename WriteText>
  void answer(const engine::CallTag& call, WriteText&& write, std::size_t bytes = 0) {
    if (call.id.empty() || is_closed()) return;
    const bool overflows = bytes > kSmallReply && results_.bytes() + bytes > hard_limit();
    results_.answer(call.batch, [&](ByteBuffer& out) {
      if (overflows) {
        write_overflow(out, call.id);
      } else {
        write(out, call.id);
      }
    });
    ask_attention();
  }

  void send_reply(const engine::CallTag& call, const WriteReply& write, std::size_t bytes) override;
  void send_notification(const Write& write) override;
  bool is_backed_up() const override { return output_.size() >= byte_limit(); }
  void on_wait_over() override { ask_attention(); }
  void on_token_used() override;
  void close_for_token();

  void on_parked(engine::JobView job, const Error& lack_of_room) override;
  void on_refused(engine::JobView job, const Error& error) override;
  void on_detached(engine::JobView job) override;
  void on_outcome(engine::JobView job, const engine::Outcome& outcome) override;
  void on_output(engine::JobView job, std::uint64_t seq, std::string_view data) override;
  void on_progress(engine::JobView job, const engine::Progress& progress) override;

  // session_input.cpp
  void on_event(io::Watch::Event event);
  void take_lines();
  bool may_receive();
  void handle_line(std::string_view line);
  void handle_batch(protocol::JsonValue batch);
  void handle_call(protocol::JsonValue message, std::uint32_t batch);
  void refuse_line(const Error& error);
  void end_long_line();

  void ask_attention() {
    if (!has_attention_) attention_.push_back(shared_from_this());
    has_attention_ = true;
  }
  std::size_t byte_limit() const;
  bool account_is_full() const;
  std::size_t hard_limit() const;
  bool is_full() const;
  bool is_over() const;
  void write_overflow(ByteBuffer& out, std::string_view id) const;
  void check_stall();

  const Instant opened_at_ = Clock::now();
  Accounts& accounts_;
  Account* account_;
  std::vector<std::shared_ptr<Session>>& attention_;
  io::Channel channel_;
  ByteBuffer& output_ = channel_.output;
  ResultQueue results_{output_};
  io::Timer stall_timer_;
  Instant last_progress_;
  std::size_t accounted_bytes_ = 0;
  bool has_attention_ = false;
  bool was_active_ = false;  // since the last tidy()

  std::size_t searched_ = 0;  // bytes of input known to hold no line end
  std::size_t last_line_size_ = 0;
  bool paused_ = false;
  bool skips_line_ = false;
  std::optional<Instant> long_line_since_;
  bool input_ended_ = false;
  bool hung_up_ = false;
};

}  // namespace jobmill::server
