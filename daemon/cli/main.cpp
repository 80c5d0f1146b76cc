#include <fcntl.h>
#include <unistd.h>

#include <csignal>

#include "cli/commands.hpp"

int main(int count, char** words) {
  // Otherwise the socket could take the number of a closed stdin or stdout.
  for (const int standard : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (::fcntl(standard, F_GETFD) < 0) ::open("/dev/null", O_RDWR);
  }
  // A closed pipe ends the program quietly, and with it the attached jobs.
  std::signal(SIGPIPE, SIG_DFL);
  return jobmill::cli::dispatch({words + 1, words + count});
}
