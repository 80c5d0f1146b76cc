#include "server/server.hpp"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include <climits>

#include "api/events.hpp"
#include "server/peer.hpp"

namespace jobmill::server {
namespace {

constexpr Duration kPauseAfterError = std::chrono::milliseconds(100);
constexpr int kAcceptsInRound = 64;

// Kept from clients, so that the store can write and runners can start.
constexpr int kLeastReserve = 20;
constexpr int kMostReserve = 256;

int descriptor_limit() {
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  return static_cast<int>(std::min<rlim_t>(limit.rlim_cur, INT_MAX));
}

}  // namespace

Server::Server(api::Service& service)
    : service_(service), pause_(service.loop, [this] { accept_all(); }) {}

Server::~Server() {
  for (const auto& session : sessions_) session->close();
}

void Server::listen(Descriptor listener) {
  if (arrivals_) accept_all();  // who connected just before its name was removed
  arrivals_.reset();
  listener_ = std::move(listener);
  ::fcntl(listener_.get(), F_SETFL, O_NONBLOCK);
  arrivals_ =
      std::make_unique<io::Watch>(service_.loop, listener_.get(), [this](auto) { accept_all(); });
  arrivals_->await(io::Watch::kReadable);
}

void Server::stop_accepting() {
  pause_.cancel();
  arrivals_.reset();
}

Descriptor Server::take_listener() {
  stop_accepting();
  return std::move(listener_);
}

bool Server::has_connection_since(Instant time) const {
  const auto is_newer = [time](const auto& session) { return session->opened_at() > time; };
  return !unnamed_.empty() || std::ranges::any_of(sessions_, is_newer);
}

void Server::accept_all() {
  for (int count = 0; count < kAcceptsInRound; ++count) {
    Descriptor socket(::accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
    if (!socket && errno == EAGAIN) break;
    try {
      if (!socket) throw_errno("cannot accept a connection");
      admit(std::move(socket));
    } catch (const std::runtime_error& error) {
      refusals_.write(log::Level::kWarning, error.what());
      pause_.start(kPauseAfterError);
      return;
    }
  }
  arrivals_->await(io::Watch::kReadable);
}

void Server::admit(Descriptor socket) {
  const Peer peer = peer_of(socket.get());
  api::Identity identity(peer.user);
  Account& account = accounts_[peer.user];
  // Descriptors are given out lowest first, so a high number means that few are left.
  const int limit = descriptor_limit();
  const int usable = limit - std::clamp(limit / 8, kLeastReserve, kMostReserve);
  if (socket.get() >= usable ||
      (!identity.is_operator() && std::cmp_greater(account.connections, usable / 2))) {
    const Error error(
        Reason::kQueueFull,
        "too many connections; close some, or raise the daemon's limit on open files");
    refusals_.write(log::Level::kWarning, error.what());
    ByteBuffer line;
    protocol::write_error(line, "null", error);
    line.append("\n");
    ::send(socket.get(), line.data(), line.size(), MSG_NOSIGNAL);
    return;
  }
  ++account.connections;
  if (identity.is_operator()) {
    open_session(std::move(socket), std::move(identity));
    return;
  }
  const int number = socket.get();
  unnamed_.emplace(number, std::move(socket));
  service_.errands.run([this, number, identity, groups = peer.groups]() mutable -> io::Handler {
    identity.look_up_names(groups);
    return [this, number, identity] {
      open_session(std::move(unnamed_.extract(number).mapped()), identity);
    };
  });
}

void Server::open_session(Descriptor socket, api::Identity identity) {
  Account& account = accounts_[identity.user()];
  try {
    sessions_.insert(std::make_shared<Session>(service_, std::move(socket), std::move(identity),
                                               accounts_, attention_));
  } catch (const std::runtime_error& error) {
    --account.connections;
    refusals_.write(log::Level::kWarning, error.what());
  }
  service_.connections = sessions_.size();
}

bool Server::flush() {
  bool more_to_do = false;
  flushing_.swap(attention_);
  for (const auto& session : flushing_) {
    more_to_do |= session->flush();
    if (session->is_closed()) sessions_.erase(session);
  }
  flushing_.clear();
  service_.connections = sessions_.size();
  return more_to_do;
}

void Server::tidy() {
  for (const auto& session : sessions_) session->tidy();
}

void Server::announce_shutdown() {
  for (const auto& session : sessions_) {
    session->notify("shutdown", "{}");
  }
}

void Server::abandon_calls() {
  const Error error(Reason::kStoppedWithJobKept,
                    "the daemon stopped; the job is kept, so wait for it again after the restart");
  service_.events.refuse_all(error);
  for (const auto& session : sessions_) session->abandon_jobs(error);
}

bool Server::is_flushed() const { return std::ranges::all_of(sessions_, &Session::is_flushed); }

}  // namespace jobmill::server
