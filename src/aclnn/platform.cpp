// The vendor's functions for querying the chip.
#include "aclnn/platform.h"

#include "aclnn/registry.h"
#include "chip/harness.h"
#include "opdev/platform.h"

namespace tilewright::ops {
namespace {

thread_local const tiling::Chip* scoped_chip = nullptr;

tiling::Chip chip_of(const fe::PlatFormInfos* platform) {
  return platform != nullptr ? platform->chip : current_chip();
}

}  // namespace

ChipScope::ChipScope(const tiling::Chip& chip) : outer_(std::exchange(scoped_chip, &chip)) {}
ChipScope::~ChipScope() { scoped_chip = outer_; }

tiling::Chip current_chip() {
  if (scoped_chip != nullptr) return *scoped_chip;
  const auto& registered = Library::of_program().registrations;
  const auto first = std::ranges::find_if(
      registered, [](const Registration& one) { return one.definition.has_value(); });
  return first == registered.end() ? npu::host_chip() : chip_for(*first);
}

}  // namespace tilewright::ops

using tilewright::ops::chip_of;

namespace platform_ascendc {

void PlatformAscendC::GetCoreMemSize(const CoreMemType& type, uint64_t& bytes) const {
  const tilewright::tiling::Chip chip = chip_of(platform_);
  // The 910B reports 256 bytes less of UB and of L1 than it has, so that high-level functions can
  // always borrow that much.
  const std::int64_t kept = chip.architecture == 2201 ? 256 : 0;
  switch (type) {
    case CoreMemType::UB: bytes = chip.local_bytes - kept; break;
    case CoreMemType::L0_A: bytes = chip.l0a; break;
    case CoreMemType::L0_B: bytes = chip.l0b; break;
    case CoreMemType::L0_C: bytes = chip.l0c; break;
    case CoreMemType::L1: bytes = chip.l1 - kept; break;
    case CoreMemType::BT: bytes = chip.bias; break;
    case CoreMemType::FB: bytes = chip.scale; break;
    default: bytes = 0;
  }
}

uint32_t PlatformAscendC::GetCoreNumAiv() const { return chip_of(platform_).vector_cores; }
uint32_t PlatformAscendC::GetCoreNumAic() const { return chip_of(platform_).cube_cores; }
uint32_t PlatformAscendC::GetLibApiWorkSpaceSize() const {
  return chip_of(platform_).system_workspace;
}
NpuArch PlatformAscendC::GetCurNpuArch() const {
  return static_cast<NpuArch>(chip_of(platform_).architecture);
}

SocVersion PlatformAscendC::GetSocVersion() const {
  switch (GetCurNpuArch()) {
    case NpuArch::DAV_3510: return SocVersion::ASCEND950;
    case NpuArch::DAV_2002: return SocVersion::ASCEND310P;
    default: return SocVersion::ASCEND910B;
  }
}

}  // namespace platform_ascendc

namespace op {
namespace {

struct Version {
  SocVersion version;
  std::string_view chip;
};
constexpr auto kVersions = std::to_array<Version>({{SocVersion::ASCEND910B, "910B"},
                                                   {SocVersion::ASCEND910_93, "910C"},
                                                   {SocVersion::ASCEND950, "950"},
                                                   {SocVersion::ASCEND310P, "310P"}});

}  // namespace

SocVersion PlatformInfo::GetSocVersion() const {
  const tilewright::tiling::Chip chip = tilewright::ops::current_chip();
  return std::ranges::find_if(kVersions,
                              [&](const Version& one) { return chip.name.starts_with(one.chip); })
      ->version;
}

ge::AscendString ToString(SocVersion version) {
  const auto* const found = std::ranges::find(kVersions, version, &Version::version);
  return found == kVersions.end() ? "another chip" : ("Ascend" + std::string(found->chip)).c_str();
}

}  // namespace op
