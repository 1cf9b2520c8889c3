//! Building blocks that the compiler turns into vector instructions.

/// Runs `f` compiled for the widest vectors that this processor has. Mark the closure
/// `#[inline(always)]`, or it is compiled for the baseline only.
#[inline(always)]
pub fn vectorised<R>(f: impl FnOnce() -> R) -> R {
    struct Call<F>(F);
    impl<R, F: FnOnce() -> R> pulp::WithSimd for Call<F> {
        type Output = R;
        #[inline(always)]
        fn with_simd<S: pulp::Simd>(self, _: S) -> R {
            self.0()
        }
    }
    pulp::Arch::new().dispatch(Call(f))
}

/// Defines a function whose body is compiled for each width of vector, and is handed the processor's own as `simd`.
macro_rules! with_simd {
    ($(#[$about:meta])* fn $name:ident<$life:lifetime>($simd:ident, $($argument:ident: $type:ty),*) -> $output:ty $body:block) => {
        $(#[$about])*
        fn $name<$life>($($argument: $type),*) -> $output {
            struct Call<$life>($($type),*);
            impl<$life> pulp::WithSimd for Call<$life> {
                type Output = $output;
                #[inline(always)]
                fn with_simd<S: pulp::Simd>(self, $simd: S) -> $output {
                    let Self($($argument),*) = self;
                    $body
                }
            }
            pulp::Arch::new().dispatch(Call($($argument),*))
        }
    };
}
pub(super) use with_simd;

#[inline(always)]
pub fn sum<S: pulp::Simd>(simd: S, values: &[f32]) -> f32 {
    let (vectors, rest) = S::as_simd_f32s(values);
    let mut sums = simd.splat_f32s(0.0);
    for &vector in vectors {
        sums = simd.add_f32s(sums, vector);
    }
    rest.iter().fold(simd.reduce_sum_f32s(sums), |sum, x| sum + x)
}

#[inline(always)]
pub fn dot<S: pulp::Simd>(simd: S, a: &[f32], b: &[f32]) -> f32 {
    let ((a, a_rest), (b, b_rest)) = (S::as_simd_f32s(a), S::as_simd_f32s(b));
    let mut sums = simd.splat_f32s(0.0);
    for (&a, &b) in a.iter().zip(b) {
        sums = simd.mul_add_e_f32s(a, b, sums);
    }
    a_rest.iter().zip(b_rest).fold(simd.reduce_sum_f32s(sums), |sum, (a, b)| sum + a * b)
}

/// Unlike `f32::max`, this passes NaN on, so that a broken network is noticed.
#[inline(always)]
pub fn relu(x: f32) -> f32 {
    if x < 0.0 { 0.0 } else { x }
}

/// `eˣ = 2ⁿ eʳ` with `|r| ≤ ln 2 / 2`, and `eʳ` by its Taylor series. Saturates beyond ±87.
#[inline(always)]
pub fn exp(x: f32) -> f32 {
    // Adding 1.5 × 2²³ rounds to a whole number, and leaves that number in the low bits.
    const ROUND: f32 = 12_582_912.0;
    // ln 2 in two parts, the first so short that its product with n is exact.
    const LN2: [f32; 2] = [355.0 / 512.0, -2.121_944_4e-4];
    let x = x.clamp(-87.0, 87.0);
    let shifted = x * std::f32::consts::LOG2_E + ROUND;
    let n = shifted - ROUND;
    let r = x - n * LN2[0] - n * LN2[1];
    let tail = 1.0 / 24.0 + r * (1.0 / 120.0 + r * (1.0 / 720.0 + r * (1.0 / 5040.0)));
    let series = 1.0 + r * (1.0 + r * (0.5 + r * (1.0 / 6.0 + r * tail)));
    series * f32::from_bits(shifted.to_bits().wrapping_add(127) << 23)
}

#[inline(always)]
pub fn sigmoid(x: f32) -> f32 {
    1.0 / (1.0 + exp(-x))
}

/// `ln(2ⁿ m) = n ln 2 + ln m` with `1 ≤ m < 2`. It is NaN unless `x` is positive and finite.
#[inline(always)]
pub fn ln(x: f32) -> f32 {
    let n = (x.to_bits() >> 23) as i32 - 127;
    let m = f32::from_bits(x.to_bits() & 0x007f_ffff | 1f32.to_bits());
    let value = n as f32 * std::f32::consts::LN_2 + ln_1p(m - 1.0);
    if x > 0.0 && x < f32::INFINITY { value } else { f32::NAN }
}

/// `ln(1 + x)` for `x` in `[0, 1]`, as `2 artanh(x / (2 + x))`.
#[inline(always)]
pub fn ln_1p(x: f32) -> f32 {
    let s = x / (2.0 + x);
    let q = s * s;
    let tail = 1.0 / 7.0 + q * (1.0 / 9.0 + q * (1.0 / 11.0 + q * (1.0 / 13.0)));
    2.0 * s * (1.0 + q * (1.0 / 3.0 + q * (0.2 + q * tail)))
}
