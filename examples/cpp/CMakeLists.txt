cmake_minimum_required(VERSION 3.24)
project(softmax LANGUAGES CXX)

find_package(tilewright REQUIRED)

add_executable(softmax softmax.cpp)
target_link_libraries(softmax PRIVATE tilewright::tilewright)
