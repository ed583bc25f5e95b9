#include "targets/ascendc/register_runs.h"

#include <algorithm>
#include <set>

#include "base/check.h"

namespace tilewright::ascendc {
namespace {

using enum TileOp::Kind;

/// How a call on tensors in local memory is spelled in the 950's API for registers.
struct RegisterForm {
  std::string_view call;
  std::string_view name = call;
  /// Some calls flush subnormal numbers to zero by default. For those, these are the last fields of
  /// the mode that keeps them.
  std::string_view exact_mode = {};
};

constexpr auto kRegisterForms = std::to_array<RegisterForm>({
    // clang-format off
    {"Add"}, {"Sub"}, {"Mul"}, {"Max"}, {"Min"}, {"Adds"}, {"Muls"}, {"Maxs"}, {"Mins"}, {"Abs"},
    {"And"}, {"Or"}, {"Not"}, {"Duplicate"}, {"Compare"}, {"CompareScalar"}, {"Select"}, {"Cast"},
    {"ShiftLeft", "ShiftLefts"}, {"ShiftRight", "ShiftRights"}, {"CreateVecIndex", "Arange"},
    {"Round", "Truncate<float, RoundMode::CAST_RINT>"}, {"Floor", "Truncate<float, RoundMode::CAST_FLOOR>"},
    {"Ceil", "Truncate<float, RoundMode::CAST_CEIL>"}, {"Trunc", "Truncate<float, RoundMode::CAST_TRUNC>"},
    {"Div", "Div", "true, DivAlgo::PRECISION_0ULP_FTZ_FALSE"},
    {"Sqrt", "Sqrt", "true, SqrtAlgo::PRECISION_0ULP_FTZ_FALSE"},
    {"Exp", "Exp", "ExpAlgo::PRECISION_1ULP_FTZ_FALSE"},
    {"Ln", "Ln", "LnAlgo::PRECISION_1ULP_FTZ_FALSE"},
    {"Log2", "Log2", "Log2Algo::PRECISION_1ULP_FTZ_FALSE"},
    {"Log10", "Log10", "Log10Algo::PRECISION_1ULP_FTZ_FALSE"},
    // clang-format on
});

const RegisterForm* register_form_of(const TileOp& op) {
  const auto* const form = std::ranges::find(kRegisterForms, op.text, &RegisterForm::call);
  return op.kind != Call || form == kRegisterForms.end() ? nullptr : form;
}

/// A list scheduler. Within each section, it takes turns between placing all the ready ops that
/// cannot run on registers, and placing one run of those that can.
class RunFormer {
 public:
  explicit RunFormer(TileProgram& program)
      : program_(program), ops_(program.ops), is_placed_(ops_.size()) {}

  void run() {
    for (Id first = 0, last = 0; first < count(ops_); first = last) {
      std::vector<Id> waiting;
      while (last < count(ops_) && ops_[last].section == ops_[first].section)
        waiting.push_back(last++);
      // Whatever else can be done goes first, so that the run which follows has most to work on.
      while (!waiting.empty()) {
        place_ready(waiting, [this](const TileOp& op) { return !fits_registers(op); });
        if (!waiting.empty()) place_run(waiting);
      }
    }
    rearrange(program_, order_);
    for (const TileOp& user : ops_) {
      for (const Id arg : user.args) {
        TileOp& holder = ops_[program_.holder(arg)];
        holder.is_in_memory |= user.kind != View && holder.run_end != user.run_end;
      }
    }
  }

 private:
  [[nodiscard]] bool fits_registers(const TileOp& op) const {
    const auto is_narrow = [this](Id arg) { return bytes_of(ops_[arg].dtype) <= 4; };
    if (op.kind == Copy) return bytes_of(op.dtype) == 4;
    return register_form_of(op) != nullptr && bytes_of(op.dtype) <= 4 &&
           std::ranges::all_of(op.args, is_narrow);
  }

  /// Moves to the new order, from `waiting`, each wanted op whose arguments have been placed.
  template <class Wanted>
  void place_ready(std::vector<Id>& waiting, const Wanted& is_wanted) {
    std::erase_if(waiting, [&](Id id) {
      if (!is_wanted(ops_[id]) ||
          !std::ranges::all_of(ops_[id].args, [this](Id arg) { return bool{is_placed_[arg]}; }))
        return false;
      order_.push_back(id);
      is_placed_[id] = true;
      return true;
    });
  }

