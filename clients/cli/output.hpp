// Everything that the program prints. Output is buffered, keeps its order across both streams,
// and stays clear of the status line.
#pragma once

#include <unistd.h>

#include <string>
#include <string_view>

namespace jobmill::cli {

enum class Stream { kOut = STDOUT_FILENO, kError = STDERR_FILENO };

void print(Stream stream, std::string_view bytes);
void print_line(std::string_view text);

// For text that holds no line break and came from a job: escapes what a terminal would obey.
std::string_view terminal_safe(std::string_view text, std::string& storage);
void print_json_line(std::string_view json);

// "jobmill: ..." for stderr, with control characters escaped.
std::string message_line(std::string_view message);
void say(std::string_view message);

// Throws std::system_error if the output cannot be written.
void flush();

// Keeps one line below all other output if stderr is a terminal. An empty one removes it.
void show_status(std::string_view text);

bool is_terminal(Stream stream);
bool wants_colour();  // on stdout

struct TerminalSize {
  std::size_t columns = 80;
  std::size_t rows = 24;
};
TerminalSize terminal_size(Stream stream);

}  // namespace jobmill::cli
