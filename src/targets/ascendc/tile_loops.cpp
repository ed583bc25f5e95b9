// The loops in which a core goes through its share of a nest's tiles.
#include <algorithm>

#include "base/check.h"
#include "targets/ascendc/writer.h"
#include "targets/common/source.h"

namespace tilewright::ascendc {
namespace {

/// Numbers the tiles of some axes, with the last axis moving fastest.
class Grid {
 public:
  /// `origin` is the variable for where a tile starts along the axis.
  void add(const Axis& axis, const Index& size, Symbol origin) {
    cuts_.push_back({axis, size, origin});
    counts_.push_back(ceil_div(axis.extent, size));
  }
  [[nodiscard]] Index tiles() const { return product(counts_); }

  void declare_origins(const std::string& number, Writer& out) const {
    for (size_t i = 0; i < cuts_.size(); ++i) {
      const std::string digit = targets::digit_of(number, counts_, i);
      out.line("const i64 {} = {};", cuts_[i].origin,
               cuts_[i].size == 1 || digit == "0" ? digit : text("{} * {}", digit, cuts_[i].size));
    }
  }
  [[nodiscard]] Index extent_along(const Axis& axis) const {
    const size_t i = place_of(axis);
    return counts_[i] == 1 ? axis.extent
                           : min(cuts_[i].size, axis.extent - index_of(cuts_[i].origin));
  }
  [[nodiscard]] std::string digit_along(const Axis& axis, const std::string& number) const {
    return targets::digit_of(number, counts_, place_of(axis));
  }

 private:
  struct Cut {
    Axis axis;
    Index size;
    Symbol origin;
  };

  [[nodiscard]] size_t place_of(const Axis& axis) const {
    return std::ranges::find(cuts_, axis.symbol, [](const Cut& cut) { return cut.axis.symbol; }) -
           cuts_.begin();
  }

  std::vector<Cut> cuts_;
  std::vector<Index> counts_;
};

/// Writes the test by which cores divide a scatter. Its positions may repeat, and then the order of
/// the writes matters. So each destination belongs to one core: every core reads all the positions,
/// in order, and skips the tiles that go elsewhere.
void keep_own_destinations(const plan::Nest& nest, const Grid& grid, Symbol position, Writer& out) {
  std::string destination = to_text(position);
  for (const Axis& axis : nest.outer) {
    const std::string digit = grid.digit_along(axis, "tile");
    if (mentions(nest.outputs[0].address, axis.symbol) && digit != "0")
      destination += " + " + digit;
  }
  out.line(
      "if (({}) % cores != core) continue;  // Each destination has one core, which keeps the "
      "order.",
      destination);
  out.line("FinishCopies();");
}

void write_vector_tiles(const Schedule& schedule, int index, Writer& out) {
  const NestSchedule& nest = schedule.nests[index];
  const Geometry& geometry = nest.geometry;
  const auto found = schedule.indexing.find(index);
  const Indexing* const indexing = found != schedule.indexing.end() ? &found->second : nullptr;
  const bool is_scatter = indexing != nullptr && indexing->is_scatter;
  Grid grid;
  for (const Axis& axis : geometry.loops) grid.add(axis, 1, axis.symbol);
  for (size_t i = 0; i < geometry.box.size(); ++i) {
    if (geometry.box[i].bit() != geometry.reduced)
      grid.add(geometry.box[i], nest.tile[i], geometry.box[i].symbol);
  }
  out.open(is_scatter ? "for (i64 tile = 0; tile < {}; ++tile) {"
                      : "for (i64 tile = core; tile < {}; tile += cores) {",
           grid.tiles());
  grid.declare_origins("tile", out);
  for (const Axis& axis : geometry.box) {
    if (axis.bit() != geometry.reduced)
      out.line("const i64 {} = {};", extent_of(axis), grid.extent_along(axis));
  }
  if (indexing != nullptr && schedule.plan.nests[index].exprs[0].op != ir::Op::Gather) {
    const auto [declaration, is_valid] = read_position(schedule, index);
    out.line("{}", declaration);
    out.line("if (!({})) continue;", is_valid);
  }
  if (is_scatter) keep_own_destinations(schedule.plan.nests[index], grid, indexing->position, out);
  write_tile(schedule, index, out);
  out.close();
}

/// Writes the loop over the tiles of a nest with products. Requests to the cube run one tile ahead
/// of the vector core's work, so the loop starts a round early. See products.h.
class ProductWriter {
 public:
  ProductWriter(const Schedule& schedule, int index, Writer& out)
      : schedule_(schedule),
        index_(index),
        nest_(schedule.plan.nests[index]),
        tiles_(schedule.products.of_nest.at(index)),
        rows_(nest_.outer.end()[-2]),
        columns_(nest_.outer.back()),
        out_(out) {
    for (const Axis& axis : schedule.nests[index].geometry.loops) grid_.add(axis, 1, axis.symbol);
    grid_.add(rows_, kProductRows, tiles_.first_row);
    grid_.add(columns_, tiles_.columns, tiles_.first_column);
  }

