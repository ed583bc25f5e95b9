#include "targets/ascendc/rewrites.h"

#include "base/check.h"
#include "tilewright/tensor_ref.h"

namespace tilewright::ascendc {
namespace {

using namespace plan;
using ir::Op;

Steps rewritten(Steps steps, std::optional<Symbol> parallel, const PlanEditor::Rewrite& rewrite) {
  Steps result;
  for (Step& step : steps) {
    Steps own;
    if (auto* const loop = std::get_if<Loop>(&step.kind)) {
      loop->body =
          rewritten(std::move(loop->body), loop->parallel ? loop->counter : parallel, rewrite);
      own.push_back(std::move(step));
    } else if (auto* const branch = std::get_if<Branch>(&step.kind)) {
      for (Steps* side : {&branch->then, &branch->otherwise})
        *side = rewritten(std::move(*side), parallel, rewrite);
      own.push_back(std::move(step));
    } else {
      own = rewrite(step, parallel);
    }
    std::ranges::move(own, std::back_inserter(result));
  }
  return result;
}

std::array<int, 2> add_nests_for(PlanEditor& editor, const Window& window) {
  const Storage& storage = editor.plan.buffers.at(window.buffer);
  const std::vector<Index> dense = ir::row_major_strides(storage.shape);
  Nest zeros;
  Nest copy;
  zeros.exprs = {{Op::Constant, storage.dtype, {}, Scalar::from_integer(storage.dtype, 0), {}, {}}};
  copy.exprs = {
      {Op::Load, storage.dtype, {}, ir::Load{window.source.buffer}, window.source.address, {}}};
  zeros.outputs = copy.outputs = {{window.buffer, 0, 0}};
  for (int id = 0; id < count(dense); ++id) {
    const Window::Axis& own = window.axes[id];
    const Index first = max(own.first, 0);
    const Axis axis{{Symbol::Kind::Axis, id}, own.extent, storage.shape[id]};
    zeros.outer.push_back(axis);
    zeros.outputs[0].address = zeros.outputs[0].address + axis.position() * dense[id];
    copy.outer.push_back({axis.symbol, max(min(own.last, own.extent) - first, 0), axis.capacity});
    copy.outputs[0].address = copy.outputs[0].address + (first + axis.position()) * dense[id];
    copy.exprs[0].address = copy.exprs[0].address + (first + axis.position()) * own.stride;
  }
  simplify_axes(zeros);
  simplify_axes(copy);
  return {editor.add(std::move(zeros)), editor.add(std::move(copy))};
}

}  // namespace

PlanEditor::PlanEditor(Plan& edited) : plan(edited), next_buffer_(count(edited.layout.strides)) {
  for (const auto& [id, storage] : plan.buffers) next_buffer_ = std::max(next_buffer_, id + 1);
  for (const auto& [id, base] : plan.layout.bases)
    next_buffer_ = std::max({next_buffer_, id + 1, base + 1});
  walk(plan.steps, [&](const Step& step) {
    if (const auto* loop = std::get_if<Loop>(&step.kind))
      next_symbol_ = std::max(next_symbol_, loop->counter.id + 1);
    if (const auto* read = std::get_if<ir::Read>(&step.kind))
      next_symbol_ = std::max(next_symbol_, read->symbol.id + 1);
  });
}

int PlanEditor::add(Nest nest) {
  plan.nests.push_back(std::move(nest));
  return count(plan.nests) - 1;
}

ir::BufferId PlanEditor::add_buffer(std::string_view name, DType dtype,
                                    const std::vector<Index>& shape, std::optional<Symbol> loop) {
  const ir::BufferId id = next_buffer_++;
  plan.buffers[id] = {text("{}{}", name, id), dtype, shape, ir::row_major_strides(shape), {}, loop};
  return id;
}

void PlanEditor::rewrite_steps(const Rewrite& rewrite) {
  plan.steps = rewritten(plan.steps, {}, rewrite);
}

Axis extra_axis(Index extent, Index capacity) {
  return {{Symbol::Kind::Axis, kMaxRank + 3}, std::move(extent), std::move(capacity)};
}

Expr load_of(const Plan& plan, const Access& access) {
  return {
      Op::Load, plan.buffers.at(access.buffer).dtype, {}, ir::Load{access.buffer}, access.address,
      {}};
}

Access element_of(const Plan& plan, ir::BufferId buffer, std::span<const Axis> axes) {
  std::vector<Index> position;
  for (const Axis& axis : axes) position.push_back(axis.position());
  return {buffer, plan.buffers.at(buffer).address_of(position)};
}

Nest copy_nest(const Plan& plan, std::vector<Axis> axes, const Access& to, const Access& from) {
  Nest copy;
  copy.outer = std::move(axes);
  copy.exprs = {load_of(plan, from)};
  copy.outputs = {{to.buffer, to.address, 0}};
  return copy;
}

WindowNests add_window_nests(PlanEditor& editor) {
  WindowNests nests;
  walk(editor.plan.steps, [&](const Step& step) {
    if (const auto* window = std::get_if<Window>(&step.kind))
      nests[window->buffer] = add_nests_for(editor, *window);
  });
  return nests;
}

}  // namespace tilewright::ascendc
