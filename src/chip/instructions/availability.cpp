// The calls that some chip lacks.
#include "chip/machine/core.h"

namespace tilewright::npu {
namespace {

struct Lack {
  int architecture;
  std::string_view calls;  ///< Each is followed by a comma.
};

constexpr auto kLacks = std::to_array<Lack>({
    {2002,
     "DataCopyPad,SetPadValue,Copy,ShiftLeft,ShiftRight,Gatherb,SetAtomicMax,SetAtomicMin,"
     "GetAccVal,GetReduceRepeatSumSpr,Sort32,MrgSort with MrgSort4Info,ToBfloat16,"
     "ToFloat of bfloat16_t,SetCtrlSpr,GetCtrlSpr,GetSubBlockIdx,GetSubBlockNum,GetSystemCycle,"
     "SetL2CacheHint,reduction by pattern,SetSaturationFlag,GetSaturationFlag,"},
    {2201, "Scatter,"},
    // The 950 has no SetSaturationFlag either. That is not reported, because operator folders that
    // were exported in version 1 call it.
    {3510, "GetReduceMaxMinCount,"},
});

}  // namespace

void check_chip_has(const Call& call) {
  Core* const core = Core::running();
  if (core == nullptr) return;
  const tiling::Chip& chip = core->device.options.chip;
  const auto* const lack = std::ranges::find(kLacks, chip.architecture, &Lack::architecture);
  if (lack == kLacks.end()) return;
  for (std::string_view rest = lack->calls; !rest.empty(); rest.remove_prefix(rest.find(',') + 1)) {
    if (rest.substr(0, rest.find(',')) != call.name) continue;
    const Call latest = std::exchange(core->call, call);
    core->error(Rule::SupportedType, "the {} has no {}", chip.name, call.name);
    core->call = latest;
  }
}

}  // namespace tilewright::npu
