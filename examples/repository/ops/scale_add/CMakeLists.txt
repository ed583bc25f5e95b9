add_all_modules_sources(OPTYPE scale_add ACLNNTYPE aclnn)
