find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(_native NB_SUPPRESS_WARNINGS NOMINSIZE arrays.cpp constants.cpp core_model.cpp eager.cpp frame.cpp language.cpp
  launcher.cpp launches.cpp libraries.cpp module.cpp npu_device.cpp operations.cpp operators.cpp ranks.cpp saved.cpp torch_threads.cpp)
target_compile_options(_native PRIVATE ${TILEWRIGHT_WARNINGS} $<$<CONFIG:Release>:-O2>)
target_include_directories(_native PRIVATE ${TILEWRIGHT_INTERNALS})
target_link_libraries(_native PRIVATE tilewright)
set_target_properties(_native PROPERTIES INSTALL_RPATH "$ORIGIN/lib" UNITY_BUILD ${TILEWRIGHT_UNITY})

nanobind_add_stub(_native_stub MODULE _native OUTPUT _native.pyi INCLUDE_PRIVATE PYTHON_PATH $<TARGET_FILE_DIR:_native> DEPENDS _native)

install(TARGETS _native LIBRARY DESTINATION .)
install(FILES "${CMAKE_CURRENT_BINARY_DIR}/_native.pyi" DESTINATION .)
