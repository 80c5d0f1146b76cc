// An owned file descriptor, and whole-file helpers.
#pragma once

#include <unistd.h>

#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace jobmill {

class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(other.release()) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    reset(other.release());
    return *this;
  }
  ~Descriptor() { reset(); }

  int get() const { return number_; }
  explicit operator bool() const { return number_ >= 0; }
  int release() { return std::exchange(number_, -1); }
  void reset(int number = -1) {
    if (number_ >= 0) ::close(number_);
    number_ = number;
  }

 private:
  int number_ = -1;
};

struct Pipe {
  Pipe();  // throws std::system_error
  Descriptor reading;
  Descriptor writing;
};

// Throws std::system_error for errno; its text is "<action>: <cause>".
[[noreturn]] void throw_errno(const std::string& action);

// Empty, with errno set, if the file cannot be read.
std::optional<std::string> read_all(int descriptor);
std::optional<std::string> read_file(const std::string& path);

// For blocking descriptors. False, with errno set, on failure.
bool write_all(int descriptor, std::string_view bytes);

// Lets a Unix socket hold more unsent data, so that large jobs take fewer turns.
void widen(int socket);

}  // namespace jobmill
