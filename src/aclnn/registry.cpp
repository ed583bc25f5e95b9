#include "aclnn/registry.h"

#include <sstream>

#include "aclnn/operator.h"
#include "chip/harness.h"
#include "toolchain/ascendc.h"

namespace tilewright::ops {
namespace {

constexpr const char* kMarker = "tilewright_host_library";

thread_local Library* loading = nullptr;

}  // namespace

tiling::Chip chip_for(const Registration& registration) {
  if (!registration.origin.chip.empty()) return tiling::find_chip(registration.origin.chip);
  if (!npu::chosen_chip().empty()) return npu::host_chip();
  std::optional<tiling::Chip> best;
  for (const auto& [name, config] : registration.definition->tw_core.tw_configs) {
    const auto chip = tiling::known_chip(name);
    if (chip && (!best || chip->name == tiling::kDefaultChip)) best = chip;
  }
  return best.value_or(npu::host_chip());
}

Library& Library::of_program() {
  static Library& only = *new Library;  // Never destroyed: a program may use it as it exits.
  return only;
}

Library& Library::current() { return loading != nullptr ? *loading : of_program(); }

Library& Library::load(const std::vector<Path>& sources, const toolchain::Words& flags) {
  std::vector<toolchain::Unit> units;
  for (const Path& source : sources) units.push_back({source, flags});
  const auto mark = [](size_t unit, const std::string& preprocessed) {
    if (unit > 0) return preprocessed;
    return text("{}\nextern \"C\" __attribute__((visibility(\"default\"))) void {}() {\n}\n",
                preprocessed, kMarker);
  };
  auto library = std::make_unique<Library>();
  const std::unique_ptr<Library, void (*)(Library*)> scope(loading = library.get(),
                                                           [](Library*) { loading = nullptr; });
  library->module_ = toolchain::build_units(units, "host", mark, kMarker);
  return *library.release();
}

Registration& Library::entry(std::string_view type) {
  const auto found = std::ranges::find(registrations, type, &Registration::type);
  return found != registrations.end() ? *found
                                      : registrations.emplace_back(Registration{std::string(type)});
}

std::vector<TilingStruct> Library::structs_near(const Registration& own) const {
  // A kernel sees its folder's structs. Those of other folders could clash with its own names.
  std::vector<TilingStruct> near = tiling_structs;
  for (const Registration& other : registrations) {
    if (!other.definition || other.origin.file.parent_path() == own.origin.file.parent_path())
      continue;
    std::erase_if(near, [&](const TilingStruct& one) { return one.owner == other.type; });
  }
  return near;
}

Operator* Library::find(std::string_view type) {
  const auto found = std::ranges::find(registrations, type, &Registration::type);
  if (found == registrations.end() || !found->definition) return nullptr;
  const std::scoped_lock lock(mutex_);
  if (!found->made) found->made = std::make_shared<Operator>(*found, structs_near(*found));
  return found->made.get();
}

std::vector<std::string> Library::types() const {
  std::vector<std::string> defined;
  for (const Registration& one : registrations) {
    if (one.definition) defined.push_back(one.type);
  }
  return defined;
}

Callbacks& callbacks_of(const char* type) { return Library::current().entry(type).callbacks; }

bool add_definition(const ::ops::OpDef& definition, const char* file, const char* build) {
  Registration& entry = Library::current().entry(definition.tw_type);
  entry.definition = definition;
  std::istringstream lines(build);
  std::string folder;
  std::getline(lines, folder);
  entry.origin = {std::filesystem::absolute(Path(folder) / file).lexically_normal(), "", {}};
  std::getline(lines, entry.origin.chip);
  for (std::string flag; std::getline(lines, flag);) entry.origin.flags.push_back(flag);

  Callbacks& callbacks = entry.callbacks;
  if (definition.tw_core.tw_tiling != nullptr) callbacks.tiling = definition.tw_core.tw_tiling;
  if (definition.tw_infer_shape != nullptr) callbacks.infer_shape = definition.tw_infer_shape;
  if (definition.tw_infer_dtype != nullptr) callbacks.infer_dtype = definition.tw_infer_dtype;
  return true;
}

}  // namespace tilewright::ops
