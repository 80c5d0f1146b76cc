// What the owners of schedules may run, while they are not connected.
#pragma once

#include "api/service.hpp"

namespace jobmill::api {

// For a schedule that was set with this token. It may run nothing once that has ended.
Identity identity_of_schedule(const Service& service, engine::UserId owner,
                              const std::string& token);

class ScheduleOwners {
 public:
  explicit ScheduleOwners(Service& service) : service_(service) {}

  // Gives the scheduler the schedules that users have stored.
  void restore(const std::vector<engine::ScheduleMark>& marks);

  // Starts the runs that are due, and logs those that are skipped.
  void start_due();

 private:
  struct Owner {
    std::optional<Identity> identity;
    std::optional<Gate> gate;
    Instant looked_up;
    bool is_being_looked_up = false;
  };

  // Null while the name service is asked for the user's groups.
  const engine::Authority* authority_of(engine::UserId user, const std::string& token);
  void note(const Identity& identity);

  Service& service_;
  std::map<engine::UserId, Owner> owners_;
  Owner last_token_;  // until the next call of authority_of()
};

}  // namespace jobmill::api
