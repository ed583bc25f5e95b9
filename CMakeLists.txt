cmake_minimum_required(VERSION 3.24)
project(tilewright VERSION 0.2.0 LANGUAGES CXX)

option(TILEWRIGHT_PYTHON "Build the Python extension" OFF)
option(TILEWRIGHT_TESTS "Build the C++ tests" OFF)
option(TILEWRIGHT_WERROR "Treat warnings as errors" OFF)
option(TILEWRIGHT_UNITY "Compile each folder as one unit, which is much quicker" ON)
option(TILEWRIGHT_SANITIZE "Build with ASan and UBSan" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

# g++ 12 imagines overlaps in the inlined code of std::string.
set(TILEWRIGHT_WARNINGS -Wall -Wextra $<$<CXX_COMPILER_ID:GNU>:-Wno-restrict> $<$<BOOL:${TILEWRIGHT_WERROR}>:-Werror>)

if(TILEWRIGHT_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all)
  add_link_options(-fsanitize=address,undefined)
endif()

find_package(OpenMP REQUIRED COMPONENTS CXX)
list(GET OpenMP_CXX_LIB_NAMES 0 openmp_library)

# The headers that are not public, for the library, its bindings and its tests.
set(TILEWRIGHT_INTERNALS "${PROJECT_SOURCE_DIR}/src" "${PROJECT_SOURCE_DIR}" "${PROJECT_SOURCE_DIR}/compat")

add_library(tilewright SHARED)
add_library(tilewright::tilewright ALIAS tilewright)
target_compile_features(tilewright PUBLIC cxx_std_20)
target_include_directories(tilewright PUBLIC
  "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>"
  "$<INSTALL_INTERFACE:include>")
target_link_libraries(tilewright PRIVATE OpenMP::OpenMP_CXX ${CMAKE_DL_LIBS})
# Calls within the library are direct. A warm call makes dozens of them.
target_link_options(tilewright PRIVATE LINKER:-Bsymbolic-functions
  "LINKER:--version-script=${PROJECT_SOURCE_DIR}/src/base/visibility.map")

# What tw.save links into each file that it writes.
add_library(tilewright_saved STATIC)
add_dependencies(tilewright tilewright_saved)

# Compiles some sources into the libraries listed in `owners`. Symbols are hidden, except as
# src/base/visibility.h says.
function(add_part name owners)
  add_library(${name} OBJECT ${ARGN})
  target_compile_options(${name} PRIVATE ${TILEWRIGHT_WARNINGS} $<$<CONFIG:Release>:-O2> -fno-semantic-interposition)
  target_compile_definitions(${name} PRIVATE TILEWRIGHT_VERSION="${PROJECT_VERSION}"
    TILEWRIGHT_OPENMP_LIBRARY="-l${openmp_library}")
  target_include_directories(${name} PRIVATE include ${TILEWRIGHT_INTERNALS})
  target_link_libraries(${name} PRIVATE OpenMP::OpenMP_CXX)
  set_target_properties(${name} PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden
    VISIBILITY_INLINES_HIDDEN ON UNITY_BUILD ${TILEWRIGHT_UNITY} UNITY_BUILD_MODE GROUP)
  foreach(owner IN LISTS owners)
    target_sources(${owner} PRIVATE $<TARGET_OBJECTS:${name}>)
  endforeach()
endfunction()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.cpp)
foreach(source IN LISTS sources)
  cmake_path(GET source PARENT_PATH folder)
  cmake_path(GET folder FILENAME part)
  set_source_files_properties("${source}" PROPERTIES UNITY_GROUP ${part})
