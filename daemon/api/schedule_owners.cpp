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

Identity identity_of_schedule(const Service& service, engine::UserId owner,
                              const std::string& token) {
  std::shared_ptr<const Pass> pass = service.access_tokens.named(token);
  if (!pass || pass->user != owner) pass = service.access_tokens.of_own_user(owner);
  if (pass) return Identity(std::move(pass));
  return Identity(std::make_shared<const Pass>(Pass{.name = token, .user = owner}));
}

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
  const auto authority = [this](engine::UserId user, const std::string& token) {
    return authority_of(user, token);
  };
  for (const auto& [id, cause] : service_.scheduler.start_due(authority)) {
    log::warn("skipped a run of the schedule {}: {}", describe(id), cause);
  }
}

const engine::Authority* ScheduleOwners::authority_of(engine::UserId user,
                                                      const std::string& token) {
  if (!token.empty()) {
    last_token_.identity = identity_of_schedule(service_, user, token);
    return &last_token_.gate.emplace(service_.gate_for(*last_token_.identity));
  }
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
