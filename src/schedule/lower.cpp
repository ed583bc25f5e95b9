#include "schedule/lower.h"

#include <algorithm>
#include <tuple>

#include "base/check.h"

namespace tilewright::schedule {
namespace {

using namespace ir;

/// Above this cost, reading a value back is cheaper than computing it over and over.
constexpr int kWorthKeeping = 10;

/// An element of a value: an index for each axis, or else its place in row-major order.
struct Element {
  std::vector<Index> position;
  bool flat = false;

  [[nodiscard]] AxisSet axes() const {
    AxisSet found = 0;
    for (const Index& index : position) found |= axes_in(index);
    return found;
  }
  auto operator<=>(const Element&) const = default;
};

std::vector<Index> shifted(std::vector<Index> position, const std::vector<Index>& offsets) {
  std::ranges::transform(position, offsets, position.begin(), std::plus());
  return position;
}

/// The axes that need a loop.
std::vector<Dim> space_of(const Type& type) {
  std::vector<Dim> space = type.dims;
  std::erase_if(space, [](const Dim& dim) { return dim.extent == 1; });
  return space;
}

/// The position in `from` of an element of `to`, if `to` only splits the axes of `from`.
std::optional<std::vector<Index>> undo_split(const std::vector<Index>& from,
                                             const std::vector<Index>& to,
                                             const std::vector<Index>& position) {
  std::vector<Index> source;
  size_t next = 0;
  for (const Index& size : from) {
    Index covered = 1;
    Index& index = source.emplace_back();
    for (; covered != size && next < to.size(); ++next) {
      covered = covered * to[next];
      index = index * to[next] + position[next];
    }
    if (covered != size) return std::nullopt;
  }
  return source;
}

class Lowering {
 public:
  Lowering(const Fusion& fusion, std::span<const Effect> group)
      : fusion_(fusion), group_(group), now_(group[0].time) {}

  /// Reductions may run along axis `reduced` of the space. With kNoAxis, they add an axis to it.
  std::optional<Lowered> run(const std::vector<Dim>& space, int reduced) {
    for (int id = 0; id < count(space); ++id) {
      axes_.push_back({{Symbol::Kind::Axis, id}, space[id].extent, space[id].capacity});
      if (id == reduced) {
        nest_.reduced = axes_.back();
      } else {
        nest_.outer.push_back(axes_.back());
      }
    }
    for (const Effect& effect : group_) {
      if (!add_output(effect)) return std::nullopt;
    }
    const bool reduces = std::ranges::count(nest_.terms, Op::Reduce, &Term::op) > 0;
    if (impossible_ || (nest_.reduced && !reduces)) return std::nullopt;
    return Lowered{std::move(nest_), std::move(new_cuts_), std::move(heavy_)};
  }

 private:
  [[nodiscard]] const Node& node(ValueId value) const { return fusion_.program.nodes[value]; }

  static std::optional<Element> place(const Type& type, const std::vector<Axis>& axes) {
    if (!std::ranges::equal(space_of(type), axes, {}, &Dim::extent, &Axis::extent))
      return std::nullopt;
    Element element;
    auto axis = axes.begin();
    for (const Dim& dim : type.dims)
      element.position.push_back(dim.extent == 1 ? 0 : (axis++)->position());
    return element;
  }

  bool add_output(const Effect& effect) {
    const Store& store = effect.store;
    auto element = place(node(store.value).type, axes_);
    if (!element) element = place(node(store.value).type, nest_.outer);
    if (!element) return false;

    const bool is_cut = store.buffer == fusion_.temporary_of(store.value);
    const TermId value = is_cut ? compute(store.value, *element) : pull(store.value, *element);
    const Index address =
        fusion_.storage_of(store.buffer).address_of(shifted(element->position, store.offsets));
    for (const Output& earlier : nest_.outputs)
      impossible_ |= fusion_.layout.may_alias(earlier.buffer, store.buffer);
    nest_.outputs.push_back({store.buffer, address, value});
    // Later effects add loads too, so every output is checked against all of them.
    if (nest_.outputs.size() == group_.size()) check_reads_come_first();
    return true;
  }

  /// Loads that are left in the nest see memory as it was before. That holds only if each point
  /// overwrites nothing but what it has itself read.
  void check_reads_come_first() {
    for (const Output& output : nest_.outputs) {
      for (const Term& term : nest_.terms) {
        if (term.op != Op::Load || !fusion_.layout.may_alias(term.buffer(), output.buffer))
          continue;
        impossible_ |= term.buffer() != output.buffer || term.address != output.address;
      }
    }
  }

