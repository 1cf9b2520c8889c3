//! The episodes that a regulator is tuned on, and what they cost it.

use super::Designer;
use crate::replay::{Mismatch, Replay};
use crate::tape::{LANES, Lanes, Tape, Var};
use gelato_base::sampling::Stream;
use gelato_control::goal::Before;
use gelato_logs::formula::Number;

/// This share of the episodes has another actuator than the logged one.
const MISMATCHED: f32 = 0.5;
/// The most by which its gain is then off, the share of a step that it is late by, and its load in standard deviations.
const GAIN: f32 = 0.25;
const DELAY: f32 = 0.5;
const LOAD: f32 = 0.3;
/// The most by which each of its sensors is off, in standard deviations.
const OFFSET: f32 = 0.15;
/// This many episodes of a batch begin with an upset. For the first of these shares of their steps, actuators at their bounds
/// drive a reading out of its logged range. They count only after the second, so a regulator learns to come back.
const UPSET_LANES: usize = 2;
const UPSET: [usize; 2] = [8, 2];
/// This many episodes of a batch have this gain. Ringing there costs so much that a regulator keeps a gain margin, for
/// what no model of the logs shows, such as a valve that is freer in large moves.
const MARGIN_LANES: usize = 3;
const GAIN_MARGIN: f32 = 1.6;

/// From the standardised columns of a [window](super::affine::Window), to the moves that are wanted.
pub trait Moves {
    fn of<'t>(&self, tape: &'t Tape, seen: &[Var<'t>]) -> Vec<Var<'t>>;
}

/// Each episode has the disturbances of one logged stretch and the noise of another, so none can be learned by heart.
pub struct Batch {
    /// The place of its model among the system's variants.
    variant: usize,
    starts: [usize; LANES],
    noise_starts: [usize; LANES],
    noise_signs: Lanes,
    mismatches: Vec<Mismatch>,
    /// For each predicted column.
    offsets: Vec<Lanes>,
}

fn is_upset(lane: usize) -> bool {
    lane >= LANES - UPSET_LANES
}

impl Designer<'_> {
    pub(super) fn batch(&self, number: usize, stream: &mut Stream) -> Batch {
        let differs = Lanes::of(|_| f32::from(stream.happens(MISMATCHED)));
        let mismatch = |signal: usize| Mismatch {
            gain: Lanes::of(|lane| {
                if lane < MARGIN_LANES { GAIN_MARGIN } else { 1.0 + differs.0[lane] * stream.uniform(GAIN) }
            }),
            delay: Lanes::of(|lane| differs.0[lane] * stream.uniform(DELAY).abs()),
            load: Lanes::of(|lane| differs.0[lane] * stream.uniform(LOAD * self.record.scale.std[signal])),
        };
        Batch {
            mismatches: self.record.actions().map(mismatch).collect(),
            variant: number % self.system.variants.len(),
            starts: std::array::from_fn(|_| self.starts[stream.below(self.starts.len())]),
            noise_starts: std::array::from_fn(|_| stream.below(self.data.logs.steps())),
            noise_signs: Lanes::of(|_| 1f32.copysign(stream.normal())),
            offsets: Vec::from_iter(self.system.predicted().map(|col| {
                Lanes::of(|lane| differs.0[lane] * stream.uniform(OFFSET * self.record.scale.std[col]))
            })),
        }
    }

