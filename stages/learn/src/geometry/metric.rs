//! The expected pullback metrics of Theorems 1 and 2, and the volume measure.
//!
//! A Gaussian's draw is `μ + σ ε`, so its expected metric is that of the one map `[μ, σ]`. Weights on
//! the two halves skew it (Equation 4).

use super::curve::Map;
use crate::model::Gaussian;
use burn::tensor::Tensor;
use gelato_base::arrays::{Matrix, orthogonalise};
use gelato_nn as nn;

/// Differentiating takes memory for the square of a map's outputs. With more than this, differences are taken.
const WIDE: usize = 128;
/// Their step, in the units of a latent state.
const STEP: f32 = 1e-2;

/// The Jacobian of `map` at each point, as `[points, outputs, inputs]`.
fn jacobians(map: Map, points: Tensor<2>) -> Tensor<3> {
    let ([count, inputs], device) = (points.dims(), points.device());
    let outputs = map(points.clone().narrow(0, 0, 1)).dims()[1];
    if outputs > WIDE {
        let steps = Tensor::<2>::eye(inputs, &device) * STEP;
        let column = |step: Tensor<2>| {
            (map(points.clone() + step.clone()) - map(points.clone() - step)) / (2.0 * STEP)
        };
        return Tensor::stack(steps.split(1, 0).into_iter().map(column).collect(), 2);
    }
    // One copy of a point for each output, so that one backward pass gives every row.
    let copies =
        points.unsqueeze_dim::<3>(1).expand([count, outputs, inputs]).reshape([count * outputs, inputs]);
    let copies = copies.autodiff().require_grad();
    let picked = map(copies.clone()).reshape([count, outputs, outputs])
        * Tensor::<2>::eye(outputs, &device).unsqueeze();
    copies
        .grad(&picked.sum().backward())
        .expect("the map depends on its input")
        .reshape([count, outputs, inputs])
}

/// `JᵀJ`
fn gram(jacobians: Tensor<3>) -> Tensor<3> {
    jacobians.clone().swap_dims(1, 2).matmul(jacobians)
}

/// Theorem 1: `G_μ + G_σ` at each point, as `[points, dim, dim]`. `decoder` gives `[μ_D, σ_D]`.
pub fn decoder_metric(decoder: Map, points: Tensor<2>) -> Tensor<3> {
    gram(jacobians(decoder, points))
}

/// Theorem 2: `J_μᵀ Ḡ J_μ + J_σᵀ diag(Ḡ) J_σ`, with the Jacobians of the `forward` model. `Ḡ` is the
/// mean of the decoder's metric at one draw of the forward model for each row of `noise`.
pub fn composite_metric(
    forward: &dyn Fn(Tensor<2>) -> Gaussian,
    decoder: Map,
    codes: Tensor<2>,
    noise: &Matrix,
) -> Tensor<3> {
    let ([count, _], latent_dim, device) = (codes.dims(), noise.cols(), codes.device());
    let draws = forward(codes.clone()).draws(noise);
    let shape = [noise.rows(), count, latent_dim, latent_dim];
    let mean: Tensor<3> = decoder_metric(decoder, draws).reshape(shape).mean_dim(0).squeeze_dim(0);
    let diagonal = mean.clone() * Tensor::<2>::eye(latent_dim, &device).unsqueeze();
    let pull_back = |metric: Tensor<3>, map: Map| {
        let jacobians = jacobians(map, codes.clone());
        jacobians.clone().swap_dims(1, 2).matmul(metric).matmul(jacobians)
    };
    pull_back(mean, &|e| forward(e).mean) + pull_back(diagonal, &|e| forward(e).std)
}

/// `√(vᵀ G v)` for each row of `velocities`.
pub fn speeds(metrics: Tensor<3>, velocities: Tensor<2>) -> Vec<f32> {
    let rows = velocities.unsqueeze_dim::<3>(1);
    nn::values((rows.clone().matmul(metrics) * rows).sum_dim(2).clamp_min(0.0).sqrt())
}

