cmake_minimum_required(VERSION 3.24)
project(examples LANGUAGES CXX)

find_package(tilewright REQUIRED)

foreach(example softmax attention)
  add_executable(${example} ${example}.cpp)
  target_link_libraries(${example} PRIVATE tilewright::tilewright)
endforeach()
