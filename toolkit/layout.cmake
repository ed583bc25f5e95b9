# Installs a folder that is laid out like the vendor's toolkit, for builds that look for one, and the C++ half
# of the `torch_npu` package. Each header in it only includes one of ours, by a relative path.
set(TILEWRIGHT_TOOLKIT "${PROJECT_BINARY_DIR}/toolkit")

# Writes a file for each further argument, which is a path within the toolkit. Its text is
# `pattern`, with @path@ replaced by the relative path to `target`, which is a path within the
# installation.
function(forward_file pattern target)
  foreach(name IN LISTS ARGN)
    cmake_path(GET name PARENT_PATH folder)
    file(RELATIVE_PATH path "/toolkit/${folder}" "/${target}")
    string(REPLACE "@path@" "${path}" content "${pattern}")
    file(CONFIGURE OUTPUT "${TILEWRIGHT_TOOLKIT}/${name}" CONTENT "${content}\n" @ONLY)
  endforeach()
endfunction()
function(forward_header header)
  forward_file("#include \"@path@\"" include/tilewright/${header} ${ARGN})
endfunction()

file(GLOB runtime_headers RELATIVE "${PROJECT_SOURCE_DIR}/compat" compat/acl/*.h compat/aclnn/*.h compat/aclnnop/*.h
  compat/graph/c_types.h compat/tilewright_torch/*.h)
foreach(root IN ITEMS include torch_npu/include torch_npu/include/third_party/acl/inc)
  foreach(header IN LISTS runtime_headers)
    forward_header(compat/${header} ${root}/${header})
  endforeach()
  foreach(header IN ITEMS dtype.h npu/harness.h npu/operands.h)
    forward_header(${header} ${root}/tilewright/${header})
  endforeach()
endforeach()

foreach(name IN ITEMS
    aten/NPUNativeFunctions aten/mirror/NPUMemoryOverlap core/npu/DeviceUtils core/npu/NPUException core/npu/NPUFormat
    core/npu/NPUFunctions core/npu/NPUGuard core/npu/NPUMacros core/npu/NPUStream framework/OpCommand
    framework/interface/EnvVariables framework/utils/CalcuOpUtil framework/utils/OpAdapter framework/utils/OpPreparation)
  forward_header(compat/tilewright_torch/plugin.h torch_npu/include/torch_npu/csrc/${name}.h)
endforeach()
forward_header(compat/tilewright_torch/exec_npu_cmd.h torch_npu/include/npu_cpp_extension.h
  torch_npu/include/third_party/op-plugin/op_plugin/include/npu_cpp_extension.h)

# A linker reads a text file in a library's place as a script.
forward_file("INPUT(@path@)" lib/libtilewright.so torch_npu/lib/libtorch_npu.so
  lib64/libascendcl.so lib64/libnnopbase.so lib64/libopapi.so lib64/libruntime.so)
forward_file("include(\"\${CMAKE_CURRENT_LIST_DIR}/@path@\")" lib/cmake/tilewright/ascendc.cmake
  tools/tikcpp/ascendc_kernel_cmake/ascendc.cmake compiler/tikcpp/ascendc_kernel_cmake/ascendc.cmake)

install(DIRECTORY "${TILEWRIGHT_TOOLKIT}" DESTINATION .)
install(PROGRAMS toolkit/bisheng DESTINATION toolkit/bin)
install(FILES toolkit/ascendc.cmake DESTINATION lib/cmake/tilewright)
install(DIRECTORY torch_device DESTINATION share)