    /// The actions that are `wanted`, but for the episodes that an upset still drives.
    fn upset<'t>(&self, tape: &'t Tape, now: &[Var<'t>], wanted: &mut [Var<'t>]) {
        let (range, bounds) = (&self.record.range, &self.controls.bounds);
        let is_inside = |lane: usize| {
            self.system
                .predicted()
                .all(|col| (range.low[col]..=range.high[col]).contains(&now[col].value().0[lane]))
        };
        let is_driven = Lanes::of(|lane| f32::from(is_upset(lane) && is_inside(lane)));
        for (col, own) in wanted.iter_mut().enumerate() {
            let bound = Lanes::of(|lane| [bounds.low[col], bounds.high[col]][lane % 2]);
            *own = *own + tape.given(is_driven) * (tape.given(bound) - *own);
        }
    }

    /// A batch's cost. Its sum over the lanes is the mean of a step.
    pub(super) fn play<'t>(&'t self, tape: &'t Tape, batch: &Batch, moves: &impl Moves) -> Var<'t> {
        let (record, logs, derived) = (&self.record, &self.data.logs, &self.data.goal.derived);
        let model = &self.system.variants[batch.variant];
        let mut replay = Replay::new(tape, self.system, model, record, batch.starts, &batch.mismatches);
        let standardised = |signal: usize, value: Var<'t>| {
            let (mean, std) = (record.scale.mean[signal], record.scale.std[signal]);
            tape.sum(-mean / std, [(value, std.recip())])
        };
        let mut seen: Vec<Var> = self
            .window()
            .columns()
            .map(|(signal, lag)| standardised(signal, replay.logged(signal, lag)))
            .collect();
        let mut position: Vec<Var> = record.actions().map(|signal| replay.logged(signal, 1)).collect();
        let first = |col: usize| tape.given(Lanes::of(|lane| logs.observations.row(batch.starts[lane])[col]));
        let mut now: Vec<Var> = (0..self.data.obs_dim()).map(first).collect();

        let (mut costs, mut counted) = (Vec::new(), 0.0);
        let mut moved = vec![Vec::new(); self.cost.unpriced.len()];
        let mut is_going = Lanes([1.0; LANES]);
        for t in 0..self.horizon {
            let mut wanted: Vec<Var> =
                moves.of(tape, &seen).into_iter().zip(&position).map(|(own, &from)| from + own).collect();
            if t < self.horizon / UPSET[0] {
                self.upset(tape, &now, &mut wanted);
            }
            let counts = Lanes::of(|lane| {
                is_going.0[lane] * f32::from(!is_upset(lane) || t >= self.horizon / UPSET[1])
            });
            let (windows, _) = self.controls.windows(&self.actuators, wanted[0], &|col| now[col]);
            let allowed = self.controls.nearest(&self.actuators, &windows, &wanted);
            for (moved, &(action, _)) in moved.iter_mut().zip(&self.cost.unpriced) {
                moved.push((allowed[action] - position[action]).abs() * tape.given(counts));
            }
            position =
                allowed.into_iter().zip(wanted).map(|(action, wanted)| action.instead_of(wanted)).collect();

            let rows = replay.rows;
            let mut reading = replay.step(&position, &mut |equation, rows| {
                let other =
                    |lane: usize| self.residuals.at((batch.noise_starts[lane] + t) % logs.steps(), equation);
                Lanes::of(|lane| {
                    batch.noise_signs.0[lane] * other(lane) - self.residuals.at(rows[lane], equation)
                })
            });
            for (col, &offset) in self.system.predicted().zip(&batch.offsets) {
                reading[col] = reading[col] + tape.given(offset);
            }
            let latest = reading.iter().enumerate().map(|(col, &value)| standardised(col, value));
            let taken = record.actions().zip(&position).map(|(signal, &value)| standardised(signal, value));
            let (present, past) = seen.split_at(record.reading);
            seen = latest
                .chain(present.iter().copied())
                .chain(taken)
                .chain(past.iter().copied())
                .take(seen.len())
                .collect();

            let next = derived.appended(reading, Before { observation: Some(&now), action: &position });
            let cost = self.cost.of(tape, [&now, &position, &next]);
            // A formula that has no value has broken the episode.
            costs.push(Var::select(cost.is_finite(), cost, tape.number(super::BROKEN)) * tape.given(counts));
            counted += counts.0.iter().sum::<f32>();
            is_going = Lanes::of(|lane| is_going.0[lane] * f32::from(logs.continues(rows[lane])));
            now = next;
        }
        let mean = |steps: Vec<Var<'t>>| tape.sum(0.0, steps.into_iter().map(|own| (own, counted.recip())));
        self.cost.with_wear(tape, mean(costs), &Vec::from_iter(moved.into_iter().map(mean)))
    }

    /// The mean cost of a step, on episodes that are the same for every regulator.
    pub(super) fn score(&self, tape: &mut Tape, parameters: &[f32], moves: &impl Moves) -> f64 {
        let of_batch = |batch: &Batch| {
            tape.restart(parameters);
            self.play(tape, batch, moves).value().0.iter().map(|&cost| f64::from(cost)).sum::<f64>()
        };
        let mean = gelato_base::arrays::stats::mean(self.trials.iter().map(of_batch));
        if mean.is_nan() { f64::INFINITY } else { mean }
    }
}
