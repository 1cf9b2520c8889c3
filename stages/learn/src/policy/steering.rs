//! From an actor's outputs to actions that keep the built-in limits, and to choices among levels.
//!
//! An amount's output, squashed to `[-1, 1]`, says where in its window it lies. A choice has one output for
//! each level, which is that level's log-odds.

use burn::tensor::{Tensor, activation};
use gelato_base::arrays::Matrix;
use gelato_control::goal::{Controls, Window};
use gelato_logs::{Actuator, Standardiser};
use gelato_nn as nn;
use statrs::function::erf::erfc;

#[derive(Debug)]
pub struct Steering {
    pub controls: Controls,
    pub actuators: Vec<Actuator>,
    /// That of the actor's inputs.
    states: Standardiser,
    /// From the data's units to the networks', for amounts.
    amounts: Standardiser,
}

/// Some rows' windows once every choice is made, which leaves each choice a window of one value.
#[derive(Clone)]
pub struct Decided {
    windows: Vec<Vec<Window>>,
    /// 1 for each output that is a level outside its window, and else 0.
    outside: Matrix,
}

/// A level that one actuator must take: the actuator's place, and the level's.
pub type Forced = Option<(usize, usize)>;

/// A standard Gumbel variate from a standard normal one. The level whose log-odds are greatest once these are
/// added is a sample of their softmax.
fn gumbel(normal: f32) -> f32 {
    let uniform = (0.5 * erfc(-f64::from(normal) / std::f64::consts::SQRT_2)).clamp(1e-12, 1.0 - 1e-12);
    -(-uniform.ln()).ln() as f32
}

impl Steering {
    pub fn new(controls: Controls, states: Standardiser) -> Self {
        let (actuators, amounts) = (controls.coding.actuators(), controls.coding.range().standardiser());
        Self { controls, actuators, states, amounts }
    }

    pub fn observations(&self, states: Tensor<2>) -> Matrix {
        self.states.undo(nn::matrix(states))
    }

    /// The places of the actuators that choose among levels.
    pub fn choices(&self) -> impl Iterator<Item = usize> {
        (0..self.actuators.len()).filter(|&col| self.actuators[col].is_discrete())
    }

    /// 1 for each output that is an amount, and else 0.
    pub fn amount_mask(&self) -> Matrix {
        let flags =
            self.actuators.iter().flat_map(|own| own.coded.clone().map(|_| f32::from(!own.is_discrete())));
        Matrix::from_rows(self.controls.coding.width(), [flags.collect::<Vec<_>>()])
    }

    /// Makes each choice in turn, among the levels that the limits and the earlier choices allow. With standard
    /// normal `noise` they are sampled, and otherwise each is the likeliest.
    pub fn decide(
        &self,
        observations: &Matrix,
        outputs: &Matrix,
        noise: Option<&Matrix>,
        forced: Forced,
    ) -> Decided {
        let mut outside = outputs.clone().map(|_, _| 0.0);
        let mut decide_row = |row: usize| {
            let (mut windows, _) =
                self.controls.windows(&self.actuators, 0.0, &|col| observations.row(row)[col]);
            for col in self.choices() {
                let (actuator, [low, high]) = (&self.actuators[col], windows[col]);
                let mut best: Option<(usize, f32)> = None;
                for (level, output) in actuator.coded.clone().enumerate() {
                    let luck = noise.map_or(0.0, |noise| gumbel(noise.row(row)[output]));
                    let score = outputs.row(row)[output] + luck;
                    if !(low..=high).contains(&actuator.levels[level]) {
                        outside.row_mut(row)[output] = 1.0;
                    } else if best.is_none_or(|(_, highest)| score > highest) {
                        best = Some((level, score));
                    }
                }
                let best = best.map_or(0, |(level, _)| level);
                let level = forced.filter(|&(own, _)| own == col).map_or(best, |(_, level)| level);
                windows[col] = [actuator.levels[level]; 2];
                self.controls.exclude(&mut windows);
            }
            windows
        };
        let windows = (0..outputs.rows()).map(&mut decide_row).collect();
        Decided { windows, outside }
    }

    /// The actions as networks see them, given the squashed outputs. Gradients reach those of the amounts.
    pub fn coded(&self, decided: &Decided, squashed: Tensor<2>) -> Tensor<2> {
        let (coding, device) = (&self.controls.coding, squashed.device().inner());
        let edge = |side: usize| {
            let edges = decided.windows.iter().flatten().map(|window| window[side]).collect::<Vec<_>>();
            nn::tensor(&coding.unclipped(Matrix::new(edges, self.actuators.len())), &device)
        };
        let (low, high) = (edge(0), edge(1));
        let mut actions = (squashed + 1.0) * ((high - low.clone()) * 0.5) + low;
        for pair in self.controls.split_ranges(&self.actuators) {
            let [a, b] = pair.map(|col| {
                let (centre, radius) = (self.amounts.mean[col], self.amounts.std[col]);
                let per_share = self.controls.full_scale(col) / radius;
                let output = self.actuators[col].coded.start;
                (output, per_share, (actions.clone().narrow(1, output, 1) + centre / radius) / per_share)
            });
            let mut per_share =
                Matrix::new(vec![0.0; decided.windows.len() * coding.width()], coding.width());
            // Where earlier limits keep both open, neither gives way.
            for (row, windows) in decided.windows.iter().enumerate() {
                if pair.iter().any(|&col| windows[col][0] <= 0.0) {
                    (per_share.row_mut(row)[a.0], per_share.row_mut(row)[b.0]) = (a.1, b.1);
                }
            }
            actions = actions - a.2.min_pair(b.2) * nn::tensor(&per_share, &device);
        }
        actions
    }

