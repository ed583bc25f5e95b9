#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "base/visibility.h"

namespace tilewright::npu {

/// The device's rules. Users know them by number, so these never change.
enum class Rule : std::uint8_t {
  Unmodelled,  ///< Not a rule of the device: the model cannot go on.
  Alignment,
  InsideLocalMemory,
  InsideBuffer,
  BuffersFit,
  ScratchFits,
  WriteInsideAllocation,
  ReadInsideAllocation,
  DeclaredSize,
  WholeBlocks,
  GlobalAlignment,
  FieldRange,
  SupportedType,
  SupportedCast,
  WholeRepeats,
  SelectMode,
  Overlap,
  GatherOffsets,
  Domain,
  WrittenBeforeRead,
  ReadBeforeOverwritten,
  Bound,
  OnePipe,
  FreeBuffer,
  EventsLeft,
  QueueDepth,
  QueueHasEntry,
  OwnBuffer,
  UseAfterFree,
  DoubleFree,
  Leak,
  UseWhileEnqueued,
  PipeRace,
  CopyOrder,
  StrictOrder,
  WaitHasSet,
  SetHasWait,
  SetTwice,
  EventId,
  CoresWriteSameBytes,
  CoreReadsEarly,
  SharedCacheLine,
  CacheFlush,
  AtomicMode,
  MaskMode,
  Barrier,
  FillOrder,
  Launch,
  Assertion,
  KernelType,
  GroupsFit,
  RightKindOfCore,
  CrossCoreWait,
  CrossCoreLeftOver,
  CrossCoreCounter,
  CrossCoreId,
  CrossCorePipe,
  AllCoresMeet,
  SystemWorkspace,
  Registered,
  ValidTiling,
  Transposition,
  ShortStride,
  SingleShape,
  OperandsSet,
  RequestAnswered,
  AnswerComing,
  TileTaken,
  AtomicProduct,
  BiasAndScale,
  SharedOperand,
  ShortFloatsOff,
  RightMemory,
  WholeFractals,
  CubeFieldRange,
  WrittenOnce,
  AccumulatorWritten,
  CubeRace,
  UnitFlag,
  Conversion,
  RegisterCall,
  RightFunction,
  RegisterAlignment,
  ActiveLanesInside,
  SpanInside,
  LanesSet,
  MaskWidth,
  MemoryBarrier,
  UnalignedLoad,
  UnalignedStore,
  AppendCounter,
  DistinctTargets,
  SaturationMode,
  ThreadCount,
  ThreadsLocalMemory,
  ThreadBarrier,
  ThreadRace,
  ShuffleSource,
  ThreadAccess,
  ThreadAtomic,
  ThreadCache,
  LoopModeEnds,
  LoopFields,
  ZeroCount,
  Mutex,
  PoolFits,
  PoolReset,
  StaticTensors,
  ResultRegister,
  RowScratch,
  RowShape,
};

enum class Reported : std::uint8_t {
  OnRequest,
  WhenChecking,
  /// An error is reported even with checking off, since the model could not do what the kernel
  /// asked.
  Always,
};

struct RuleInfo {
  Rule rule;
  std::string_view statement;
  std::string_view on_device;
  std::string_view fix;
  Reported reported = Reported::WhenChecking;
};

TW_FOR_BINDINGS std::span<const RuleInfo> rules();
inline int number_of(Rule rule) { return static_cast<int>(rule); }
inline const RuleInfo& info(Rule rule) { return rules()[number_of(rule)]; }

}  // namespace tilewright::npu
