//! PID loops with feedforward, tuned on the declared cost.

use super::affine::Affine;
use super::search::{best_of, minimise};
use super::{Designer, Linear};
use crate::Tape;
use anyhow::Result;
use gelato_control::goal::Target;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

/// The most ways to pair actions with targets that are tried.
const PAIRINGS: usize = 4;
/// A loop's first numbers: the logarithms of its gain and of its integral time, its derivative time, its offset,
/// and its tracking time as a share of the integral time. Its feedforward gains follow.
const FIRST_STEPS: [f64; 5] = [0.4, 0.5, 0.5, 0.1, 0.5];
const FEEDFORWARD_STEP: f64 = 0.2;

/// One loop. While no limit holds its action, and where `e` is `target + offset - column`:
///
/// `move = gain × (Δe + e / integral_steps - derivative_steps × Δ²column) + Σ feedforward × Δdisturbance`
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Loop {
    pub action: usize,
    pub column: usize,
    pub gain: f64,
    pub integral_steps: f64,
    pub derivative_steps: f64,
    /// How quickly the integral follows an action that a limit holds. With 0 it does so at once.
    pub tracking_steps: f64,
    pub offset: f64,
    /// The column of each disturbance, and its gain.
    pub feedforward: Vec<(usize, f64)>,
}

/// An action, the target that it holds, and how a unit step of it moves that target's column.
struct Pair<'a> {
    action: usize,
    target: &'a Target,
    response: Vec<f64>,
}

impl Pair<'_> {
    /// Those that would undo an error in 2, 4, 8… steps, each with three integral times.
    fn first_tunings(&self) -> impl Iterator<Item = [f64; 2]> {
        let lengths = (1..).map(|power| 1 << power).take_while(|&steps| steps < self.response.len());
        lengths.cartesian_product([0.5, 2.0, 8.0]).map(|(steps, times)| {
            let reached = self.response[..=steps].iter().fold(1e-12, |most, own| own.abs().max(most));
            [(0.5 / reached).ln(), (times * steps as f64).ln()]
        })
    }

    fn sign(&self) -> f64 {
        self.response.iter().sum::<f64>().signum()
    }
}

