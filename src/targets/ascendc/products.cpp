#include "targets/ascendc/products.h"

#include <algorithm>

#include "base/check.h"

namespace tilewright::ascendc {
namespace {

using namespace plan;
using ir::Op;

/// The most Matmul objects that one kernel may register.
constexpr int kMostObjects = 4;

/// Whether `stride` is certain to be at least the length of `row`, so that rows which are that far
/// apart neither overlap nor run backward. If so, adds it to `limits`, as it must fit 32 bits.
bool has_room(const Plan& plan, const Index& stride, const Axis& row, std::vector<Index>& limits) {
  if (!is_pitch(stride)) {
    const bool fits = is_known_at_launch(stride) && (provably_at_most(row.extent, stride) ||
                                                     provably_at_most(row.capacity, stride));
    if (fits) limits.push_back(stride);
    return fits;
  }
  // A window's stride is that of its source or of its copy.
  bool fits = false;
  walk(plan.steps, [&](const Step& step) {
    const auto* const window = std::get_if<Window>(&step.kind);
    if (window == nullptr) return;
    const Storage& storage = plan.buffers.at(window->buffer);
    const auto axis = std::ranges::find(storage.strides, stride) - storage.strides.begin();
    if (axis == std::ssize(storage.strides)) return;
    fits = has_room(plan, window->axes[axis].stride, row, limits) &&
           has_room(plan, ir::row_major_strides(storage.shape)[axis], row, limits);
  });
  return fits;
}

/// If `address` is that of a matrix with contiguous rows along `minor`, the distance between them.
std::optional<Index> pitch_of(const Plan& plan, const Index& address, const Axis& major,
                              const Axis& minor, std::vector<Index>& limits) {
  if (minor.capacity != 1 && slope(address, minor.symbol) != 1) return std::nullopt;
  const Index stride = major.capacity == 1 ? minor.capacity : slope(address, major.symbol);
  return has_room(plan, stride, minor, limits) ? std::optional(stride) : std::nullopt;
}

/// Makes the product's rows and columns the nest's last two axes. If the output is contiguous along
/// the rows, it computes the transposed product, so that the cube's rows match the output's.
void orient(Nest& nest) {
  const Index& output = nest.outputs[0].address;
  if (nest.product_rows && nest.product_columns && slope(output, *nest.product_rows) == 1) {
    std::swap(nest.product_rows, nest.product_columns);
    for (Product& product : nest.products) std::swap(product.left, product.right);
  }
  prepare_axes(nest);
}

/// Chooses a Matmul object for each product, and a way for that object to read each operand.
class OperandArranger {
 public:
  OperandArranger(PlanEditor& editor, Products& products)
      : editor_(editor), plan_(editor.plan), products_(products) {
    std::set<DType> dtypes;
    for (const Nest& nest : plan_.nests) {
      for (const Product& product : nest.products) dtypes.insert(dtype_of(product));
    }
    spare_objects_ = kMostObjects - count(dtypes);
  }

  /// Returns the steps that must run before the nest.
  Steps arrange(int index, std::optional<Symbol> parallel) {
    Nest nest = plan_.nests[index];
    orient(nest);
    parallel_ = parallel;
    copies_.clear();
    for (Product& product : nest.products)
      products_.of_nest[index].requests.push_back(arrange(nest, product));
    plan_.nests[index] = std::move(nest);
    return copies_;
  }

 private:
  /// An operand as a matrix of the product, whatever way it is stored.
  struct Operand {
    Product::Factor& factor;
    Axis rows;
    Axis columns;
    Axis depth;  ///< One of those two.

    [[nodiscard]] Index address() const {
      return factor.access.address + depth.position() * factor.depth[0].stride;
    }
    /// Whether it is stored a column at a time.
    [[nodiscard]] bool looks_transposed() const {
      return columns.capacity != 1 && slope(address(), columns.symbol) != 1 &&
             (rows.capacity == 1 || slope(address(), rows.symbol) == 1);
    }
  };

  [[nodiscard]] DType dtype_of(const Product& product) const {
    return plan_.buffers.at(product.left.access.buffer).dtype;
  }

  ProductRequest arrange(const Nest& nest, Product& product) {
    const Expr& expr = nest.exprs[product.expr];
    const DType dtype = dtype_of(product);
    if (dtype != DType::Float32 && dtype != DType::Int8 && !is_half(dtype))
      throw UserError(
          expr.where,
          text("matmul: the ascendc target cannot express it: the cube unit has no {}", dtype));
    const Axis depth = extra_axis(product.depth, product.depth_capacity);
    products_.limits.push_back(depth.capacity);
    const Operand left{product.left, nest.outer.end()[-2], depth, depth};
    const Operand right{product.right, depth, nest.outer.back(), depth};
    // An object for 16-bit operands takes them either way. Any other is fixed to one way.
    MatmulObject object{dtype, expr.dtype, is_half(dtype) || left.looks_transposed(),
                        is_half(dtype) || right.looks_transposed()};
    std::vector<MatmulObject>& objects = products_.objects;
    if (!is_half(dtype) && (object.transposes_left || object.transposes_right) &&
        std::ranges::count(objects, object) == 0 && spare_objects_-- <= 0)
      object.transposes_left = object.transposes_right = false;
    if (std::ranges::count(objects, object) == 0) objects.push_back(object);
    return {static_cast<int>(std::ranges::find(objects, object) - objects.begin()),
            lay_out(nest, left, object.transposes_left && left.looks_transposed()),
            lay_out(nest, right, object.transposes_right && right.looks_transposed())};
  }

