# The developer build: warnings as errors, sanitizers, C++ tests and compile_commands.json.
# Run it with `npm run build:cmake`. Users get binding.gyp; both read native/sources.txt.
cmake_minimum_required(VERSION 3.18)
project(isometer CXX)

set(ISOMETER_SANITIZE "" CACHE STRING "Sanitizers for the addon and the C++ tests, such as address,undefined")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/Release)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/Release)
set(CMAKE_CXX_FLAGS_RELEASE "-O1 -g1")
add_compile_options(-Wall -Wextra -Wshadow -Werror)
include_directories(native)

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS native/sources.txt)
function(select_sources name mode pattern)
  file(STRINGS native/sources.txt sources)
  list(FILTER sources ${mode} REGEX "^native/(${pattern})/")
  set(${name} ${sources} PARENT_SCOPE)
endfunction()
select_sources(CORE_SOURCES EXCLUDE "addon|launcher")
select_sources(ADDON_SOURCES INCLUDE "addon")
select_sources(LAUNCHER_SOURCES INCLUDE "launcher|os")

add_library(core STATIC ${CORE_SOURCES})
target_link_libraries(core PUBLIC pthread)
if(ISOMETER_SANITIZE)
  target_compile_options(core PUBLIC -fsanitize=${ISOMETER_SANITIZE} -fno-sanitize-recover=all)
  target_link_options(core PUBLIC -fsanitize=${ISOMETER_SANITIZE})
endif()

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

# Never sanitized: a workload inherits the launcher's resident size.
add_executable(isometer-launcher ${LAUNCHER_SOURCES})
target_link_options(isometer-launcher PRIVATE -static)

find_package(doctest QUIET)
if(doctest_FOUND)
  file(GLOB_RECURSE TEST_SOURCES CONFIGURE_DEPENDS test/native/*_test.cc)
  add_executable(native-tests test/native/main.cc ${TEST_SOURCES})
  target_compile_options(native-tests PRIVATE -O0)
  target_link_libraries(native-tests PRIVATE core doctest::doctest)
else()
  message(STATUS "Skipping the C++ tests: doctest is not installed (Debian: doctest-dev)")
endif()
