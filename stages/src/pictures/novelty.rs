//! Figure 5 of the paper: whether the decoder's variance tells another task's states from the model's own.

use super::Pictures;
use anyhow::{Result, ensure};
use burn::tensor::Tensor;
use gelato_base::arrays::{Matrix, stats};
use gelato_base::error::hinted;
use gelato_base::sampling::Seed;
use gelato_control::Dataset;
use gelato_figures::plot::{Colour, Plot, around, blend, png};
use gelato_learn::geometry::Immersion;
use gelato_learn::model::Dynamics;
use gelato_logs::{Bounds, Frame};
use gelato_nn as nn;

const PERPLEXITY: f32 = 30.0;
/// The light and the dark end of each dataset's colours.
const SHADES: [[Colour; 2]; 2] =
    [[Colour(170, 205, 255), Colour(0, 20, 110)], [Colour(255, 185, 170), Colour(110, 0, 0)]];
/// The frames of each dataset that are shown, and the pixels that each takes along its longer side.
const SHOWN: usize = 8;
const TILE: usize = 80;

/// An AUROC is the chance that a state of the other data measures more than a held-out one.
pub struct Novelty {
    pub variance_auroc: f64,
    pub reconstruction_auroc: f64,
    /// How many held-out states were measured, and how many others.
    pub counts: [usize; 2],
    pub pictures: Pictures,
}

/// Compares at most `count` held-out states of `data` with as many of `other`.
pub fn novelty(
    immersion: &Immersion,
    data: &Dataset,
    other: &Dataset,
    count: usize,
    seed: Seed,
) -> Result<Novelty> {
    let Immersion { model, variance, device } = immersion;
    let held_out = data.rows(|row| data.is_held_out(row));
    ensure!(
        held_out.len() >= 4 && other.logs.steps() >= 4,
        hinted(
            "each dataset needs four states to compare, and the model's must be held out",
            "give more data"
        )
    );
    let own = seed.stream("own", 0).subset(held_out.len(), count).into_iter().map(|i| held_out[i] as usize);
    let mut observations = data.logs.observations.select(own);
    let first_other = observations.rows();
    observations.push(
        other.logs.observations.select(seed.stream("other", 0).subset(other.logs.steps(), count)).values(),
    );

    let states = data.about.standardiser.apply(observations.clone());
    let latents = nn::map_rows(states.rows(), model.architecture.latent_dim, |shard| {
        model.start(nn::tensor(&states.select(shard), device))
    });
    ensure!(
        latents.values().iter().all(|x| x.is_finite()),
        "the model maps a state to a code that is not finite"
    );
    let decoded = model.decode(nn::tensor(&latents, device));
    let size = |x: Tensor<2>| nn::values(x.square().mean_dim(1).sqrt());
    let (spreads, errors) = (
        size(variance.std(nn::tensor(&latents, device))),
        size(decoded.clone() - nn::tensor(&states, device)),
    );
    let auroc = |measures: &[f32]| stats::auroc(&measures[..first_other], &measures[first_other..]);

    let mut pictures =
        vec![("tsne.png".to_owned(), map(&t_sne(&latents, seed)?, &spreads, first_other).png()?)];
    if let Some(frame) = data.about.frame {
        let decoded = data.about.standardiser.undo(nn::matrix(decoded));
        let spread =
            |rows: std::ops::Range<usize>| (0..SHOWN).map(move |i| rows.start + i * rows.len() / SHOWN);
        let strips = [0..first_other, first_other..states.rows()]
            .map(|rows| [&observations, &decoded].map(|frames| frames.select(spread(rows.clone()))));
        pictures.push(("frames.png".to_owned(), sheet(strips.as_flattened(), frame)?));
    }
    Ok(Novelty {
        variance_auroc: auroc(&spreads),
        reconstruction_auroc: auroc(&errors),
        counts: [first_other, states.rows() - first_other],
        pictures: Pictures(pictures),
    })
}

fn t_sne(latents: &Matrix, seed: Seed) -> Result<Matrix> {
    let points: Vec<&[f32]> = latents.iter().collect();
    let start = seed.stream("t-SNE", 0).normals(points.len(), 2).map(|_, x| 1e-4 * x);
    // On several threads, its sums come out differently from run to run.
    let thread = gelato_base::machine::thread_pool(1)?;
    let embedding = thread.install(|| {
        bhtsne::tSNE::<f32, &[f32]>::new(&points)
            .perplexity(PERPLEXITY.min((points.len() - 2) as f32 / 3.0))
            .initial_embedding(start.values())
            .epochs(600)
            .exact(|a, b| a.iter().zip(*b).map(|(a, b)| (a - b) * (a - b)).sum())
            .embedding()
    });
    Ok(Matrix::new(embedding, 2))
}

/// Both datasets share one scale of darkness, which is logarithmic.
fn map(points: &Matrix, spreads: &[f32], first_other: usize) -> Plot {
    let [least, most] =
        [0.02, 0.98].map(|q| stats::quantile(spreads.iter().copied(), q).expect("there are states"));
    let dot = |(i, at): (usize, &[f32])| {
        let [light, dark] = SHADES[usize::from(i >= first_other)];
        ([at[0], at[1]], blend(light, dark, (spreads[i] / least).ln() / (most / least).ln().max(1e-6)), 3)
    };
    let keys = SHADES
        .iter()
        .zip(["held out", "other data"])
        .map(|(&[light, dark], name)| (blend(light, dark, 0.5), name.to_owned()));
    Plot {
        dots: points.iter().enumerate().map(dot).collect(),
        keys: keys.collect(),
        ..Plot::new(format!("t-SNE of z, darker as σ goes from {least:.3} to {most:.3}"), around(points))
    }
}

/// One line of tiles for each strip of frames.
fn sheet(strips: &[Matrix], frame: Frame) -> Result<Vec<u8>> {
    let range = Bounds::of(&Matrix::new(strips[0].values().to_vec(), 1));
    let (pitch, side) = (TILE + 4, frame.height.max(frame.width));
    let (width, height) = (SHOWN * pitch, strips.len() * pitch);
    let byte = |i: usize| {
        let (channel, x, y) = (if frame.channels < 3 { 0 } else { i % 3 }, i / 3 % width, i / 3 / width);
        let (col, row) = (x % pitch * side / TILE, y % pitch * side / TILE);
        if col >= frame.width || row >= frame.height {
            return u8::MAX;
        }
        let value = strips[y / pitch].row(x / pitch)[(channel * frame.height + row) * frame.width + col];
        (255.0 * (value - range.low[0].min(0.0)) / (range.high[0] - range.low[0].min(0.0))) as u8
    };
    png(&(0..3 * width * height).map(byte).collect::<Vec<_>>(), (width as u32, height as u32))
}