/// `√det G` of the decoder's metric at each point: the volume that the Jacobian's columns span.
pub fn volumes(decoder: Map, points: Tensor<2>) -> Vec<f32> {
    let jacobians = jacobians(decoder, points);
    let [_, outputs, inputs] = jacobians.dims();
    let mut columns = nn::values(jacobians.swap_dims(1, 2));
    columns
        .chunks_exact_mut(inputs * outputs)
        .map(|one| orthogonalise(one, outputs).iter().product())
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use gelato_base::sampling::Seed;
    use gelato_nn::{Dense, Init};
    use proptest::prelude::*;

    const DRAWS: usize = 20_000;

    /// A smooth Gaussian of three inputs and three outputs. `bend` of 0 makes it linear.
    fn network(seed: u64, bend: f32) -> impl Fn(Tensor<2>) -> Gaussian {
        let init = &mut Init::new(Seed::new(seed), &gelato_nn::test_device());
        let [mean, std] = [(); 2].map(|()| [(); 2].map(|()| Dense::new(3, 3, 1.5, init)));
        move |x| {
            let apply = |[a, b]: &[Dense; 2]| a.forward(x.clone()) + nn::tanh(b.forward(x.clone())) * bend;
            Gaussian { mean: apply(&mean), std: apply(&std) }
        }
    }

    fn side_by_side(network: &impl Fn(Tensor<2>) -> Gaussian, alpha: f32) -> impl Fn(Tensor<2>) -> Tensor<2> {
        move |x| {
            let Gaussian { mean, std } = network(x);
            Tensor::cat(vec![mean * alpha.sqrt(), std * (1.0 - alpha).sqrt()], 1)
        }
    }

    fn normals(seed: u64, rows: usize) -> Tensor<2> {
        nn::tensor(&Seed::new(seed).stream("draws", 0).normals(rows, 3), &gelato_nn::test_device())
    }

    /// `JᵀJ` at each point, by central differences.
    fn by_differences(map: Map, points: Tensor<2>) -> Tensor<3> {
        let column = |i| {
            let step = Tensor::<2>::eye(3, &points.device()).narrow(0, i, 1) * 0.01;
            (map(points.clone() + step.clone()) - map(points.clone() - step)) / 0.02
        };
        gram(Tensor::stack((0..3).map(column).collect(), 2))
    }

    /// The mean of `JᵀJ` over draws of a random map at one point.
    fn monte_carlo(drawn: Map, point: Tensor<2>) -> Tensor<3> {
        by_differences(drawn, point.repeat_dim(0, DRAWS)).mean_dim(0)
    }

    fn relative_gap(ours: Tensor<3>, truth: Tensor<3>) -> f32 {
        (nn::scalar((ours - truth.clone()).square().sum()) / nn::scalar(truth.square().sum())).sqrt()
    }

    fn drawn(network: &impl Fn(Tensor<2>) -> Gaussian, seed: u64) -> impl Fn(Tensor<2>) -> Tensor<2> {
        move |x| {
            let Gaussian { mean, std } = network(x);
            mean + std * normals(seed, DRAWS)
        }
    }

    #[test]
    fn a_wide_map_has_the_metric_of_the_narrow_one_that_it_repeats() {
        let (decoder, points) = (network(0, 1.0), normals(0, 5));
        let wide = |x| Tensor::cat(vec![decoder(x).mean; WIDE], 1);
        let narrow = decoder_metric(&|x| decoder(x).mean, points.clone());
        assert!(relative_gap(decoder_metric(&wide, points) / WIDE as f32, narrow) < 1e-3);
    }

    proptest! {
        #![proptest_config(gelato_base::cases!(8))]

        #[test]
        fn the_skewed_metric_and_its_volume_match_finite_differences(alpha in 0.05..0.95f32, seed: u64) {
            let (decoder, points) = (network(seed, 1.0), normals(seed, 5));
            let truth = by_differences(&|x| decoder(x).mean, points.clone()) * alpha
                + by_differences(&|x| decoder(x).std, points.clone()) * (1.0 - alpha);
            let skewed = side_by_side(&decoder, alpha);
            prop_assert!(relative_gap(decoder_metric(&skewed, points.clone()), truth.clone()) < 1e-3);
            for (g, volume) in nn::values(truth).chunks(9).zip(volumes(&skewed, points)) {
                let minor = |i: usize| g[3 + (i + 1) % 3] * g[6 + (i + 2) % 3] - g[3 + (i + 2) % 3] * g[6 + (i + 1) % 3];
                let determinant: f32 = (0..3).map(|i| g[i] * minor(i)).sum();
                prop_assert!((volume / determinant.sqrt() - 1.0).abs() < 5e-3);
            }
        }

        #[test]
        fn theorem_1_is_the_mean_over_sampled_jacobians(seed in 0..1000u64) {
            let (decoder, point) = (network(seed, 1.0), normals(seed, 1));
            let ours = decoder_metric(&side_by_side(&decoder, 0.5), point.clone()) * 2.0;
            prop_assert!(relative_gap(ours, monte_carlo(&drawn(&decoder, seed + 1), point)) < 0.03);
        }

        /// The theorem takes the decoder's metric to be independent of the forward model's draw. So
        /// it is exact for a linear decoder, and for any decoder where that draw's spread is zero.
        #[test]
        fn theorem_2_is_the_mean_over_sampled_jacobians(linear: bool, seed in 0..1000u64) {
            let (inner, decoder, code) = (network(seed, 1.0), network(seed + 1, f32::from(!linear)), normals(seed, 1));
            let spread_there = inner(code.clone()).std * f32::from(!linear);
            let forward = |e| {
                let Gaussian { mean, std } = inner(e);
                Gaussian { mean, std: std - spread_there.clone() }
            };
            let noise = Seed::new(seed).stream("noise", 0).normals(4, 3);
            let ours = composite_metric(&forward, &side_by_side(&decoder, 0.5), code.clone(), &noise) * 2.0;
            let truth = monte_carlo(&|e| drawn(&decoder, seed + 2)(drawn(&forward, seed + 3)(e)), code);
            prop_assert!(relative_gap(ours, truth) < 0.05);
        }
    }
}
