# The other names under which published code includes our headers. Each becomes a one-line file.
set(TILEWRIGHT_ALIASES "${PROJECT_BINARY_DIR}/aliases")

function(alias_header header)
  foreach(name IN LISTS ARGN)
    file(CONFIGURE OUTPUT "${TILEWRIGHT_ALIASES}/${name}" CONTENT "#include \"${header}\"\n")
  endforeach()
endfunction()

alias_header(tikicpulib.h cpu_debug_launch.h)
alias_header(tilewright_kernel/tilings.h kernel_tiling/kernel_tiling.h kernel_tiling.h)
alias_header(kernel_operator.h
  kernel_common.h kernel_utils.h kernel_tpipe.h kernel_tpipe_impl.h kernel_type.h kernel_log.h
  kernel_tensor.h kernel_basic_intf.h kernel_vec_intf.h kernel_operator_intf.h
  kernel_operator_list_tensor_intf.h basic_api/kernel_operator_list_tensor_intf.h
  basic_api/kernel_basic_intf.h basic_api/kernel_vec_intf.h
  lib/matmul_intf.h lib/matrix/matmul/matmul.h adv_api/matmul_intf.h)
alias_header(tilewright_kernel/no_simt.h simt_api/asc_simt.h)
foreach(name IN ITEMS
    math/acos math/acosh math/asin math/asinh math/atan math/atanh math/axpy math/ceil math/clamp
    math/cos math/cosh math/erf math/erfc math/exp math/floor math/fmod math/frac math/log
    math/power math/round math/sign math/sin math/sinh math/tan math/tanh math/trunc math/xor
    activation/sigmoid index/arithprogression pad/broadcast pad/pad reduce/sum)
  alias_header(kernel_operator.h adv_api/${name}.h lib/${name}.h)
endforeach()
