//! What each coupling does to the spread of an estimate. `sampling.py` runs it, with the folders of
//! a dataset, its model, its variance and its codes.

use anyhow::Result;
use gelato_base::arrays::Matrix;
use gelato_base::arrays::stats::{mean, quantile};
use gelato_base::monitor::Silent;
use gelato_base::sampling::{Scheme, Seed, Stream, smoothed_gradient};
use gelato_control::Dataset;
use gelato_engine::kind::{Metrics, Supplied};
use gelato_learn::geometry::{Balance, Curves, Embedding};
use gelato_learn::model::{Calibration, ModelConfig, ModelLearner};
use gelato_logs::column_means;
use gelato_nn::{self as nn, Schedule};
use gelato_stages::kinds::Context;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn streams(count: usize) -> impl Iterator<Item = Stream> {
    (0..count).map(|i| Seed::new(0).stream("repeat", i))
}

fn squared_distance(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(a, b)| (a - b) * (a - b)).sum()
}

/// Each coordinate's star discrepancy from the normal distribution, averaged, and the mean of
/// `K(xᵢ, xⱼ)` over pairs.
fn diversity(scheme: Scheme, count: usize, dim: usize) -> [f64; 2] {
    let mut reference = Seed::new(1).stream("normal", 0).normals(1_000_000, 1).values().to_vec();
    reference.sort_by(f32::total_cmp);
    let discrepancy = |axis: &[f32]| {
        let mut shares: Vec<f64> =
            axis.iter().map(|x| reference.partition_point(|other| other < x) as f64 / 1e6).collect();
        shares.sort_by(f64::total_cmp);
        shares
            .iter()
            .enumerate()
            .map(|(i, u)| (u - (i as f64 + 0.5) / count as f64).abs())
            .fold(0.0, f64::max)
            + 0.5 / count as f64
    };
    let all: Vec<Matrix> = streams(2000).map(|mut stream| scheme.draw(count, dim, &mut stream)).collect();
    let cost = |x: &Matrix| {
        let pairs = (0..count).flat_map(|i| (0..i).map(move |j| squared_distance(x.row(i), x.row(j))));
        2.0 * pairs.map(|square| (-square / dim as f32).exp()).sum::<f32>()
    };
    [mean(all.iter().map(|x| mean(x.transposed().iter().map(discrepancy)))), mean(all.iter().map(cost))]
}

/// The median, 99th and 99.9th percentile of the error in the smoothed gradient of `Σ sin θᵢ`, as
/// shares of the gradient's length. The mean value is subtracted first, as in evolution strategies.
fn gradient_errors(scheme: Scheme, count: usize, dim: usize) -> [f64; 3] {
    let (sigma, theta) = (0.3f32, Seed::new(1).stream("theta", 0).normals(1, dim));
    let truth: Vec<f32> = theta.values().iter().map(|x| x.cos() * (-0.5 * sigma * sigma).exp()).collect();
    let error = |mut stream| {
        let draws = scheme.draw(count, dim, &mut stream);
        let values: Vec<f32> = draws
            .iter()
            .map(|x| x.iter().zip(theta.values()).map(|(x, at)| (at + sigma * x).sin()).sum())
            .collect();
        let centre = mean(values.iter().copied()) as f32;
        let estimate =
            smoothed_gradient(&values.iter().map(|x| x - centre).collect::<Vec<_>>(), &draws, sigma);
        (squared_distance(&estimate, &truth) / squared_distance(&truth, &vec![0.0; dim])).sqrt()
    };
    let errors: Vec<f32> = streams(10_000).map(error).collect();
    [0.5, 0.99, 0.999].map(|q| quantile(errors.clone(), q).expect("there are errors").into())
}

/// The total variance of the ELBO's gradient over 128 draws: from the noise alone, and with the rows
/// drawn anew too.
fn elbo_variances(
    learner: &mut ModelLearner,
    steps: usize,
    (sampling, samples): (Scheme, usize),
) -> [f64; 2] {
    let config = learner.config();
    (config.sampling, config.samples) = (sampling, samples);
    let variance = |batch: Option<usize>, repeats: usize| {
        let gradient = |mut stream: Stream| {
            let mut chooser = batch
                .map_or_else(|| Seed::new(stream.below(1 << 30) as u64), |batch| Seed::new(batch as u64))
                .stream("rows", 0);
            learner.gradient(&chooser.subset(steps, 128 / samples), &mut stream)
        };
        let gradients: Vec<Vec<f32>> = streams(repeats).map(gradient).collect();
        let centre = column_means(&Matrix::from_rows(gradients[0].len(), &gradients));
        let centre: Vec<f32> = centre.into_iter().map(|x| x as f32).collect();
        gradients.iter().map(|one| f64::from(squared_distance(one, &centre))).sum::<f64>()
            / (repeats - 1) as f64
    };
    [mean((0..20).map(|batch| variance(Some(batch), 10))), variance(None, 400)]
}

