#include "toolchain/ascendc.h"

#include <algorithm>
#include <atomic>
#include <future>
#include <sstream>

#include "base/check.h"
#include "runtime/cores.h"
#include "toolchain/cache.h"
#include "toolchain/line_markers.h"
#include "toolchain/watching.h"

namespace tilewright::toolchain {
namespace {

constexpr const char* kBuiltInHeader = "tilewright_kernel/built_in.h";

Words operator+(Words words, const Words& more) {
  words.insert(words.end(), more.begin(), more.end());
  return words;
}

/// Calls `work` for each index, on all the cores, and returns the results.
template <class Work>
std::vector<std::string> for_each_unit(size_t units, const Work& work) {
  std::vector<std::string> results(units);
  std::atomic<size_t> next = 0;
  const auto take_turns = [&] {
    for (size_t i = next++; i < units; i = next++) results[i] = work(i);
  };
  std::vector<std::future<void>> helpers;
  for (size_t i = 1; i < std::min<size_t>(units, runtime::usable_cores()); ++i)
    helpers.push_back(std::async(std::launch::async, take_turns));
  take_turns();
  for (auto& helper : helpers) helper.get();
  return results;
}

class Build {
 public:
  explicit Build(const std::vector<Unit>& units)
      : units_(units),
        toolchain_(ascendc_flags() + Words{"-O1", "-fPIC", "-fvisibility=hidden", "-w"}) {}

  /// The cache key of these sources and of every header that they include.
  /// Finding the headers takes a compiler run, so each list of headers is cached under the contents
  /// of the files known so far. The key is final once a look-up adds no header.
  std::string cache_key() {
    const std::string command = toolchain_.identity() + join(units_, "\n", [](const Unit& unit) {
                                  return join(unit.flags + Words{unit.file}, std::string(1, '\1'));
                                });
    if (!units_[0].text.empty()) return command + units_[0].text;
    std::set<std::string> seen;
    for (std::string files =
             join(units_, "\n", [](const Unit& unit) { return unit.file.string(); });
         ;) {
      std::istringstream lines(files);
      std::string contents = command;
      for (std::string file; std::getline(lines, file);) {
        contents += text("\n{} {}", digest(read_file(file).value_or("")), file);
      }
      const std::string listed = files;
      cache_.obtain(
          "includes\n" + contents, [this] { return list_files(); },
          [&](const std::string& found) { files = found; });
      if (files == listed) return contents;
      // Stale lists could form a cycle. In that case, run the preprocessor and add its output to
      // the key.
      if (!seen.insert(listed).second) return contents + digest(join(preprocessed()));
    }
  }

  [[nodiscard]] const Cache& cache() const { return cache_; }

  std::string link(const Finish& finish) {
    const ScratchFolder scratch(cache_.folder());
    const std::vector<std::string>& sources = preprocessed();
    const Words objects = for_each_unit(units_.size(), [&](size_t i) {
      const std::string finished = finish(i, sources[i]);
      const Path source = scratch.add(text("unit{}.ii", i), finished);
      const Path object = Path(source).replace_extension(".o");
      Words arguments = Words{"-c", source} + watching_flags(finished, toolchain_.flags());
      if (std::ranges::count(units_[i].flags, kBuiltInHeader) != 0)
        arguments.emplace_back(kFindZeroDivisors);
      toolchain_.write(arguments, object, units_[i].file);
      return object.string();
    });
    return toolchain_.run(objects + Words{"-shared", "-Wl,--no-undefined"} + link_flags(),
                          scratch.path() / "built.so", units_[0].file);
  }

 private:
  const std::vector<std::string>& preprocessed() {
    if (!preprocessed_.empty()) return preprocessed_;
    const ScratchFolder scratch(cache_.folder());
    return preprocessed_ = for_each_unit(units_.size(), [&](size_t i) {
             const Unit& unit = units_[i];
             const Path file =
                 unit.text.empty()
                     ? unit.file
                     : scratch.add(text("unit{}.cpp", i),
                                   text("#line 1 \"{}\"\n{}", unit.file.string(), unit.text));
             return toolchain_.run(unit.flags + Words{"-E", "-x", "c++", file},
                                   scratch.path() / text("unit{}.ii", i), units_[i].file);
           });
  }

  std::string list_files() {
    // The compiler marks headers found through these options as system headers. They are the
    // user's, so they must still be part of the cache key.
    Words folders;
    for (const Unit& unit : units_) {
      for (const std::string& flag : unit.flags) {
        for (const std::string_view option : {"-idirafter", "-isystem"}) {
          if (flag.starts_with(option)) folders.push_back(flag.substr(option.size()));
        }
      }
    }
    std::set<std::string> files;
    for (const std::string& source : preprocessed()) files.merge(included_files(source, folders));
    return join(files, "\n");
  }

  const std::vector<Unit>& units_;
  Toolchain toolchain_;
  Cache cache_ = toolchain_.cache();
  std::vector<std::string> preprocessed_;
};

}  // namespace

Words ascendc_flags() {
  const Path include = installation() / "include";
  // The device's compiler accepts some code that g++ accepts only with -fpermissive.
  return {"-std=c++20",
          "-fno-strict-aliasing",
          "-ffp-contract=off",
          "-fwrapv",
          "-fpermissive",
          "-Wno-unknown-pragmas",
          "-Wno-narrowing",
          "-Wno-unused-command-line-argument",
          "-DASCENDC_CPU_DEBUG=1",
          "-D__CCE_KT_TEST__=1",
          "-DTILEWRIGHT_REWRITES",
          "-isystem",
          include / "tilewright/compat",
          "-isystem",
          include / "tilewright/aliases",
          "-isystem",
          include};
}

Words device_flags(const tiling::Chip& chip) {
  return {text("-D__NPU_ARCH__={}", chip.architecture),
          text("-D__CCE_AICORE__={}", chip.core_version), "-include", kBuiltInHeader};
}

Words link_flags() {
  const Path folder = installation() / "lib";
  return {"-L", folder, "-ltilewright", "-Xlinker", "-rpath", "-Xlinker", folder};
}

Module build_units(const std::vector<Unit>& units, const std::string& what, const Finish& finish,
                   const char* entry_point) {
  Build build(units);
  return {build.cache(), what + "\n" + build.cache_key(), [&] { return build.link(finish); },
          entry_point};
}

}  // namespace tilewright::toolchain
