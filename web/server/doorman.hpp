// The one gate: finds whose a request is, and turns one-time logins into sessions. What each may
// then do is for the daemon to say, since every call goes over a connection with that one's rights.
#pragma once

#include <map>
#include <unordered_set>

#include "web/shared_link.hpp"
#include "web/site.hpp"

namespace jobmill::web {

class Doorman {
 public:
  Doorman(const Executor& executor, const Site& site, std::string socket_path)
      : executor_(executor), site_(site), socket_path_(std::move(socket_path)) {}

  const std::string& socket_path() const { return socket_path_; }

  // Gives the code of the only login that has this program's own rights.
  std::string make_own_login();

  // These throw Refusal. The first never waits, and gives null if the daemon must be asked.
  std::shared_ptr<SharedLink> recognise(const Request& request);
  Async<std::shared_ptr<SharedLink>> admit(const Request& request, const std::string& peer);

  // These give a Set-Cookie line.
  Async<std::string> log_in(const std::string& code, const std::string& peer);
  Async<std::string> log_out(SharedLink& link);

  // Closes idle connections, and forgets old failures. False once there is nothing left to do so
  // for.
  bool sweep(Instant now);

 private:
  struct OwnSecret {
    bool is(const std::string& given) const { return given == hash && coarse_now() < expires; }

    std::string hash;
    Instant expires;
  };

  struct Failures {
    Instant forgiven_at;  // all of them
  };

  std::string cookie_name() const;
  std::string cookie_line(std::string_view value, Duration life) const;
  std::string secret_in(const Request& request) const;
  bool has_failed_often(const std::string& peer) const;
  Async<> slow_down(const std::string& peer);
  [[noreturn]] void note_failure(const std::string& peer, const Refusal& refusal);

  Executor executor_;
  const Site& site_;
  const std::string socket_path_;

  OwnSecret own_code_;
  OwnSecret own_session_;
  std::unordered_map<std::string, std::shared_ptr<SharedLink>> links_;  // by secret
  std::unordered_set<std::string> known_bad_;  // or an old cookie would use up its user's tries
  std::map<std::string, Failures> failures_;   // by address
};

}  // namespace jobmill::web
