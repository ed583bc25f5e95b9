// Convolution and pooling. Both slide a window over the last axes of [N, C, ...].
//
// They work with the channels last, since that puts a window's elements in long runs and gives
// vector lanes an axis with no edges. A convolution is then a product whose left operand is a
// Strided view.
#include <algorithm>
#include <limits>
#include <numeric>

#include "compiler/builder/layout.h"
#include "compiler/ir/layout.h"
#include "tilewright/ops.h"

namespace tilewright {
namespace {

using ir::Dim;
using ir::Op;

/// A window with no more elements than this is unrolled, into one operation for each element.
constexpr std::int64_t kMostUnrolledElements = 49;
/// Far beyond any real stride, and safe to multiply by a size.
constexpr std::int64_t kLongestStep = 1 << 24;

/// `x` with one axis taken out and put back at another place.
Value moved(const Value& x, int axis, int place) {
  std::vector<int> axes(x.rank());
  std::iota(axes.begin(), axes.end(), 0);
  axes.erase(axes.begin() + axis);
  axes.insert(axes.begin() + place, axis);
  return permute(x, axes);
}

Value channels_last(const Value& x) { return moved(x, 1, x.rank() - 1); }

/// A window of one size that slides over one operand. It checks the user's Sliding, fills in its
/// defaults, and builds the views that convolution and pooling compute on.
class SlidingWindow {
 public:
  SlidingWindow(std::string_view operation, const Value& x, Shape window, Sliding sliding)
      : draft_(Draft::of(x)), window_(std::move(window)), sliding_(std::move(sliding)) {
    if (x.rank() < 3 || x.rank() > 5 || count(window_) != x.rank() - 2) {
      draft_.fail(operation,
                  "needs [N, C] and then 1 to 3 axes, with a window size for each, but got {} and "
                  "the window {}",
                  draft_.describe(x), draft_.describe(window_));
    }
    const auto complete = [&](std::string_view what, auto& list, const auto& usual) {
      if (list.empty()) list.assign(window_.size(), usual);
      if (list.size() != window_.size())
        draft_.fail(operation, "there are {} {}, but the window slides along {}", list.size(), what,
                    count_of(rank(), "dimension"));
    };
    complete("strides", sliding_.strides, 1);
    complete("pairs of paddings (a before and an after)", sliding_.paddings, Margins{});
    complete("dilations", sliding_.dilations, 1);
    const std::vector<Dim> dims = draft_.type_of(x).dims;
    for (int axis = 0; axis < rank(); ++axis)
      positions_.push_back(count_positions(operation, axis, dims[axis + 2]));
    batch_ = dims[0];
  }

  [[nodiscard]] int rank() const { return count(window_); }
  [[nodiscard]] const Shape& window() const { return window_; }
  [[nodiscard]] bool is_small() const {
    return product(window_).constant().value_or(kLongestStep) <= kMostUnrolledElements;
  }

  /// `x` with its channels last, and with `filler` in its margins and wherever it is not valid.
  [[nodiscard]] Value padded(const Value& x, const Number& filler) const {
    Value result = channels_last(x.valid_shape() == x.shape() ? x : pad(x, {}, filler));
    for (int axis = rank(); axis >= 1; --axis) {
      const auto margin = [&](const Index& size) {
        Shape shape = result.shape();
        shape[axis] = size;
        return draft_.full(shape, filler, x.dtype());
      };
      const auto& [before, after] = sliding_.paddings[axis - 1];
      if (before != 0 || after != 0) result = concat({margin(before), result, margin(after)}, axis);
    }
    return result;
  }

  /// Every window of a padded operand, as
  /// [N, groups, positions..., window..., channels of a group].
  [[nodiscard]] Value windows(const Value& padded, std::int64_t groups) const {
    const Index channels = padded.shape().back() / groups;
    const int last = rank() + 1;
    ir::Type type{padded.dtype(), {Dim::full(padded.shape()[0]), Dim::full(groups)}};
    ir::Strided strided{{0, last}, {1, channels}, Shape(last + 1)};
    const auto add_axis = [&](const Index& size, int source, const Index& step) {
      type.dims.push_back(Dim::full(size));
      strided.sources.push_back(source);
      strided.steps.push_back(step);
    };
    for (int axis = 0; axis < rank(); ++axis)
      add_axis(positions_[axis].capacity, axis + 1, sliding_.strides[axis]);
    for (int axis = 0; axis < rank(); ++axis)
      add_axis(window_[axis], axis + 1, sliding_.dilations[axis]);
    add_axis(channels, last, 1);
    return draft_.add(Op::Strided, type, padded, strided);
  }

