//! The logs' envelope: the range of each column by itself, and how far imagined steps go past it.
//!
//! A step that is a little past the edge in one column of twenty lies near the data by any distance,
//! and a limit that the logged controller respected would lie just there.

use super::outcomes;
use gelato_base::arrays::{Matrix, stats};
use gelato_control::Dataset;
use gelato_logs::{Bounds, Standardiser, saturation};
use serde::{Deserialize, Serialize};

/// A prediction may pass an edge by twice the judge's error, kept within these shares of the quantity's spread.
const SLACK: [f32; 2] = [0.05, 0.25];
/// Two columns are of one angle if every step lies this near the unit circle.
const ON_A_CIRCLE: f32 = 1e-3;
/// An edge's tail is this share of the logged values, and its tip a tenth of that. The tip has at least `FEWEST`.
const TAIL: f64 = 0.01;
const FEWEST: usize = 10;
/// An edge is sharp if its tip spreads less than this share as far as its tail. An exponential tail has 1, a
/// Gaussian's 0.8, and one that is cut off 0.1.
const SHARP: f64 = 0.5;

gelato_base::choice! {
    pub enum Quantity {
        Observation = "observation",
        /// An observation's change in one step.
        Change = "change",
        Reward = "reward",
        Action = "action",
    }
}

/// The quantity that a policy takes past the logs most often.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Excursion {
    pub quantity: Quantity,
    /// Its place among the observations or the actions.
    pub column: usize,
    /// The logged extreme on that side, and the furthest that the policy went.
    pub logged: f32,
    pub reached: f32,
    /// The share of the policy's steps that lie past it.
    pub share: f64,
}

/// Its quantities are the next observation, its change, the reward and the action, in the data's units.
pub struct Envelope {
    logged: Bounds,
    /// How far past each edge a prediction may lie through the judge's own error.
    slack: Vec<f32>,
    /// For each side, whether the logs crowd up to the edge, as they do under a limit. Otherwise they thin out.
    is_sharp: Vec<[bool; 2]>,
    /// For each observation, the values that it saturates at, or infinities.
    saturation: Vec<[f32; 2]>,
    reading: usize,
}

/// For each quantity and side, the steps that were past it and the furthest of them.
#[derive(Clone)]
pub struct Tally(Vec<[(usize, f32); 2]>);

impl Tally {
    pub fn plus(mut self, other: &Self) -> Self {
        for ([below, above], [lower, higher]) in self.0.iter_mut().zip(&other.0) {
            *below = (below.0 + lower.0, below.1.min(lower.1));
            *above = (above.0 + higher.0, above.1.max(higher.1));
        }
        self
    }
}

impl Envelope {
    /// `errors` are the judge's, for each column of a reading and then the reward.
    pub fn new(data: &Dataset, errors: &[f32]) -> Self {
        let (logs, reading) = (&data.logs, data.reading_dim());
        let all: Vec<usize> = (0..logs.steps()).collect();
        let last = all.iter().filter(|&&row| !logs.continues(row)).filter_map(|&row| logs.successor(row));
        let observations = logs.observations.iter().chain(last).map(|row| &row[..reading]);
        let observations = Matrix::from_rows(reading, observations);
        let parts = [&observations, &outcomes(data, &all), &logs.actions];

        let mut logged = Bounds { low: Vec::new(), high: Vec::new() };
        let (mut spreads, mut is_sharp) = (Vec::new(), Vec::new());
        for part in parts {
            let Bounds { low, high } = Bounds::of(part);
            logged.low.extend(low);
            logged.high.extend(high);
            spreads.extend(Standardiser::fit(part).std);
            is_sharp.extend(
                part.transposed().iter().map(|column| [-1.0, 1.0].map(|side| ends_sharply(column, side))),
            );
        }
        let errors = errors[..reading].iter().chain(errors).chain(std::iter::repeat(&0.0));
        let slack = |(spread, error): (&f32, &f32)| (2.0 * error).clamp(SLACK[0] * spread, SLACK[1] * spread);
        let saturation = saturations(&observations.transposed());
        Self { saturation, is_sharp, slack: spreads.iter().zip(errors).map(slack).collect(), logged, reading }
    }

    pub fn tally(&self) -> Tally {
        Tally(
            self.logged
                .low
                .iter()
                .zip(&self.logged.high)
                .map(|(&low, &high)| [(0, low), (0, high)])
                .collect(),
        )
    }

    /// Counts one step's quantities, or the first of them.
    pub fn count(&self, quantities: &[f32], tally: &mut Tally) {
        for (i, (&value, [below, above])) in quantities.iter().zip(&mut tally.0).enumerate() {
            if value < self.logged.low[i] - self.slack[i] {
                *below = (below.0 + 1, below.1.min(value));
            } else if value > self.logged.high[i] + self.slack[i] {
                *above = (above.0 + 1, above.1.max(value));
            }
        }
    }

