#include "targets/cpu/save.h"

#include <fstream>

#include "base/check.h"
#include "base/integers.h"
#include "base/strides.h"
#include "runtime/memory.h"
#include "targets/common/source.h"
#include "targets/cpu/saved_writer.h"
#include "toolchain/toolchain.h"

namespace tilewright::cpu {
namespace {

namespace fs = std::filesystem;
using toolchain::ScratchFolder;

[[noreturn]] void refuse_path(const Path& path, std::string_view why) {
  throw UserError(text("save: cannot write '{}': {}", path.string(), why));
}

void check_destination(const Path& library, const Path& header) {
  std::error_code ignored;
  if (library == header) refuse_path(library, "that is the name of its header; end it with .so");
  if (!fs::is_directory(library.parent_path(), ignored))
    refuse_path(library, "its folder does not exist");
  for (const Path& path : {library, header}) {
    if (fs::exists(path, ignored) && !fs::is_regular_file(path, ignored))
      refuse_path(path, "it is not a file");
  }
  if (fs::exists(header, ignored) && !read_file(header).value_or("").starts_with(kSavedBanner))
    refuse_path(header, "a header of that name exists, and it is not from an earlier save");
}

std::string prefix_for(const Path& library) {
  const std::string name = sanitise(library.stem().string());
  return std::isalpha(name[0]) != 0 ? name : "kernel_" + name;
}

/// A saved kernel serves one class of calls: row-major tensors that do not overlap. So this gives
/// the examples those strides, and made-up addresses.
std::vector<TensorRef> laid_end_to_end(std::span<const TensorRef> examples) {
  std::vector<TensorRef> dense;
  std::int64_t address = runtime::kCacheLine;
  for (const TensorRef& one : examples) {
    // NOLINTNEXTLINE(*-int-to-ptr)
    dense.emplace_back(reinterpret_cast<void*>(address), one.dtype,
                       std::span(one.shape).first(one.rank));
    address += runtime::kCacheLine + (is_empty(one) ? 0 : span_of(dense.back()).length);
  }
  return dense;
}

/// Writes the constants' elements to one file, and gives each argument's offset there, or -1.
std::vector<std::int64_t> write_constants(const ir::Program& program,
                                          std::span<const TensorRef> examples, const Path& path) {
  std::ofstream file(path, std::ios::binary);
  std::vector<std::int64_t> offsets(examples.size(), -1);
  // Tied weights are one tensor under two names.
  std::map<std::pair<const void*, std::int64_t>, std::int64_t> written;
  std::int64_t end = 0;
  for (size_t i = 0; i < examples.size(); ++i) {
    if (!program.buffers[i].is_constant) continue;
    check(is_row_major(examples[i]), "a constant to save is not row-major");
    const std::int64_t bytes = is_empty(examples[i]) ? 0 : span_of(examples[i]).length;
    const auto [entry, is_new] = written.try_emplace({examples[i].data, bytes}, end);
    offsets[i] = entry->second;
    if (!is_new) continue;
    file.seekp(end).write(static_cast<const char*>(examples[i].data), bytes);
    end += round_up(bytes, runtime::kCacheLine);
  }
  file.close();
  if (!file)
    throw Error(text("save: cannot write the weights to '{}'; is the disk full?", path.string()));
  return offsets;
}

/// Assembly that embeds the file of constants. It uses the section .lrodata, which the linker puts
/// after all others, so that the constants may exceed the 2 GiB that ordinary code can reach.
std::string assembly_for_constants() {
  return text(
      ".section .lrodata,\"a\"\n.balign {}\n.globl {}\n.hidden {}\n{}:\n.incbin \"constants.bin\"\n"
      ".section .note.GNU-stack,\"\"\n",
      runtime::kCacheLine, kConstantsSymbol, kConstantsSymbol, kConstantsSymbol);
}

}  // namespace

void save(const ir::Program& program, std::span<const TensorRef> examples,
          const SaveOptions& options) {
  refuse_exchanges(program, "a saved kernel");
  const Path library = fs::absolute(options.path);
  const Path header = Path(library).replace_extension(".h");
  check_destination(library, header);
  runtime::Host host =
      options.isa.empty() ? runtime::detect_host() : runtime::host_with(options.isa);
  const auto toolchain = toolchain::Toolchain::for_emitted_code(host.compiler_flags);
  Call call;
  call.bind(program, Uses(program), laid_end_to_end(examples));
  const Scheduled scheduled(program, call, std::move(host));

  // Beside the destination, so that each finished file can take its place in one step.
  const ScratchFolder scratch(library.parent_path());
  const SavedKernel saved{program,
                          scheduled,
                          examples,
                          options,
                          prefix_for(library),
                          write_constants(program, examples, scratch.path() / "constants.bin")};
  const Path new_header = scratch.add("saved.h", write_saved_header(saved));
  const Path new_library = scratch.path() / "saved.so";
  toolchain::Source source = scheduled.source(call);
  if (source.pieces.empty()) {
    source.preamble += write_saved_tables(saved);
  } else {
    source.pieces.push_back(write_saved_tables(saved));
  }
  toolchain.link_with_runtime(toolchain.compile_to_objects(source, scratch),
                              scratch.add("constants.s", assembly_for_constants()),
                              library.filename(), new_library);

  for (const auto& [from, to] : {std::pair(new_library, library), std::pair(new_header, header)}) {
    std::error_code error;
    fs::rename(from, to, error);
    if (error) refuse_path(to, error.message());
  }
}

}  // namespace tilewright::cpu
