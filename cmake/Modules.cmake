# Compiler settings for the whole tree, and the function that makes a folder a target.

if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 16)
  message(FATAL_ERROR "Jobmill needs GCC 16, and ${CMAKE_CXX_COMPILER} is "
                      "${CMAKE_CXX_COMPILER_VERSION}. Name another in CXX, and remove the build folder.")
endif()

# Clang builds for the sanitizers and the linter, and would take the system's older library.
if(CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  execute_process(COMMAND g++ -print-file-name= OUTPUT_VARIABLE gcc_folder
                  OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  string(APPEND CMAKE_CXX_FLAGS " --gcc-install-dir=${gcc_folder}")
endif()

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O3 -DNDEBUG")
set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)  # there are none, and a scan would rule out unity builds
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)

find_program(CCACHE ccache)
if(CCACHE)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CCACHE})
endif()

add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers
                    $<$<BOOL:${JOBMILL_WERROR}>:-Werror>)
add_link_options(LINKER:--as-needed)
if(JOBMILL_SANITIZE)
  add_compile_options(-fsanitize=${JOBMILL_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${JOBMILL_SANITIZE})
endif()

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(Boost 1.81 REQUIRED CONFIG)
pkg_check_modules(sqlite REQUIRED IMPORTED_TARGET sqlite3>=3.40)
find_package(fmt REQUIRED)
find_library(CCTZ cctz REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)

# A job passes through many small functions in several modules. Inlining them all saves a tenth.
function(jobmill_optimise_whole target)
  if(CMAKE_BUILD_TYPE STREQUAL Release AND CMAKE_CXX_COMPILER_ID STREQUAL GNU)
    set(flags -flto=auto -fno-plt --param=inline-unit-growth=300 --param=max-inline-insns-auto=60)
    if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
      # Prefetch for writing, and clear small objects without the slow `rep stos`.
      list(APPEND flags -mprfchw -mstringop-strategy=libcall)
    endif()
    target_compile_options(${target} PRIVATE ${flags})
    # With std::string inlined across modules, GCC 16 reports reads past its small buffer.
    target_link_options(${target} INTERFACE ${flags} -Wno-stringop-overread)
  endif()
endfunction()

# Gives a folder in which this module's headers, and no others, are "<name>/...". Since a target
# gets only the folders of what it links, it can include nothing else.
function(jobmill_export_headers name result)
  set(folder ${PROJECT_BINARY_DIR}/headers/${name})
  file(REMOVE_RECURSE ${folder})
  file(MAKE_DIRECTORY ${folder}/${name})
  file(GLOB headers CONFIGURE_DEPENDS *.hpp)
  foreach(header ${headers})
    cmake_path(GET header FILENAME file)
    file(CREATE_LINK ${header} ${folder}/${name}/${file} SYMBOLIC)
  endforeach()
  set(${result} ${folder} PARENT_SCOPE)
endfunction()

# Makes the library jobmill_<name> from this folder's sources, less main.cpp.
# HOT says that every job passes through it.
function(jobmill_module name)
  cmake_parse_arguments(ARG "HOT" "" "PUBLIC;PRIVATE" ${ARGN})
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
  add_library(jobmill_${name} STATIC ${sources})
  jobmill_export_headers(${name} headers)
  target_include_directories(jobmill_${name} PUBLIC $<BUILD_INTERFACE:${headers}>)
  target_link_libraries(jobmill_${name} PUBLIC ${ARG_PUBLIC} PRIVATE ${ARG_PRIVATE})
  if(ARG_HOT)
    jobmill_optimise_whole(jobmill_${name})
  endif()
endfunction()