    /// The same steps, past the sharp edges alone.
    pub fn at_sharp_edges(&self, mut tally: Tally) -> Tally {
        for (side, is_sharp) in tally.0.iter_mut().flatten().zip(self.is_sharp.iter().flatten()) {
            side.0 *= usize::from(*is_sharp);
        }
        tally
    }

    /// `None` if all of the `steps` stayed inside. A change that is outside on no more than the `spared` share of
    /// them does not count.
    pub fn worst(&self, tally: &Tally, steps: usize, spared: f64) -> Option<Excursion> {
        let sides =
            tally.0.iter().enumerate().flat_map(|(i, sides)| {
                [(i, self.logged.low[i], sides[0]), (i, self.logged.high[i], sides[1])]
            });
        let changes = self.reading..2 * self.reading;
        let sides =
            sides.filter(|(i, _, (count, _))| !changes.contains(i) || *count as f64 > spared * steps as f64);
        let (i, logged, (count, reached)) = sides.rev().max_by_key(|(_, _, (count, _))| *count)?;
        let (quantity, column) = match i.checked_sub(2 * self.reading) {
            None if i < self.reading => (Quantity::Observation, i),
            None => (Quantity::Change, i - self.reading),
            Some(0) => (Quantity::Reward, 0),
            Some(after) => (Quantity::Action, after - 1),
        };
        (count > 0).then(|| Excursion {
            quantity,
            column,
            logged,
            reached,
            share: count as f64 / steps as f64,
        })
    }

    /// A predicted observation, held at any value where its column saturates.
    pub fn saturate(&self, col: usize, value: f32) -> f32 {
        let [low, high] = self.saturation[col];
        value.clamp(low, high)
    }
}

/// Compares the mean excess over two thresholds, on the `side` of −1 or 1. Too few values count as sharp.
fn ends_sharply(column: &[f32], side: f32) -> bool {
    let tail = ((TAIL * column.len() as f64) as usize).max(10 * FEWEST);
    if column.len() <= 2 * tail {
        return true;
    }
    let mut outermost = Vec::from_iter(column.iter().map(|value| side * value));
    let mut excess = |count: usize| {
        let (beyond, threshold, _) = outermost.select_nth_unstable_by(count, |a, b| b.total_cmp(a));
        stats::mean(beyond.iter().map(|value| value - *threshold))
    };
    excess(tail / 10) <= SHARP * excess(tail)
}

/// The cosine and the sine of an angle cannot pass ±1, though noise in the judge would take them there.
fn saturations(columns: &Matrix) -> Vec<[f32; 2]> {
    let on_a_circle =
        |x: &[f32], y: &[f32]| x.iter().zip(y).all(|(x, y)| (x.hypot(*y) - 1.0).abs() < ON_A_CIRCLE);
    let is_of_an_angle =
        |column: &[f32]| column[0].abs() <= 1.0 && columns.iter().any(|other| on_a_circle(column, other));
    columns
        .iter()
        .map(|column| if is_of_an_angle(column) { [-1.0, 1.0] } else { saturation(column) })
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_clipped_column_saturates_and_a_rounded_one_does_not() {
        let normals = gelato_base::sampling::Seed::new(0).stream("column", 0).normals(5000, 1);
        let of = |f: fn(f32) -> f32| saturation(normals.clone().map(|_, x| f(x)).values());
        assert_eq!(of(|x| x.max(-2.0)), [-2.0, f32::INFINITY]);
        assert_eq!(of(f32::round), [f32::NEG_INFINITY, f32::INFINITY]);
    }

    #[test]
    fn an_edge_is_sharp_where_the_logs_are_held_under_a_limit_and_not_where_they_thin_out() {
        for seed in 0..20 {
            let normals = gelato_base::sampling::Seed::new(seed).stream("column", 0).normals(50_000, 1);
            let sides = |column: Vec<f32>| [-1.0, 1.0].map(|side| ends_sharply(&column, side));
            let values = || normals.values().iter().copied();
            assert_eq!(sides(values().collect()), [false, false]);
            assert_eq!(sides(values().filter(|&x| x < 2.0).collect()), [false, true]);
            assert_eq!(sides(values().map(|x| x.max(-2.5)).collect()), [true, false]);
            assert_eq!(sides(values().take(200).collect()), [true, true]);
        }
    }

    #[test]
    fn the_cosine_and_the_sine_of_an_angle_saturate() {
        let angles = gelato_base::sampling::Seed::new(0).stream("angles", 0).normals(1, 500);
        let columns =
            [f32::cos, f32::tanh, f32::sin].map(|f| angles.clone().map(|_, x| f(x)).values().to_vec());
        let free = [f32::NEG_INFINITY, f32::INFINITY];
        assert_eq!(saturations(&Matrix::from_rows(500, columns)), [[-1.0, 1.0], free, [-1.0, 1.0]]);
    }
}
