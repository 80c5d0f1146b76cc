// The way back to one call that is answered later. Copies share it, and only the first answer
// counts. Once the connection has closed, nothing happens.
#pragma once

#include "server/session.hpp"

namespace jobmill::server {

class Reply {
 public:
  Reply(Session& session, const engine::CallTag& call, std::string_view request_id);

  // Null once the call is answered or the connection closed.
  std::shared_ptr<Session> session() const;
  engine::CallTag call() const { return {state_->id, state_->batch}; }

  void result(std::string_view json) const;
  void error(const Error& error) const;
  void outcome(protocol::JobName job, std::uint32_t attempts, const engine::Outcome& outcome) const;
  void acceptance(protocol::JobName job, engine::State state,
                  const protocol::Joining* joining) const;

  // Calls `work` unless it is too late, and answers with any Error that it throws.
  void attempt(const std::function<void(Session&)>& work) const;

  // As attempt(), after the connection's earlier reads. For work that one client must not pile up.
  void in_turn(std::function<void(Session&)> work) const {
    read_then([](store::Reader&) {}, std::move(work));
  }

  // Calls `read` on the store's thread, then attempts `then` with what it gave.
  template <typename Read, typename Then>
  void read_store(Read read, Then then) const {
    const auto found = std::make_shared<std::invoke_result_t<Read, store::Reader&>>();
    read_then([found, read = std::move(read)](store::Reader& reader) { *found = read(reader); },
              [found, then = std::move(then)](Session& open) { then(open, *found); });
  }

 private:
  struct State {
    State(Session& open, const engine::CallTag& call, std::string_view named);
    State(const State&) = delete;
    State& operator=(const State&) = delete;
    ~State() { let_go(); }
    void let_go();

    std::weak_ptr<Session> session;
    std::string id;
    std::uint32_t batch;
    std::string request_id;
  };

  void read_then(std::function<void(store::Reader&)> read,
                 std::function<void(Session&)> then) const;
  void answer(std::size_t bytes,
              const std::function<void(ByteBuffer&, std::string_view)>& write) const;

  std::shared_ptr<State> state_;
};

}  // namespace jobmill::server
