// A place in the settings file. Whatever it refuses names the file, the line and the key.
#pragma once

#include <yaml-cpp/yaml.h>

#include <functional>
#include <map>

#include "base/clock.hpp"
#include "base/error.hpp"

namespace jobmill::settings {

class Node {
 public:
  using Reader = std::function<void(const Node&)>;
  using Readers = std::map<std::string, Reader>;

  // `file` is empty for text that came from no file.
  static Node parse(const std::string& text, const std::string& file, const std::string& path = "");

  [[noreturn]] void refuse(const std::string& cause) const;

  // Calls `work`, and gives any Error from it this place.
  template <typename Work>
  auto here(Work work) const {
    try {
      return work();
    } catch (const Placed&) {
      throw;
    } catch (const Error& error) {
      refuse(error.what());
    }
  }

  // Calls the reader for each key, and refuses a key that has none.
  void read(const Readers& readers) const;
  void for_each_entry(const std::function<void(const std::string&, const Node&)>& visit) const;
  std::vector<Node> elements() const;
  bool is_list() const { return value_.IsSequence(); }

  std::string text() const;
  std::vector<std::string> texts() const;
  std::string path() const;  // made absolute
  bool flag() const;
  std::size_t count(std::size_t least, std::size_t most) const;
  std::size_t size(std::size_t least = 0) const;
  Duration duration(Duration least = Duration::zero()) const;
  bool is_either(const std::string& chosen, const std::string& other) const;
  std::string json() const;
  std::string outline() const;  // to compare, with no meaning given to any value

 private:
  struct Placed : Error {
    using Error::Error;
  };

  Node(const YAML::Node& value, int line, std::string file, std::string key)
      : value_(value), line_(line), file_(std::move(file)), key_(std::move(key)) {}

  void check_tag() const;

  enum class Scalars { kTyped, kAsWritten };
  std::string scalar_json(Scalars scalars) const;
  void append_json(std::string& out, Scalars scalars, int depth) const;

  YAML::Node value_;
  int line_;
  std::string file_;
  std::string key_;
};

}  // namespace jobmill::settings
