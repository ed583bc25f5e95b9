#include "aclnn/kernel_source.h"

#include "aclnn/spelling.h"
#include "aclnn/status.h"
#include "aclnn/vendor_types.h"
#include "base/check.h"

namespace tilewright::ops {
namespace {

namespace fs = std::filesystem;

/// How many folders above an operator's are searched. Three reach a repository's root from
/// experimental/math/NAME.
constexpr int kRootsAbove = 3;

/// The operator's own op_kernel folder comes first. Its neighbours' follow, since some projects
/// build all their kernels from one flat folder.
std::vector<Path> kernel_folders(const Path& folder) {
  std::vector<Path> folders{folder / "op_kernel"};
  std::error_code unreadable;
  for (const Path& sibling :
       std::set<Path>(fs::directory_iterator(folder.parent_path(), unreadable), {})) {
    if (sibling != folder) folders.push_back(sibling / "op_kernel");
  }
  return folders;
}

Path find_file(const Path& own, const Definition& definition, const tiling::Chip& chip) {
  std::error_code unreadable;
  for (const Path& kernels : kernel_folders(own)) {
    for (const std::string& stem :
         {definition.kernel_stem, definition.entry + "_apt", definition.entry}) {
      for (const Path& folder : {kernels / text("arch{}", chip.architecture / 100), kernels,
                                 kernels / definition.entry}) {
        const Path file = folder / (stem + ".cpp");
        if (fs::is_regular_file(file, unreadable)) return file;
      }
    }
  }
  throw Failure(ACLNN_ERR_INNER_FIND_KERNEL_ERROR, "{} has no kernel: there is no {}.cpp in {}",
                definition.type, definition.kernel_stem, (own / "op_kernel").string());
}

}  // namespace

Path folder_of(const Path& source) {
  Path folder = source.parent_path();
  for (int i = 0; i <= kRootsAbove; ++i, folder = folder.parent_path()) {
    if (fs::is_directory(folder / "op_kernel") || fs::is_directory(folder / "op_host"))
      return folder;
  }
  throw Failure(ACLNN_ERR_INNER_FIND_KERNEL_ERROR,
                "there is no op_host or op_kernel folder beside or above {}", source.string());
}

toolchain::Words include_flags(const Path& folder) {
  // -idirafter puts these folders after the system's and Tilewright's own, so that a file in them
  // cannot hide a standard header.
  toolchain::Words flags;
  const auto add = [&](const char* option, const Path& root) {
    std::error_code unreadable;
    if (fs::is_directory(root, unreadable)) flags.push_back(option + root.string());
  };
  for (const char* part : {"op_host", "op_kernel", "op_api", "op_host/op_api"})
    add("-idirafter", folder / part);
  Path root = folder;
  for (int i = 0; i <= kRootsAbove && root.has_relative_path(); ++i, root = root.parent_path())
    add("-idirafter", root);
  for (const Path& kernels : kernel_folders(folder)) add("-idirafter", kernels);
  return flags;
}

CoreKernel::Source kernel_source(const Definition& definition, const Origin& origin,
                                 const tiling::Chip& chip, const Row& row) {
  const Path folder = folder_of(origin.file);
  CoreKernel::Source source{
      find_file(folder, definition, chip), definition.entry, {}, origin.flags, chip};
  std::ranges::copy(include_flags(folder), std::back_inserter(source.flags));
  for (int i = 0; i < count(row); ++i) {
    std::string name =
        definition.parameters[i].tw_name + (definition.input_behind(i) ? "_ref" : "");
    for (char& letter : name)
      letter = std::isalnum(letter & 0xff) != 0 ? static_cast<char>(std::toupper(letter)) : '_';
    const VendorType* const type = find_type(row[i].tw_dtype);
    if (type == nullptr || type->in_kernels.empty()) {
      throw Failure(ACLNN_ERR_INNER_FIND_KERNEL_ERROR, "the core model has no type for {}",
                    row[i].tw_dtype);
    }
    source.flags.push_back(text("-DDTYPE_{}={}", name, type->in_kernels));
    source.flags.push_back(text("-DORIG_DTYPE_{}={}", name, row[i].tw_dtype));
    source.flags.push_back(text("-DFORMAT_{}={}", name, int{row[i].tw_format}));
  }
  return source;
}

std::vector<CoreKernel::Declaration> tiling_declarations(const std::string& type,
                                                         std::span<const TilingStruct> structs,
                                                         std::uint64_t key) {
  std::vector<CoreKernel::Declaration> declarations;
  for (const TilingStruct& one : structs) {
    for (const auto& [name, code] : one.definitions) {
      if (std::ranges::count(declarations, name, &CoreKernel::Declaration::name) == 0)
        declarations.push_back({name, code});
    }
  }
  auto own = std::ranges::find(structs, text("{}_{}", type, key), &TilingStruct::owner);
  if (own == structs.end()) own = std::ranges::find(structs, type, &TilingStruct::owner);
  if (own != structs.end()) {
    declarations.push_back(
        {own->name, text("template <class Rank> {}* tilewright_tiling_struct(Rank);", own->name)});
  }
  return declarations;
}

}  // namespace tilewright::ops