  TermId intern(Term term) {
    const auto [entry, is_new] = terms_.try_emplace(
        {term.op, term.dtype, term.args, term.attributes, term.address}, count(nest_.terms));
    if (is_new) nest_.terms.push_back(std::move(term));
    return entry->second;
  }

  /// Reads memory as it is at `time`, which may follow some of the group's own stores.
  TermId load(BufferId buffer, const Element& at, Time time) {
    const Storage storage = fusion_.storage_of(buffer);
    const Index address = at.flat ? at.position[0] : storage.address_of(at.position);
    for (size_t i = 0; i < nest_.outputs.size(); ++i) {
      const Output& output = nest_.outputs[i];
      if (group_[i].time >= time || !fusion_.layout.may_alias(output.buffer, buffer)) continue;
      if (output.buffer == buffer && output.address == address) return output.value;
      impossible_ = true;
    }
    return intern({Op::Load, storage.dtype, {}, Load{buffer}, address, {}});
  }

  TermId load_cut(ValueId value, const Element& at) {
    if (!fusion_.cuts.contains(value)) new_cuts_.insert(value);
    return load(fusion_.temporary_of(value), at, kNever);
  }

  TermId pull(ValueId value, const Element& at) {
    const auto known = pulled_.find({value, at});
    if (known != pulled_.end()) return known->second;
    const TermId term = fetch_or_compute(value, at);
    pulled_.emplace(std::pair(value, at), term);
    return term;
  }

  TermId fetch_or_compute(ValueId value, const Element& at) {
    if (fusion_.cuts.contains(value)) return load_cut(value, at);
    const Timeline::Facts& facts = fusion_.timeline[value];
    // Where the value is defined after the overwrite, it is one of its operands that is stale.
    const bool stale = facts.defined < facts.expires && facts.expires < now_;
    const Store* copy = fusion_.timeline.copy_of(value, now_);
    if (copy != nullptr && !at.flat && (stale || facts.cost >= kWorthKeeping)) {
      return load(copy->buffer, {shifted(at.position, copy->offsets)}, now_);
    }
    // Cutting below a broadcast keeps less.
    const bool cuttable = node(value).op != Op::Arrange;
    if (facts.deep || (cuttable && (stale || !worth_fusing(value, at)))) {
      return load_cut(value, at);
    }
    return compute(value, at);
  }

  [[nodiscard]] bool worth_fusing(ValueId value, const Element& at) const {
    const Timeline::Facts& facts = fusion_.timeline[value];
    if (facts.cost < kWorthKeeping) return true;
    if (facts.loop_depth < group_[0].loop_depth) return false;
    if (node(value).op == Op::Reduce) return fits_rows(node(value), at);
    // What does not vary along the innermost loops is hoisted out of them, and costs little.
    const AxisSet axes = at.axes();
    const AxisSet innermost =
        nest_.reduced_axis() | (nest_.outer.empty() ? 0 : nest_.outer.back().bit());
    const AxisSet repeats = nest_.outer_axes() & ~axes;
    return (axes & innermost) == 0 || estimate(nest_.volume(repeats)) < 4 ||
           node(value).op == Op::View;
  }

  /// Whether the reduction has one result for each row, and sweeps what the others do.
  [[nodiscard]] bool fits_rows(const Node& reduction, const Element& at) const {
    const auto& reduce = reduction.get<Reduce>();
    const Index& length = node(reduction.args[0]).type.dims[reduce.axis].extent;
    return reduce.chunk == 0 && at.axes() == nest_.outer_axes() &&
           (!nest_.reduced || nest_.reduced->extent == length);
  }

  TermId compute(ValueId value, const Element& at) {
    const Node& source = node(value);
    if (fusion_.timeline[value].heavy) heavy_.insert(value);
    Term term{source.op, source.type.dtype, {}, source.attributes, {}, source.where};
    switch (source.op) {
      case Op::Load: return load(source.get<Load>().buffer, at, fusion_.timeline[value].defined);
      case Op::View:
        return pull(source.args[0], {shifted(at.position, source.get<View>().offsets)});
      case Op::Arrange: return pull(source.args[0], before_arranging(source, at));
      case Op::Reshape: return through_reshape(source, at);
      case Op::Reduce:
        term.args = {pull(source.args[0], sweep(source, at))};
        term.attributes = Reduce{source.get<Reduce>().combine, 0, 0};
        break;
      case Op::Iota: {
        const auto& iota = source.get<Iota>();
        term.address = iota.start + (iota.axis == kNoAxis ? 0 : at.position[iota.axis]);
        term.attributes = {};
        break;
      }
      default:
        for (const ValueId arg : source.args) term.args.push_back(pull(arg, at));
    }
    return intern(std::move(term));
  }