/// The root mean square error of lengths under Theorem 2, in parts per million.
fn length_errors(context: &Context, count: usize) -> Result<[f64; 7]> {
    let (immersion, codes) = (context.immersion()?, context.input::<Embedding>()?.held_out);
    let [from, to] =
        [0, 1].map(|next| nn::tensor(&codes.select((0..32).map(|i| 50 * i + next)), &context.device));
    let lines = Curves::straight(from, to);
    let lengths = |scheme: Scheme, count, mut stream| {
        let noise = scheme.draw(count, immersion.model.architecture.latent_dim, &mut stream);
        nn::values(lines.lengths(&|e| immersion.expected_phi(e, Balance::skewed(0.5), &noise), 4))
    };
    let truth = lengths(Scheme::Qmc, 2048, Seed::new(1).stream("truth", 0));
    let squares = |found: Vec<f32>| mean(found.iter().zip(&truth).map(|(a, b)| (a / b - 1.0).powi(2)));
    Ok(Scheme::ALL
        .map(|scheme| 1e6 * mean(streams(50).map(|stream| squares(lengths(scheme, count, stream)))).sqrt()))
}

fn row(name: impl std::fmt::Display, figures: &[f64], digits: usize) {
    println!("| {name} |{}", figures.iter().map(|x| format!(" {x:.digits$} |")).collect::<String>());
}

fn main() -> Result<()> {
    gelato_base::machine::flush_denormals();
    println!("Discrepancy and kernel cost: 8 draws in 8 dimensions, then 64 in 32");
    for scheme in Scheme::ALL {
        row(scheme, [diversity(scheme, 8, 8), diversity(scheme, 64, 32)].as_flattened(), 3);
    }
    println!("\nError of the smoothed gradient: 32 draws in 32 dimensions, then in 256");
    for scheme in Scheme::ALL {
        row(scheme, [gradient_errors(scheme, 32, 32), gradient_errors(scheme, 32, 256)].as_flattened(), 2);
    }

    let folders = std::env::args().skip(1).filter(|argument| argument != "--bench");
    let supplied = folders.map(|folder| Supplied { folder: folder.into(), metrics: Metrics::new() });
    let inputs =
        ["dataset", "model", "variance", "embed"].map(String::from).into_iter().zip(supplied).collect();
    let context = Context { inputs, env: None, device: gelato_nn::host(), monitor: &Silent };
    if context.inputs.is_empty() {
        return Ok(());
    }
    println!("\nError of a length under Theorem 2, from 8 draws, in parts per million");
    Scheme::ALL
        .into_iter()
        .zip(length_errors(&context, 8)?)
        .for_each(|(scheme, error)| row(scheme, &[error], 0));

    println!("\nVariance of the ELBO's gradient, against one draw for each of 128 rows: noise, then all");
    let (data, architecture): (Dataset, _) = (context.input()?, context.immersion()?.model.architecture);
    let schedule = Schedule::new(30_000, 128, 1e-3);
    let config = ModelConfig {
        schedule,
        calibration: Calibration::Separate,
        prior_weight: 0.1,
        prediction_weight: 1.0,
        tau: 0.01,
        samples: 1,
        sampling: Scheme::Iid,
        unroll: 1,
    };
    let mut learner = ModelLearner::new(&data, architecture, config, Seed::new(0), &context.device);
    nn::fit("model", &mut learner, 2000, &Silent)?;
    let single = elbo_variances(&mut learner, data.logs.steps(), (Scheme::Iid, 1));
    println!("noise is {:.3} of it", single[0] / single[1]);
    for scheme in Scheme::ALL {
        let [noise, all] = elbo_variances(&mut learner, data.logs.steps(), (scheme, 4));
        row(scheme, &[noise / single[0], all / single[1]], 2);
    }
    Ok(())
}