  void place_run(std::vector<Id>& waiting) {
    const AxisSet axes = ops_[waiting.front()].axes;
    const int first = count(order_);
    place_ready(waiting, [&](const TileOp& op) {
      return op.axes == axes && (op.kind == View || fits_registers(op));
    });
    const TileOp& lead = ops_[order_[first]];
    const RegisterForm* const form = register_form_of(lead);
    const bool needs_registers =
        lead.is_mask || lead.text == "Select" || (form != nullptr && !form->exact_mode.empty());
    if (count(order_) == first + 1 && !needs_registers) return;
    for (const Id id : std::span(order_).subspan(first)) {
      ops_[id].run_end = count(order_) - 1;
      ops_[id].is_in_memory = false;
      // A result may not overwrite an input. The run's loads and stores are interleaved, and only
      // a barrier would keep them in order.
      ops_[id].works_in_place = false;
    }
  }

  TileProgram& program_;
  std::vector<TileOp>& ops_;
  std::vector<bool> is_placed_;
  std::vector<Id> order_;
};

class RunWriter {
 public:
  RunWriter(const TileProgram& program, Id first, Writer& out)
      : ops_(program.ops), first_(first), last_(*ops_[first].run_end), out_(out) {}

  void write(const std::string& count) {
    out_.open("{");
    out_.line("using namespace MicroAPI;");
    for (Id id = first_; id <= last_; ++id) declare_outside(id);
    out_.line("uint32_t left = {};", count);
    out_.line("const uint16_t repeats = (left + {}) / {};", kRepeatLanes - 1, kRepeatLanes);
    out_.open("__VEC_SCOPE__ {");
    out_.open("for (uint16_t at = 0; at < repeats; ++at) {");
    out_.line("MaskReg live = UpdateMask<float>(left);");
    for (Id id = first_; id <= last_; ++id) write_op(id);
    for (int i = 0; i < 3; ++i) out_.close();
  }

 private:
  [[nodiscard]] std::string stored_type(Id id) const {
    return type_name(ops_[id].is_mask ? DType::Int32 : ops_[id].dtype);
  }
  [[nodiscard]] static std::string address(Id id) {
    return text("p{} + at * {}", id, kRepeatLanes);
  }

  /// Declares what an op needs from outside the vector function: pointers, scalars and modes.
  void declare_outside(Id id) {
    const TileOp& op = ops_[id];
    const auto point_to = [this](Id tensor) {
      out_.line("const auto p{} = (__ubuf__ {}*)v{}.GetPhyAddr();", tensor, stored_type(tensor),
                tensor);
    };
    for (const Id arg : op.args) {
      const TileOp& source = ops_[arg];
      if (arg >= first_ || !declared_.insert(arg).second) continue;
      if (!source.is_scalar()) point_to(arg);
      if (source.kind == Expression && !source.constant)
        out_.line("const {} v{} = {};", type_name(source.dtype), arg, source.text);
    }
    if (op.is_in_memory) point_to(id);
    if (const RegisterForm* const form = register_form_of(op);
        form != nullptr && !form->exact_mode.empty())
      out_.line("static constexpr {}SpecificMode mode{}{MaskMergeMode::ZEROING, {}};", form->name,
                id, form->exact_mode);
    if (op.text == "Cast") {
      out_.line(
          "static constexpr CastTrait mode{}{RegLayout::ZERO, SatMode::{}, MaskMergeMode::ZEROING, "
          "{}};",
          id, is(op.dtype, kFloats) ? "NO_SAT" : "SAT", op.mode);
    }
  }

  void declare(Id id) {
    out_.line("{} r{};",
              ops_[id].is_mask ? "MaskReg" : text("RegTensor<{}>", type_name(ops_[id].dtype)), id);
  }

