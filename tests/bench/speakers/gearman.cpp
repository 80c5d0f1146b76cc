// Gearman's binary protocol. The worker keeps `depth` requests for jobs with the server.
#include <arpa/inet.h>

#include <array>
#include <cstring>

#include "speaker.hpp"

namespace bench {
namespace {

using namespace std::string_view_literals;

class GearmanSpeaker final : public Speaker {
 public:
  GearmanSpeaker(Role role, const Options& options, Ledger& book)
      : Speaker(book), depth_(options.count("depth", 64)) {
    if (role == Role::kClient) return;
    send(kCanDo, "echo");
    send(kPreSleep);
  }

  void request(std::size_t number) override {
    send(kSubmitJob, "echo\0\0"sv, ledger.payload(number));
  }

  std::size_t hear(std::string_view bytes) override {
    Header header;
    if (bytes.size() < sizeof header) return 0;
    std::memcpy(&header, bytes.data(), sizeof header);
    const std::size_t size = ntohl(header.size);
    if (bytes.size() < sizeof header + size) return 0;
    handle(ntohl(header.type), bytes.substr(sizeof header, size));
    return sizeof header + size;
  }

 private:
  enum Type : std::uint32_t {
    kCanDo = 1,
    kPreSleep = 4,
    kNoop = 6,
    kSubmitJob,
    kJobCreated,
    kGrabJob,
    kNoJob,
    kJobAssign,
    kWorkComplete = 13,
  };

  struct Header {
    std::array<char, 4> magic{'\0', 'R', 'E', 'Q'};
    std::uint32_t type = 0;
    std::uint32_t size = 0;
  };

  void send(Type type, std::string_view head = {}, std::string_view body = {}) {
    const Header header{.type = htonl(type), .size = htonl(head.size() + body.size())};
    say(std::string_view(reinterpret_cast<const char*>(&header), sizeof header), head, body);
  }

  void handle(std::uint32_t type, std::string_view body) {
    const std::string_view handle = body.substr(0, body.find('\0') + 1);
    if (type == kWorkComplete) {
      finish(body.substr(handle.size()));
    } else if (type == kJobAssign) {
      send(kWorkComplete, handle, body.substr(handle.size() + sizeof "echo"));
      --grabs_;
      grab();
    } else if (type == kNoop) {
      grab();
    } else if (type == kNoJob) {
      if (--grabs_ == 0) send(kPreSleep);
    } else {
      require(type == kJobCreated, "gearmand refused:", body);
    }
  }

  void grab() {
    for (; grabs_ < depth_; ++grabs_) send(kGrabJob);
  }

  std::size_t depth_;
  std::size_t grabs_ = 0;
};

}  // namespace

std::unique_ptr<Speaker> speak_gearman(Role role, const Options& options, Ledger& ledger) {
  return std::make_unique<GearmanSpeaker>(role, options, ledger);
}

}  // namespace bench