  /// Calls `visit(element, place)` for each place in a small window. `element` is what lies at that
  /// place in every window, as [N, positions..., C].
  void for_each_element(const Value& padded,
                        const std::function<void(const Value&, const Shape&)>& visit) const {
    ir::Type type = draft_.type_of(padded);
    ir::Strided strided{std::vector<int>(type.rank()), Shape(type.rank(), 1), Shape(type.rank())};
    std::iota(strided.sources.begin(), strided.sources.end(), 0);
    for (int axis = 0; axis < rank(); ++axis) {
      type.dims[axis + 1] = Dim::full(positions_[axis].capacity);
      strided.steps[axis + 1] = sliding_.strides[axis];
    }
    const Shape pitches = ir::row_major_strides(window_);
    for (std::int64_t number = 0; number < product(window_).constant(); ++number) {
      Shape place;
      for (int axis = 0; axis < rank(); ++axis) {
        place.push_back(number / pitches[axis] % window_[axis]);
        strided.offsets[axis + 1] = place[axis] * sliding_.dilations[axis];
      }
      visit(draft_.add(Op::Strided, type, padded, strided), place);
    }
  }

  /// Combines each window's elements, and gives [N, positions..., C].
  [[nodiscard]] Value combined(const Value& padded, std::string_view pairwise,
                               Value (*reduce)(const Value&, int, bool)) const {
    std::optional<Value> total;
    if (is_small()) {
      for_each_element(padded, [&](const Value& element, const Shape&) {
        total = total ? elementwise(pairwise, {*total, element}) : element;
      });
      return *total;
    }
    total = drop_axis(windows(padded, 1), 1);
    for (int axis = 0; axis < rank(); ++axis) total = reduce(*total, rank() + 1, false);
    return *total;
  }

  /// Turns a result of [N, positions..., C] back into [N, C, positions...]. If the operand is
  /// ragged, only the positions that its valid box alone would have given are valid.
  [[nodiscard]] Value finished(const Value& result, const Index& valid_channels) const {
    const Value ordered = moved(result, rank() + 1, 1);
    std::vector<Dim> dims{batch_, {ordered.shape()[1], valid_channels}};
    dims.insert(dims.end(), positions_.begin(), positions_.end());
    return crop(ordered, dims, Shape(dims.size()));
  }

 private:
  /// Checks the settings for one axis, and returns how many windows fit along it.
  Dim count_positions(std::string_view operation, int axis, const Dim& dim) {
    if (window_[axis].constant().value_or(1) < 1)
      draft_.fail(operation, "the window {} is empty", draft_.describe(window_));
    const std::int64_t stride = sliding_.strides[axis];
    const std::int64_t dilation = sliding_.dilations[axis];
    if (std::min(stride, dilation) < 1 || std::max(stride, dilation) > kLongestStep)
      draft_.fail(operation, "strides and dilations must be from 1 to {}, but got {} and {}",
                  kLongestStep, stride, dilation);
    auto& [before, after] = sliding_.paddings[axis];
    if (std::min(before.constant().value_or(0), after.constant().value_or(0)) < 0)
      draft_.fail(operation, "a padding cannot be negative; take a view to crop");
    before = draft_.resolve_shape(text("{}'s padding", operation), {before})[0];
    after = draft_.resolve_shape(text("{}'s padding", operation), {after})[0];
    window_[axis] = draft_.resolve_shape(operation, {window_[axis]})[0];
    const Index span = (window_[axis] - 1) * dilation + 1;
    const Index room = before + after - span;
    draft_.require(
        less(0, window_[axis]) * less(-1, dim.capacity + room),
        text("{}: a window that spans {} does not fit an axis of {} with a padding of {} and {}",
             operation, draft_.describe(span), draft_.describe(dim.capacity),
             draft_.describe(before), draft_.describe(after)),
        {dim.capacity, span});
    const auto positions = [&](const Index& size) { return max(size + room + stride, 0) / stride; };
    const Index capacity = (dim.capacity + room + stride) / stride;
    return {capacity, dim.extent == dim.capacity ? capacity : min(positions(dim.extent), capacity)};
  }

