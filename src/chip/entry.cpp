// Builds an Ascend C source, with a function that tells the loader about its entry.
#include "base/check.h"
#include "chip/kernel.h"
#include "toolchain/ascendc_source.h"

namespace tilewright {
namespace {

constexpr const char* kEntryPoint = "tilewright_describe_entry";

const toolchain::KernelEntry& choose_entry(const CoreKernel::Source& source,
                                           const std::vector<toolchain::KernelEntry>& entries) {
  const SourceLocation where{source.file, 0};
  if (source.entry.empty() && entries.size() == 1) return entries[0];
  for (const toolchain::KernelEntry& entry : entries) {
    if (("::" + entry.name).ends_with("::" + source.entry)) return entry;
  }
  const std::string names = join(entries, ", ", [](const auto& entry) { return entry.name; });
  if (entries.empty()) throw UserError(text("{} has no __global__ function", where.file));
  if (source.entry.empty())
    throw UserError(text("{} has several entries, so name one: {}", where.file, names));
  throw UserError(text("{} has no entry '{}', only {}", where.file, source.entry, names));
}

/// The body of a function template whose parameter is the tiling key. It describes the
/// instantiation of the entry that the key selects.
std::string description_by_key(const toolchain::AscendcSource& source,
                               const toolchain::KernelEntry& entry) {
  const auto declared = source.key_names.find("tilewright_key_fields");
  if (declared == source.key_names.end()) {
    throw UserError(
        text("{} is a template, and no ASCENDC_TPL_ARGS_DECL gives its arguments", entry.name));
  }
  const auto selected = source.key_names.find("tilewright_key_is_selected");
  std::string body =
      selected == source.key_names.end()
          ? ""
          : text("if constexpr (!{}({}, key)) return; else\n", selected->second, declared->second);
  // A template parameter with a default may have no field in the key. So emit a branch for each
  // number of arguments: only the branch that is taken has to compile.
  std::vector<std::string> arguments;
  for (const bool is_type : entry.template_parameters) {
    const std::string value = text("{}.argument(key, {})", declared->second, arguments.size());
    arguments.push_back(is_type ? text("typename ::TypeFromId<{}.value>::type", value) : value);
  }
  for (; !arguments.empty(); arguments.pop_back()) {
    body += text(
        "if constexpr (key * 0 + {}.count() >= {}) *entry = "
        "::tilewright::compat::entry_for(&::{}<{}>); else\n",
        declared->second, arguments.size(), entry.name, join(arguments));
  }
  return body + ";";
}

std::string description(const CoreKernel::Source& source, const toolchain::KernelEntry& entry) {
  const size_t given = source.template_arguments.size();
  if (given > entry.template_parameters.size()) {
    throw UserError(text("{} takes {}, and is given {}", entry.name,
                         count_of(count(entry.template_parameters), "template argument"), given));
  }
  std::string address = "&::" + entry.name;
  if (!entry.template_parameters.empty()) address += text("<{}>", join(source.template_arguments));
  if (entry.clashes) address = text("static_cast<void (*)({})>({})", entry.parameters, address);
  return text("*entry = ::tilewright::compat::entry_for({});", address);
}

/// The text to compile: the rewritten source, with the extra declarations inserted, followed by a
/// function that describes its entry.
std::string completed(const CoreKernel::Source& source, const std::string& preprocessed) {
  constexpr std::string_view kPlace = "The loader's declarations go here.\");";
  toolchain::AscendcSource rewritten = toolchain::rewrite_ascendc(preprocessed);
  const toolchain::KernelEntry& entry = choose_entry(source, rewritten.entries);
  const bool is_template = !entry.template_parameters.empty();
  rewritten.text.insert(rewritten.text.find(kPlace) + kPlace.size(),
                        join(source.declarations, " ", [&](const CoreKernel::Declaration& one) {
                          return rewritten.structs.contains(one.name) ? "" : one.code;
                        }));
  return rewritten.text + text(
                              "\n# 1 \"<the entry, with its template arguments>\"\n"
                              "template <unsigned long long key> void "
                              "tilewright_describe(::tilewright::npu::Entry* entry) {\n{}\n}\n"
                              "extern \"C\" __attribute__((visibility(\"default\"))) const char* "
                              "{}(::tilewright::npu::Entry* entry) {\n"
                              "  tilewright_describe<{}ULL>(entry);\n  entry->is_template = {};\n  "
                              "return \"{}\";\n}\n",
                              is_template && source.key ? description_by_key(rewritten, entry)
                                                        : description(source, entry),
                              kEntryPoint, source.key.value_or(0), int{is_template}, entry.name);
}

}  // namespace

toolchain::Module CoreKernel::build(const Source& source) {
  if (source.text.empty() && !std::filesystem::is_regular_file(source.file)) {
    throw UserError(text("there is no file '{}'", source.file.string()));
  }
  toolchain::Words flags = source.flags;
  std::erase(flags, toolchain::kNoAutomaticOrder);
  for (const std::string& flag : toolchain::device_flags(source.chip)) flags.push_back(flag);
  flags.insert(flags.end(), {"-include", "tilewright_kernel/entry.h"});
  return toolchain::build_units(
      {{source.text.empty() ? std::filesystem::absolute(source.file) : source.file, flags,
        source.text}},
      text("entry {}<{}> {} {}", source.entry, join(source.template_arguments),
           source.key ? to_text(*source.key) : "",
           join(source.declarations, " ", [](const auto& one) { return one.code; })),
      [&](size_t, const std::string& preprocessed) { return completed(source, preprocessed); },
      kEntryPoint);
}

}  // namespace tilewright