  void load(Id id) {
    declare(id);
    if (ops_[id].is_mask) {
      out_.line("RegTensor<int32_t> truth{};", id);
      out_.line("DataCopy(truth{}, {});", id, address(id));
      return out_.line("CompareScalar<int32_t, CMPMODE::NE>(r{}, truth{}, 0, live);", id, id);
    }
    const int bytes = bytes_of(ops_[id].dtype);
    out_.line("DataCopy{}(r{}, {});",
              bytes == 4 ? ""
                         : text("<{}, LoadDist::DIST_{}>", stored_type(id),
                                bytes == 2 ? "UNPACK_B16" : "UNPACK4_B8"),
              id, address(id));
  }

  void store(Id id) {
    if (ops_[id].is_mask) {
      out_.line("RegTensor<int32_t> truth{};", id);
      out_.line("Duplicate(truth{}, 1, r{});", id, id);
      return out_.line("DataCopy({}, truth{}, live);", address(id), id);
    }
    const int bytes = bytes_of(ops_[id].dtype);
    out_.line("DataCopy{}({}, r{}, live);",
              bytes == 4 ? ""
                         : text("<{}, StoreDist::DIST_{}>", stored_type(id),
                                bytes == 2 ? "PACK_B32" : "PACK4_B32"),
              address(id), id);
  }

  [[nodiscard]] std::string operand(Id id, std::optional<DType> lanes = {}) const {
    const TileOp& op = ops_[id];
    if (op.is_scalar()) return op.constant ? op.text : text("v{}", id);
    return lanes.value_or(op.dtype) == op.dtype
               ? text("r{}", id)
               : text("(RegTensor<{}>&)r{}", type_name(*lanes), id);
  }

  void write_op(Id id) {
    const TileOp& op = ops_[id];
    if (op.line != 0 && std::exchange(line_, op.line) != op.line) out_.line("// Line {}.", op.line);
    for (const Id arg : op.args) {
      if (arg < first_ && !ops_[arg].is_scalar() && loaded_.insert(arg).second) load(arg);
    }
    if (op.kind == View) return out_.line("auto& r{} = {};", id, operand(op.args[0], op.dtype));
    if (op.kind == Copy) {
      out_.line("auto& r{} = r{};", id, op.args[0]);
    } else {
      declare(id);
      write_call(id);
    }
    if (op.is_in_memory) store(id);
  }

  void write_call(Id id) {
    const TileOp& op = ops_[id];
    const RegisterForm& form = *register_form_of(op);
    if (op.text == "CreateVecIndex")
      return out_.line("Arange(r{}, {} + at * {});", id, operand(op.args[0]), kRepeatLanes);
    if (op.text == "Select") {
      const bool has_scalar = ops_[op.args[2]].is_scalar();
      if (has_scalar) out_.line("Duplicate(r{}, {});", id, operand(op.args[2]));
      return out_.line("Select(r{}, {}, {}, r{});", id, operand(op.args[1], op.dtype),
                       operand(has_scalar ? id : op.args[2]), op.args[0]);
    }
    const std::string source_type = type_name(ops_[op.args[0]].dtype);
    std::string arguments;
    if (op.text == "Cast")
      arguments = text("<{}, {}, mode{}>", type_name(op.dtype), source_type, id);
    if (op.text.starts_with("Compare")) arguments = text("<{}, {}>", source_type, op.mode);
    if (!form.exact_mode.empty()) arguments = text("<{}, &mode{}>", source_type, id);
    // Only the shifts need another view of their lanes here.
    const std::optional<DType> lanes = op.text.starts_with("Shift") ? op.lanes : std::nullopt;
    out_.line("{}{}{}({}, {}, live);", op.is_mask && ops_[op.args[0]].is_mask ? "Mask" : "",
              form.name, arguments, operand(id, lanes),
              join(op.args, ", ", [&](Id arg) { return operand(arg, lanes); }));
  }

  const std::vector<TileOp>& ops_;
  Id first_;
  Id last_;
  Writer& out_;
  std::set<Id> declared_;
  std::set<Id> loaded_;
  int line_ = 0;
};

}  // namespace

void form_register_runs(TileProgram& program) { RunFormer(program).run(); }

void write_register_run(const TileProgram& program, Id first, const std::string& count,
                        Writer& out) {
  RunWriter(program, first, out).write(count);
}

}  // namespace tilewright::ascendc
