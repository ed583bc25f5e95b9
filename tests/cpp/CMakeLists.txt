# The system's GoogleTest if there is one, else a download.
include(FetchContent)
FetchContent_Declare(GTest
  URL https://github.com/google/googletest/archive/refs/tags/v1.15.2.tar.gz
  FIND_PACKAGE_ARGS)
set(INSTALL_GTEST OFF)
FetchContent_MakeAvailable(GTest)

file(GLOB tests CONFIGURE_DEPENDS *.cpp)
set(operators "${PROJECT_SOURCE_DIR}/examples/operators")
add_executable(public_tests ${tests} "${operators}/power/op_host/power.cpp")
target_link_libraries(public_tests PRIVATE tilewright::ascendc)

# The library hides its internals, so these tests link its objects.
file(GLOB tests CONFIGURE_DEPENDS internal/*.cpp)
get_target_property(objects tilewright SOURCES)
add_executable(internal_tests ${tests} ${objects})
target_include_directories(internal_tests PRIVATE "${PROJECT_SOURCE_DIR}/include" ${TILEWRIGHT_INTERNALS})
target_link_libraries(internal_tests PRIVATE OpenMP::OpenMP_CXX ${CMAKE_DL_LIBS})

include(GoogleTest)
foreach(program public_tests internal_tests)
  target_compile_options(${program} PRIVATE ${TILEWRIGHT_WARNINGS} -O0)
  target_link_libraries(${program} PRIVATE GTest::gtest_main)
  gtest_discover_tests(${program} DISCOVERY_MODE PRE_TEST
    PROPERTIES ENVIRONMENT "TILEWRIGHT_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/cache")
endforeach()

# A Python test also builds these against the installed package.
foreach(example softmax attention)
  add_executable(${example}_example "${PROJECT_SOURCE_DIR}/examples/cpp/${example}.cpp")
  target_compile_options(${example}_example PRIVATE ${TILEWRIGHT_WARNINGS} -O0)
  target_link_libraries(${example}_example PRIVATE tilewright)
endforeach()

file(GLOB kernels "${PROJECT_SOURCE_DIR}/examples/ascendc/*.cpp")
file(GLOB kernels_950 "${PROJECT_SOURCE_DIR}/examples/ascendc/950/*.cpp")
set_source_files_properties(${kernels_950} PROPERTIES COMPILE_DEFINITIONS "__NPU_ARCH__=3510")
add_library(kernel_examples OBJECT ${kernels} ${kernels_950})
target_compile_options(kernel_examples PRIVATE ${TILEWRIGHT_WARNINGS} -O0)
target_link_libraries(kernel_examples PRIVATE tilewright::ascendc)

# `make test-prelude` builds both for every instruction set. The second is here for the linter alone.
add_executable(prelude_check "${PROJECT_SOURCE_DIR}/tests/prelude/check.cpp")
add_executable(prelude_products EXCLUDE_FROM_ALL "${PROJECT_SOURCE_DIR}/tests/prelude/products.cpp")
foreach(program prelude_check prelude_products)
  target_compile_options(${program} PRIVATE ${TILEWRIGHT_WARNINGS} -O0 -fwrapv -ffp-contract=off -fno-strict-aliasing)
  target_include_directories(${program} PRIVATE "${PROJECT_SOURCE_DIR}")
endforeach()
add_test(NAME Prelude COMMAND prelude_check)

file(GLOB gpu_model "${PROJECT_SOURCE_DIR}/tests/gpu_model/*.cpp")
add_library(gpu_model OBJECT ${gpu_model})
target_compile_options(gpu_model PRIVATE ${TILEWRIGHT_WARNINGS} -Wno-unknown-pragmas -O0)
target_include_directories(gpu_model PRIVATE "${PROJECT_SOURCE_DIR}")

# For the linter alone. A benchmark builds it for the processor at hand.
add_library(machine_limits OBJECT EXCLUDE_FROM_ALL "${PROJECT_SOURCE_DIR}/bench/machine.cpp")
target_compile_features(machine_limits PRIVATE cxx_std_20)
target_link_libraries(machine_limits PRIVATE OpenMP::OpenMP_CXX)

# For the linter alone. Python tests build these as users do.
file(GLOB operator_sources "${operators}/*/*/*.cpp")
list(REMOVE_ITEM operator_sources "${operators}/power/op_host/power.cpp")
file(GLOB repository_sources "${PROJECT_SOURCE_DIR}/examples/repository/ops/*/*/*.cpp")
add_library(operator_examples OBJECT EXCLUDE_FROM_ALL ${operator_sources} ${repository_sources})
target_compile_definitions(operator_examples PRIVATE DTYPE_X=float)
target_link_libraries(operator_examples PRIVATE tilewright::ascendc)
target_include_directories(operator_examples PRIVATE "${operators}/axpy/op_api" "${CMAKE_CURRENT_BINARY_DIR}/api")
file(GLOB operator_kernels "${operators}/*/op_kernel/*.cpp")
set_source_files_properties(${operator_kernels} PROPERTIES
  COMPILE_DEFINITIONS "__CCE_AICORE__=220;DTYPE_X1=half;DTYPE_BASE=half;DTYPE_EXPONENT=half;DTYPE_RESULT=half"
  COMPILE_OPTIONS "-include;${operators}/power/op_host/power_tiling.h")
function(declare_api header function parameters)
  file(CONFIGURE OUTPUT "api/${header}" CONTENT "#include <aclnnop/aclnn_add.h>
decltype(aclnnAdd) ${function};
aclnnStatus ${function}GetWorkspaceSize(${parameters}, uint64_t*, aclOpExecutor**);")
endfunction()
declare_api(aclnnInner_adds.h aclnnInnerAdds "aclTensor*, double, aclTensor*")
declare_api(aclnn_power.h aclnnPower "aclTensor*, aclTensor*, aclTensor*")
add_library(saved_example OBJECT EXCLUDE_FROM_ALL "${PROJECT_SOURCE_DIR}/examples/saved/embed.cpp")
target_include_directories(saved_example PRIVATE "${PROJECT_SOURCE_DIR}" "${CMAKE_CURRENT_BINARY_DIR}/api")
file(CONFIGURE OUTPUT api/minilm.h CONTENT "#include <prelude/saved/interface.h>
enum { minilm_tensor_count = 2 };
int minilm_describe(tilewright_tensor*, int), minilm_run(const tilewright_tensor*, int);
const char* minilm_error();")
