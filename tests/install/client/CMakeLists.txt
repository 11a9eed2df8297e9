# A user's project.
cmake_minimum_required(VERSION 3.25)
project(client LANGUAGES C)

find_package(pdec 0.1 REQUIRED)
add_executable(decay decay.c)
target_link_libraries(decay PRIVATE pdec::pdec)

add_custom_command(OUTPUT libbratu.so bratu.h
  COMMAND pdec::command compile ${CMAKE_CURRENT_SOURCE_DIR}/bratu.pde -o libbratu.so --train)
add_executable(train train.c bratu.h)
target_include_directories(train PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(train PRIVATE pdec::runtime ${CMAKE_CURRENT_BINARY_DIR}/libbratu.so)
