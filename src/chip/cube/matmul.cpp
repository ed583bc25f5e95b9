// The calls of a Matmul object. They keep its state, and leave the computing to Request.
#include <cstring>

#include "chip/cube/matmul_rules.h"
#include "chip/cube/request.h"

namespace tilewright::npu {
namespace {

using Box = Request::Box;

/// The object with this id, or null if it has not been set up and the call must be skipped. That is
/// reported here, unless the id is kReported.
MatmulObject* find_object(Core& core, int id) {
  if (id == kReported) return nullptr;
  if (id < 0 || id >= count(core.cube.matmuls) || !core.cube.matmuls[id].tiling) {
    core.error(Rule::Registered, "{} is called on a Matmul that has had no {}", core.call.name,
               id < 0 ? "REGIST_MATMUL_OBJ or Init" : "tiling");
    core.forgive_garbage();
    return nullptr;
  }
  return &core.cube.matmuls[id];
}

/// The object, if it is ready to compute on this core.
MatmulObject* find_ready(Core& core, int id) {
  MatmulObject* const object = find_object(core, id);
  if (object == nullptr || (!object->kind.is_served && !runs_on_cube(core.call))) return nullptr;
  if (core.cube.walker >= 0 && core.cube.walker != id) {
    core.warn(Rule::ValidTiling, "{} starts while another object is in the middle of its tiles",
              core.call.name)
        .at(core.cube.matmuls[core.cube.walker].opened, "that object is set up here");
  }
  if (check_request(core, *object)) return object;
  if (std::min({object->settings.m, object->settings.n, object->settings.k}) > 0)
    core.forgive_garbage();
  return nullptr;
}

std::int64_t tiles_of(const MatmulObject& object) {
  return divide_up(object.settings.m, object.tiling->baseM) *
         divide_up(object.settings.n, object.tiling->baseN);
}

Box box_of_tile(const MatmulObject& object, std::int64_t number) {
  const CubeTiling& tiling = *object.tiling;
  const std::int64_t down = divide_up(object.settings.m, tiling.baseM);
  const std::int64_t across = divide_up(object.settings.n, tiling.baseN);
  const std::int64_t row =
      (tiling.iterateOrder == 0 ? number % down : number / across) * tiling.baseM;
  const std::int64_t column =
      (tiling.iterateOrder == 0 ? number / down : number % across) * tiling.baseN;
  return {row, column, std::min<std::int64_t>(tiling.baseM, object.settings.m - row),
          std::min<std::int64_t>(tiling.baseN, object.settings.n - column)};
}

std::int64_t tile_elements(const MatmulObject& object) {
  return std::int64_t{object.tiling->baseM} * object.tiling->baseN;
}

GlobalView place_in_workspace(const MatmulObject& object, std::int64_t number) {
  return advanced(object.settings.workspace, number * tile_elements(object),
                  object.kind.c.type.bytes());
}

/// Computes every tile and stores it in the object's workspace, as the first Iterate<false> does.
/// Later calls then only wait for their tile.
void request_all_tiles(Core& core, MatmulObject& object) {
  const GlobalView& workspace = object.settings.workspace;
  const std::int64_t needed = tiles_of(object) * tile_elements(object) * object.kind.c.type.bytes();
  if (workspace.declared != 0 && workspace.declared - workspace.offset < needed) {
    core.warn(Rule::TileTaken,
              "Iterate<false> needs a workspace of {} bytes for its tiles, and has {}", needed,
              workspace.declared - workspace.offset);
  }
  object.tiles_ahead.clear();
  Request request(core, object);
  for (std::int64_t number = 0; number < tiles_of(object); ++number) {
    const Box box = box_of_tile(object, number);
    request.store(request.compute(box), box, {any_view(place_in_workspace(object, number))}, {},
                  true);
    object.tiles_ahead.push_back(core.clocks.completion(Pipe::Fix));
  }
}

/// Returns the tile that the latest Iterate computed, and marks it as taken if `is_last_use`. If
/// there is no such tile, or it has been taken already, reports that and returns null.
const MatmulObject::Tile* take_tile(Core& core, MatmulObject& object, bool waits,
                                    bool is_last_use) {
  if (!object.tile || object.tile->is_taken) {
    core.error(Rule::TileTaken, "{} finds no new tile from Iterate", core.call.name);
    core.forgive_garbage();
    return nullptr;
  }
  MatmulObject::Tile& tile = *object.tile;
  if (tile.waits != waits && object.kind.is_served)
    core.warn(Rule::TileTaken, "{} and its Iterate differ in their sync argument", core.call.name)
        .at(tile.site, "that is here");
  tile.is_taken = is_last_use;
  if (tile.is_in_workspace) await_request(core, object.tiles_ahead[tile.number], false);
  return &tile;
}

/// Records a request of an object that shares exactly one operand with the group's other vector
/// core. `compare_served_cores` checks after the launch that both made the same requests.
void note_shared_call(Core& core, int id, bool computes) {
  MatmulObject* const object =
      id >= 0 && id < count(core.cube.matmuls) ? &core.cube.matmuls[id] : nullptr;
  if (object == nullptr || !core.cube.service ||
      object->kind.a.is_shared == object->kind.b.is_shared)
    return;
  const GlobalView& view =
      object->input(object->kind.a.is_shared ? MatmulInput::A : MatmulInput::B).view.global;
  core.cube.service->shared_calls.push_back(
      {core.call.site, computes ? view.base + view.offset : nullptr});
}

/// Where matrix `number` of a batch lies in its tensor. `sizes` has the vendor's B, N times G, and
/// D for the layout, which are the numbers of batches and of heads, and the width of a head.
Request::Slice slice_of(BatchLayout layout, std::array<std::int64_t, 3> sizes,
                        std::int64_t elements, std::int64_t stride, std::int64_t number) {
  const auto [batches, heads, width] = sizes;
  if (layout == BatchLayout::BackToBack) return {number * (stride != 0 ? stride : elements), 0};
  return {number * (stride != 0 ? stride : width),
          (layout == BatchLayout::Sbngd ? batches : 1) * heads * width};
}

}  // namespace

int open_matmul(const Call& call, int id, const MatmulKind& kind, const CubeTiling* tiling) {
  Core& core = Core::begin_call(call);
  if (kind.c.position == Position::CO1) refuse("a Matmul whose result stays in L0C", call.site);
  if (!kind.is_served && !core.is_cube) core.need_other_kind(false);
  if (kind.is_served && !core.cube.service) {
    core.warn(Rule::Registered, "{} comes before REGIST_MATMUL_OBJ, so no cube core serves it",
              call.name);
    core.clocks.is_served = !core.is_cube;
  }
  if (id < 0 || id >= count(core.cube.matmuls)) {
    id = count(core.cube.matmuls);
    core.cube.matmuls.push_back({kind, call.site});
  }
  if (tiling == nullptr) return id;
  if (!check_tiling(core, kind, *tiling)) return kReported;
  MatmulObject& object = core.cube.matmuls[id];
  object.tiling = *tiling;
  MatmulSettings& settings = object.settings = {};
  settings.whole_m = tiling->M;
  settings.whole_n = tiling->N;
  settings.whole_ka = tiling->Ka;
  settings.whole_kb = tiling->Kb;
  settings.m = tiling->singleCoreM;
  settings.n = tiling->singleCoreN;
  settings.k = tiling->singleCoreK;
  return id;
}

MatmulSettings& matmul_settings(const Call& call, int id, bool must_come_first) {
  thread_local MatmulSettings ignored;
  Core& core = Core::begin_call(call);
  MatmulObject* const object = find_object(core, id);
  if (object == nullptr) return ignored;
  if (must_come_first && object->input_set && object->kind.is_served &&
      !core.device.options.chip.is_register_based()) {
    core.warn(Rule::OperandsSet, "{} comes after an operand is set", call.name)
        .at(*object->input_set, "that is here");
  }
  return object->settings;
}

void set_matmul_input(const Call& call, int id, MatmulInput which, const AnyView& tensor,
                      bool is_transposed) {
  Core& core = Core::begin_call(call);
  MatmulObject* const object = find_object(core, id);
  if (object == nullptr || (!object->kind.is_served && !core.is_cube)) return;
  MatmulObject::Input& input = object->input(which) = {tensor, true, is_transposed};
  if (which == MatmulInput::Bias) {
    if (object->tiling->isBias == 0)
      core.error(Rule::BiasAndScale, "SetBias is ignored, as the tiling has no isBias");
    object->settings.has_bias = object->tiling->isBias != 0 && object->kind.takes_bias;
  } else {
    const bool is_a = which == MatmulInput::A;
    check_transposition(core, is_a ? object->kind.a : object->kind.b, is_a ? "A" : "B",
                        is_transposed);
    if (tensor.is_local ==
        ((is_a ? object->kind.a : object->kind.b).position == Position::Global)) {
      core.error(Rule::Transposition, "{} is given a {}, and its MatmulType has another position",
                 call.name, tensor.is_local ? "LocalTensor" : "GlobalTensor");
    }
    object->input_set = call.site;
    object->next_tile = 0;
  }
  if (!tensor.is_local) return;
  if (core.is_cube || position_of(tensor.local) == Position::Tscm) {
    Instruction instruction(call, Pipe::S);
    input.is_set = instruction.check_operand(tensor.local, "tensor", {Memory::L1}, kBlockBytes);
    return;
  }
  core.clocks.order({Pipe::V, Pipe::Mte3});
  Instruction instruction(call, Pipe::Mte3);
  input.is_set = instruction.check_operand(tensor.local, "tensor");
  if (input.is_set)
    input.staged = read_matrix(instruction, tensor, {0, 1, tensor.local.bytes, 0}).owned_copy();
  // The call returns only when the tensor may be used again.
  core.clocks.order({Pipe::Mte3, Pipe::S});
}

void set_matmul_scalar(const Call& call, int id, std::uint64_t value) {
  MatmulObject* const object = find_object(Core::begin_call(call), id);
  if (object == nullptr) return;
  const int bytes = object->kind.a.type.bytes();
  Matrix row(1, std::max<std::int64_t>(object->settings.k, 0) * bytes);
  repeat_element(row.writable_row(0), row.bytes, &value, bytes);
  object->input(MatmulInput::A) = {{}, true, false, std::move(row)};
  object->input_set = call.site;
  object->next_tile = 0;
}

void multiply_all(const Call& call, int id, const MatmulOutput& output, bool is_fake) {
  Core& core = Core::begin_call(call);
  note_shared_call(core, id, !is_fake);
  MatmulObject* const object = is_fake ? nullptr : find_ready(core, id);
  if (object == nullptr) {
    // The answer still comes, so that the wait for it adds no second finding.
    if (id >= 0 && id < count(core.cube.matmuls) && core.cube.matmuls[id].kind.is_served)
      Request(core, core.cube.matmuls[id]).finish(output);
    return;
  }
  if (!std::exchange(object->input_set, std::nullopt))
    core.warn(Rule::OperandsSet, "{} follows another, with neither A nor B set anew", call.name);
  Request request(core, *object);
  if (output.is_sequential && object->kind.is_served) {
    for (std::int64_t number = 0; number < tiles_of(*object); ++number) {
      const Box box = box_of_tile(*object, number);
      request.store(request.compute(box), box, output, {number * tile_elements(*object), 0}, true);
    }
  } else {
    const Box whole{0, 0, object->settings.m, object->settings.n};
    request.store(request.compute(whole), whole, output, {}, false);
  }
  request.finish(output);
}

void multiply_batch(const Call& call, int id, const MatmulOutput& output, MatmulBatch batch) {
  Core& core = Core::begin_call(call);
  MatmulObject* const object = find_ready(core, id);
  if (object == nullptr) return;
  const std::int64_t products = std::max(batch.count_a, batch.count_b);
  if (std::min(batch.count_a, batch.count_b) <= 0 || products % batch.count_a != 0 ||
      products % batch.count_b != 0) {
    core.error(Rule::SingleShape, "{} has batches of {} and {}, and one must divide the other",
               call.name, batch.count_a, batch.count_b);
    return;
  }
  if (object->kind.loads_many_tiles)
    core.warn(Rule::ValidTiling, "{} needs the Norm strategy", call.name);
  object->input_set.reset();
  const MatmulKind& kind = object->kind;
  const MatmulSettings& s = object->settings;
  const CubeTiling& t = *object->tiling;
  const Box whole{0, 0, s.m, s.n};
  Request request(core, *object);
  for (std::int64_t p = 0; p < products; ++p) {
    const auto a =
        slice_of(kind.a.layout, {t.ALayoutInfoB, t.ALayoutInfoN * t.ALayoutInfoG, t.ALayoutInfoD},
                 s.m * s.k, batch.stride_a, p / (products / batch.count_a));
    const auto b =
        slice_of(kind.b.layout, {t.BLayoutInfoB, t.BLayoutInfoN * t.BLayoutInfoG, t.BLayoutInfoD},
                 s.n * s.k, batch.stride_b, p / (products / batch.count_b));
    const auto c =
        slice_of(kind.c.layout, {t.CLayoutInfoB, t.CLayoutInfoN * t.CLayoutInfoG, t.CLayoutInfoS2},
                 s.m * s.n, 0, p);
    request.store(request.compute(whole, a, b, kind.has_bias_for_each_product ? p * s.n : 0), whole,
                  output, c, false);
  }
  request.finish(output);
}

bool multiply_next_tile(const Call& call, int id, bool waits, bool accumulates) {
  Core& core = Core::begin_call(call);
  MatmulObject* const object = find_ready(core, id);
  if (object == nullptr) return false;
  object->input_set.reset();
  std::optional<MatmulObject::Tile>& tile = object->tile;
  if (object->next_tile >= tiles_of(*object)) {
    core.cube.walker = -1;
    return false;
  }
  if (tile && !tile->is_taken && !accumulates)
    core.warn(Rule::TileTaken, "Iterate overwrites a tile that no GetTensorC has taken")
        .at(tile->site, "it was computed here");
  if (!waits && object->kind.is_served && !object->settings.workspace.bound)
    core.warn(Rule::TileTaken, "Iterate<false> comes without SetWorkspace");
  const std::int64_t number = object->next_tile++;
  const Box box = box_of_tile(*object, number);
  if (!waits && object->kind.is_served && object->settings.workspace.bound && !accumulates) {
    if (number == 0) request_all_tiles(core, *object);
    if (number < std::ssize(object->tiles_ahead)) {
      tile = {{}, box.row, box.column, number, call.site, waits, false, true};
      return true;
    }
  }
  Matrix sums = Request(core, *object).compute(box, {}, {}, 0, !accumulates);
  if (accumulates && tile && tile->sums.rows == sums.rows && tile->sums.bytes == sums.bytes) {
    add_to(sums, tile->sums, *sum_type_for(object->kind.a.type));
  } else if (accumulates) {
    core.error(Rule::AccumulatorWritten,
               "Iterate adds to a tile of this shape that nothing has started");
  }
  tile = {std::move(sums), box.row, box.column, number, call.site, waits};
  core.cube.walker = object->next_tile < tiles_of(*object) ? id : -1;
  return true;
}

void store_tile(const Call& call, int id, const MatmulOutput& output, bool is_last_use) {
  Core& core = Core::begin_call(call);
  MatmulObject* const object = find_object(core, id);
  if (object == nullptr || (!object->kind.is_served && !core.is_cube)) return;
  const MatmulObject::Tile* const tile = take_tile(core, *object, output.waits, is_last_use);
  if (tile == nullptr) return;
  Request request(core, *object);
  if (tile->is_in_workspace) {
    request.fetch(place_in_workspace(*object, tile->number), box_of_tile(*object, tile->number),
                  output);
    if (output.to.is_local) return;
  } else {
    request.store(tile->sums,
                  {tile->row, tile->column, tile->sums.rows, tile->sums.bytes / kSumBytes}, output,
                  {}, output.is_sequential);
  }
  request.finish({output.to});
}

GlobalView await_tile_in_workspace(const Call& call, int id) {
  Core& core = Core::begin_call(call);
  MatmulObject* const object = find_object(core, id);
  const MatmulObject::Tile* const tile =
      object != nullptr ? take_tile(core, *object, false, true) : nullptr;
  return tile != nullptr ? place_in_workspace(*object, tile->number) : GlobalView{};
}

void await_answer(const Call& call, int id) {
  Core& core = Core::begin_call(call);
  MatmulObject* const object = find_object(core, id);
  if (object == nullptr || !object->kind.is_served) return;
  if (object->answers.empty()) {
    core.error(Rule::AnswerComing, "{} waits, and no request has left an answer", call.name);
    return await_request(core, core.clocks.completion(Pipe::Fix), false);
  }
  await_request(core, object->answers.front().clock, false);
  object->answers.pop_front();
}

void end_matmul(const Call& call, int id) {
  Core& core = Core::begin_call(call);
  if (core.cube.walker == id) core.cube.walker = -1;
}

}  // namespace tilewright::npu
