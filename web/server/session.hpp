// Serves the requests of one connection, one after another.
#pragma once

#include "web/doorman.hpp"

namespace jobmill::web {

// What all connections share.
struct Common {
  const Site& site;
  Doorman& doorman;
  std::size_t most_requests_of_token;
  std::size_t body_bytes = 0;  // that requests have, or have said they will send
};

class Session {
 public:
  Session(Socket socket, Common& common)
      : executor_(socket.get_executor()), http_(std::move(socket)), common_(common) {}

  Async<> serve();

  // Whether a caller with a good token would notice its end.
  bool is_at_work() const { return caller_ != nullptr; }

  // Ends it if its time is up, or its client has gone, which cancels what it has attached.
  void check(Instant now);
  void close();
  bool is_closed() const { return http_.is_closed(); }

 private:
  struct Streaming {
    bool is_rpc = false;          // replies go whole, and not as their results
    bool outlasts_reply = false;  // as for a watch
  };

  Async<> serve_request();
  Async<> route();
  Async<> refuse(const Refusal& refusal);
  Async<> serve_page(std::string_view path);
  Async<> log_in(std::string_view target);
  Async<> serve_caller(std::string_view path);

  void charge_body(std::size_t bytes);
  void release_request();

  Async<> call_method(std::string_view method);
  Async<bool> submit_with_others(std::string_view params);
  Async<> call_rpc();
  Async<> call_lines();
  Async<> relay_lines(std::size_t replies_due);
  Async<> open_own_link();
  Async<> stream_replies(Streaming how);
  bool wants_stream();

  Executor executor_;
  HttpConnection http_;
  Common& common_;
  std::shared_ptr<SharedLink> caller_;  // of the request that is being served
  std::size_t body_bytes_ = 0;

  // For calls that may take long, stream, or attach a job.
  std::optional<DaemonLink> own_link_;
  std::weak_ptr<SharedLink> own_link_is_for_;
};

}  // namespace jobmill::web
