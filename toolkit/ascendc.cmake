# ascendc_library(TARGET STATIC|SHARED SOURCES...) builds kernels into a library. For each kernel NAME, the targets that
# link to it can include aclrtlaunch_NAME.h and call ACLRT_LAUNCH_KERNEL(NAME)(blocks, stream, arguments...).
# SOC_VERSION names the chip. Set TILEWRIGHT_COMMAND if `tilewright` is not on the PATH.
include_guard(GLOBAL)

get_filename_component(tilewright_root "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
set_property(GLOBAL PROPERTY tilewright_root "${tilewright_root}")
find_program(TILEWRIGHT_COMMAND tilewright HINTS "${tilewright_root}/../../../../bin" REQUIRED)

function(ascendc_library target kind)
  if(NOT kind MATCHES "^(STATIC|SHARED)$")
    message(FATAL_ERROR "ascendc_library takes STATIC or SHARED after the target's name, not '${kind}'")
  endif()
  get_property(root GLOBAL PROPERTY tilewright_root)
  set(headers "${CMAKE_BINARY_DIR}/include/${target}")
  set(folder "${CMAKE_CURRENT_BINARY_DIR}/${target}.kernels")
  file(MAKE_DIRECTORY "${headers}" "${folder}")
  set(flags "$<TARGET_GENEX_EVAL:${target},$<TARGET_PROPERTY:${target},ASCENDC_FLAGS>>")
  set(objects "")
  foreach(source IN LISTS ARGN)
    get_filename_component(source "${source}" ABSOLUTE)
    list(LENGTH objects number)
    set(object "${folder}/${number}.o")
    add_custom_command(OUTPUT "${object}" DEPENDS "${source}" DEPFILE "${folder}/${number}.d"
      COMMAND "${TILEWRIGHT_COMMAND}" cc --as-device "$<$<BOOL:${SOC_VERSION}>:--chip=${SOC_VERSION}>"
        --launchers "${headers}" -O1 -fPIC "$<$<CONFIG:Debug>:-g>" "${flags}" -MD -c "${source}" -o "${object}"
      COMMENT "Building kernels in ${source}" COMMAND_EXPAND_LISTS VERBATIM)
    list(APPEND objects "${object}")
  endforeach()
  add_library(${target} ${kind} ${objects})
  set_target_properties(${target} PROPERTIES LINKER_LANGUAGE CXX)
  target_include_directories(${target} INTERFACE "${headers}" "${root}/toolkit/include")
  target_link_directories(${target} INTERFACE "${root}/toolkit/lib64")
  target_link_libraries(${target} PUBLIC "${root}/lib/libtilewright.so")
  target_compile_features(${target} INTERFACE cxx_std_17)
endfunction()

# Appends the further arguments to the flags of the target's kernels, each with `prefix` (such as
# -I) unless it already is a flag.
function(tilewright_add_kernel_flags target prefix)
  list(REMOVE_ITEM ARGN PRIVATE PUBLIC INTERFACE)
  foreach(word IN LISTS ARGN)
    if(prefix STREQUAL "-I" AND NOT word MATCHES "^\\$<")
      get_filename_component(word "${word}" ABSOLUTE)
    endif()
    if(word MATCHES "^(-|\\$<.*:-D)")
      set_property(TARGET ${target} APPEND PROPERTY ASCENDC_FLAGS "${word}")
    else()
      set_property(TARGET ${target} APPEND PROPERTY ASCENDC_FLAGS "$<$<BOOL:${word}>:${prefix}${word}>")
    endif()
  endforeach()
endfunction()

function(ascendc_include_directories target)
  tilewright_add_kernel_flags(${target} -I ${ARGN})
endfunction()
function(ascendc_compile_definitions target)
  tilewright_add_kernel_flags(${target} -D ${ARGN})
endfunction()
function(ascendc_compile_options target)
  tilewright_add_kernel_flags(${target} "" ${ARGN})
endfunction()