  [[nodiscard]] Element before_arranging(const Node& arranged, const Element& at) const {
    Element source{std::vector<Index>(node(arranged.args[0]).type.rank())};
    const auto& sources = arranged.get<Arrange>().sources;
    for (size_t axis = 0; axis < sources.size(); ++axis) {
      if (sources[axis] != kNoAxis) source.position[sources[axis]] = at.position[axis];
    }
    return source;
  }

  /// Addresses stay linear: there is never a division for each element.
  TermId through_reshape(const Node& reshaped, const Element& at) {
    const ValueId operand = reshaped.args[0];
    if (at.flat) return pull(operand, at);
    const std::vector<Index> shape = reshaped.type.capacities();
    if (auto position = undo_split(node(operand).type.capacities(), shape, at.position))
      return pull(operand, {*position});
    const Element flat{
        {Storage{{}, {}, shape, row_major_strides(shape), {}}.address_of(at.position)}, true};
    return fusion_.timeline[operand].dense ? pull(operand, flat) : load_cut(operand, flat);
  }

  /// The element of a reduction's operand that the nest's reduced axis is at.
  Element sweep(const Node& reduction, Element at) {
    const auto& reduce = reduction.get<Reduce>();
    Dim dim = node(reduction.args[0]).type.dims[reduce.axis];
    const Index start = at.position[reduce.axis] * reduce.chunk;
    if (reduce.chunk != 0) {
      nest_.unchunked_extent = dim.extent;
      dim = {reduce.chunk, min(reduce.chunk, dim.extent - start)};
    }
    if (!nest_.reduced)
      nest_.reduced = {{Symbol::Kind::Axis, count(axes_)}, dim.extent, dim.capacity};
    // A cut reduction is a root, and comes here whether it fits or not.
    impossible_ |= nest_.reduced->extent != dim.extent || (at.axes() & nest_.reduced_axis()) != 0;
    at.position[reduce.axis] = start + nest_.reduced->position();
    return at;
  }

  const Fusion& fusion_;
  std::span<const Effect> group_;
  Time now_;
  std::vector<Axis> axes_;  ///< Of the space, in order.
  Nest nest_;
  std::set<ValueId> new_cuts_;
  std::set<ValueId> heavy_;
  bool impossible_ = false;
  std::map<std::pair<ValueId, Element>, TermId> pulled_;
  std::map<std::tuple<Op, DType, std::vector<TermId>, Attributes, Index>, TermId> terms_;
};

}  // namespace

BufferId Fusion::temporary_of(ValueId value) const { return count(program.buffers) + value; }

Storage Fusion::storage_of(BufferId buffer) const {
  if (buffer >= count(program.buffers)) {
    const ValueId value = buffer - count(program.buffers);
    const Type& type = program.nodes[value].type;
    return {text("temporary{}", value),
            type.dtype,
            type.capacities(),
            row_major_strides(type.capacities()),
            {}};
  }
  const Buffer& declared = program.buffers[buffer];
  const bool is_argument = buffer < program.argument_count();
  return {declared.name,
          declared.dtype,
          declared.shape,
          is_argument ? layout.strides[buffer] : row_major_strides(declared.shape),
          {}};
}

std::optional<Lowered> lower(const Fusion& fusion, std::span<const Effect> group) {
  std::vector<Dim> space;
  for (const Effect& effect : group) {
    const std::vector<Dim> own = space_of(fusion.program.nodes[effect.store.value].type);
    if (own.size() > space.size()) space = own;
  }
  const auto price = [](const Lowered& lowered) {
    return std::pair(lowered.new_cuts.size(), lowered.nest.terms.size());
  };
  std::optional<Lowered> best = Lowering(fusion, group).run(space, kNoAxis);
  if (best && best->new_cuts.empty() && !best->nest.reduced) return best;
  for (int axis = count(space) - 1; axis >= 0; --axis) {
    auto other = Lowering(fusion, group).run(space, axis);
    if (other && (!best || price(*other) < price(*best))) best = std::move(other);
  }
  return best;
}

}  // namespace tilewright::schedule