  Draft& draft_;
  Shape window_;
  Sliding sliding_;
  Dim batch_;
  std::vector<Dim> positions_;  ///< How many windows there are along each axis.
};

/// A convolution in which each channel has a small window of weights to itself. Nothing is summed
/// across channels, so it is element-wise work on shifted views, and not a matrix product.
Value depthwise(const SlidingWindow& sliding, const Value& padded, const Value& weight,
                DType dtype) {
  // A concat of one piece makes a dense copy. This one has the shape [1, window..., C].
  const Value weights = concat({cast(moved(weight, 0, weight.rank() - 1), dtype)}, 0);
  Shape one_place(weights.rank(), 1);
  one_place.back() = weights.shape().back();
  std::optional<Value> total;
  sliding.for_each_element(padded, [&](const Value& element, const Shape& place) {
    const Value term =
        cast(element, dtype) * view(weights, one_place, appended(appended({0}, place), {0}));
    total = total ? *total + term : term;
  });
  return *total;
}

/// A convolution as one matrix product for each group. Each row of the left operand is a window,
/// and each column of the right operand holds the weights of one channel of the result.
Value grouped_product(const SlidingWindow& sliding, const Value& padded, const Value& weight,
                      std::int64_t groups) {
  const int rank = sliding.rank();
  const Value windows = sliding.windows(padded, groups);
  const Index depth = product(sliding.window()) * weight.shape()[1];
  Shape rows = windows.shape();
  rows.resize(rank + 2);
  Shape columns(rank + 3, 1);
  columns[1] = groups;
  columns.end()[-2] = weight.shape()[0] / groups;
  columns.back() = depth;
  const Value result = matmul(reshape(windows, appended(rows, {depth})),
                              transpose(reshape(channels_last(weight), columns), -1, -2));
  rows.erase(rows.begin() + 1);
  return reshape(moved(result, 1, rank + 1), appended(rows, {weight.shape()[0]}));
}

}  // namespace

Value conv(const Value& x, const Value& weight, DType dtype, const ConvOptions& options) {
  Draft& draft = Draft::of(x);
  const std::int64_t groups = options.groups;
  const std::string what = text("conv: cannot convolve {} with {} in {}", draft.describe(x),
                                draft.describe(weight), count_of(groups, "group"));
  const auto refuse = [&](std::string_view why) {
    return UserError(draft.location(), text("{}: {}", what, why));
  };
  if (draft.type_of(weight).dtype != x.dtype() ||
      !(is(x.dtype(), kFloats) || x.dtype() == DType::Int8))
    throw refuse("they must have one dtype, a float or INT8");
  if (x.rank() < 3 || x.rank() > 5 || weight.rank() != x.rank())
    throw refuse("they must have one rank, from 3 to 5");
  if (groups < 1 || groups > kLongestStep) throw refuse("there must be at least one group");
  if (!draft.unify(x.shape()[1], weight.shape()[1] * groups, what))
    throw refuse("the input needs as many channels as axis 1 of the weight has, for each group");
  const Shape sizes = weight.shape();
  draft.require(equal(sizes[0] % groups, 0),
                text("{}: {}", what, "the groups must divide axis 0 of the weight"), {sizes[0]});

  if (options.bias &&
      (options.bias->rank() != 1 || !draft.unify(options.bias->shape()[0], sizes[0], what)))
    throw refuse(text("the bias needs an element for each channel of the result, but it is {}",
                      draft.describe(*options.bias)));

  const SlidingWindow window("conv", x, {sizes.begin() + 2, sizes.end()}, options.sliding);
  const Value padded = window.padded(x, 0);
  const Value whole_weight = reshape(weight, sizes);
  const DType wide = x.dtype() == DType::Int8 ? DType::Int32 : computed_as(x.dtype());
  const bool is_depthwise = sizes[0] == groups && sizes[1] == 1 && window.is_small();
  Value sums = is_depthwise ? depthwise(window, padded, whole_weight, wide)
                            : grouped_product(window, padded, whole_weight, groups);
  if (options.bias) sums = sums + cast(reshape(*options.bias, {sizes[0]}), wide);
  if (options.relu) sums = elementwise("relu", {sums});
  return window.finished(to_nearest(sums, dtype), weight.valid_shape()[0]);
}

Value max_pool(const Value& x, const std::vector<std::int64_t>& window, const Sliding& sliding) {
  const DType dtype = x.dtype();
  if (dtype == DType::Bool)
    Draft::of(x).fail("max_pool", "needs numbers, but got {}; cast it first",
                      Draft::of(x).describe(x));
  const SlidingWindow sliding_window("max_pool", x, {window.begin(), window.end()}, sliding);
  const Number lowest = is(dtype, kFloats) ? Number(-std::numeric_limits<double>::infinity())
                                           : Number(static_cast<std::int64_t>(lowest_of(dtype)));
  return sliding_window.finished(
      sliding_window.combined(sliding_window.padded(x, lowest), "maximum", amax),
      x.valid_shape()[1]);
}

Value avg_pool(const Value& x, const std::vector<std::int64_t>& window, const Sliding& sliding,
               bool counts_padding) {
  Draft& draft = Draft::of(x);
  if (!is(x.dtype(), kFloats))
    draft.fail("avg_pool", "needs floats, but got {}; cast it first", draft.describe(x));
  const SlidingWindow sliding_window("avg_pool", x, {window.begin(), window.end()}, sliding);
  const auto total = [&](const Value& terms) {
    return sliding_window.combined(cast(sliding_window.padded(terms, 0), computed_as(x.dtype())),
                                   "add", sum);
  };
  Shape plane = x.shape();
  Shape valid = x.valid_shape();
  plane[0] = plane[1] = valid[0] = valid[1] = 1;
  const Operand elements = counts_padding
                               ? Operand(product(sliding_window.window()))
                               : total(with_valid_shape(draft.full(plane, 1, x.dtype()), valid));
  return sliding_window.finished(cast(total(x) / elements, x.dtype()), x.valid_shape()[1]);
}

}  // namespace tilewright
