# The developer build: warnings as errors, sanitizers, C++ tests and compile_commands.json.
# Run it with `npm run build:cmake`. Users get binding.gyp; both read native/sources.txt.
cmake_minimum_required(VERSION 3.18)
project(isometer CXX)

option(ISOMETER_SANITIZE "Build with sanitizers, for scripts/sanitize.sh")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/Release)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/Release)
set(CMAKE_CXX_FLAGS_RELEASE "-O1 -g1")
if(ISOMETER_SANITIZE)
  set(CMAKE_CXX_FLAGS_RELEASE "-O0 -g1 -D_GLIBCXX_ASSERTIONS")
endif()
add_compile_options(-Wall -Wextra -Wshadow -Werror)
include_directories(native)

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS native/sources.txt)
function(select_sources name mode pattern)
  file(STRINGS native/sources.txt sources)
  list(FILTER sources ${mode} REGEX "^native/(${pattern})/")
  set(${name} ${sources} PARENT_SCOPE)
endfunction()
set(TRACE_FOLDERS "elf|profile|stream|symbols|trace|unwind")
select_sources(CORE_SOURCES EXCLUDE "addon|launcher|${TRACE_FOLDERS}")
select_sources(TRACE_SOURCES INCLUDE ${TRACE_FOLDERS})
select_sources(ADDON_SOURCES INCLUDE "addon")
select_sources(LAUNCHER_SOURCES INCLUDE "launcher|os")

# Further arguments are headers to precompile: parsing them is most of an unoptimised build.
function(sanitize target sanitizers)
  if(NOT ISOMETER_SANITIZE)
    return()
  endif()
  # The vptr check opens a pipe, and so reports sound objects in the tests that use up every descriptor.
  target_compile_options(${target} PRIVATE -fsanitize=${sanitizers} -fno-sanitize=vptr -fno-sanitize-recover=all)
  target_link_options(${target} PRIVATE -fsanitize=${sanitizers})
  target_precompile_headers(${target} PRIVATE <algorithm> <chrono> <cmath> <condition_variable> <functional> <map>
                            <memory> <mutex> <optional> <string> <thread> <unordered_map> <vector> ${ARGN})
endfunction()
set(UNDEFINED undefined,float-cast-overflow)

add_library(core STATIC ${CORE_SOURCES})
target_link_libraries(core PUBLIC pthread)
sanitize(core address,${UNDEFINED})

# cmake-js supplies only Node-API's headers. libuv's are installed beside Node.
execute_process(COMMAND node -p "path.resolve(process.execPath, '../../include/node')"
                OUTPUT_VARIABLE NODE_INCLUDE OUTPUT_STRIP_TRAILING_WHITESPACE)
find_path(UV_INCLUDE uv.h HINTS ${NODE_INCLUDE} REQUIRED)

add_library(isometer MODULE ${ADDON_SOURCES})
set_target_properties(isometer PROPERTIES PREFIX "" SUFFIX ".node")
target_include_directories(isometer SYSTEM PRIVATE ${CMAKE_JS_INC} ${UV_INCLUDE})
target_compile_definitions(isometer PRIVATE NAPI_VERSION=8 NAPI_CPP_EXCEPTIONS NODE_ADDON_API_CPP_EXCEPTIONS_ALL
                                            NODE_API_SWALLOW_UNTHROWABLE_EXCEPTIONS)
target_link_libraries(isometer PRIVATE core)
target_link_options(isometer PRIVATE -Wl,-z,nodelete)
sanitize(isometer address,${UNDEFINED} <napi.h>)

# Objects and not an archive, since nothing in the library refers to its one symbol.
add_library(trace OBJECT ${TRACE_SOURCES})
target_link_libraries(trace PUBLIC core ${CMAKE_DL_LIBS})
sanitize(trace address,${UNDEFINED})

add_library(isometer-trace MODULE)
set_target_properties(isometer-trace PROPERTIES PREFIX "")
target_link_libraries(isometer-trace PRIVATE trace)
target_link_options(isometer-trace PRIVATE -Wl,-z,nodelete
                    -Wl,--version-script=${CMAKE_SOURCE_DIR}/native/trace/exports.map)
sanitize(isometer-trace address,${UNDEFINED})

# A workload inherits the launcher's resident size, so it gets only checks that need no run-time library.
add_executable(isometer-launcher ${LAUNCHER_SOURCES})
target_link_options(isometer-launcher PRIVATE -static)
if(ISOMETER_SANITIZE)
  target_compile_options(isometer-launcher PRIVATE -fsanitize=${UNDEFINED} -fsanitize-undefined-trap-on-error
                                                   -fstack-protector-all)
  target_precompile_headers(isometer-launcher PRIVATE <algorithm> <optional> <stdexcept> <string> <vector>)
endif()

find_package(doctest QUIET)
if(NOT doctest_FOUND)
  message(STATUS "Skipping the C++ tests: doctest is not installed (Debian: doctest-dev)")
  return()
endif()

add_library(test-main OBJECT test/native/main.cc)
target_compile_options(test-main PUBLIC -O0)
target_compile_definitions(test-main PUBLIC DOCTEST_CONFIG_SUPER_FAST_ASSERTS)
target_link_libraries(test-main PUBLIC doctest::doctest)

file(GLOB_RECURSE TEST_SOURCES CONFIGURE_DEPENDS test/native/*_test.cc)
add_executable(native-tests ${TEST_SOURCES})
target_link_libraries(native-tests PRIVATE trace core test-main)
sanitize(native-tests address,${UNDEFINED} <filesystem> <fstream> <doctest/doctest.h>)

if(ISOMETER_SANITIZE)
  select_sources(THREAD_SOURCES INCLUDE "sampler|stream|threads")
  list(APPEND THREAD_SOURCES native/source/target.cc native/source/posted_source.cc native/reading/keyed_rows.cc
       native/os/files.cc native/os/seccomp.cc native/perf/hotplug.cc)
  list(FILTER TEST_SOURCES INCLUDE REGEX "test/native/(sampler|stream)/")
  add_executable(thread-tests ${THREAD_SOURCES} ${TEST_SOURCES})
  target_link_libraries(thread-tests PRIVATE pthread test-main)
  sanitize(thread-tests thread)
endif()