  void write() {
    out_.line(
        "// Each round asks the cube core for the next tile of sums, and then finishes the one "
        "before.");
    out_.open("for (i64 tile = core - cores; tile < {}; tile += cores) {", grid_.tiles());
    out_.open("if (const i64 next = tile + cores; next < {}) {", grid_.tiles());
    declare_tile("next");
    if (!tiles_.is_direct)
      out_.line(
          "Order<HardEvent::MTE2_S>();  // The sums that were in this place have been loaded.");
    for (size_t i = 0; i < tiles_.requests.size(); ++i)
      write_request(nest_.products[i], tiles_.requests[i]);
    out_.close();
    out_.line("if (tile < 0) continue;");
    const auto has_zeros = [](const ProductRequest& request) { return request.zeros.has_value(); };
    if (!tiles_.is_direct || std::ranges::any_of(tiles_.requests, has_zeros)) declare_tile("tile");
    for (size_t i = 0; i < tiles_.requests.size(); ++i)
      write_wait(nest_.products[i], tiles_.requests[i]);
    if (!tiles_.is_direct) write_parts(index_);
    out_.close();
    // On the 950, waiting for the cube stalls only the pipe for loads. Make the scalar unit wait
    // too, so that nothing later overtakes the cube's writes to the output.
    if (tiles_.is_direct) out_.line("Order<HardEvent::MTE2_S>();");
  }

 private:
  void declare_tile(const std::string& number) {
    grid_.declare_origins(number, out_);
    if (!tiles_.is_direct) out_.line("const i64 {} = {} / cores % 2;", tiles_.turn, number);
    out_.line("const i64 rows = {};", grid_.extent_along(rows_));
    out_.line("const i64 columns = {};", grid_.extent_along(columns_));
  }

  [[nodiscard]] std::string at_origin(const plan::Access& access) const {
    const Index address = substitute(access.address, rows_.symbol, index_of(tiles_.first_row));
    return targets::pointer_to(schedule_.plan, access.buffer,
                               substitute(address, columns_.symbol, index_of(tiles_.first_column)));
  }

  void write_request(const plan::Product& product, const ProductRequest& request) {
    if (request.zeros) out_.open("if ({} > 0) {", product.depth);
    const auto matrix = [&](const plan::Access& access, const ProductRequest::Layout& layout) {
      return text("{}({}, {})", layout.is_transposed ? "ByColumns" : "ByRows", at_origin(access),
                  layout.pitch);
    };
    const Index pitch =
        rows_.capacity == 1 ? columns_.capacity : slope(request.sums.address, rows_.symbol);
    out_.line("RequestProduct(cube{}, {}, {}, {}, rows, columns, {});", request.object,
              matrix(request.sums, {pitch, false}), matrix(product.left.access, request.left),
              matrix(product.right.access, request.right), product.depth);
    if (request.zeros) out_.close();
  }

  void write_wait(const plan::Product& product, const ProductRequest& request) {
    if (request.zeros) out_.open("if ({} > 0) {", product.depth);
    out_.line("cube{}.WaitIterateAll();", request.object);
    if (!request.zeros) return;
    out_.reopen("} else {");
    out_.line("Order<HardEvent::MTE2_S>();");
    write_parts(*request.zeros);
    out_.line("FinishCopies();");
    out_.close();
  }

  /// Runs a nest over the current tile, in parts that fit local memory.
  void write_parts(int index) {
    const std::vector<Index>& part = schedule_.nests[index].tile;
    for (const auto& [axis, first, extent, size] :
         {std::tuple(rows_, tiles_.first_row, "rows", part[0]),
          std::tuple(columns_, tiles_.first_column, "columns", part[1])}) {
      out_.open("for (i64 {} = {}; {} < {} + {}; {} += {}) {", axis.symbol, first, axis.symbol,
                first, extent, axis.symbol, size);
      out_.line("const i64 {} = min({}, {} + {} - {});", extent_of(axis), size, first, extent,
                axis.symbol);
    }
    write_tile(schedule_, index, out_);
    out_.close();
    out_.close();
  }

  const Schedule& schedule_;
  int index_;
  const plan::Nest& nest_;
  const ProductTiles& tiles_;
  const Axis& rows_;
  const Axis& columns_;
  Grid grid_;
  Writer& out_;
};

}  // namespace

std::pair<std::string, std::string> read_position(const Schedule& schedule, int index) {
  const Indexing& indexing = schedule.indexing.at(index);
  const plan::Expr& source = schedule.plan.nests[index].exprs[indexing.source];
  const std::string is_inside = text("IsInRange({}, {})", indexing.position, indexing.limit);
  return {
      text("const i64 {} = {}[{}];", indexing.position,
           targets::pointer_name(schedule.plan, source.buffer()), source.address),
      indexing.skips_negative ? text("{} >= 0 && {}", indexing.position, is_inside) : is_inside};
}

void write_tiles(const Schedule& schedule, int index, Writer& out) {
  if (schedule.products.of_nest.contains(index)) return ProductWriter(schedule, index, out).write();
  write_vector_tiles(schedule, index, out);
}

}  // namespace tilewright::ascendc
