#include "toolchain/nvrtc.h"

#include <dlfcn.h>

#include <algorithm>
#include <regex>
#include <set>
#include <sstream>

#include "base/check.h"
#include "runtime/library.h"
#include "toolchain/cache.h"
#include "toolchain/toolchain.h"

namespace tilewright::toolchain {
namespace {

namespace fs = std::filesystem;

void inline_includes(const std::string& source, const Path& folder, std::set<Path>& seen,
                     std::string& out) {
  static const std::regex kInclude(R"(#include (?:<tilewright/prelude/|")(.*)[">])");
  std::istringstream lines(source);
  for (std::string line; std::getline(lines, line);) {
    std::smatch included;
    if (!line.starts_with("#include") || !std::regex_match(line, included, kInclude)) {
      if (line != "#pragma once") out += line + '\n';
      continue;
    }
    const Path path = (folder / included.str(1)).lexically_normal();
    if (included.str(1).starts_with("cpu/") || !seen.insert(path).second) continue;
    inline_includes(read_installed(path), path.parent_path(), seen, out);
  }
}

std::vector<Path>& package_folders() {
  static std::vector<Path> folders;
  return folders;
}

runtime::OptionalLibrary find_nvrtc(int driver_version) {
  std::vector<std::string> names;
  for (const auto& [version, place] : {std::pair(13, "cu13"), std::pair(12, "cuda_nvrtc")}) {
    if (version > driver_version) continue;
    const std::string file = text("libnvrtc.so.{}", version);
    for (const Path& folder : package_folders()) {
      if (fs::exists(folder / place / "lib" / file)) names.push_back(folder / place / "lib" / file);
    }
    names.insert(names.end(), {file, "/usr/local/cuda/lib64/" + file});
  }
  const char* package = driver_version >= 13 ? "'tilewright[cuda]'" : "nvidia-cuda-nvrtc-cu12";
  return {"TILEWRIGHT_NVRTC", names,
          text("kernels for a GPU need NVRTC, from 12.4 up to the driver's CUDA {}. Run `pip "
               "install {}`",
               driver_version, package)};
}

std::string compile(const runtime::OptionalLibrary& nvrtc, const std::string& source,
                    const std::vector<const char*>& options, bool to_ptx) {
  void* program = nullptr;
  const auto read = [&](const char* measure, const char* fetch) {
    size_t bytes = 0;
    nvrtc.function<int(void*, size_t*)>(measure)(program, &bytes);
    std::string content(bytes, '\0');
    nvrtc.function<int(void*, char*)>(fetch)(program, content.data());
    return content;
  };
  int status = nvrtc.function<int(void**, const char*, const char*, int, void*, void*)>(
      "nvrtcCreateProgram")(&program, source.c_str(), "kernel.cu", 0, nullptr, nullptr);
  const std::shared_ptr<void*> owner(&program, nvrtc.function<int(void**)>("nvrtcDestroyProgram"));
  if (status == 0)
    status = nvrtc.function<int(void*, int, const char* const*)>("nvrtcCompileProgram")(
        program, count(options), options.data());
  if (status == 0 && to_ptx) return read("nvrtcGetPTXSize", "nvrtcGetPTX");
  if (status == 0) return read("nvrtcGetCUBINSize", "nvrtcGetCUBIN");
  throw CompilerError(text("NVRTC ('{}', with {}) failed: {}.\n{}", nvrtc.path(),
                           join(options, " "),
                           nvrtc.function<const char*(int)>("nvrtcGetErrorString")(status),
                           read("nvrtcGetProgramLogSize", "nvrtcGetProgramLog").c_str()));
}

/// The latest architecture that NVRTC knows and that is no later than the card's.
int nearest_known(const runtime::OptionalLibrary& nvrtc, int architecture) {
  int length = 0;
  nvrtc.function<int(int*)>("nvrtcGetNumSupportedArchs")(&length);
  std::vector<int> known(length);
  nvrtc.function<int(int*)>("nvrtcGetSupportedArchs")(known.data());
  std::erase_if(known, [&](int one) { return one > architecture; });
  if (known.empty()) {
    throw CompilerError(text("the GPU is an sm_{}, which is older than any that NVRTC ('{}') knows",
                             architecture, nvrtc.path()));
  }
  return std::ranges::max(known);
}

/// Preloads libnvrtc-builtins from beside NVRTC. NVRTC opens it by its bare name, which finds a
/// Python package's copy only if that is already loaded.
void load_builtins(const Path& nvrtc) {
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator(nvrtc.parent_path(), ignored)) {
    if (entry.path().filename().string().starts_with("libnvrtc-builtins.so."))
      dlopen(entry.path().c_str(), RTLD_NOW | RTLD_LOCAL);
  }
}

}  // namespace

std::string with_prelude(const std::string& source) {
  std::set<Path> seen;
  std::string whole;
  inline_includes(source, installation() / "include/tilewright/prelude", seen, whole);
  return whole;
}

void add_package_folder(const Path& folder) { package_folders().push_back(folder); }

std::string compile_for_gpu(const std::string& source, int architecture, int driver_version) {
  const runtime::OptionalLibrary nvrtc = find_nvrtc(driver_version);
  const int known = nearest_known(nvrtc, architecture);
  const bool to_ptx = known != architecture;
  const std::string target = text("--gpu-architecture={}_{}", to_ptx ? "compute" : "sm", known);
  // Without -default-device, NVRTC 12 treats a generic lambda as host code.
  const std::vector options{target.c_str(), "--std=c++20", "-default-device"};
  std::string binary;
  Cache(identity_of(nvrtc.path()))
      .obtain(
          text("{}\n{}", join(options, " "), source),
          [&] {
            load_builtins(nvrtc.path());
            return compile(nvrtc, source, options, to_ptx);
          },
          [&](const std::string& found) { binary = found; });
  return binary;
}

}  // namespace tilewright::toolchain
