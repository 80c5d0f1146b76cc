// Accepts connections, and holds their sessions.
#pragma once

#include <unordered_set>

#include "io/log.hpp"
#include "server/session.hpp"

namespace jobmill::server {

class Server {
 public:
  explicit Server(api::Service& service);
  ~Server();

  void listen(Descriptor listener);
  // Whoever connects from now on waits in the kernel, for as long as the socket is open.
  void stop_accepting();
  Descriptor take_listener();

  // Whether a connection that was accepted after this time is still open.
  bool has_connection_since(Instant time) const;

  // Ends a round of events. True if that left the engine more to do.
  bool flush();

  void tidy();

  void announce_shutdown();

  // Answers the calls that are still open, since nothing more will happen.
  void abandon_calls();
  bool is_flushed() const;

 private:
  void accept_all();
  void admit(Descriptor socket);
  void open_session(Descriptor socket, api::Identity identity);

  api::Service& service_;
  Descriptor listener_;
  std::unique_ptr<io::Watch> arrivals_;
  io::Timer pause_;
  log::Throttle refusals_{1, 0.1};
  Accounts accounts_;
  std::map<int, Descriptor> unnamed_;  // connections that wait for the name service
  std::unordered_set<std::shared_ptr<Session>> sessions_;
  std::vector<std::shared_ptr<Session>> attention_;
  std::vector<std::shared_ptr<Session>> flushing_;
};

}  // namespace jobmill::server
