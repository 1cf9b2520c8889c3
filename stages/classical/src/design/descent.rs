//! Descending the declared cost through the model, from a linear regulator.
//!
//! The move is that regulator's, plus a linear map and a small network of the features. Both begin at 0.

use super::affine::{Affine, Sparse};
use super::episodes::Moves;
use super::features::Features;
use super::{CALM, Designer, Layer, Linear};
use crate::tape::{Tape, Var};
use anyhow::Result;
use gelato_base::arrays::Matrix;
use gelato_base::monitor::Curves;
use gelato_base::settings::MAX_WIDTH;
use gelato_control::ridge::{self, Dense};

gelato_base::settings! {
    pub struct DescentSettings {
        /// Updates.
        steps: usize = 2000 => within(1, 1e9);
        /// Adam's rate.
        learning_rate: f64 = 3e-3 => positive();
        /// Layer widths of the network.
        hidden: Vec<usize> = vec![32, 32] => within(1, MAX_WIDTH);
        /// Where the reward charges nothing for an action's moves, each doubling of them past the logs' must save this share of the cost.
        calm: f64 = CALM => within(0, 1);
        /// Seeds the episodes and the weights.
        seed: u64 = 0 => inherited();
    }
}

/// How often the regulator is scored. The best is kept, so it is never worse in the model than its start.
const SCORINGS: usize = 20;
/// Adam's rates of forgetting.
const MOMENTUM: [f64; 2] = [0.9, 0.99];

/// Each layer is `[outputs, inputs + 1]`, with the bias last. The first is the linear map, and the rest are the network.
type Weights = Vec<Dense>;

struct Regulator<'a> {
    start: Vec<Sparse>,
    features: Vec<Sparse>,
    move_sizes: &'a [f64],
    shapes: Vec<(usize, usize)>,
}

impl Moves for Regulator<'_> {
    fn of<'t>(&self, tape: &'t Tape, seen: &[Var<'t>]) -> Vec<Var<'t>> {
        let features = self.features.of(tape, seen);
        let (linear, mut first) = (tape.layer(&features, self.shapes[0].0, 0, false), 0);
        let mut bent = features;
        for (at, pair) in self.shapes.windows(2).enumerate() {
            first += pair[0].0 * pair[0].1;
            bent = tape.layer(&bent, pair[1].0, first, at + 2 < self.shapes.len());
        }
        let total = |(at, start): (usize, Var<'t>)| {
            let size = self.move_sizes[at] as f32;
            tape.sum(0.0, [(start, 1.0), (linear[at], size), (bent[at], size)])
        };
        self.start.of(tape, seen).into_iter().enumerate().map(total).collect()
    }
}

/// The weights on the features themselves, given those on the whitened ones.
fn unwhitened(weights: &Weights, features: &Features) -> Weights {
    weights
        .iter()
        .enumerate()
        .map(|(at, own)| if at < 2 { own * &features.whitening } else { own.clone() })
        .collect()
}

fn flattened(weights: &Weights) -> Vec<f32> {
    weights
        .iter()
        .flat_map(|own| own.transpose().iter().map(|&weight| weight as f32).collect::<Vec<_>>())
        .collect()
}

