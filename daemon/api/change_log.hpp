// Logs each call that changes something, with who made it. A job says itself whose it is, so of the
// calls that make jobs only a token's are logged, and only at a bounded rate.
#pragma once

#include "api/identity.hpp"
#include "io/log.hpp"
#include "protocol/json_text.hpp"

namespace jobmill::api {

class ChangeLog {
 public:
  struct Line {
    std::string text;  // empty if the call changes nothing
    bool may_be_dropped = false;
  };

  // Arguments and secrets are left out.
  static Line describe(const settings::Settings& settings, const Identity& who,
                       std::string_view method, protocol::JsonValue params);

  void write(const Line& line, std::string_view remark = {});
  void note_job(const Identity& who, std::string_view method, protocol::JsonValue params);

 private:
  log::Throttle of_clients_;
  log::Throttle of_jobs_;
};

}  // namespace jobmill::api
