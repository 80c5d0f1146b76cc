#include <fcntl.h>
#include <unistd.h>

#include <csignal>
#include <utility>

#include "base/memory.hpp"
#include "base/units.hpp"
#include "cli/commands.hpp"

int main(int count, char** words) {
  // Otherwise the socket could take the number of a closed stream. Input and output are opened the
  // wrong way round, so that using them still fails.
  for (const auto& [stream, access] :
       {std::pair(STDIN_FILENO, O_WRONLY), std::pair(STDOUT_FILENO, O_RDONLY),
        std::pair(STDERR_FILENO, O_WRONLY)}) {
    if (::fcntl(stream, F_GETFD) < 0) ::open("/dev/null", access);
  }
  // A closed pipe ends the program quietly, and with it the attached jobs.
  std::signal(SIGPIPE, SIG_DFL);
  jobmill::keep_freed_memory(2 * jobmill::kMaxLineBytes);
  return jobmill::cli::dispatch({words + 1, words + count});
}
