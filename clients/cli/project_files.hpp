// The files of a new plugin project. @NAME@ is its name, @PREFIX@ is where this Jobmill is, and
// @PACKAGE@ is the folder with its Python package.
#pragma once

#include <array>

namespace jobmill::cli {

struct ProjectFile {
  const char* name;
  const char* content;
};

inline constexpr auto kProjectFiles = std::to_array<ProjectFile>({
    {"CMakeLists.txt", R"text(cmake_minimum_required(VERSION 4.4)
project(@NAME@ LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 23)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo)
endif()

find_package(Jobmill REQUIRED HINTS [==[@PREFIX@]==])
jobmill_add_plugin(@NAME@ @NAME@.cpp)
# Name each library here. The test gets it too.
# target_link_libraries(@NAME@ PRIVATE zstd)

enable_testing()
jobmill_add_plugin_test(@NAME@_test @NAME@ @NAME@_test.cpp)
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
JOBMILL_PARAMETERS("@NAME@", jobmill::parameter<std::string>("name"));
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

inline constexpr auto kPythonProjectFiles = std::to_array<ProjectFile>({
    {"@NAME@.py", R"text(from jobmill import task


@task(name="@NAME@", retries=2)
def greet(name: str) -> dict[str, str]:
    """Greets the name that it is given"""
    return {"greeting": f"Hello, {name}!"}
)text"},
    {"test_@NAME@.py", R"text(import unittest

from jobmill import testing

from @NAME@ import greet


class GreetTest(unittest.TestCase):
    def test_it_greets(self) -> None:
        self.assertEqual(testing.run(greet, "world").value, {"greeting": "Hello, world!"})
)text"},
    {"README.md", R"text(# @NAME@

A Jobmill plugin. To test it, and run its task without a daemon:

```sh
PYTHONPATH='@PACKAGE@' python3 -m unittest
jobmill try @NAME@.py @NAME@ name=world
```

Copy `@NAME@.py` into one of the daemon's plugin folders, and `jobmill run @NAME@ name=world` runs it
there.
)text"},
    {".gitignore", "__pycache__/\n"},
});

}  // namespace jobmill::cli
