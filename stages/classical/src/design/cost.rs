//! What a step costs while a regulator is tuned: the reward, the limits, and the edge of the logs.

use crate::tape::{LANES, Tape, Var};
use crate::{Record, Residuals, System};
use gelato_base::arrays::stats;
use gelato_control::Dataset;
use gelato_control::goal::{Formula, Place, Step};
use gelato_logs::formula::Number;

/// A limit's margin is this many deviations of the noise in what it compares, and at least this share of its spread.
const MARGIN: [f64; 2] = [3.0, 0.03];
/// Beyond its logged range, a column costs nothing for the first of these, and a mean absolute reward at the second.
/// They are in standard deviations.
const EDGE: [f32; 2] = [0.05, 0.25];
const SAMPLE: usize = 5000;

pub struct Cost {
    reward: Formula,
    reward_scale: f32,
    /// How far a step lies past each limit that is not built in, and the margin before it.
    limits: Vec<(Formula, f32)>,
    /// Each predicted column, with the range in which it is free and the length of one unit of cost.
    ranges: Vec<(usize, [f32; 2], f32)>,
    /// Each action whose moves are free, with its mean move in the logs.
    pub unpriced: Vec<(usize, f32)>,
    calm: f32,
}

impl Cost {
    pub fn new(data: &Dataset, system: &System, record: &Record, residuals: &Residuals, calm: f64) -> Self {
        let rows = || (0..data.logs.steps()).step_by(data.logs.steps().div_ceil(SAMPLE));
        let margin = |excess: &Formula| {
            let noise = |row: usize| {
                let (step, mut expected) = (data.logs.step(row), data.logs.step(row).next.to_vec());
                system.predicted().enumerate().for_each(|(own, col)| expected[col] -= residuals.at(row, own));
                let expected = data.layout().next(step.now, step.action, &expected[..record.reading]);
                excess.on(step) - excess.on(Step { next: &expected, ..step })
            };
            let spread = stats::deviation(&Vec::from_iter(rows().map(|row| excess.on(data.logs.step(row)))));
            (MARGIN[0] * stats::deviation(&Vec::from_iter(rows().map(noise))))
                .max(MARGIN[1] * spread)
                .max(1e-6) as f32
        };
        let clauses =
            data.goal.limits.iter().flat_map(|limit| &limit.clauses).filter(|clause| !clause.built_in);
        let range = |col: usize| {
            let ([free, costly], Record { range, .. }) =
                (EDGE.map(|share| share * record.scale.std[col]), record);
            (col, [range.low[col] - free, range.high[col] + free], costly - free)
        };
        let reward = data.goal.reward.clone().expect("an identified plant's reward is a formula");
        let is_free = |&action: &usize| {
            let last = data.layout().last_action(action).map(Place::Observation);
            reward.mentions().iter().all(|mention| mention.column() != last.as_ref())
        };
        let logged_move = |action: usize| {
            let at = |row: usize, lag: usize| record.at(row, record.reading + action, lag);
            let settled = (0..data.logs.steps()).filter(|&row| data.is_settled(row));
            (action, stats::mean(settled.map(|row| (at(row, 0) - at(row, 1)).abs())).max(1e-30) as f32)
        };
        Self {
            unpriced: (0..record.actions().len()).filter(is_free).map(logged_move).collect(),
            calm: calm as f32,
            reward,
            reward_scale: data.about.reward_scale,
            limits: clauses.map(|clause| (clause.excess.clone(), margin(&clause.excess))).collect(),
            ranges: system.predicted().map(range).collect(),
        }
    }

    /// A mean cost, with a share more for each doubling of the `moves` of the unpriced actions. Each is a sum over the lanes.
    pub fn with_wear<'t>(&self, tape: &'t Tape, cost: Var<'t>, moves: &[Var<'t>]) -> Var<'t> {
        let total = |value: Var| value.value().0.iter().sum::<f32>();
        let weight = self.calm * total(cost).abs().min(1.0) / self.unpriced.len().max(1) as f32;
        let (mut terms, mut constant) = (vec![(cost, 1.0)], 0.0);
        for (&own, &(_, logged)) in
            moves.iter().zip(&self.unpriced).filter(|(own, (_, logged))| total(**own) > *logged)
        {
            // The logarithm's tangent, which is linear in the lanes.
            terms.push((own, weight / (total(own) * std::f32::consts::LN_2)));
            constant += weight * ((total(own) / logged).log2() - std::f32::consts::LOG2_E);
        }
        tape.sum(constant / LANES as f32, terms)
    }

    /// In mean absolute rewards. A limit costs 0 up to its margin, and 1 at the limit itself.
    pub fn of<'t>(&self, tape: &'t Tape, [now, action, next]: [&[Var<'t>]; 3]) -> Var<'t> {
        let mut parts =
            vec![(self.reward.of_columns(now[0], [now, action, next]), -self.reward_scale.recip())];
        for (excess, margin) in &self.limits {
            let depth = tape.sum(1.0, [(excess.of_columns(now[0], [now, action, next]), margin.recip())]);
            parts.push((depth.clamped(0.0, f32::MAX), 1.0));
        }
        for &(col, [low, high], unit) in &self.ranges {
            let beyond = next[col] - next[col].clamped(low, high);
            parts.push((beyond.abs(), unit.recip()));
        }
        tape.sum(0.0, parts)
    }
}