    /// The same actions in the data's units, where they keep the limits exactly.
    pub fn raw(&self, decided: &Decided, squashed: &Matrix) -> Matrix {
        let action = |(windows, squashed): (&Vec<Window>, &[f32])| {
            let within = |(&[low, high], actuator): (&Window, &Actuator)| {
                low + (high - low) * 0.5 * (squashed[actuator.coded.start] + 1.0)
            };
            let mut action: Vec<f32> = windows.iter().zip(&self.actuators).map(within).collect();
            for [a, b] in self.controls.split_ranges(&self.actuators) {
                let [full_a, full_b] = [a, b].map(|col| self.controls.full_scale(col));
                let lead = action[a] / full_a - action[b] / full_b;
                (action[a], action[b]) = (lead.max(0.0) * full_a, (-lead).max(0.0) * full_b);
            }
            action
                .iter()
                .zip(windows)
                .map(|(value, [low, high])| value.max(*low).min(*high))
                .collect::<Vec<_>>()
        };
        Matrix::from_rows(self.actuators.len(), decided.windows.iter().zip(squashed.iter()).map(action))
    }

    /// The log-probability of each level of one choice, as `[rows, levels]`.
    pub fn log_probabilities(&self, decided: &Decided, outputs: &Tensor<2>, col: usize) -> Tensor<2> {
        // Enough to rule a level out, and little enough to keep the log-odds' digits.
        const RULED_OUT: f32 = 30.0;
        let coded = self.actuators[col].coded.clone();
        let costs = decided.outside.columns(coded.clone()).map(|_, outside| RULED_OUT * outside);
        let log_odds = outputs.clone().narrow(1, coded.start, coded.len());
        activation::log_softmax(log_odds - nn::tensor(&costs, &outputs.device().inner()), 1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use gelato_base::arrays::stats;
    use gelato_base::sampling::Seed;
    use gelato_control::goal::{Formula, Place, Restriction};
    use gelato_logs::formula::Operator;
    use gelato_logs::{ActionCoding, Bounds};
    use proptest::prelude::*;

    /// The first action excludes the other two: an amount that stays within 5 of the observation, and a choice.
    fn restricted() -> Steering {
        let bounds = Bounds { low: vec![0.0; 3], high: vec![100.0, 40.0, 5.0] };
        let coding = ActionCoding::Mixed { bounds, levels: vec![vec![], vec![], vec![0.0, 2.0, 5.0]] };
        let edge = |by| {
            Some(Formula::Call(
                Operator::Add,
                vec![Formula::Column(Place::Observation(0)), Formula::Number(by)],
            ))
        };
        let controls = Controls {
            restrictions: vec![Restriction {
                action: 1,
                low: edge(-5.0),
                high: edge(5.0),
                ..Restriction::default()
            }],
            exclusions: vec![[0, 1], [0, 2]],
            ..Controls::free(&coding)
        };
        Steering::new(controls, Standardiser::identity(1))
    }

    proptest! {
        #![proptest_config(gelato_base::cases!(200))]

        #[test]
        fn actions_keep_the_limits_and_training_sees_the_same_ones(position in 0.0f32..40.0, seed: u64) {
            let (steering, outputs) = (restricted(), Seed::new(seed).stream("outputs", 0).normals(1, 5));
            let decided = steering.decide(&Matrix::new(vec![position], 1), &outputs, None, None);
            let squashed = outputs.map(|_, x| (3.0 * x).tanh());
            let raw = steering.raw(&decided, &squashed);
            let [a, b, c] = raw.values().try_into().unwrap();
            prop_assert!((b - position).abs() <= 5.0 && a * b == 0.0 && a * c == 0.0, "{raw:?}");
            let seen = nn::values(steering.coded(&decided, nn::tensor(&squashed, &gelato_nn::test_device())));
            let expected = steering.controls.coding.unclipped(raw);
            prop_assert!(seen.iter().zip(expected.values()).all(|(seen, own)| (seen - own).abs() < 1e-5));
        }
    }

    #[test]
    fn sampled_levels_follow_the_softmax_of_their_log_odds() {
        let steering = Steering::new(Controls::free(&ActionCoding::OneHot(3)), Standardiser::identity(1));
        let (rows, chances) = (20_000, [0.6f32, 0.3, 0.1]);
        let outputs = Matrix::new(chances.map(f32::ln).repeat(rows), 3);
        let noise = Seed::new(0).stream("noise", 0).normals(rows, 3);
        let decided = steering.decide(&Matrix::new(vec![0.0; rows], 1), &outputs, Some(&noise), None);
        let actions = steering.raw(&decided, &outputs);
        for (level, chance) in chances.into_iter().enumerate() {
            let share = stats::mean(actions.values().iter().map(|&action| action == level as f32));
            assert!((share - f64::from(chance)).abs() < 0.01, "{share} is not {chance}");
        }
    }
}
