// Loads and stores of registers. Where a call has an older name, both are defined.
#pragma once

#include "tilewright_950/register_masks.h"

namespace AscendC::Reg {

// A distribution says how a load or a store maps elements in memory to lanes. Each enumerator's
// value is 16 times its form plus the element size in bytes, and distribution() decodes it.
#define TW_DIST(name, form, width) \
  DIST_##name = static_cast<int>(tw_::Spreading::Form::form) * 16 + (width)
enum class LoadDist {
  TW_DIST(NORM, Plain, 0),
  TW_DIST(BRC_B8, Broadcast, 1),
  TW_DIST(BRC_B16, Broadcast, 2),
  TW_DIST(BRC_B32, Broadcast, 4),
  TW_DIST(US_B8, Doubled, 1),
  TW_DIST(US_B16, Doubled, 2),
  TW_DIST(DS_B8, Even, 1),
  TW_DIST(DS_B16, Even, 2),
  TW_DIST(UNPACK_B8, Widened, 1),
  TW_DIST(UNPACK_B16, Widened, 2),
  TW_DIST(UNPACK_B32, Widened, 4),
  TW_DIST(UNPACK4_B8, WidenedTwice, 1),
  TW_DIST(E2B_B16, ElementToBlock, 2),
  TW_DIST(E2B_B32, ElementToBlock, 4),
  TW_DIST(DINTLV_B8, Deinterleaved, 1),
  TW_DIST(DINTLV_B16, Deinterleaved, 2),
  TW_DIST(DINTLV_B32, Deinterleaved, 4),
  TW_DIST(BLK, Block, 8),
};
#undef TW_DIST
#define TW_DIST(name, form, width) \
  DIST_##name = static_cast<int>(tw_::Collecting::Form::form) * 16 + (width)
enum class StoreDist {
  TW_DIST(NORM, Plain, 0),
  TW_DIST(NORM_B8, Plain, 1),
  TW_DIST(NORM_B16, Plain, 2),
  TW_DIST(NORM_B32, Plain, 4),
  TW_DIST(FIRST_ELEMENT_B8, First, 1),
  TW_DIST(FIRST_ELEMENT_B16, First, 2),
  TW_DIST(FIRST_ELEMENT_B32, First, 4),
  TW_DIST(PACK_B16, Narrowed, 2),
  TW_DIST(PACK_B32, Narrowed, 4),
  TW_DIST(PACK_B64, Narrowed, 8),
  TW_DIST(PACK4_B32, NarrowedTwice, 4),
  TW_DIST(INTLV_B8, Interleaved, 1),
  TW_DIST(INTLV_B16, Interleaved, 2),
  TW_DIST(INTLV_B32, Interleaved, 4),
};
#undef TW_DIST

enum class MaskDist { DIST_NORM, DIST_US, DIST_DS, DIST_PACK };
enum class PostLiteral { POST_MODE_NORMAL, POST_MODE_UPDATE };
enum class DataCopyMode { DATA_BLOCK_COPY };
enum class MemType {
  VEC_STORE = tw_::kVectorStores,
  VEC_LOAD = tw_::kVectorLoads,
  VEC_ALL = VEC_STORE | VEC_LOAD,
  SCALAR_STORE = tw_::kScalarStores,
  SCALAR_LOAD = tw_::kScalarLoads,
  SCALAR_ALL = SCALAR_STORE | SCALAR_LOAD,
};

}  // namespace AscendC::Reg

namespace tilewright::compat {

/// The address `bytes` past `pointer`, without its qualifiers.
inline char* moved(const volatile void* pointer, std::int64_t bytes = 0) {
  return const_cast<char*>(static_cast<const volatile char*>(pointer)) + bytes;
}

/// Returns the address to access. In POST_MODE_NORMAL that is `bytes` past `pointer`. In
/// POST_MODE_UPDATE it is `pointer` itself, which then advances by `bytes`, like `p++`.
template <AscendC::Reg::PostLiteral post, class P>
char* stepped(P*& pointer, std::int64_t bytes) {
  if (post == AscendC::Reg::PostLiteral::POST_MODE_NORMAL) return moved(pointer, bytes);
  return moved(std::exchange(pointer, reinterpret_cast<P*>(moved(pointer, bytes))));
}
template <class P>
char* advanced_by(P*& pointer, std::int64_t elements) {
  return stepped<AscendC::Reg::PostLiteral::POST_MODE_UPDATE>(pointer, elements * sizeof(P));
}

template <class How, class Distribution>
constexpr How distribution(Distribution given) {
  return {static_cast<typename How::Form>(static_cast<int>(given) / 16),
          static_cast<int>(given) % 16};
}

constexpr int mask_bytes(AscendC::Reg::MaskDist given) {
  using AscendC::Reg::MaskDist;
  return given == MaskDist::DIST_NORM ? 32 : given == MaskDist::DIST_DS ? 64 : 16;
}

}  // namespace tilewright::compat

