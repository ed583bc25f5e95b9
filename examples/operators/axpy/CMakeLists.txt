# Callers reach it through aclnnAdd.
add_all_modules_sources(OPTYPE axpy ACLNNTYPE aclnn_exclude)
