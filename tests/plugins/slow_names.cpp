// For LD_PRELOAD: a name service that hangs for as long as the file SLOW_NAMES exists. While it
// hangs, there is a file of that name with ".asked" at its end.
#include <dlfcn.h>
#include <grp.h>
#include <pwd.h>
#include <unistd.h>

#include <cstdlib>
#include <fstream>
#include <string>

namespace {

template <typename... Arguments>
int after_a_wait(const char* function, Arguments... arguments) {
  const char* const file = std::getenv("SLOW_NAMES");
  if (file != nullptr && ::access(file, F_OK) == 0) {
    std::ofstream(std::string(file) + ".asked").flush();
    while (::access(file, F_OK) == 0) ::usleep(1000);
  }
  return reinterpret_cast<int (*)(Arguments...)>(::dlsym(RTLD_NEXT, function))(arguments...);
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's are reserved
#pragma GCC visibility push(default)
extern "C" {

int getpwnam_r(const char* name, passwd* entry, char* text, size_t size, passwd** found) {
  return after_a_wait("getpwnam_r", name, entry, text, size, found);
}

int getpwuid_r(uid_t user, passwd* entry, char* text, size_t size, passwd** found) {
  return after_a_wait("getpwuid_r", user, entry, text, size, found);
}

int getgrgid_r(gid_t id, group* entry, char* text, size_t size, group** found) {
  return after_a_wait("getgrgid_r", id, entry, text, size, found);
}
}
#pragma GCC visibility pop
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
