#include "server/reply.hpp"

namespace jobmill::server {

Reply::State::State(Session& open, const engine::CallTag& call, std::string_view named)
    : session(open.weak_from_this()), id(call.id), batch(call.batch), request_id(named) {
  if (id.empty()) ++open.open_notifications;
}

void Reply::State::let_go() {
  const auto open = std::exchange(session, {}).lock();
  if (open && id.empty()) --open->open_notifications;
}

Reply::Reply(Session& session, const engine::CallTag& call, std::string_view request_id)
    : state_(std::make_shared<State>(session, call, request_id)) {}

std::shared_ptr<Session> Reply::session() const {
  auto open = state_->session.lock();
  return open && !open->is_closed() ? open : nullptr;
}

void Reply::answer(std::size_t bytes,
                   const std::function<void(ByteBuffer&, std::string_view)>& write) const {
  if (const auto open = session()) open->answer(call(), write, bytes);
  state_->let_go();
}

void Reply::result(std::string_view json) const {
  answer(json.size(),
         [&](ByteBuffer& out, std::string_view id) { protocol::write_result(out, id, json); });
}

void Reply::error(const Error& error) const {
  answer(0, [&](ByteBuffer& out, std::string_view id) {
    protocol::write_error(out, id, error, state_->request_id);
  });
}

void Reply::outcome(protocol::JobName job, std::uint32_t attempts,
                    const engine::Outcome& outcome) const {
  answer(outcome.value.size(), [&](ByteBuffer& out, std::string_view id) {
    protocol::write_outcome(out, id, job, attempts, outcome);
  });
}

void Reply::acceptance(protocol::JobName job, engine::State state,
                       const protocol::Joining* joining) const {
  answer(0, [&](ByteBuffer& out, std::string_view id) {
    protocol::write_acceptance(out, id, job, state, joining);
  });
}

void Reply::attempt(const std::function<void(Session&)>& work) const {
  try {
    if (const auto open = session()) work(*open);
  } catch (const Error& refusal) {
    error(refusal);
  }
}

void Reply::read_then(std::function<void(store::Reader&)> read,
                      std::function<void(Session&)> then) const {
  const auto open = session();
  if (!open) return;
  open->read_store(std::move(read),
                   [self = *this, then = std::move(then)](const std::string& cause) {
                     cause.empty() ? self.attempt(then) : self.error({Reason::kStorage, cause});
                   });
}

}  // namespace jobmill::server
