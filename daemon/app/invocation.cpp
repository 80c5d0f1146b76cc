#include "app/invocation.hpp"

#include <sys/auxv.h>
#include <unistd.h>

#include <filesystem>

namespace jobmill::app {
namespace {

// The path that we were started by, with its links left in, since an upgrade may switch one.
// A path through a descriptor leads to this very file, even once it has been replaced.
std::string find_program() {
  namespace fs = std::filesystem;
  constexpr const char* kSelf = "/proc/self/exe";
  std::error_code error;
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel gives it as a number
  std::string named = fs::absolute(reinterpret_cast<char*>(::getauxval(AT_EXECFN)), error);
  const bool is_by_descriptor = named.starts_with("/proc/") || named.starts_with("/dev/fd/");
  if (!is_by_descriptor && fs::equivalent(named, kSelf, error)) return named;
  return fs::read_symlink(kSelf);
}

}  // namespace

Invocation::Invocation(std::vector<std::string> argv)
    : program_(find_program()), argv_(std::move(argv)) {
  ::getrlimit(RLIMIT_NOFILE, &open_files_);
}

Spawn Invocation::for_check() const {
  Spawn child{.program = program_, .argv = argv_};
  child.argv.insert(child.argv.begin() + 1, "--check");
  for (char* const* entry = environ; *entry != nullptr; ++entry) {
    const std::string_view variable = *entry;
    const std::size_t equals = variable.find('=');
    if (equals == 0 || equals == std::string_view::npos) continue;
    child.environment.emplace(variable.substr(0, equals), variable.substr(equals + 1));
  }
  return child;
}

std::error_code Invocation::execute() const {
  std::vector<std::string> words = argv_;
  std::vector<char*> argv;
  argv.reserve(words.size() + 1);
  for (std::string& word : words) argv.push_back(word.data());
  argv.push_back(nullptr);

  // The next program would take the raised limit for the one that commands are to get.
  rlimit files{};
  ::getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = std::min(open_files_.rlim_cur, files.rlim_max);
  ::setrlimit(RLIMIT_NOFILE, &files);

  ::execv(program_.c_str(), argv.data());
  return {errno, std::generic_category()};
}

}  // namespace jobmill::app
