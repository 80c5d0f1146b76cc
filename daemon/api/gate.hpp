// Decides whether a job may come in. The engine asks it on every way in, about the job and about
// each of its callbacks.
#pragma once

#include "api/identity.hpp"
#include "api/surroundings.hpp"
#include "engine/ports.hpp"

namespace jobmill::api {

class Gate final : public engine::Authority {
 public:
  Gate(const settings::Settings& settings, const Surroundings& surroundings,
       const Identity& identity)
      : settings_(settings), surroundings_(surroundings), identity_(identity) {}

  void permit(const engine::Proposal& job, const engine::TaskInfo* task) const override;

  // For jobs that were let in before, which the role support may reopen with no grant.
  Gate for_steering() const {
    Gate gate = *this;
    gate.is_steering_ = true;
    return gate;
  }

  void require_grant(std::string_view task) const;

  // It suggests only tasks that this user may run.
  Error unknown_task(std::string_view name) const;

 private:
  Error no_grant(std::string_view name) const;
  void check_fits_cluster(const engine::Proposal& job) const;

  const settings::Settings& settings_;
  const Surroundings& surroundings_;
  const Identity& identity_;
  bool is_steering_ = false;
};

}  // namespace jobmill::api
