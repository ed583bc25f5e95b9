# The public name aclnnAdds belongs to another function.
add_all_modules_sources(OPTYPE adds ACLNNTYPE aclnn_inner)
