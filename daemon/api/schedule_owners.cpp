#include "api/schedule_owners.hpp"

#include "api/schedule_definition.hpp"
#include "base/text.hpp"
#include "io/log.hpp"
#include "protocol/users.hpp"

namespace jobmill::api {
namespace {

constexpr Duration kGroupsHoldFor = std::chrono::seconds(10);

std::string describe(const schedules::ScheduleId& id) {
  return quoted_name(id.name) + (id.owner ? " of user " + std::to_string(*id.owner) : "");
}

}  // namespace

void ScheduleOwners::restore(const std::vector<engine::ScheduleMark>& marks) {
  for (const engine::ScheduleMark& mark : marks) {
    if (!mark.owner) continue;
    try {
      service_.scheduler.restore(mark, read_schedule(service_.json.read(mark.definition)));
    } catch (const Error& error) {
      log::error("the schedule {} does not run: {}", describe({mark.owner, mark.name}),
                 error.what());
    }
  }
}

void ScheduleOwners::start_due() {
  const auto authority = [this](engine::UserId user) { return authority_of(user); };
  for (const auto& [id, cause] : service_.scheduler.start_due(authority)) {
    log::warn("skipped a run of the schedule {}: {}", describe(id), cause);
  }
}

const engine::Authority* ScheduleOwners::authority_of(engine::UserId user) {
  if (protocol::is_operator(user)) note(Identity(user));
  Owner& owner = owners_[user];
  if (owner.gate && service_.engine.now() - owner.looked_up < kGroupsHoldFor) return &*owner.gate;
  if (!std::exchange(owner.is_being_looked_up, true)) {
    service_.errands.run([this, user]() -> io::Handler {
      return [this, identity = Identity::looked_up(user)] { note(identity); };
    });
  }
  return nullptr;
}

void ScheduleOwners::note(const Identity& identity) {
  Owner& owner = owners_[identity.user()];
  owner.gate.emplace(service_.gate_for(owner.identity.emplace(identity)));
  owner.looked_up = service_.engine.now();
  owner.is_being_looked_up = false;
}

}  // namespace jobmill::api
