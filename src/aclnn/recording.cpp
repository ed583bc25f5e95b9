#include "aclnn/recording.h"

#include <unistd.h>

#include <cmath>

#include "aclnn/kernel_source.h"
#include "aclnn/status.h"
#include "aclnn/vendor_types.h"
#include "base/check.h"
#include "runtime/settings.h"

namespace tilewright::ops {
namespace {

constexpr int kRecordingVersion = 1;

std::string to_json(std::monostate /*absent*/) { return "null"; }
std::string to_json(std::int64_t number) { return to_text(number); }
std::string to_json(const std::string& words) { return json_string(words); }
std::string to_json(double number) {
  if (std::isfinite(number)) return to_text(number);
  return std::isnan(number) ? "NaN" : number > 0 ? "Infinity" : "-Infinity";
}
template <class T>
std::string to_json(const std::vector<T>& list) {
  return "[" + join(list, ", ", [](const T& one) { return to_json(one); }) + "]";
}

/// The files of a recording. Tensors that are the same memory share one.
class TensorFiles {
 public:
  std::string describe(const gert::Tensor& tensor) {
    const std::string_view bytes(static_cast<const char*>(tensor.tw_data), tensor.GetSize());
    auto same = std::ranges::find_if(contents, [&](std::string_view other) {
      return other.data() == bytes.data() && other.size() == bytes.size();
    });
    if (same == contents.end()) same = contents.insert(same, bytes);
    return "{" +
           text(R"("dtype": "{}", "shape": [{}], "file": "{}.bin")",
                find_type(tensor.tw_dtype)->name, join(tensor.GetStorageShape()),
                same - contents.begin()) +
           "}";
  }

  std::vector<std::string_view> contents;
};

}  // namespace

std::optional<Path> record_if_asked(const Definition& definition, const Origin& origin,
                                    const tiling::Chip& chip, const Invocation& invocation) {
  namespace fs = std::filesystem;
  const std::string setting = runtime::setting("TILEWRIGHT_RECORD");
  if (setting.empty()) return std::nullopt;
  TensorFiles files;
  const std::string tensors = join(invocation.tensors, ",\n  ", [&](const auto& some) {
    return "[" + join(some, ", ", [&](const auto& one) { return files.describe(one); }) + "]";
  });
  const std::string attributes = join(invocation.attributes, ", ", [](const Attribute& one) {
    return std::visit([](const auto& value) { return to_json(value); }, one);
  });
  const std::string description =
      "{\n" +
      text(
          " \"version\": {},\n \"type\": {},\n \"folder\": {},\n \"chip\": {},\n \"flags\": {},\n"
          " \"attributes\": [{}],\n \"tensors\": [\n  {}\n ]\n",
          kRecordingVersion, json_string(definition.type),
          json_string(folder_of(origin.file).string()), json_string(chip.name),
          to_json(origin.flags), attributes, tensors) +
      "}\n";
  const std::string name =
      toolchain::digest(description + join(files.contents, "", toolchain::digest));
  Path folder = fs::absolute(setting) / text("{}-{}", definition.type, name);
  if (fs::exists(folder)) return folder;

  // Write under a hidden name and then rename, so that no reader sees half a recording.
  const Path partial = folder.parent_path() / text(".{}.{}", name, gettid());
  std::error_code error;
  fs::create_directories(partial, error);
  bool is_whole = write_file(partial / "launch.json", description);
  for (size_t i = 0; i < files.contents.size() && is_whole; ++i)
    is_whole = write_file(partial / text("{}.bin", i), files.contents[i]);
  if (is_whole) fs::rename(partial, folder, error);
  fs::remove_all(partial, error);
  if (fs::exists(folder)) return folder;
  throw Failure(ACLNN_ERR_INNER, "TILEWRIGHT_RECORD names '{}', which cannot be written", setting);
}

}  // namespace tilewright::ops
