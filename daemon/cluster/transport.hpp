// A connection to NATS that never blocks its caller: libnats works on threads of its own, and
// what arrives is handed to the main thread. It connects, and reconnects, for as long as it lives.
#pragma once

#include "io/loop.hpp"
#include "settings/settings.hpp"

namespace jobmill::cluster {

struct Message {
  std::string subject;
  std::string data;
  std::string reply_to;
  std::string header_name;  // of the one header to send, if any
  std::string header_value;
  int status = 0;  // from the server, in the manner of HTTP; `data` then describes it
};

class Transport {
 public:
  struct Handlers {
    // `subscription` is a place in the list of subjects.
    std::function<void(std::size_t subscription, Message&)> on_message;
    std::function<void(std::size_t max_payload)> on_connected;
    std::function<void(const std::string& cause)> on_disconnected;
    // Something was not sent or not delivered, as for a lack of permission.
    std::function<void(const std::string& cause)> on_refusal;
  };

  virtual ~Transport() = default;

  // Whatever is sent with no connection is dropped.
  virtual void send(std::vector<Message> messages) = 0;
};

// Throws std::runtime_error for settings that cannot work, or a build without libnats.
std::unique_ptr<Transport> open_transport(io::Loop& loop, const settings::Cluster& settings,
                                          std::vector<std::string> subjects,
                                          Transport::Handlers handlers);
using OpenTransport = std::function<decltype(open_transport)>;

}  // namespace jobmill::cluster
