find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(_core NB_SUPPRESS_WARNINGS NOMINSIZE arrays.cpp core_model.cpp eager.cpp launcher.cpp language.cpp
  module.cpp operations.cpp operators.cpp)
target_compile_options(_core PRIVATE ${TILEWRIGHT_WARNINGS} $<$<CONFIG:Release>:-O2>)
target_include_directories(_core PRIVATE ${TILEWRIGHT_INTERNALS})
target_link_libraries(_core PRIVATE tilewright)
set_target_properties(_core PROPERTIES INSTALL_RPATH "$ORIGIN/lib" UNITY_BUILD ${TILEWRIGHT_UNITY})

nanobind_add_stub(_core_stub MODULE _core OUTPUT _core.pyi INCLUDE_PRIVATE PYTHON_PATH $<TARGET_FILE_DIR:_core> DEPENDS _core)

install(TARGETS _core LIBRARY DESTINATION .)
install(FILES "${CMAKE_CURRENT_BINARY_DIR}/_core.pyi" DESTINATION .)