endforeach()
file(GLOB aclnn_sources src/aclnn/*.cpp)
file(GLOB runtime_sources src/base/*.cpp src/tiling/*.cpp src/runtime/*.cpp)
file(GLOB saved_sources src/saved/*.cpp)
list(REMOVE_ITEM sources ${aclnn_sources} ${runtime_sources} ${saved_sources})
add_part(main_code tilewright ${sources})
add_part(aclnn_code tilewright ${aclnn_sources})
add_part(runtime_code "tilewright;tilewright_saved" ${runtime_sources})
add_part(saved_code tilewright_saved ${saved_sources})
target_compile_options(runtime_code PRIVATE -ffunction-sections)
target_compile_options(aclnn_code PRIVATE -include aclnn/exported.h)

# The core model's loops and the matrix products are made of the prelude, so they need its flags, and a
# build for each instruction set. Renaming its namespace keeps the linker from mixing those.
set_source_files_properties(src/chip/instructions/lanes.cpp src/runtime/products.cpp PROPERTIES
  COMPILE_OPTIONS "-fwrapv;-ffp-contract=off;-fno-strict-aliasing;-fno-math-errno;-Wno-psabi")
if(TILEWRIGHT_SANITIZE)
  # Instrumenting the fully inlined tiles takes the compiler over five minutes for each set.
  set_property(SOURCE src/runtime/products.cpp APPEND PROPERTY COMPILE_OPTIONS -O0 -Dalways_inline=unused)
endif()
function(build_for set flags)
  add_part(${set}_code "tilewright;tilewright_saved" ${ARGN})
  target_compile_options(${set}_code PRIVATE -O2 ${flags})
  target_compile_definitions(${set}_code PRIVATE
    TW_LOOPS=kAvx2Loops TW_PRODUCTS=tilewright_${set}_products prelude=prelude_${set})
endfunction()
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  build_for(avx2 "-mavx2;-mfma;-mf16c" src/chip/instructions/lanes.cpp src/runtime/products.cpp)
  build_for(avx512 "-mavx512bw;-mavx512dq;-mavx512vl;-mfma;-mbmi2" src/runtime/products.cpp)
endif()

# What Ascend C kernels and their host programs link to. src/toolchain/ascendc.cpp has the same flags.
include(compat/aliases.cmake)
add_library(ascendc INTERFACE)
add_library(tilewright::ascendc ALIAS ascendc)
target_link_libraries(ascendc INTERFACE tilewright)
target_include_directories(ascendc SYSTEM INTERFACE
  "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/compat;${TILEWRIGHT_ALIASES}>"
  "$<INSTALL_INTERFACE:include/tilewright/compat>" "$<INSTALL_INTERFACE:include/tilewright/aliases>")
target_compile_options(ascendc INTERFACE
  -fno-strict-aliasing -ffp-contract=off -fwrapv $<$<CXX_COMPILER_ID:GNU>:-fpermissive> -Wno-unknown-pragmas -Wno-narrowing)
target_compile_definitions(ascendc INTERFACE ASCENDC_CPU_DEBUG=1 __CCE_KT_TEST__=1)

# The library finds headers in ../include/tilewright, in the build tree as when installed.
set_target_properties(tilewright tilewright_saved PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib" ARCHIVE_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")
file(GLOB headers include/tilewright/* prelude compat)
foreach(path IN LISTS headers)
  cmake_path(GET path FILENAME name)
  file(CREATE_LINK "${path}" "${PROJECT_BINARY_DIR}/include/tilewright/${name}" SYMBOLIC)
endforeach()

install(TARGETS tilewright ascendc EXPORT tilewright LIBRARY DESTINATION lib)
install(TARGETS tilewright_saved ARCHIVE DESTINATION lib)
install(DIRECTORY include/tilewright/ prelude compat DESTINATION include/tilewright FILES_MATCHING PATTERN "*.h")
install(DIRECTORY "${TILEWRIGHT_ALIASES}" DESTINATION include/tilewright)
install(EXPORT tilewright NAMESPACE tilewright:: FILE tilewrightConfig.cmake DESTINATION lib/cmake/tilewright)
include(CMakePackageConfigHelpers)
write_basic_package_version_file(tilewrightConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES "${PROJECT_BINARY_DIR}/tilewrightConfigVersion.cmake" DESTINATION lib/cmake/tilewright)

if(TILEWRIGHT_PYTHON)
  include(toolkit/layout.cmake)
  add_subdirectory(python/bindings)
endif()
if(TILEWRIGHT_TESTS)
  enable_testing()
  add_subdirectory(tests/cpp)
endif()