impl Designer<'_> {
    /// The linear regulator that moves most as the logged controller did.
    pub(super) fn linear_clone(&self) -> Result<Linear> {
        const ROWS: usize = 5000;
        const RIDGE: f64 = 1e-3;
        let (window, record, features) = (self.window(), &self.record, self.raw_features());
        let rows: Vec<usize> =
            self.starts.iter().copied().step_by(self.starts.len().div_ceil(ROWS)).collect();
        let seen = window
            .columns()
            .flat_map(|(signal, lag)| rows.iter().map(move |&row| record.at(row, signal, lag).into()));
        let seen = Dense::from_iterator(rows.len(), window.width() + 1, seen.chain(rows.iter().map(|_| 1.0)));
        let features = [features, vec![window.constant(1.0)]].concat();
        let maps =
            Dense::from_fn(window.width() + 1, features.len(), |col, feature| features[feature].0[col]);
        let values = seen * &maps;
        let moved = |i: usize, action: usize| {
            record.at(rows[i], record.reading + action, 0) - record.at(rows[i], record.reading + action, 1)
        };
        let moves = Dense::from_fn(rows.len(), record.actions().len(), |i, action| moved(i, action).into());
        let mut gram = ridge::moments(&values, &values);
        values
            .column_iter()
            .enumerate()
            .for_each(|(at, own)| gram[(at, at)] += RIDGE * own.variance() * rows.len() as f64);
        let law = maps * ridge::factor(&gram, 1e-12).solve(&ridge::moments(&values, &moves));
        let law: Vec<Affine> = law.column_iter().map(|own| Affine(own.iter().copied().collect())).collect();
        Ok(Linear { cost: self.score_linear(&mut Tape::default(), &law)?, law })
    }

    /// The layers of the best regulator on the way, and its cost.
    pub(super) fn descend(&self, settings: &DescentSettings, start: &Linear) -> Result<(Vec<Layer>, f64)> {
        let (features, actions, mut stream) =
            (self.features(&start.law), start.law.len(), self.seed.stream("weights", 0));
        let widths = [&[features.each.len()], &settings.hidden[..], &[actions]].concat();
        let mut weights: Weights = vec![Dense::zeros(actions, widths[0] + 1)];
        for (at, pair) in widths.windows(2).enumerate() {
            let size = if at == settings.hidden.len() { 0.0 } else { (pair[0] as f32).sqrt().recip() };
            weights.push(Dense::from_fn(pair[1], pair[0] + 1, |_, _| (size * stream.normal()).into()));
        }
        let regulator = Regulator {
            start: self.sparse(&start.law),
            features: self.sparse(&features.each),
            move_sizes: &features.move_sizes,
            shapes: weights.iter().map(Dense::shape).collect(),
        };
        let mut moments: Vec<[Dense; 2]> = weights.iter().map(|own| [own * 0.0, own * 0.0]).collect();
        let (mut best, mut curve, tape) =
            ((weights.clone(), start.cost), vec![(0, start.cost)], &mut Tape::default());
        self.monitor.begin("descent", 0, settings.steps);
        for step in 1..=settings.steps {
            tape.restart(&flattened(&unwhitened(&weights, &features)));
            let batch = self.batch(step, &mut self.seed.stream("batch", step));
            let mut flat = self.play(tape, &batch, &regulator).gradient().into_iter().map(f64::from);
            let of_layer = |(at, &(rows, cols)): (usize, &(usize, usize))| {
                let own = Dense::from_row_iterator(rows, cols, flat.by_ref().take(rows * cols));
                if at < 2 { own * features.whitening.transpose() } else { own }
            };
            let gradient: Weights = regulator.shapes.iter().enumerate().map(of_layer).collect();
            // Its length says little: one episode that oscillates can make it a thousand times the usual.
            let length = gradient.iter().map(Dense::norm_squared).sum::<f64>().sqrt();
            if length.is_normal() {
                let rate = settings.learning_rate * (1.0 - step as f64 / (settings.steps + 1) as f64);
                for ((own, gradient), moments) in weights.iter_mut().zip(gradient).zip(&mut moments) {
                    adam(own, &(gradient / length), moments, rate, step);
                }
            }
            if step % settings.steps.div_ceil(SCORINGS) == 0 || step == settings.steps {
                let cost = self.score(tape, &flattened(&unwhitened(&weights, &features)), &regulator);
                curve.push((step, cost));
                self.monitor.record(&Curves::from([("cost".to_owned(), curve.clone())]));
                best = if cost < best.1 { (weights.clone(), cost) } else { best };
            }
            self.monitor.tick(1)?;
        }
        Ok((self.network(start, &features, &unwhitened(&best.0, &features)), best.1))
    }

    /// One plain ReLU network. The linear part passes through it as `relu(x) - relu(-x)`.
    fn network(&self, start: &Linear, features: &Features, weights: &Weights) -> Vec<Layer> {
        let (window, actions) = (self.window(), start.law.len());
        let of_features = |layer: &Dense, row: usize| {
            let mut sum = window.constant(layer[(row, features.each.len())]);
            features.each.iter().enumerate().for_each(|(col, own)| sum.add_scaled(own, layer[(row, col)]));
            sum
        };
        let mut linear = self.positions(&start.law);
        for (at, own) in linear.iter_mut().enumerate() {
            own.add_scaled(&of_features(&weights[0], at), features.move_sizes[at]);
        }
        let first = (0..weights[1].nrows()).map(|row| of_features(&weights[1], row));
        if weights.len() == 2 {
            let sums = linear
                .into_iter()
                .zip(first)
                .zip(&features.move_sizes)
                .map(|((own, more), &size)| own + more * size);
            return vec![self.first_layer(sums)];
        }
        let mut layers = vec![self.first_layer(
            first.chain(linear.iter().cloned()).chain(linear.iter().map(|own| own.clone() * -1.0)),
        )];
        for (at, own) in weights.iter().enumerate().skip(2) {
            let (is_last, inputs) = (at + 1 == weights.len(), own.ncols() - 1);
            let rows = if is_last { actions } else { own.nrows() + 2 * actions };
            let size = |row: usize| if is_last { features.move_sizes[row] } else { 1.0 };
            let weight = |row: usize, col: usize| match col.checked_sub(inputs) {
                None if row < own.nrows() => size(row) * own[(row, col)],
                None => 0.0,
                Some(passed) if is_last => f64::from(passed == row) - f64::from(passed == actions + row),
                Some(passed) => f64::from(row == own.nrows() + passed),
            };
            let row =
                |row: usize| Vec::from_iter((0..inputs + 2 * actions).map(|col| weight(row, col) as f32));
            let bias = (0..rows)
                .map(|row| if row < own.nrows() { (size(row) * own[(row, inputs)]) as f32 } else { 0.0 });
            layers.push((Matrix::from_rows(inputs + 2 * actions, (0..rows).map(row)), bias.collect()));
        }
        layers
    }
}

fn adam(weights: &mut Dense, gradient: &Dense, [mean, square]: &mut [Dense; 2], rate: f64, step: usize) {
    mean.zip_apply(gradient, |own, new| *own += (1.0 - MOMENTUM[0]) * (new - *own));
    square.zip_apply(gradient, |own, new| *own += (1.0 - MOMENTUM[1]) * (new * new - *own));
    let [first, second] = MOMENTUM.map(|kept| 1.0 - kept.powi(step as i32));
    weights.zip_zip_apply(mean, square, |own, mean, square| {
        *own -= rate * mean / first / ((square / second).sqrt() + 1e-8)
    });
}
