// Written by tools/fit_polynomials.py; change that, not this.
#pragma once

#include "vec.h"

namespace tilewright::prelude {

/// Evaluates a polynomial, given its coefficients from the highest power down.
template <class V, class T, class... Rest>
TW_INLINE V horner(const V& x, T highest, Rest... rest) {
  V sum = highest;
  ((sum = mul_add(sum, x, rest)), ...);
  return sum;
}

/// (e^x - 1) / x. Error 2^-25.8.
template <Singles V>
TW_INLINE V exp_slope(const V& x) {
  return horner(x, 0x1.6ae5e4p-10F, 0x1.12677cp-7F, 0x1.555824p-5F, 0x1.55541ap-3F, 0x1.fffffcp-2F,
                0x1p+0F);
}

/// (e^x - 1) / x. Error 2^-56.1.
template <Doubles V>
TW_INLINE V exp_slope(const V& x) {
  return horner(x, 0x1.ad5e3ea17eefap-26, 0x1.28af758bf4b12p-22, 0x1.71df448043261p-19,
                0x1.a019978ee9e3cp-16, 0x1.a01a0114c0b9ap-13, 0x1.6c16c18540846p-10,
                0x1.111111112e8eep-7, 0x1.5555555550243p-5, 0x1.55555555554bcp-3,
                0x1.000000000000bp-1, 0x1p+0);
}

/// (2^x - 1) / x. Error 2^-25.9.
template <Singles V>
TW_INLINE V exp2_slope(const V& x) {
  return horner(x, 0x1.41faaep-13F, 0x1.5f3e28p-10F, 0x1.3b2d4ep-7F, 0x1.c6aeeap-5F, 0x1.ebfbdcp-3F,
                0x1.62e43p-1F);
}

/// (2^x - 1) / x. Error 2^-54.9.
template <Doubles V>
TW_INLINE V exp2_slope(const V& x) {
  return horner(x, 0x1.e7a136a29a311p-32, 0x1.e61af56bfe4cap-28, 0x1.b526779adbe0ap-24,
                0x1.62bfc7dbcd5bfp-20, 0x1.ffcbfbad4fd28p-17, 0x1.4309130eba4dep-13,
                0x1.5d87fe78cc26ap-10, 0x1.3b2ab6fba01dcp-7, 0x1.c6b08d7049ff4p-5,
                0x1.ebfbdff82c5a4p-3, 0x1.62e42fefa39efp-1);
}

/// (e^x - 1 - x) / x^2. Error 2^-25.8.
template <Singles V>
TW_INLINE V expm1_tail(const V& x) {
  return horner(x, 0x1.6becp-10F, 0x1.12279cp-7F, 0x1.555674p-5F, 0x1.5554bp-3F, 0x1.fffffep-2F);
}

/// (e^x - 1 - x) / x^2. Error 2^-60.0.
template <Doubles V>
TW_INLINE V expm1_tail(const V& x) {
  return horner(x, 0x1.1ee8889b16b5ap-29, 0x1.af5e96ea65b4bp-26, 0x1.27e5363b16792p-22,
                0x1.71ddf86ce3787p-19, 0x1.a01a017bb8223p-16, 0x1.a01a01afda44bp-13,
                0x1.6c16c16c1f0bfp-10, 0x1.111111110f6ccp-7, 0x1.555555555553fp-5,
                0x1.5555555555559p-3, 0x1p-1);
}

/// (ln(1 + x) - x) / x^2. Error 2^-24.9.
template <Singles V>
TW_INLINE V log1p_tail(const V& x) {
  return horner(x, 0x1.65db5ap-4F, -0x1.250fa6p-3F, 0x1.3186a4p-3F, -0x1.535be6p-3F, 0x1.98d28p-3F,
                -0x1.0004ap-2F, 0x1.5556f4p-2F, -0x1.fffffap-2F);
}

/// (ln(1 + x) - x) / x^2. Error 2^-55.3.
template <Doubles V>
TW_INLINE V log1p_tail(const V& x) {
  return horner(
      x, 0x1.acfa740f4b30ep-6, -0x1.eb0fd388d41eep-5, 0x1.0ad2b8fd8c7a8p-4, -0x1.d10debd608fb5p-5,
      0x1.d0058f2ca2d1ap-5, -0x1.fb9177a25a536p-5, 0x1.11d33601d50e4p-4, -0x1.24d93e61afa16p-4,
      0x1.3b0b12b316d15p-4, -0x1.5550bc3b31047p-4, 0x1.745d43cd6f14p-4, -0x1.9999c532231ap-4,
      0x1.c71c71c91de53p-4, -0x1.ffffff1586b2dp-4, 0x1.24924922b29bap-3, -0x1.555555569d0c8p-3,
      0x1.999999999fae3p-3, -0x1.fffffffffe868p-3, 0x1.555555555553p-2, -0x1.0000000000001p-1);
}

/// log2((1 + x) / (1 - x)) / x, as a function of x^2. Error 2^-37.8.
template <Doubles V>
TW_INLINE V log2_ratio(const V& x) {
  return horner(x, 0x1.5ce98ade514bep-2, 0x1.a58d78cba9b7fp-2, 0x1.27778008cb563p-1,
                0x1.ec709d12a6f04p-1, 0x1.71547652bee11p+1);
}

/// (atanh(x) - x) / x^3, as a function of x^2. Error 2^-31.1.
template <Singles V>
TW_INLINE V atanh_tail(const V& x) {
  return horner(x, 0x1.e2f52ep-4F, 0x1.2438e2p-3F, 0x1.999a7ap-3F, 0x1.555554p-2F);
}

/// (atanh(x) - x) / x^3, as a function of x^2. Error 2^-61.6.
template <Doubles V>
TW_INLINE V atanh_tail(const V& x) {
  return horner(x, 0x1.0f629c31f17e9p-4, 0x1.0f5cda2426befp-4, 0x1.3b20aa976b798p-4,
                0x1.745cde3cb3d38p-4, 0x1.c71c7258e1d0ep-4, 0x1.249249242b5e1p-3,
                0x1.9999999999dfdp-3, 0x1.5555555555555p-2);
}

/// (sinh(x) - x) / x^3, as a function of x^2. Error 2^-25.2.
template <Singles V>
TW_INLINE V sinh_tail(const V& x) {
  return horner(x, 0x1.ab3c62p-13F, 0x1.10f77cp-7F, 0x1.555598p-3F);
}

/// (sinh(x) - x) / x^3, as a function of x^2. Error 2^-56.6.
template <Doubles V>
TW_INLINE V sinh_tail(const V& x) {
  return horner(x, 0x1.b4c75a82929cp-41, 0x1.611a561e2ca34p-33, 0x1.ae64671b17391p-26,
                0x1.71de3a465b209p-19, 0x1.a01a01a02899dp-13, 0x1.11111111110a6p-7,
                0x1.5555555555556p-3);
}

/// (sin(x) - x) / x^3, as a function of x^2. Error 2^-24.8.
template <Singles V>
TW_INLINE V sin_tail(const V& x) {
  return horner(x, 0x1.5d3f98p-19F, -0x1.9f6774p-13F, 0x1.110ea8p-7F, -0x1.55554ap-3F);
}

/// (sin(x) - x) / x^3, as a function of x^2. Error 2^-56.1.
template <Doubles V>
TW_INLINE V sin_tail(const V& x) {
  return horner(x, 0x1.87d7e1b54a61ep-49, -0x1.ae401bdf75024p-41, 0x1.6123bfb8baa73p-33,
                -0x1.ae64549e59c17p-26, 0x1.71de3a5226cbep-19, -0x1.a01a01a013acdp-13,
                0x1.11111111110b2p-7, -0x1.5555555555555p-3);
}

/// (tan(x) - x) / x^3, as a function of x^2. Error 2^-29.1.
template <Doubles V>
TW_INLINE V tan_tail(const V& x) {
  return horner(x, 0x1.2c6b359f419a1p-8, -0x1.57c9e325c2dcfp-12, 0x1.6dbe4f5d76c14p-7,
                0x1.5aa74d4d17113p-6, 0x1.bb0d8d81c9138p-5, 0x1.110c79db39fcdp-3,
                0x1.55556448d1fbcp-2);
}

/// (asin(x) - x) / x^3, as a function of x^2. Error 2^-27.3.
template <Singles V>
TW_INLINE V asin_tail(const V& x) {
  return horner(x, 0x1.596d26p-5F, 0x1.8c283ep-6F, 0x1.747e4ap-5F, 0x1.3301e4p-4F, 0x1.5555c8p-3F);
}

/// (asin(x) - x) / x^3, as a function of x^2. Error 2^-55.7.
template <Doubles V>
TW_INLINE V asin_tail(const V& x) {
  return horner(x, 0x1.056cc641d53f5p-5, -0x1.09d1246607382p-6, 0x1.3ff349e33b7a3p-6,
                0x1.abd186cbf46bbp-8, 0x1.8ec2b7078d55cp-7, 0x1.c6fdcd50eab38p-7,
                0x1.1c6be0fe74f35p-6, 0x1.6e89f44cb8baep-6, 0x1.f1c72c385f0dap-6,
                0x1.6db6db427c937p-5, 0x1.333333336e7c8p-4, 0x1.555555555539p-3);
}

/// (atan(x) - x) / x^3, as a function of x^2. Error 2^-25.7.
template <Singles V>
TW_INLINE V atan_tail(const V& x) {
  return horner(x, 0x1.7ed228p-9F, -0x1.0c2c0ep-6F, 0x1.61fdd4p-5F, -0x1.3556b2p-4F, 0x1.b4e128p-4F,
                -0x1.230adcp-3F, 0x1.9978f4p-3F, -0x1.5554dcp-2F);
}

/// (atan(x) - x) / x^3, as a function of x^2. Error 2^-55.1.
template <Doubles V>
TW_INLINE V atan_tail(const V& x) {
  return horner(x, 0x1.bbc338fa0762dp-17, -0x1.3f1b2804e260ep-13, 0x1.b3da9673dd18ep-11,
                -0x1.7a221c1fdc539p-9, 0x1.d7a193099ced9p-8, -0x1.c77e8a5c14424p-7,
                0x1.683340e40de04p-6, -0x1.e9f1f1fecefd7p-6, 0x1.2c2bad74b30a9p-5,
                -0x1.59a29ae09d95p-5, 0x1.82da471f7e79cp-5, -0x1.ae5e4526ce33ep-5,
                0x1.e1bb9b56cf9b5p-5, -0x1.110e5021d8175p-4, 0x1.3b136676a229fp-4,
                -0x1.745d11ab01ef3p-4, 0x1.c71c717f95778p-4, -0x1.249249237e27ep-3,
                0x1.9999999995549p-3, -0x1.5555555555526p-2);
}

/// tan(asin(erf(x))) / x - 1, as a function of x^2. Error 2^-24.5.
template <Singles V>
TW_INLINE V erf_tangent(const V& x) {
  return horner(x, 0x1.d5e6e6p-23F, -0x1.aba8ccp-20F, 0x1.a588e8p-16F, 0x1.877cb6p-14F,
                0x1.7ec7dap-10F, 0x1.9c8ae4p-7F, 0x1.49a5b4p-4F, 0x1.5e6ed8p-2F, 0x1.06ebaep-3F);
}

/// erf(x) / x - 1, as a function of x^2. Error 2^-54.8.
template <Doubles V>
TW_INLINE V erf_slope(const V& x) {
  return horner(x, -0x1.acdffb351200dp-31, 0x1.d78491b930456p-27, -0x1.5c16e26a4f2dap-23,
                0x1.b9827ae9c667ep-20, -0x1.f4ca9491f5aafp-17, 0x1.f9a2bf734c4acp-14,
                -0x1.c02db072eacf1p-11, 0x1.565bccfa9a328p-8, -0x1.b82ce3120628ap-6,
                0x1.ce2f21a041017p-4, -0x1.812746b0379c2p-2, 0x1.06eba8214db68p-3);
}

/// erfc(x) e^(x^2), as a function of 1 / (2 + x) - 1 / 4. Error 2^-56.8.
template <Doubles V>
TW_INLINE V erf_shortfall(const V& x) {
  return horner(x, 0x1.03090b32ab56dp+10, -0x1.f9a0b95a0cb4cp+6, -0x1.d7f2a775e087fp+7,
                0x1.d03aa38932722p+6, 0x1.ce28a569ed2f7p+4, -0x1.6dae4bc89593fp+5,
                0x1.6d5a6dae3ecebp+1, 0x1.016b65d8c3cb7p+4, -0x1.bc25a0e5853b2p+1,
                -0x1.ca95ed65d2108p+2, 0x1.e947159241021p-1, 0x1.437f0b68c571ap+2,
                0x1.eeea7dc8a7bbep+1, 0x1.b57034efd3f5ap+0, 0x1.058671b52c775p-2);
}

/// erfc(x) e^(x^2) / t, as a function of t = 1 / (2 + x). Error 2^-28.0.
template <Doubles V>
TW_INLINE V erfc_scaled(const V& x) {
  return horner(x, 0x1.2983ddba9e8ffp+6, -0x1.8deb9c0b931a4p+7, 0x1.8f41039c945c3p+7,
                -0x1.35860ac48a823p+6, -0x1.446cf9176f48dp+0, 0x1.c77c744ff4db1p+0,
                0x1.dbde3419d0c22p+0, 0x1.7a44648333aafp+1, 0x1.f672a87e41b96p+0,
                0x1.2102b057f884dp+0, 0x1.20dbfcdcc982p-1);
}

}  // namespace tilewright::prelude