impl Designer<'_> {
    /// The likeliest ways to give each action a target, with as many targets held as can be.
    fn pairings(&self) -> Vec<Vec<Pair<'_>>> {
        let (model, actions) = (&self.system.linear, self.record.actions());
        let responses: Vec<_> =
            actions.clone().map(|signal| model.step_responses(signal, self.horizon / 2)).collect();
        let response = |action: usize, target: usize| {
            &responses[action][self
                .system
                .predicted()
                .position(|col| col == self.targets[target].column)
                .expect("it is predicted")]
        };
        let strength = |pairing: &Vec<usize>| -> f64 {
            let of_pair = |(action, &target): (usize, &usize)| {
                (response(action, target).iter().sum::<f64>().abs()
                    / self.record.deviation(self.targets[target].column))
                .ln()
            };
            pairing.iter().enumerate().map(of_pair).sum()
        };
        let all = actions.clone().map(|_| 0..self.targets.len()).multi_cartesian_product();
        let fullest = all.filter(|own| own.iter().unique().count() == actions.len().min(self.targets.len()));
        let pair = |(action, target): (usize, usize)| Pair {
            action,
            target: &self.targets[target],
            response: response(action, target).clone(),
        };
        let likeliest = fullest.sorted_by(|a, b| strength(b).total_cmp(&strength(a))).take(PAIRINGS);
        likeliest.map(|pairing| pairing.into_iter().enumerate().map(pair).collect()).collect()
    }

    fn disturbances(&self) -> Vec<usize> {
        let read = self.system.fitted.0.iter().flat_map(|own| &own.taps).map(|(signal, _)| *signal);
        read.filter(|signal| self.data.replayed().contains(signal)).unique().collect()
    }

    /// The loops that some numbers stand for. There may be fewer than pairs.
    fn loops(&self, pairs: &[Pair], numbers: &[f64]) -> Vec<Loop> {
        let (disturbances, deviation) = (self.disturbances(), |signal| self.record.deviation(signal));
        let of_pair = |(pair, own): (&Pair, &[f64])| {
            let scale = deviation(self.record.reading + pair.action);
            let feedforward =
                disturbances.iter().zip(&own[FIRST_STEPS.len()..]).filter(|&(_, &gain)| gain != 0.0);
            Loop {
                action: pair.action,
                column: pair.target.column,
                gain: pair.sign() * own[0].exp(),
                integral_steps: own[1].exp(),
                derivative_steps: own[2].max(0.0),
                tracking_steps: (own[4].max(0.0) * own[1].exp()).min(self.window().history as f64 / 2.0),
                offset: own[3] * deviation(pair.target.column),
                feedforward: feedforward.map(|(&col, gain)| (col, gain * scale / deviation(col))).collect(),
            }
        };
        pairs.iter().zip(numbers.chunks(FIRST_STEPS.len() + disturbances.len())).map(of_pair).collect()
    }

    fn law(&self, pairs: &[Pair], loops: &[Loop]) -> Vec<Affine> {
        let window = self.window();
        let change = |signal: usize, lag: usize| window.at(signal, lag) - window.at(signal, lag + 1);
        let mut law = vec![window.constant(0.0); self.record.actions().len()];
        for (pair, own) in pairs.iter().zip(loops) {
            let wanted = |lag: usize| {
                let proportional = window.error(pair.target, lag) - window.error(pair.target, lag + 1);
                let integral = (window.error(pair.target, lag) + window.constant(own.offset))
                    * own.integral_steps.recip();
                let derivative =
                    (change(own.column, lag) - change(own.column, lag + 1)) * own.derivative_steps;
                let feedforward = own.feedforward.iter().map(|&(col, gain)| change(col, lag) * gain);
                feedforward.fold((proportional + integral - derivative) * own.gain, |sum, own| sum + own)
            };
            law[own.action] = wanted(0);
            // What a limit took off an earlier move is still owed, and is forgiven at the tracking rate.
            let kept = own.tracking_steps / (1.0 + own.tracking_steps);
            for lag in (1..window.history - 1).take_while(|_| kept > 0.0) {
                law[own.action].add_scaled(
                    &(wanted(lag) - change(self.record.reading + own.action, lag)),
                    kept.powi(lag as i32),
                );
            }
        }
        law
    }

    /// It is `None` where the goal sets no target.
    pub(super) fn tuned_pid(&self) -> Result<Option<(Linear, Vec<Loop>)>> {
        let (tape, count) = (&mut Tape::default(), self.disturbances().len());
        let mut cost = |pairs: &[Pair], numbers: &[f64]| {
            self.score_linear(tape, &self.law(pairs, &self.loops(pairs, numbers)))
        };
        let mut rough = Vec::new();
        // The loops are closed one after another.
        for pairs in self.pairings() {
            let (mut numbers, mut least) = (Vec::new(), f64::INFINITY);
            for pair in &pairs {
                let rest = vec![0.0; FIRST_STEPS.len() - 2 + count];
                let points =
                    pair.first_tunings().map(|tuning| [&numbers[..], &tuning, &rest].concat()).collect_vec();
                (numbers, least) = best_of(points, &mut |numbers| cost(&pairs, numbers))?;
            }
            rough.push((least, pairs, numbers));
        }
        let Some((_, pairs, numbers)) = rough.into_iter().min_by(|a, b| a.0.total_cmp(&b.0)) else {
            return Ok(None);
        };
        let steps = [&FIRST_STEPS[..], &vec![FEEDFORWARD_STEP; count]].concat().repeat(pairs.len());
        let (numbers, cost) = minimise(numbers, &steps, &mut |numbers| cost(&pairs, numbers))?;
        let loops = self.loops(&pairs, &numbers);
        Ok(Some((Linear { law: self.law(&pairs, &loops), cost }, loops)))
    }
}
