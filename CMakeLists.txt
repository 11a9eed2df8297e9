cmake_minimum_required(VERSION 4.4)
project(pdec VERSION 0.1.0 DESCRIPTION "A compiler for PDE problems" LANGUAGES C)

if(CMAKE_C_COMPILER_ID STREQUAL GNU AND CMAKE_C_COMPILER_VERSION VERSION_LESS 16)
  message(FATAL_ERROR "pdec requires GCC 16 or later, but ${CMAKE_C_COMPILER} is version "
                      "${CMAKE_C_COMPILER_VERSION}")
endif()

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_C_STANDARD 23)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

option(PDEC_SANITIZE "Build with AddressSanitizer and UBSan" OFF)
option(PDEC_FUZZ "Build the fuzzing harnesses for libFuzzer; needs Clang" OFF)
option(BUILD_TESTING "Build the tests" ON)
set(PDEC_PYTHON "" CACHE FILEPATH "A Python that has tests/requirements.txt, for the Python package and tests")

add_compile_definitions(_GNU_SOURCE PDEC_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Werror -Wshadow -Wstrict-prototypes -Wmissing-prototypes
                    -fno-math-errno)
if(BUILD_TESTING)
  add_compile_definitions(PDEC_VERIFY_MODULES) # runs the LLVM verifier on every generated module
endif()
if(PDEC_SANITIZE OR PDEC_FUZZ)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=address,undefined)
endif()
if(PDEC_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link)
endif()

find_package(PkgConfig REQUIRED)
include(cmake/Components.cmake)

add_custom_target(check_layers COMMAND ${CMAKE_COMMAND} -P cmake/CheckLayers.cmake
                  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR} COMMENT "Checking the include order")
foreach(component support abi geometry io lexer parser stdlib ir sema backend runtime model report
                  session api cli)
  add_subdirectory(${component})
endforeach()
if(SKBUILD)
  include(cmake/Wheel.cmake)
else()
  include(cmake/Install.cmake)
endif()
if(SKBUILD OR PDEC_PYTHON)
  add_subdirectory(python)
endif()

if(BUILD_TESTING)
  enable_testing()
  add_subdirectory(tests)
endif()
