#include "app/handover.hpp"

#include <fcntl.h>
#include <sys/socket.h>
#include <systemd/sd-daemon.h>

#include <cstdlib>
#include <stdexcept>

#include "app/systemd.hpp"
#include "base/units.hpp"

namespace jobmill::app {
namespace {

// Each holds a descriptor's number. They pass between releases, so they must not change.
constexpr const char* kOwnSocketName = "JOBMILL_RESTART_SOCKET";
constexpr const char* kSystemdsSocketName = "JOBMILL_RESTART_SYSTEMD_SOCKET";

Descriptor take_named_socket(const char* variable) {
  const char* value = std::getenv(variable);
  if (value == nullptr) return {};
  const int number = static_cast<int>(parse_count(value));
  if (::sd_is_socket(number, AF_UNIX, SOCK_STREAM, 1) <= 0) {
    throw std::runtime_error(std::string(variable) + " names no listening socket; unset it");
  }
  ::unsetenv(variable);
  ::fcntl(number, F_SETFD, FD_CLOEXEC);
  return Descriptor(number);
}

}  // namespace

Handover Handover::receive() {
  if (Descriptor own = take_named_socket(kOwnSocketName)) return {std::move(own), false};
  if (Descriptor kept = take_named_socket(kSystemdsSocketName)) return {std::move(kept), true};
  return {Systemd::take_socket(), true};
}

void Handover::leave_for_next_program() const {
  if (::fcntl(listener.get(), F_SETFD, 0) != 0) throw_errno("cannot pass the socket on");
  ::setenv(is_systemds ? kSystemdsSocketName : kOwnSocketName,
           std::to_string(listener.get()).c_str(), 1);
}

}  // namespace jobmill::app
