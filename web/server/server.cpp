#include "web/server.hpp"

#include <fmt/format.h>
#include <sys/resource.h>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/steady_timer.hpp>
#include <list>

#include "base/descriptor.hpp"
#include "base/error.hpp"
#include "client/discovery.hpp"
#include "io/log.hpp"
#include "web/session.hpp"

namespace jobmill::web {
namespace {

using Timer = asio::steady_timer::rebind_executor<Executor>::other;

constexpr Duration kBetweenSweeps = std::chrono::milliseconds(250);

// Each may need one to the daemon, and so may its token.
std::size_t most_connections() {
  constexpr rlim_t kMost = 4096;
  constexpr rlim_t kForItself = 16;
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &limit);
  return std::min((std::max(limit.rlim_cur, 2 * kForItself) - kForItself) / 3, kMost);
}

class Server {
 public:
  explicit Server(const Invocation& invocation)
      : site_(invocation.options), doorman_(executor_, site_, invocation.socket_path) {
    try {
      acceptor_ = {executor_, site_.endpoint()};
    } catch (const boost::system::system_error& error) {
      throw Error(fmt::format("cannot listen on {}: {}", invocation.options.listen,
                              error.code().message()));
    }
    site_.set_port(acceptor_.local_endpoint().port());
    log::info("jobmill-web {} is ready on {}", JOBMILL_VERSION, site_.url());
    if (invocation.has_own_login) {
      write_all(STDOUT_FILENO, site_.url() + kLoginPath + doorman_.make_own_login() + "\n");
    }
  }

  void run() {
    asio::co_spawn(executor_, accept_all(), asio::detached);
    asio::co_spawn(executor_, follow_signals(), asio::detached);
    context_.run();
  }

 private:
  using Sessions = std::list<Session>;

  Async<> accept_all() {
    Timer pause(executor_);
    while (true) {
      auto [error, socket] = co_await acceptor_.async_accept(executor_, kWithError);
      if (error) {
        troubles_.write(log::Level::kWarning, "cannot accept a connection: " + error.message());
        pause.expires_after(kBetweenSweeps);
        co_await pause.async_wait(kOrThrow);
        continue;
      }
      if (open_.size() >= most_connections_ && !make_room()) continue;
      open_.emplace_back(std::move(socket), common_);
      asio::co_spawn(executor_, serve_one(std::prev(open_.end())), asio::detached);
      if (!is_sweeping_) asio::co_spawn(executor_, sweep(), asio::detached);
      is_sweeping_ = true;
    }
  }

  // So that connections with no token, however many, cannot keep out one that has.
  bool make_room() {
    troubles_.write(log::Level::kWarning,
                    fmt::format("there are {} connections, which is the limit", open_.size()));
    const auto oldest = std::ranges::find_if_not(
        open_, [](const Session& session) { return session.is_at_work() || session.is_closed(); });
    if (oldest == open_.end()) return false;
    oldest->close();
    return true;
  }

  Async<> serve_one(Sessions::iterator session) {
    try {
      co_await session->serve();
    } catch (const std::exception& error) {
      troubles_.write(log::Level::kError, fmt::format("dropped a connection: {}", error.what()));
    }
    open_.erase(session);
  }

  Async<> sweep() {
    Timer pause(executor_);
    do {
      pause.expires_after(kBetweenSweeps);
      co_await pause.async_wait(kOrThrow);
      for (Session& session : open_) session.check(coarse_now());
    } while (doorman_.sweep(coarse_now()) || !open_.empty());
    is_sweeping_ = false;
  }

  Async<> follow_signals() {
    while (true) {
      const int signal = co_await signals_.async_wait(kOrThrow);
      if (signal != SIGHUP || (is_on_terminal_ && !site_.tls())) break;
      if (!site_.tls()) continue;
      try {
        site_.load_certificate();
        log::info("the certificate has been read again");
      } catch (const std::runtime_error& error) {
        log::error("{}; the old certificate stays in use", error.what());
      }
    }
    // Whatever the requests have attached is cancelled as their connections close.
    log::flush();
    std::_Exit(0);
  }

  asio::io_context context_{1};
  Executor executor_ = context_.get_executor();
  asio::basic_signal_set<Executor> signals_{executor_, SIGINT, SIGTERM, SIGHUP};
  Site site_;
  Doorman doorman_;
  const std::size_t most_connections_ = most_connections();
  Common common_{site_, doorman_, most_connections_ / 2};
  asio::basic_socket_acceptor<asio::ip::tcp, Executor> acceptor_{executor_};
  Sessions open_;
  bool is_sweeping_ = false;
  const bool is_on_terminal_ = ::isatty(STDERR_FILENO) == 1;  // whose hangup ends it
  log::Throttle troubles_{5, 0.1};
};

}  // namespace

void serve(const Invocation& invocation) {
  // A service waits for its daemon, but a person wants to hear of a wrong socket at once.
  if (invocation.has_own_login) client::connect_to_daemon(invocation.socket_path);
  Server(invocation).run();
}

}  // namespace jobmill::web