namespace AscendC::Reg {

template <MemType earlier, MemType later>
void LocalMemBar(TW_SITE) {
  tw_::order_accesses(TW_CALL, static_cast<unsigned>(earlier), static_cast<unsigned>(later));
}

template <typename T>
AddrReg CreateAddrReg(uint16_t i0, uint32_t stride0, uint16_t i1 = 0, uint32_t stride1 = 0,
                      uint16_t i2 = 0, uint32_t stride2 = 0, uint16_t i3 = 0,
                      uint32_t stride3 = 0) {
  return {static_cast<int32_t>(i0 * stride0 + i1 * stride1 + i2 * stride2 + i3 * stride3) *
          int64_t{sizeof(T)}};
}

// An aligned load or store can give its address in three ways: as a pointer, as a pointer and an
// AddrReg, or as a pointer and a step. This expands `Form` once for each. After the name, `Form`
// gets the extra template parameters, the pointer's type, the extra function parameters, and the
// expression for the address.
#define TW_EACH_ADDRESSING(Form, Name, step_bytes)                                                \
  Form(Name, (), P*, (), tw_::moved(p))                                                           \
      Form(Name, (), P*, (AddrReg offset, ), tw_::moved(p, offset.tw_bytes))                      \
          Form(Name, (PostLiteral post = PostLiteral::POST_MODE_UPDATE, ), P*&, (int32_t step, ), \
               tw_::stepped<post>(p, step * int64_t{step_bytes}))

#define TW_LOAD(Name, mode, Pointer, more, address)                                       \
  template <TW_ELEMENT, TW_LIST mode LoadDist dist = LoadDist::DIST_NORM,                 \
            TW_REGISTERS(typename R, typename P)>                                         \
  void Name(R& dst, Pointer p, TW_LIST more TW_SITE) {                                    \
    tw_::load_register(TW_CALL, tw_::lanes(dst), nullptr, address,                        \
                       tw_::distribution<tw_::Spreading>(dist));                          \
  }                                                                                       \
  template <TW_ELEMENT, TW_LIST mode LoadDist dist, TW_REGISTERS(typename R, typename P)> \
  void Name(R& dst0, R& dst1, Pointer p, TW_LIST more TW_SITE) {                          \
    const tw_::Lanes second = tw_::lanes(dst1);                                           \
    tw_::load_register(TW_CALL, tw_::lanes(dst0), &second, address,                       \
                       tw_::distribution<tw_::Spreading>(dist));                          \
  }
#define TW_STORE(Name, mode, Pointer, more, address)                                              \
  template <TW_ELEMENT, TW_LIST mode StoreDist dist = StoreDist::DIST_NORM,                       \
            TW_REGISTERS(typename R, typename P)>                                                 \
  void Name(Pointer p, const R& src, TW_LIST more const MaskReg& mask, TW_SITE) {                 \
    tw_::store_register(TW_CALL, address, tw_::lanes(src), nullptr, mask,                         \
                        tw_::distribution<tw_::Collecting>(dist));                                \
  }                                                                                               \
  template <TW_ELEMENT, TW_LIST mode StoreDist dist, TW_REGISTERS(typename R, typename P)>        \
  void Name(Pointer p, const R& src0, const R& src1, TW_LIST more const MaskReg& mask, TW_SITE) { \
    const tw_::Lanes second = tw_::lanes(src1);                                                   \
    tw_::store_register(TW_CALL, address, tw_::lanes(src0), &second, mask,                        \
                        tw_::distribution<tw_::Collecting>(dist));                                \
  }
#define TW_LOAD_MASK(Name, mode, Pointer, more, address)                              \
  template <TW_ELEMENT, TW_LIST mode MaskDist dist = MaskDist::DIST_NORM, typename P> \
  void Name(MaskReg& dst, Pointer p, TW_LIST more TW_SITE) {                          \
    tw_::load_mask(TW_CALL, dst, address, tw_::mask_bytes(dist));                     \
  }
#define TW_STORE_MASK(Name, mode, Pointer, more, address)                             \
  template <TW_ELEMENT, TW_LIST mode MaskDist dist = MaskDist::DIST_NORM, typename P> \
  void Name(Pointer p, const MaskReg& src, TW_LIST more TW_SITE) {                    \
    tw_::store_mask(TW_CALL, address, src, tw_::mask_bytes(dist));                    \
  }
#define TW_ALIGNED(Load, Store)                                                                   \
  TW_EACH_ADDRESSING(TW_LOAD, Load, sizeof(P))                                                    \
  TW_EACH_ADDRESSING(TW_STORE, Store, sizeof(P))                                                  \
  TW_EACH_ADDRESSING(TW_LOAD_MASK, Load, 1)                                                       \
  TW_EACH_ADDRESSING(TW_STORE_MASK, Store, 1)                                                     \
  template <typename T, DataCopyMode, TW_REGISTERS(typename R, typename P)>                       \
  void Load(R& dst, P* p, uint32_t stride, const MaskReg& mask, TW_SITE) {                        \
    tw_::load_blocks(TW_CALL, tw_::lanes(dst), tw_::moved(p), stride, nullptr, mask);             \
  }                                                                                               \
  template <typename T, DataCopyMode, PostLiteral post, TW_REGISTERS(typename R, typename P)>     \
  void Load(R& dst, P*& p, uint32_t stride, uint32_t step, const MaskReg& mask, TW_SITE) {        \
    tw_::load_blocks(TW_CALL, tw_::lanes(dst),                                                    \
                     tw_::stepped<post>(p, int64_t{tw_::kBlockBytes} * step), stride, nullptr,    \
                     mask);                                                                       \
  }                                                                                               \
  template <typename T, DataCopyMode, TW_REGISTERS(typename R, typename P)>                       \
  void Store(P* p, const R& src, uint32_t stride, const MaskReg& mask, TW_SITE) {                 \
    tw_::store_blocks(TW_CALL, tw_::moved(p), tw_::lanes(src), stride, mask);                     \
  }                                                                                               \
  template <typename T, DataCopyMode, PostLiteral post, TW_REGISTERS(typename R, typename P)>     \
  void Store(P*& p, const R& src, uint32_t stride, uint32_t step, const MaskReg& mask, TW_SITE) { \
    tw_::store_blocks(TW_CALL, tw_::stepped<post>(p, int64_t{tw_::kBlockBytes} * step),           \
                      tw_::lanes(src), stride, mask);                                             \
  }
TW_ALIGNED(LoadAlign, StoreAlign)
TW_ALIGNED(DataCopy, DataCopy)
#undef TW_ALIGNED
#undef TW_STORE_MASK
#undef TW_LOAD_MASK
#undef TW_STORE
#undef TW_LOAD
#undef TW_EACH_ADDRESSING

#define TW_UNALIGNED_TEMPLATE(...) \
  template <TW_ELEMENT, PostLiteral post = PostLiteral::POST_MODE_UPDATE, __VA_ARGS__>
#define TW_UNALIGNED(Prepare, Load, Store, Finish)                                               \
  template <TW_ELEMENT, typename P>                                                              \
  void Prepare(UnalignReg& ureg, P* p, AddrReg offset = {}, TW_SITE) {                           \
    tw_::prepare_unaligned_load(TW_CALL, ureg, tw_::moved(p, offset.tw_bytes));                  \
  }                                                                                              \
  TW_UNALIGNED_TEMPLATE(TW_REGISTERS(typename R, typename P))                                    \
  void Load(R& dst, UnalignReg& ureg, P* p, AddrReg offset = {}, uint32_t = 0, TW_SITE) {        \
    tw_::load_unaligned(TW_CALL, tw_::lanes(dst), &ureg, tw_::moved(p, offset.tw_bytes));        \
  }                                                                                              \
  TW_UNALIGNED_TEMPLATE(TW_REGISTERS(typename R, typename P))                                    \
  void Load(R& dst, UnalignReg& ureg, P*& p, uint32_t count, TW_SITE) {                          \
    tw_::load_unaligned(TW_CALL, tw_::lanes(dst), &ureg, tw_::advanced_by(p, count));            \
  }                                                                                              \
  TW_UNALIGNED_TEMPLATE(TW_REGISTERS(typename R, typename P))                                    \
  void Store(P*& p, const R& src, UnalignReg& ureg, uint32_t count, TW_SITE) {                   \
    tw_::store_unaligned(TW_CALL, tw_::advanced_by(p, count), tw_::lanes(src), &ureg, count);    \
  }                                                                                              \
  TW_UNALIGNED_TEMPLATE(TW_REGISTERS(typename R, typename P))                                    \
  void Store(P* p, const R& src, UnalignReg& ureg, AddrReg offset, TW_SITE) {                    \
    tw_::store_unaligned(TW_CALL, tw_::moved(p, offset.tw_bytes), tw_::lanes(src), &ureg,        \
                         R::REG_NUM * tw_::kLanes<typename R::ActualT>);                         \
  }                                                                                              \
  TW_UNALIGNED_TEMPLATE(TW_REGISTERS(typename R, typename P))                                    \
  void Store(P* p, const R& src, UnalignReg& ureg, TW_SITE) {                                    \
    tw_::append_squeezed(TW_CALL, tw_::moved(p), tw_::lanes(src), ureg);                         \
  }                                                                                              \
  template <TW_ELEMENT, typename P>                                                              \
  void Store(P*& p, const MaskReg& src, UnalignReg& ureg, TW_SITE) {                             \
    constexpr int kAll = tw_::kLanes<std::conditional_t<std::is_same_v<T, DefaultType>, P, T>>;  \
    tw_::store_mask_unaligned(TW_CALL, tw_::stepped<PostLiteral::POST_MODE_UPDATE>(p, kAll / 8), \
                              src, ureg, kAll);                                                  \
  }                                                                                              \
  TW_UNALIGNED_TEMPLATE(typename P)                                                              \
  void Finish(P*& p, UnalignReg& ureg, int32_t count, TW_SITE) {                                 \
    tw_::finish_unaligned_stores(TW_CALL, tw_::advanced_by(p, count), ureg);                     \
  }                                                                                              \
  TW_UNALIGNED_TEMPLATE(typename P)                                                              \
  void Finish(P* /*p*/, UnalignReg& ureg, AddrReg /*offset*/ = {}, TW_SITE) {                    \
    tw_::finish_unaligned_stores(TW_CALL, nullptr, ureg);                                        \
  }
TW_UNALIGNED(LoadUnAlignPre, LoadUnAlign, StoreUnAlign, StoreUnAlignPost)
TW_UNALIGNED(DataCopyUnAlignPre, DataCopyUnAlign, DataCopyUnAlign, DataCopyUnAlignPost)
#undef TW_UNALIGNED
#undef TW_UNALIGNED_TEMPLATE

template <TW_ELEMENT, TW_REGISTERS(typename R, typename P)>
void Load(R& dst, P* p, TW_SITE) {
  tw_::load_unaligned(TW_CALL, tw_::lanes(dst), nullptr, tw_::moved(p));
}
template <TW_ELEMENT, TW_REGISTERS(typename R, typename P)>
void Store(P* p, const R& src, uint32_t count = R::REG_NUM * tw_::kLanes<typename R::ActualT>,
           TW_SITE) {
  tw_::store_unaligned(TW_CALL, tw_::moved(p), tw_::lanes(src), nullptr, count);
}

#define TW_INDEXED(ByElement, ByBlock, Scattering)                                                \
  template <TW_ELEMENT, typename = DefaultType, typename = DefaultType,                           \
            TW_REGISTERS(typename R, typename P, typename I)>                                     \
  void ByElement(R& dst, P* p, const I& index, const MaskReg& mask, TW_SITE) {                    \
    tw_::gather_lanes(TW_CALL, tw_::lanes(dst), tw_::moved(p), tw_::type_of<P>(),                 \
                      tw_::lanes(index), mask);                                                   \
  }                                                                                               \
  template <TW_ELEMENT, TW_REGISTERS(typename R, typename P, typename I)>                         \
  void ByBlock(R& dst, P* p, const I& index, const MaskReg& mask, TW_SITE) {                      \
    const tw_::Lanes offsets = tw_::lanes(index);                                                 \
    tw_::load_blocks(TW_CALL, tw_::lanes(dst), tw_::moved(p), 0, &offsets, mask);                 \
  }                                                                                               \
  template <TW_ELEMENT, typename = DefaultType, TW_REGISTERS(typename R, typename P, typename I)> \
  void Scattering(P* p, const R& src, const I& index, const MaskReg& mask, TW_SITE) {             \
    tw_::scatter_lanes(TW_CALL, tw_::moved(p), tw_::lanes(src), tw_::lanes(index), mask);         \
  }
TW_INDEXED(Gather, GatherB, Scatter)
TW_INDEXED(DataCopyGather, DataCopyGatherB, DataCopyScatter)
#undef TW_INDEXED

}  // namespace AscendC::Reg
