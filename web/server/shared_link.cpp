#include "web/shared_link.hpp"

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/post.hpp>

namespace jobmill::web {

Async<> SharedLink::open(const std::string& socket_path) {
  co_await link_.open(socket_path, token_);
  is_open_ = true;
  asio::co_spawn(executor_, read(shared_from_this()), asio::detached);
}

Async<SharedLink::Answer> SharedLink::call(std::string_view method, std::string_view params) {
  if (!is_open_) throw Refusal::of_missing_daemon("the daemon has just closed the connection");
  unsent_ += call_line(method, params, ++last_id_);
  if (!is_writing_) {
    is_writing_ = true;
    asio::co_spawn(executor_, write(shared_from_this()), asio::detached);
  }
  const auto wait = [this, id = last_id_](Waiter waiter) {
    waiters_.emplace(id, std::move(waiter));
  };
  return asio::async_initiate<const asio::use_awaitable_t<Executor>&, void(Answer)>(wait, kOrThrow);
}

Async<> SharedLink::write(std::shared_ptr<SharedLink> self) {
  std::string sending;
  while (!self->unsent_.empty()) {
    co_await asio::post(self->executor_, kOrThrow);  // behind the other requests that are ready
    sending.clear();
    sending.swap(self->unsent_);
    co_await self->link_.send(sending);
  }
  self->is_writing_ = false;
}

Async<> SharedLink::read(std::shared_ptr<SharedLink> self) {
  try {
    while (true) {
      self->deliver(co_await self->link_.next());
      while (const auto line = self->link_.next_at_hand()) self->deliver(*line);
    }
  } catch (const Refusal& refusal) {
    self->is_open_ = false;
    self->link_.close();
    for (auto& [id, waiter] : std::exchange(self->waiters_, {})) {
      std::move(waiter)(Answer(std::unexpect, refusal));
    }
  }
}

void SharedLink::deliver(const Line& line) {
  if (line.is_notification) return;
  // It is about one of the calls, and the others may have been made.
  if (!line.id) throw Refusal::of_missing_daemon(line.error["message"].string());
  auto waiter = waiters_.extract(static_cast<std::uint64_t>(line.id.number()));
  if (!waiter) return;
  std::move(waiter.mapped())(line.error ? Answer(std::unexpect, line.error)
                                        : Answer(std::string(line.result.text())));
}

}  // namespace jobmill::web
