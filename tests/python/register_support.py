"""Helpers for testing register calls. A snippet runs in a vector function, on the image."""

import numpy as np
from ml_dtypes import bfloat16

from core_support import Cases, image_of, view

C_TYPES = {
    np.dtype(dtype): name
    for name, dtype in {
        **{f"{u}int{bits}_t": f"{u}int{bits}" for u in ("", "u") for bits in (8, 16, 32, 64)},
        "half": "f2",
        "bfloat16_t": bfloat16,
        "float": "f4",
    }.items()
}
F16, BF16, F32 = map(np.dtype, ("f2", bfloat16, "f4"))
INTS = [dtype for dtype in C_TYPES if dtype.kind in "iu"]
SIGNED = [dtype for dtype in INTS if dtype.kind == "i"]
WIDE = [dtype for dtype in INTS if dtype.itemsize > 1]
REALS = [F16, F32]

# Where the operands and results lie in the image. Each has room for a pair of registers.
A, B, D, MASK, OUT, OUT2, MASK_OUT = range(0, 7 * 1024, 1024)
PRELUDE = f"""
using namespace MicroAPI;
template <class T> __ubuf__ T* ub(int byte) {{ return (__ubuf__ T*)at<T>(byte).GetPhyAddr(); }}
template <class U, class R> RegTensor<U>& as(R& r) {{ return (RegTensor<U>&)r; }}
template <int Bytes> using Unsigned = std::conditional_t<Bytes == 1, uint8_t, std::conditional_t<Bytes == 2, uint16_t, std::conditional_t<Bytes == 4, uint32_t, uint64_t>>>;
template <class T, const RegTrait& trait = RegTraitNumOne> struct With {{
  RegTensor<T, trait> a, b, d, e; MaskReg m, n, all = CreateMask<uint8_t>(); T s = *ub<T>({B});
  With() {{ LoadAlign(a, ub<T>({A})); LoadAlign(b, ub<T>({B})); LoadAlign(d, ub<T>({D})); e = d; LoadAlign(m, ub<uint8_t>({MASK})); n = m; }}
  ~With() {{ StoreAlign(ub<T>({OUT}), d, all); StoreAlign(ub<T>({OUT2}), e, all); StoreAlign(ub<uint8_t>({MASK_OUT}), n); }}
}};
"""


class RegisterCases:
    """Statements on the registers `a`, `b`, `d` and `e` of type T, the masks `m` and `n`, and the
    scalar `s`. `e` starts as `d` and `n` as `m`, and `s` is `b[0]`. They are built for every dtype.
    """

    def __init__(self, statements, dtypes=C_TYPES, pairs=()):
        self.statements = list(statements)
        switch = "".join(
            f"case {i}: {{ {one}; }} break;\n" for i, one in enumerate(self.statements)
        )
        function = f"""template <class T, const RegTrait& trait> __simd_vf__ void Run(int which) {{
          With<T, trait> w; auto& [a, b, d, e, m, n, all, s] = w; using U = Unsigned<sizeof(T)>;
          switch (which) {{ {switch} }} }}"""
        cases = Cases("950", PRELUDE + function)
        self._runs = {
            (dtype, is_pair): cases.add(
                f"Run<{C_TYPES[dtype]}, RegTraitNum{'Two' if is_pair else 'One'}>(p[0])"
            )
            for is_pair, some in [(False, dtypes), (True, pairs)]
            for dtype in some
        }

    def run(self, statement, a, b, d, bits, **options):
        """Returns `d`, `e` and the bits of `n`. Arrays of 512 bytes make pairs of registers."""
        image = image_of(**{f"at{A}": a, f"at{B}": b, f"at{D}": d, f"at{MASK}": packed(bits)})
        self._runs[a.dtype, a.nbytes == 512](image, self.statements.index(statement), **options)
        results = [view(image, place, a.dtype, a.size) for place in (OUT, OUT2)]
        return *results, np.unpackbits(image[MASK_OUT:][:32], bitorder="little").astype(bool)


def packed(bits):
    return np.packbits(bits, bitorder="little")


def values(dtype, rng, size=256):
    """Integers take their whole range. Floats are moderate, with a few special ones among them."""
    count = size // dtype.itemsize
    if dtype.kind in "iu":
        limits = np.iinfo(dtype)
        drawn = rng.integers(limits.min, limits.max, count, dtype, endpoint=True)
        special = [0, 1, limits.min, limits.max, limits.max - 1]
    else:
        drawn = rng.normal(0, 3, count).astype(dtype)
        special = [0.0, -0.0, np.inf, -np.inf, np.nan, 0.5, -1.5, 2.5]
    drawn[rng.choice(np.arange(1, count), len(special), replace=False)] = np.array(special, dtype)
    return drawn


def masks(rng):
    """A full one, a partial one, and an empty one. Every bit is drawn, the ignored ones too."""
    return [np.ones(256, bool), rng.random(256) < 0.6, np.zeros(256, bool)]


def active(bits, lanes):
    return bits[:: 256 // lanes]


def mask_for(lanes):
    """The bits of a mask whose active lanes are these."""
    bits = np.zeros(256, bool)
    bits[:: 256 // len(lanes)] = lanes
    return bits
