#include "client/discovery.hpp"

#include <gmock/gmock.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <filesystem>
#include <jobmill/connection.hpp>

namespace jobmill::client {
namespace {

class Discovery : public testing::Test {
 protected:
  ~Discovery() override { std::filesystem::remove_all(folder); }

  static Descriptor bind_to(const std::string& path) {
    Descriptor socket(::socket(AF_UNIX, SOCK_STREAM, 0));
    sockaddr_un address{.sun_family = AF_UNIX};
    path.copy(address.sun_path, path.size());
    EXPECT_EQ(::bind(socket.get(), reinterpret_cast<sockaddr*>(&address), sizeof address), 0);
    return socket;
  }

  static Descriptor listen_on(const std::string& path, uid_t user = ::geteuid()) {
    Descriptor socket = bind_to(path);
    const uid_t before = ::geteuid();
    EXPECT_TRUE(::seteuid(user) == 0 && ::listen(socket.get(), 4) == 0 && ::seteuid(before) == 0);
    return socket;
  }

  std::string pattern = "/tmp/jobmill-test-XXXXXX";
  const std::string folder = ::mkdtemp(pattern.data());
  const std::string own = folder + "/own";
  const std::string system = folder + "/system";
};

TEST_F(Discovery, PrefersTheUsersOwnDaemonWhileItLives) {
  Descriptor own_daemon = listen_on(own);
  const Descriptor system_daemon = listen_on(system);
  EXPECT_EQ(connect_to_own_or_system(own, system).path, own);
  own_daemon.reset();
  EXPECT_EQ(connect_to_own_or_system(own, system).path, system);
}

TEST_F(Discovery, DoesNotTrustAnotherUsersSocket) {
  constexpr uid_t kNobody = 65534;
  if (::geteuid() != 0) GTEST_SKIP() << "needs root, to act as a second user";
  const Descriptor stranger = listen_on(own, kNobody);
  EXPECT_THAT([&] { connect_to_own_or_system(own, system); },
              testing::ThrowsMessage<ConnectionError>(testing::HasSubstr("not trusted")));
  EXPECT_FALSE(served_by_this_user(connect_to_daemon(own).descriptor));
}

}  // namespace
}  // namespace jobmill::client
