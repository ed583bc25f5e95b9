#include "tiling/boxes.h"

#include <algorithm>

#include "base/check.h"

namespace tilewright::tiling {

Index Choices::define(const Index& value) {
  if (value.constant() || as_symbol(value)) return value;
  const int id = static_cast<int>(std::ranges::find(definitions_, value) - definitions_.begin());
  if (id == count(definitions_)) definitions_.push_back(value);
  return index_of({Symbol::Kind::Tiling, id});
}

Index round_up(const Index& size, std::int64_t grain) { return ceil_div(size, grain) * grain; }

Box cut_box(Choices& choices, std::span<const Index> extents, const Index& room,
            std::int64_t grain) {
  Box box{std::vector<Index>(extents.size()), 1};
  for (size_t axis = extents.size(); axis-- > 0; grain = 1) {
    const Index most = max(room / (box.volume * grain), 1) * grain;
    box.sizes[axis] = choices.define(max(min(extents[axis], most), 1));
    box.volume = box.volume * round_up(box.sizes[axis], grain);
    if (axis > 0) box.volume = choices.define(box.volume);
  }
  return box;
}

}  // namespace tilewright::tiling
