// Loads a file that `tw.save` wrote, and calls it through its C interface.
#include <dlfcn.h>
#include <link.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <fstream>

#include "arrays.h"
#include "base/check.h"
#include "base/dtypes.h"
#include "base/strides.h"
#include "bindings.h"
#include "frame.h"
#include "prelude/saved/interface.h"
#include "targets/cpu/launch.h"
#include "torch_threads.h"

namespace tilewright::python {
namespace {

[[noreturn]] void refuse_file(const Path& path, std::string_view why) {
  throw UserError(text("load: '{}' {}", path.string(), why));
}

/// The system's loader crashes on a file that was cut short, as by an unfinished download.
void check_whole(const Path& path) {
  std::ifstream file(path, std::ios::binary);
  ElfW(Ehdr) header{};
  if (!file.read(reinterpret_cast<char*>(&header), sizeof header) ||
      std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
    refuse_file(path, "is not a shared object, so it is not a saved kernel");
  // The linker puts the table of sections last.
  if (header.e_shoff + std::uint64_t{header.e_shnum} * header.e_shentsize >
      std::filesystem::file_size(path))
    refuse_file(path, "is cut short");
}

class SavedKernel {
 public:
  /// `alias` is a link to the file, under a name that has never been loaded. Given a name that it
  /// has seen, `dlopen` returns the library it loaded then, even if a later save replaced the file.
  SavedKernel(const Path& path, const Path& alias) {
    check_whole(path);
    void* const library = dlopen(alias.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (library == nullptr)
      refuse_file(path, text("cannot be loaded: {}", dlerror()));  // NOLINT(concurrency-mt-unsafe)
    interface_ = static_cast<const tilewright_interface*>(dlsym(library, "tilewright_saved"));
    if (interface_ == nullptr) refuse_file(path, "is a shared object, but not a saved kernel");
    if (interface_->version != TILEWRIGHT_SAVED_VERSION) {
      refuse_file(
          path, text("has format version {}, and this Tilewright reads only version {}; upgrade it",
                     interface_->version, TILEWRIGHT_SAVED_VERSION));
    }
    check_status(interface_->check_cpu());
  }
  SavedKernel(const SavedKernel&) = delete;
  SavedKernel& operator=(const SavedKernel&) = delete;
  ~SavedKernel() { interface_->release(); }

  [[nodiscard]] std::string nesting() const { return interface_->nesting; }

  /// The name of each tensor that a caller passes, and whether it is written.
  [[nodiscard]] std::vector<std::pair<std::string, bool>> inputs() const {
    std::vector<std::pair<std::string, bool>> found;
    for (const tilewright_parameter& one : parameters()) {
      if (one.role != TILEWRIGHT_RESULT)
        found.emplace_back(one.name, one.role == TILEWRIGHT_WRITTEN);
    }
    return found;
  }

  /// The dtype and shape of each result for these inputs.
  [[nodiscard]] std::vector<std::pair<DType, std::vector<std::int64_t>>> describe(
      const nb::args& inputs) const {
    Frame frame(inputs.size());
    std::vector<tilewright_tensor> tensors = read(inputs, frame);
    tensors.resize(parameters().size());
    check_status(interface_->describe(tensors.data(), count(tensors)));
    std::vector<std::pair<DType, std::vector<std::int64_t>>> results;
    for (const tilewright_tensor& one : std::span(tensors).subspan(inputs.size()))
      results.emplace_back(static_cast<DType>(one.dtype),
                           std::vector(one.shape, one.shape + one.rank));
    return results;
  }

  void run(const nb::args& arrays) const {
    follow_torch_threads();
    Frame frame(arrays.size());
    const std::vector<tilewright_tensor> tensors = read(arrays, frame);
    for (size_t i = 0; i < tensors.size(); ++i) {
      if (parameters()[i].role == TILEWRIGHT_WRITTEN) note_writes({&frame.arrays[i], 1});
    }
    int status = 0;
    {
      const nb::gil_scoped_release released;
      status = interface_->run(tensors.data(), count(tensors));
    }
    check_status(status);
  }

 private:
  [[nodiscard]] std::span<const tilewright_parameter> parameters() const {
    return {interface_->parameters, static_cast<size_t>(interface_->parameter_count)};
  }

  std::vector<tilewright_tensor> read(const nb::args& arrays, Frame& frame) const {
    if (arrays.size() > parameters().size()) throw UserError("there are too many tensors");
    std::vector<tilewright_tensor> tensors;
    for (const nb::handle array : arrays) {
      const tilewright_parameter& parameter = parameters()[tensors.size()];
      try {
        frame.add_tensor(array);
        const TensorRef& given = frame.tensors.back();
        if (frame.is_on_gpu()) throw UserError("is on a GPU, but a saved kernel runs on the CPU");
        if (!is_row_major(given)) throw UserError("must be contiguous");
        if (parameter.role != TILEWRIGHT_READ && !given.writable)
          throw UserError("is read-only, but the kernel writes it");
        tensors.push_back({given.data, static_cast<int>(stored_as(given.dtype)), given.rank, {}});
        std::ranges::copy(given.shape, tensors.back().shape);
      } catch (const UserError& error) {
        throw UserError(text("the argument '{}' {}", parameter.name, error.what()));
      }
    }
    return tensors;
  }

  void check_status(int status) const {
    switch (status) {
      case TILEWRIGHT_OK: return;
      case TILEWRIGHT_BAD_INDEX: throw targets::PositionError(interface_->error());
      case TILEWRIGHT_OUT_OF_MEMORY: throw Error(interface_->error());
      default: throw UserError(interface_->error());
    }
  }

  const tilewright_interface* interface_;
};

}  // namespace

void bind_saved(nb::module_& module) {
  nb::class_<SavedKernel>(module, "SavedKernel")
      .def(nb::init<const Path&, const Path&>())
      .def("nesting", &SavedKernel::nesting)
      .def("inputs", &SavedKernel::inputs)
      .def("describe", &SavedKernel::describe)
      .def("run", &SavedKernel::run);
}

}  // namespace tilewright::python
