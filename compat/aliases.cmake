# The other names under which published code includes our headers. Each becomes a one-line file.
set(TILEWRIGHT_ALIASES "${PROJECT_BINARY_DIR}/include/tilewright/aliases")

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
  basic_api/kernel_basic_intf.h basic_api/kernel_vec_intf.h)
alias_header(tilewright_kernel/matmul.h
  lib/matmul_intf.h lib/matmul/matmul_intf.h lib/matmul/matmul.h lib/matrix/matmul/matmul.h
  adv_api/matmul_intf.h adv_api/matmul/matmul_intf.h adv_api/matmul/matmul.h)
foreach(name IN ITEMS asc_simt common_functions device_functions device_types device_atomic_functions
    device_sync_functions device_warp_functions math_functions math_constants vector_functions asc_fp16 asc_bf16 asc_fp8)
  alias_header(tilewright_950/thread_library.h simt_api/${name}.h)
endforeach()
foreach(name IN ITEMS
    math/acos math/acosh math/asin math/asinh math/atan math/atanh math/axpy math/ceil math/clamp
    math/cos math/cosh math/erf math/erfc math/exp math/floor math/fmod math/frac math/log
    math/power math/round math/sign math/sin math/sinh math/tan math/tanh math/trunc math/xor
    activation/sigmoid activation/gelu activation/geglu activation/reglu activation/silu activation/swiglu
    activation/swish activation/softmax activation/simplesoftmax activation/softmaxflash
    activation/softmaxflashv2 activation/softmaxgrad activation/logsoftmax math/cumsum
    normalization/layernorm normalization/rmsnorm quantization/ascend_quant quantization/ascend_dequant
    quantization/ascend_antiquant select/selectwithbytesmask sort/sort sort/topk
    index/arithprogression pad/broadcast pad/pad reduce/mean reduce/reduce reduce/sum)
  alias_header(kernel_operator.h adv_api/${name}.h lib/${name}.h)
endforeach()

# Host code.
alias_header(graph/types.h graph/utils/type_utils.h graph/ge_error_codes.h graph/error_codes.h
  graph/ascend_string.h)
alias_header(register/op_def_registry.h register/op_def.h register/op_def_factory.h)
alias_header(tiling/tiling_api.h lib/matmul/matmul_tiling.h lib/matmul/bmm_tiling.h
  adv_api/matmul/matmul_tiling.h adv_api/matmul/bmm_tiling.h)
alias_header(register/op_impl_registry.h register/register.h)
foreach(name IN ITEMS shape storage_shape tensor compute_node_info runtime_attrs continuous_vector
    tiling_data tiling_context tiling_parse_context infer_shape_context infer_datatype_context
    infer_shape_range_context extended_kernel_context)
  alias_header(tilewright_host/contexts.h exe_graph/runtime/${name}.h)
endforeach()
alias_header(tiling/platform/platform_ascendc.h platform/platform_ascendc.h platform_ascendc.h
  platform/platform_info.h platform/platform_infos_def.h)
alias_header(ascendc/host_api/tiling/template_argument.h tiling/template_argument.h template_argument.h)

# A header under op_common/ is also found with its leading folders dropped.
function(alias_common header)
  foreach(name IN LISTS ARGN)
    set(name op_common/${name})
    while(TRUE)
      if(NOT EXISTS "${PROJECT_SOURCE_DIR}/compat/${name}")
        alias_header(${header} ${name})
      endif()
      if(NOT name MATCHES "^(op_common|op_host)/(.*)")
        break()
      endif()
      set(name ${CMAKE_MATCH_2})
    endwhile()
  endforeach()
endfunction()

alias_common(log/log.h log/log.h)
alias_common(util/math_util.h op_host/util/math_util.h op_kernel/math_util.h)
alias_common(util/platform_util.h op_host/util/platform_util.h)
alias_common(op_host/tiling_base_util.h op_host/tiling_base_util.h op_host/tiling_util.h)
alias_common(op_host/tiling_base_class.h op_host/tiling_base_class.h op_host/tiling_base.h
  op_host/math_tiling_templates_registry.h op_host/tiling_templates_registry.h)
alias_common(tilewright_host/inference.h op_host/infershape_elewise_util.h
  op_host/infershape_broadcast_util.h op_host/infershape_reduce_util.h op_host/util/shape_util.h
  op_host/util/const_util.h)
alias_common(tilewright_dag/graph.h atvoss/util/dag.h atvoss/util/vec.h atvoss/util/placeholder.h
  atvoss/util/elems.h)
alias_common(tilewright_dag/tiling_data.h atvoss/elewise/elewise_base_struct.h
  atvoss/broadcast/broadcast_base_struct.h)
alias_common(tilewright_dag/tiling.h atvoss/elewise/elewise_tiling.h
  atvoss/broadcast/broadcast_tiling.h tiling/broadcast/broadcast_tiling.h)
alias_common(tilewright_dag/schedulers.h atvoss/elewise/elewise_sch.h atvoss/elewise/elewise_sch_16b.h
  atvoss/elewise/elewise_sch_with_scalar.h atvoss/broadcast/broadcast_sch.h)

# API code.
alias_header(aclnn/acl_meta.h aclnn/aclnn_base.h aclnn_util.h aclnnop/aclnn_util.h opdev/op_errno.h)
foreach(name IN ITEMS op_dfx op_arg_def op_def aicpu/aicpu_task shape_utils data_type_utils
    format_utils tensor_view_utils fp16_t bfloat16)
  alias_header(opdev/make_op_executor.h opdev/${name}.h)
endforeach()
alias_header(aclnn_kernels/contiguous.h aclnn_kernels/cast.h aclnn_kernels/reshape.h)
alias_header(aclnn_kernels/arithmetic.h level0/add.h level0/mul.h level0/pow.h level0/axpy.h)
