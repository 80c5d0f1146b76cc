// Keeps jobs in flight through a job server, as its client and, for a peer, as its worker too.
//   load system=NAME address=PATH|PORT connections=N in_flight=N bytes=N jobs=N milliseconds=N
// `spin=1` makes the client poll briefly before it sleeps, and `spin=2` the worker as well.
// `only_work=1` serves some other client until it is ended.
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <deque>

#include "base/descriptor.hpp"
#include "base/spinner.hpp"
#include "speaker.hpp"
#include "workloads.hpp"

namespace bench {
namespace {

using jobmill::Descriptor;

template <typename Address>
Descriptor connect_to(int family, const Address& address) {
  Descriptor socket(::socket(family, SOCK_STREAM, 0));
  const auto* general = reinterpret_cast<const sockaddr*>(&address);
  if (::connect(socket.get(), general, sizeof address) != 0) jobmill::throw_errno("connect");
  const int on = 1;
  ::setsockopt(socket.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  return socket;
}

Descriptor open_connection(const std::string& address) {
  if (address.starts_with('/')) {
    sockaddr_un path{.sun_family = AF_UNIX};
    address.copy(path.sun_path, sizeof path.sun_path - 1);
    Descriptor socket = connect_to(AF_UNIX, path);
    jobmill::widen(socket.get());  // a TCP socket grows by itself
    return socket;
  }
  return connect_to(AF_INET,
                    sockaddr_in{AF_INET, htons(to_number(address)), {htonl(INADDR_LOOPBACK)}});
}

struct Connection {
  Descriptor socket;
  std::unique_ptr<Speaker> speaker;
  jobmill::ByteBuffer in;
  bool awaits_room = false;
};

// The connections of one process, which each keep `window` jobs in flight.
class Switchboard {
 public:
  Switchboard(const Options& options, Role role, Ledger& ledger)
      : ledger_(ledger), spins_(options.count("spin") > (role == Role::kClient ? 0 : 1)) {
    const std::map<std::string, decltype(&speak_jobmill)> systems{{"jobmill", speak_jobmill},
                                                                  {"gearman", speak_gearman},
                                                                  {"redis", speak_redis},
                                                                  {"beanstalk", speak_beanstalk},
                                                                  {"nats", speak_nats}};
    const std::size_t count = role == Role::kClient ? options.count("connections", 1) : 1;
    for (std::size_t made = 0; made < count; ++made) {
      auto speaker = systems.at(options.text("system"))(role, options, ledger);
      if (!speaker) return;
      Connection& connection = connections_.emplace_back(
          Connection{open_connection(options.text("address")), std::move(speaker)});
      watch(connection, EPOLL_CTL_ADD);
      write(connection);
      while (!connection.speaker->is_ready()) serve_once();
    }
  }

  bool empty() const { return connections_.empty(); }

  void keep_in_flight(std::size_t total) {
    window_ = std::max<std::size_t>(total / connections_.size(), 1);
    for (Connection& connection : connections_) write(connection);
  }

  void serve_once() {
    constexpr int kPatienceMilliseconds = 30'000;
    std::array<epoll_event, 256> events;
    int count = 0;
    const auto wait = [&](int timeout) {
      count = ::epoll_wait(epoll_.get(), events.data(), events.size(), timeout);
      return count > 0;
    };
    if (!spins_ || !spinner_.spin([&] { return wait(0); })) {
      require(count > 0 || wait(kPatienceMilliseconds), "the server stopped answering");
    }
    for (const epoll_event& event : std::span(events).first(count)) {
      Connection& connection = *static_cast<Connection*>(event.data.ptr);
      if (event.events != EPOLLOUT) read(connection);
      write(connection);
    }
  }

 private:
  void watch(Connection& connection, int operation) {
    epoll_event event{connection.awaits_room ? EPOLLIN | EPOLLOUT : EPOLLIN, {&connection}};
    ::epoll_ctl(epoll_.get(), operation, connection.socket.get(), &event);
  }

  static void read(Connection& connection) {
    constexpr std::size_t kReadBytes = 1 << 18;
    jobmill::ByteBuffer& in = connection.in;
    const ssize_t count = ::recv(connection.socket.get(), in.prepare(kReadBytes), kReadBytes, 0);
    require(count > 0, "the server closed the connection");
    in.commit(count);
    while (const std::size_t length = connection.speaker->hear(in.view())) in.consume(length);
  }

  void write(Connection& connection) {
    Speaker& speaker = *connection.speaker;
    if (speaker.in_flight < window_) {
      const std::size_t count = std::min(window_ - speaker.in_flight, ledger_.left_to_start());
      for (std::size_t made = 0; made < count; ++made) speaker.request(ledger_.start());
      speaker.in_flight += count;
    }
    speaker.end_round();
    if (speaker.out.empty()) return;
    const ssize_t count = ::send(connection.socket.get(), speaker.out.data(), speaker.out.size(),
                                 MSG_DONTWAIT | MSG_NOSIGNAL);
    if (count > 0) speaker.out.consume(count);
    if (connection.awaits_room == speaker.out.empty()) {
      connection.awaits_room = !connection.awaits_room;
      watch(connection, EPOLL_CTL_MOD);
    }
  }

  Ledger& ledger_;
  bool spins_;
  std::size_t window_ = 0;
  Descriptor epoll_{::epoll_create1(0)};
  std::deque<Connection> connections_;
  jobmill::Spinner spinner_;
};

// Gives the worker's process, which ends with this one, or zero if the system needs none.
pid_t start_worker(const Options& options, Ledger& ledger) {
  Switchboard worker(options, Role::kWorker, ledger);
  if (worker.empty()) return 0;
  const pid_t child = ::fork();
  require(child >= 0, "cannot start the worker");
  if (child > 0) return child;
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  while (true) worker.serve_once();
}

double cpu_seconds(pid_t process) {
  clockid_t clock{};
  ::clock_getcpuclockid(process, &clock);
  return jobmill::to_seconds(cpu_time(clock));
}

Figures run_load(const Options& options) {
  Ledger ledger(options);
  const pid_t worker = start_worker(options, ledger);
  if (options.count("only_work") > 0) ::pause();
  Switchboard client(options, Role::kClient, ledger);
  const double cpu_before = cpu_seconds(0);
  ledger.begin();
  client.keep_in_flight(options.count("in_flight", 2048));
  while (!ledger.is_settled()) client.serve_once();
  Figures figures = ledger.figures();
  figures["cpu"] = cpu_seconds(0) - cpu_before + (worker > 0 ? cpu_seconds(worker) : 0);
  return figures;
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) { return bench::drive(argc, argv, bench::run_load); }
