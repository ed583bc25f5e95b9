# The system's GoogleTest if there is one, else a download.
include(FetchContent)
FetchContent_Declare(GTest
  URL https://github.com/google/googletest/archive/refs/tags/v1.15.2.tar.gz
  FIND_PACKAGE_ARGS)
set(INSTALL_GTEST OFF)
FetchContent_MakeAvailable(GTest)

file(GLOB tests CONFIGURE_DEPENDS *.cpp)
add_executable(tilewright_tests ${tests})
target_compile_options(tilewright_tests PRIVATE ${TILEWRIGHT_WARNINGS} -O0)
target_include_directories(tilewright_tests PRIVATE ${TILEWRIGHT_INTERNALS})
target_link_libraries(tilewright_tests PRIVATE tilewright GTest::gtest_main)

include(GoogleTest)
gtest_discover_tests(tilewright_tests DISCOVERY_MODE PRE_TEST
  PROPERTIES ENVIRONMENT "TILEWRIGHT_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/cache")

# Here for the warnings and the linter. A Python test builds it against the installed package.
add_executable(softmax_example "${PROJECT_SOURCE_DIR}/examples/cpp/softmax.cpp")
target_compile_options(softmax_example PRIVATE ${TILEWRIGHT_WARNINGS} -O0)
target_link_libraries(softmax_example PRIVATE tilewright)

file(GLOB kernels "${PROJECT_SOURCE_DIR}/examples/ascendc/*.cpp")
add_library(kernel_examples OBJECT ${kernels})
target_compile_options(kernel_examples PRIVATE ${TILEWRIGHT_WARNINGS} -O0)
target_link_libraries(kernel_examples PRIVATE tilewright::ascendc)
