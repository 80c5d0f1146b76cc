#include "cli/environment.hpp"

#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>
#include <jobmill/bytes.hpp>

#include "base/error.hpp"
#include "base/job_token.hpp"
#include "base/text.hpp"

namespace jobmill::cli {

Environment::Environment(CommandLine& line) {
  line.repeatable("-e,--env", "NAME[=VALUE]", "Set or pass on a variable; repeatable",
                  [this](const std::string& entry) {
                    const std::size_t equals = entry.find('=');
                    const std::string name = entry.substr(0, equals);
                    const char* value = equals == std::string::npos ? std::getenv(name.c_str())
                                                                    : &entry[equals + 1];
                    if (name.empty()) throw Error(quoted_name(entry) + " has no name");
                    if (name == kTokenName) {
                      throw Error("a job's token is not passed on; each job gets its own");
                    }
                    if (value == nullptr) throw Error(quoted_name(name) + " is not set");
                    named_.bytes(name, value);
                  });
}

ObjectText Environment::arguments(bool daemon_is_same_user) const {
  ObjectText variables;
  for (char** entry = environ; daemon_is_same_user && *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const std::string_view name = text.substr(0, text.find('='));
    const bool usable = !name.empty() && name.size() < text.size() && is_utf8(name);
    if (usable && name != kTokenName) variables.bytes(name, text.substr(name.size() + 1));
  }
  ObjectText arguments;
  arguments.json("env", variables.merge(JsonView(named_.text())).text());
  if (daemon_is_same_user) {
    const mode_t mask = ::umask(0);
    ::umask(mask);
    arguments.json("clear_env", "true").json("umask", std::to_string(mask));
    rlimit files{};
    ::getrlimit(RLIMIT_NOFILE, &files);
    arguments.json("open_files", std::to_string(files.rlim_cur));
  }
  return arguments;
}

}  // namespace jobmill::cli