  /// If the API cannot read the operand where it lies, adds a nest that copies it to a dense
  /// temporary, and points the product at that.
  ProductRequest::Layout lay_out(const Nest& nest, const Operand& operand, bool is_transposed) {
    const Axis& major = is_transposed ? operand.columns : operand.rows;
    const Axis& minor = is_transposed ? operand.rows : operand.columns;
    const Access from{operand.factor.access.buffer, operand.address()};
    if (const auto pitch = pitch_of(plan_, from.address, major, minor, products_.limits))
      return {*pitch, is_transposed};

    std::vector<Axis> axes;
    std::copy_if(nest.outer.begin(), nest.outer.end() - 2, std::back_inserter(axes),
                 [&](const Axis& axis) { return mentions(from.address, axis.symbol); });
    axes.insert(axes.end(), {major, minor});
    const Access to = element_of(plan_,
                                 editor_.add_buffer("operand", plan_.buffers.at(from.buffer).dtype,
                                                    capacities_of(axes), parallel_),
                                 axes);
    Nest copy = copy_nest(plan_, axes, to, from);
    simplify_axes(copy);
    copies_.push_back({Run{editor_.add(std::move(copy))}});
    operand.factor = {{to.buffer, substitute(to.address, operand.depth.symbol, 0)},
                      {{operand.depth.extent, slope(to.address, operand.depth.symbol)}}};
    products_.limits.push_back(minor.capacity);
    return {minor.capacity, is_transposed};
  }

  PlanEditor& editor_;
  Plan& plan_;
  Products& products_;
  /// One object is reserved for each dtype. These are the rest, which go to the first products with
  /// transposed operands. When none is left, such an operand is copied instead.
  int spare_objects_;
  std::optional<Symbol> parallel_;
  Steps copies_;
};

/// Whether the nest only stores its one product, to an output that the cube can write itself.
bool can_store_directly(const Plan& plan, const Nest& nest, std::vector<Index>& limits) {
  const Output& output = nest.outputs[0];
  const Axis& rows = nest.outer.end()[-2];
  return nest.outputs.size() == 1 && nest.products.size() == 1 &&
         output.value == nest.products[0].expr &&
         plan.buffers.at(output.buffer).dtype == nest.exprs[output.value].dtype &&
         pitch_of(plan, output.address, rows, nest.outer.back(), limits);
}

int add_zeros_nest(PlanEditor& editor, Nest nest, const Access& sums) {
  const DType dtype = editor.plan.buffers.at(sums.buffer).dtype;
  nest.exprs = {{Op::Constant, dtype, {}, Scalar::from_integer(dtype, 0), {}, {}}};
  nest.outputs = {{sums.buffer, sums.address, 0}};
  nest.products.clear();
  return editor.add(std::move(nest));
}

}  // namespace

Products prepare_products(PlanEditor& editor) {
  Products products;
  OperandArranger arranger(editor, products);
  editor.rewrite_steps([&](const Step& step, std::optional<Symbol> parallel) {
    const auto* const run = std::get_if<Run>(&step.kind);
    Steps steps;
    if (run != nullptr && !editor.plan.nests[run->nest].products.empty())
      steps = arranger.arrange(run->nest, parallel);
    steps.push_back(step);
    return steps;
  });
  return products;
}

void place_sums(PlanEditor& editor, Products& products, tiling::Choices& choices) {
  Plan& plan = editor.plan;
  const Symbol first_row = editor.fresh(Symbol::Kind::Loop);
  const Symbol first_column = editor.fresh(Symbol::Kind::Loop);
  const Symbol turn = editor.fresh(Symbol::Kind::Loop);
  // A core runs one nest at a time, so all nests start at the same place.
  const Index start = plan.private_bytes;
  Index most;
  for (auto& [index, tiles] : products.of_nest) {
    Nest nest = plan.nests[index];
    tiles = {std::move(tiles.requests), first_row, first_column, turn,
             can_store_directly(plan, nest, products.limits)};
    const Axis& rows = nest.outer.end()[-2];
    const Axis& columns = nest.outer.back();
    const std::vector<Index> shape{
        2, choices.define(min(rows.capacity, kProductRows)),
        choices.define(min(tiling::round_up(columns.capacity, 32), kProductColumns))};
    Index used;
    for (size_t i = 0; i < nest.products.size(); ++i) {
      ProductRequest& request = tiles.requests[i];
      Expr& expr = nest.exprs[nest.products[i].expr];
      request.sums = {nest.outputs[0].buffer, nest.outputs[0].address};
      if (!tiles.is_direct) {
        const ir::BufferId buffer = editor.add_buffer("sums", expr.dtype, shape, turn);
        Storage& storage = plan.buffers.at(buffer);
        storage.workspace_offset = start + used;
        used = used + product(shape) * bytes_of(expr.dtype);
        request.sums = {buffer,
                        storage.address_of({index_of(turn), rows.position() - index_of(first_row),
                                            columns.position() - index_of(first_column)})};
        expr = load_of(plan, request.sums);
      }
      if (!provably_at_most(1, nest.products[i].depth))
        request.zeros = add_zeros_nest(editor, nest, request.sums);
    }
    most = most == 0 ? used : max(most, used);
    nest.annotate();
    plan.nests[index] = std::move(nest);
  }
  plan.private_bytes = start + most;
}

}  // namespace tilewright::ascendc
