// Casts between any dtypes, as chains of the casts that the chip has. No chain rounds twice.
#include <cmath>

#include "targets/ascendc/primitives.h"

namespace tilewright::ascendc {
namespace {

using enum DType;
using enum CastMode;

/// Converts an integer to FP32 by rounding to odd: an inexact result is whichever neighbour has an
/// odd last bit. A later rounding to a narrower float then gives the correctly rounded value.
Id to_odd_float(Calls& calls, Id integer) {
  const Id below = calls.cast(integer, Float32, Floor);
  const Id is_odd =
      calls.equal(calls.shifted(calls.view(below, Int32), 31), calls.integer(INT32_MIN));
  return calls.select(is_odd, below, calls.cast(integer, Float32, Ceil));
}

Id to_integer(Calls& calls, Id x, DType to, Overflow overflow) {
  const DType lanes = to == Int64 ? Int64 : Int32;
  if (overflow == Overflow::Wrap) {
    // The language wraps an infinity to 0, and the 950 gives it the integer's limit.
    x = calls.select(calls.less(calls.magnitude(x), calls.real(INFINITY)), x, calls.real(0));
    return wrap(calls, calls.cast(x, lanes, Trunc, "CastWrapping"), to);
  }
  x = calls.cast(x, lanes, Trunc);
  if (to == lanes) return x;
  const auto limit = [&](Wide value) { return calls.integer(static_cast<std::int64_t>(value)); };
  return calls.smaller(calls.larger(x, limit(lowest_of(to))), limit(highest_of(to)));
}

}  // namespace

Id wrap(Calls& calls, Id x, DType dtype) {
  const int dropped = 32 - 8 * bytes_of(dtype);
  return dropped <= 0
             ? x
             : calls.shifted(calls.shifted(x, dropped), -dropped, is(dtype, kSignedIntegers));
}

Id widen(Calls& calls, Id stored, DType dtype) {
  switch (dtype) {
    case Float16:
    case BFloat16: return calls.cast(stored, Float32, None);
    case Bool: return calls.cast(calls.cast(stored, Float16, None), Float32, None);
    case Int8:
    case UInt8: return calls.cast(calls.cast(stored, Float16, None), Int32, Rint);
    case Int16: return calls.cast(calls.cast(stored, Float32, None), Int32, Rint);
    case UInt16: return wrap(calls, widen(calls, calls.view(stored, Int16), Int16), dtype);
    default: return stored;
  }
}

Id narrow(Calls& calls, Id x, DType dtype) {
  x = calls.tensor(x);
  if (calls[x].dtype == dtype) return x;
  if (is_half(dtype) && calls[x].text == "Cast" && calls[calls[x].args[0]].dtype == dtype &&
      calls[x].section + 1 == std::ssize(calls.program.sweeps)) {
    return calls[x].args[0];
  }
  switch (dtype) {
    case Bool: return calls.cast(calls.cast(x, Float16, Rint), UInt8, Rint);
    case Int8:
    case UInt8:
      return calls.cast(calls.cast(calls.cast(x, Float32, Rint), Float16, Rint), dtype, Rint);
    case UInt16: return calls.view(narrow(calls, wrap(calls, x, Int16), Int16), dtype);
    default: return calls.cast(x, dtype, is_half(dtype) ? Rint : None);
  }
}

Id apply_cast(Calls& calls, Id x, DType from, DType to, ir::Cast how) {
  x = calls.as_number(x);
  if (!is(to, kFloats)) {
    if (from == Bool) return calls.cast(x, Int32, Rint);
    if (is(from, kFloats)) return to_integer(calls, x, to, how.overflow);
    if (holds_all(to, from)) return x;
    return wrap(calls, calls[x].dtype == Int64 ? calls.cast(x, Int32, None, "CastWrapping") : x,
                to);
  }
  const CastMode mode = how.mode == None ? Rint : how.mode;
  if (is(from, kIntegers)) {
    // Only BF16 can suffer from double rounding. An integer that FP32 has to round overflows FP16
    // anyway.
    const bool rounds_twice = to == BFloat16 && !holds_all(Float32, from);
    x = rounds_twice ? to_odd_float(calls, x) : calls.cast(x, Float32, mode);
  }
  return to == Float32 || holds_all(to, from) ? x : widen(calls, calls.cast(x, to, mode), to);
}

}  // namespace tilewright::ascendc
