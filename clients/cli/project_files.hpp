// The files of a new plugin project. @NAME@ is its name, and @PREFIX@ is where this Jobmill is.
#pragma once

#include <array>

namespace jobmill::cli {

struct ProjectFile {
  const char* name;
  const char* content;
};

inline constexpr auto kProjectFiles = std::to_array<ProjectFile>({
    {"CMakeLists.txt", R"text(cmake_minimum_required(VERSION 3.25)
project(@NAME@ LANGUAGES CXX)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo)
endif()

find_package(Jobmill REQUIRED HINTS [==[@PREFIX@]==])
jobmill_add_plugin(@NAME@ @NAME@.cpp)

enable_testing()
add_executable(@NAME@_test @NAME@_test.cpp @NAME@.cpp)
target_link_libraries(@NAME@_test PRIVATE Jobmill::sdk)
add_test(NAME @NAME@ COMMAND @NAME@_test)
)text"},
    {"@NAME@.cpp", R"text(#include <jobmill/task.hpp>
#include <string>

class Greet : public jobmill::Task {
 public:
  // An exception, here or in run(), fails this job alone.
  explicit Greet(const nlohmann::json& args)
      : name_(jobmill::checked<std::string>(args, "name")) {}

  // Called until it returns true.
  bool run() override {
    set_result({{"greeting", "Hello, " + name_ + "!"}});
    return true;
  }

 private:
  std::string name_;
};
JOBMILL_TASK(Greet, "@NAME@", "Greets the name that it is given");
)text"},
    {"@NAME@_test.cpp", R"text(#include <iostream>
#include <jobmill/testing.hpp>

int main() {
  const auto greeted = jobmill::testing::run("@NAME@", {{"name", "world"}});
  if (!greeted.succeeded || greeted.value.at("greeting") != "Hello, world!") {
    std::cerr << "expected a greeting, got " << greeted.value << ' ' << greeted.error << '\n';
    return 1;
  }
  if (jobmill::testing::run("@NAME@", nlohmann::json::object()).succeeded) {
    std::cerr << "a job without a name should fail\n";
    return 1;
  }
  return 0;
}
)text"},
    {"README.md", R"text(# @NAME@

A Jobmill plugin. To build it, test it, and run its task without a daemon:

```sh
cmake -B build && cmake --build build && ctest --test-dir build
jobmill try build/@NAME@.so @NAME@ name=world
```

Copy `build/@NAME@.so` into one of the daemon's plugin folders, and `jobmill run @NAME@ name=world`
runs it there.
)text"},
    {".gitignore", "/build/\n"},
});

}  // namespace jobmill::cli
