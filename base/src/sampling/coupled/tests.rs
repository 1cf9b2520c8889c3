use super::*;
use crate::arrays::stats::{deviation, mean};
use crate::sampling::Seed;
use proptest::prelude::*;

const REPEATS: usize = 4000;

fn gaussian_schemes() -> impl Iterator<Item = Scheme> {
    Scheme::ALL.into_iter().filter(|&scheme| scheme != Scheme::FixedLength)
}

fn repeats(scheme: Scheme, count: usize, dim: usize) -> Vec<Matrix> {
    (0..REPEATS).map(|i| scheme.draw(count, dim, &mut Seed::new(0).stream("draws", i))).collect()
}

fn dot(a: &[f32], b: &[f32]) -> f64 {
    a.iter().zip(b).map(|(&a, &b)| f64::from(a) * f64::from(b)).sum()
}

fn cosine(a: &[f32], b: &[f32]) -> f64 {
    dot(a, b) / norm(a) / norm(b)
}

/// Kolmogorov and Smirnov's test, at a level of about 10⁻⁴.
fn follows(cdf: impl Fn(f64) -> f64, values: impl Iterator<Item = f64>) -> bool {
    let mut shares: Vec<f64> = values.map(cdf).collect();
    shares.sort_by(f64::total_cmp);
    let count = shares.len() as f64;
    shares.iter().enumerate().all(|(i, share)| (share - (i as f64 + 0.5) / count).abs() < 2.2 / count.sqrt())
}

#[test]
fn every_draw_is_standard_normal_but_for_those_of_fixed_length() {
    for scheme in Scheme::ALL {
        let all = repeats(scheme, 8, 3);
        let is_normal = |row: usize| {
            let along = |direction: [f32; 3]| {
                follows(
                    |x| Normal::standard().cdf(x),
                    all.iter().map(|draws| dot(draws.row(row), &direction)),
                )
            };
            let squares = all.iter().map(|draws| norm(draws.row(row)).powi(2));
            [[1.0, 0.0, 0.0], [0.0, 0.0, 1.0], [0.48, -0.6, 0.64]].into_iter().all(along)
                && follows(|x| ChiSquared::new(3.0).unwrap().cdf(x), squares)
        };
        assert_eq!((0..8).all(is_normal), scheme != Scheme::FixedLength, "{scheme}");
    }
}

proptest! {
    #![proptest_config(crate::cases!(48))]

    #[test]
    fn each_coupling_has_its_defining_property(pairs in 1..20usize, dim in prop_oneof![1..12usize, 2000..5000usize], seed: u64) {
        let draw = |scheme: Scheme| scheme.draw(2 * pairs, dim, &mut Seed::new(seed).stream("draws", 0));
        let half = |draws: &Matrix, first: usize| draws.select((first..2 * pairs).step_by(2));
        let in_blocks = |draws: &Matrix| {
            (0..draws.rows()).all(|i| (i / dim * dim..i).all(|j| cosine(draws.row(i), draws.row(j)).abs() < 1e-3))
        };
        for draws in [Scheme::Antithetic, Scheme::AntitheticOrthogonal].map(draw) {
            prop_assert_eq!(half(&draws, 0), half(&draws, 1).map(|_, x| -x));
        }
        prop_assert!(in_blocks(&draw(Scheme::Orthogonal)) && in_blocks(&half(&draw(Scheme::AntitheticOrthogonal), 0)));
        prop_assert!(draw(Scheme::FixedLength).iter().all(|x| (dot(x, x) / dim as f64 - 1.0).abs() < 1e-5));
        let (coupled, cdf) = (draw(Scheme::NormCoupled), |x: &[f32]| ChiSquared::new(dim as f64).unwrap().cdf(dot(x, x)));
        for (a, b) in half(&coupled, 0).iter().zip(half(&coupled, 1).iter()) {
            prop_assert!(cosine(a, b) < -0.99999 && (cdf(a) + cdf(b) - 1.0).abs() < 1e-3);
        }
    }

    #[test]
    fn sobol_points_fill_every_slice_of_every_axis_once(power in 0..7u32, dim in 1..=SOBOL_DIMENSIONS, seed: u64) {
        let count = 1 << power;
        for axis in Scheme::Qmc.draw(count, dim, &mut Seed::new(seed).stream("draws", 0)).transposed().iter() {
            let mut slices: Vec<usize> = axis.iter().map(|&x| (Normal::standard().cdf(x.into()) * count as f64) as usize).collect();
            slices.sort_unstable();
            prop_assert!(slices.into_iter().eq(0..count));
        }
    }
}

#[test]
fn orthogonal_blocks_are_independent() {
    let squares =
        repeats(Scheme::Orthogonal, 6, 3).into_iter().map(|draws| cosine(draws.row(0), draws.row(3)).powi(2));
    assert!((mean(squares) - 1.0 / 3.0).abs() < 0.02);
}

#[track_caller]
fn assert_unbiased(scheme: Scheme, estimates: impl Iterator<Item = f64>, truth: f64) {
    let estimates: Vec<f64> = estimates.collect();
    let (centre, margin) =
        (mean(estimates.iter().copied()), 4.0 * deviation(&estimates) / (REPEATS as f64).sqrt());
    assert!((centre - truth).abs() < margin, "{scheme}: {centre} is not {truth}");
}

/// `E cos(b + w·ε) = cos(b) exp(−‖w‖² / 2)`, and `E exp(−‖ε‖² / 2) = 2^(−dim / 2)`.
#[test]
fn integrals_and_smoothed_gradients_are_unbiased() {
    let (w, phase, sigma) = ([0.9, -0.4, 0.6], 0.7, 0.8);
    for scheme in gaussian_schemes() {
        let all = repeats(scheme, 8, 3);
        let wave = |x: &[f32]| (phase + sigma * dot(&w, x)).cos();
        let damping = (-0.5 * sigma * sigma * dot(&w, &w)).exp();
        assert_unbiased(scheme, all.iter().map(|draws| mean(draws.iter().map(wave))), phase.cos() * damping);
        assert_unbiased(
            scheme,
            all.iter().map(|draws| mean(draws.iter().map(|x| (-0.5 * dot(x, x)).exp()))),
            0.5f64.powf(1.5),
        );
        for (axis, &w) in w.iter().enumerate() {
            let gradient = |draws: &Matrix| {
                let values: Vec<f32> = draws.iter().map(|x| wave(x) as f32).collect();
                smoothed_gradient(&values, draws, sigma as f32)[axis].into()
            };
            assert_unbiased(scheme, all.iter().map(gradient), -f64::from(w) * phase.sin() * damping);
        }
    }
}
