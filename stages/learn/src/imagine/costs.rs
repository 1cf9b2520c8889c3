//! What a policy pays in training, beside its reward: for nearing a limit, and for a running sum that is not 0.

use super::{Checks, ModelPlant};
use crate::model::Dynamics;
use burn::tensor::Device;
use gelato_base::arrays::stats;
use gelato_base::sampling::Seed;
use gelato_control::Dataset;
use gelato_control::goal::{Formula, Step};
use gelato_control::{ClosedLoop, Episode, Moment, Rules};

/// The most held-out steps that margins are measured on.
const SAMPLE: usize = 5000;
/// A margin covers the model's error on this share of those steps, this many times over, since errors add up
/// before a policy can answer them.
const COVERED: f64 = 0.99;
const TIMES: f64 = 2.0;
/// The least margin, in standard deviations of the logged distance from the limit.
const NARROWEST: f64 = 0.05;
/// The most that one limit costs, in units of its weight.
const HIGHEST: f64 = 4.0;

/// The weights of the costs, in mean absolute rewards.
#[derive(Clone, Copy, Debug)]
pub struct CostWeights {
    pub limits: f64,
    pub sums: f64,
}

impl Default for CostWeights {
    fn default() -> Self {
        Self { limits: 3.0, sums: 10.0 }
    }
}

pub struct Costs<'a> {
    /// The excess of each clause that is not built in, and how far before the limit its cost begins.
    margins: Vec<(&'a Formula, f64)>,
    /// The place and the bound of each running sum.
    sums: Vec<(usize, f32)>,
    weights: CostWeights,
}

impl<'a> Costs<'a> {
    /// Without a model, each margin is the narrowest.
    pub fn new(
        data: &'a Dataset,
        model: Option<&dyn Dynamics>,
        weights: CostWeights,
        device: &Device,
    ) -> Self {
        let clauses =
            data.goal.limits.iter().flat_map(|limit| &limit.clauses).filter(|clause| !clause.built_in);
        let margins = clauses.map(|clause| (&clause.excess, margin(&clause.excess, data, model, device)));
        let sums: Vec<_> = data.goal.derived.sums(data.obs_dim()).collect();
        // A sum winds up while its setpoint lies past a limit. Unwinding it must not be worth breaking that.
        let limits =
            if weights.limits > 0.0 { weights.limits + weights.sums * sums.len() as f64 } else { 0.0 };
        Self { margins: margins.collect(), sums, weights: CostWeights { limits, ..weights } }
    }

    /// Each trained limit's margin, in the units of what it compares.
    pub fn margins(&self) -> Vec<f64> {
        self.margins.iter().map(|(_, margin)| *margin).collect()
    }

    /// The most that a step can cost.
    pub fn highest(&self) -> f32 {
        (self.weights.limits * HIGHEST * self.margins.len() as f64
            + self.weights.sums * self.sums.len() as f64) as f32
    }

    /// A limit costs 0 up to its margin and 1 at the limit itself. It goes on rising slowly, to show the way back.
    pub fn of(&self, step: Step) -> f32 {
        let of_limit = |(excess, margin): &(&Formula, f64)| {
            (2.0 + excess.on(step) / margin).max(1.0).log2().min(HIGHEST)
        };
        let of_sum = |&(col, bound): &(usize, f32)| f64::from(step.next[col] / bound).powi(2);
        let limits: f64 = self.margins.iter().map(of_limit).sum();
        let sums: f64 = self.sums.iter().map(of_sum).sum();
        (self.weights.limits * limits + self.weights.sums * sums) as f32
    }
}

fn margin(excess: &Formula, data: &Dataset, model: Option<&dyn Dynamics>, device: &Device) -> f64 {
    let followed = |row| data.logs.successor(row).is_some();
    let held_out =
        Some(data.rows(|row| data.is_held_out(row) && followed(row))).filter(|rows| !rows.is_empty());
    let rows =
        Seed::new(0).stream("margins", 0).choose(&held_out.unwrap_or_else(|| data.rows(followed)), SAMPLE);
    let logged: Vec<f64> = rows.iter().map(|&row| excess.on(data.logs.step(row))).collect();
    let narrowest =
        Some(NARROWEST * stats::deviation(&logged)).filter(|&margin| margin > 0.0).unwrap_or(1e-6);
    let Some(model) = model else { return narrowest };

    let (rules, checks) = (Rules::of(data), Checks::new(data, device));
    let episodes = rows.iter().map(|&row| Episode::logged(0, &data.logs, row));
    let as_logged = |_: &mut Moment| data.logs.actions.select(rows.iter().copied());
    let steps = ClosedLoop::new(&rules, episodes, Seed::new(0))
        .step(&mut ModelPlant::new(data, model, &checks), &as_logged)
        .expect("a model always answers");
    let misses = steps.iter().zip(logged).map(|(step, logged)| (logged - excess.on(step)) as f32);
    narrowest.max(TIMES * f64::from(stats::quantile(misses, COVERED).unwrap_or(0.0)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::NoChange;
    use gelato_base::arrays::Matrix;
    use gelato_control::goal::GoalText;
    use gelato_logs::{ActionCoding, Bounds, ColumnNames, Logs};

    #[test]
    fn the_margin_follows_the_models_error_and_the_cost_rises_from_zero_there_to_one_at_the_limit() {
        // `x` rises and falls by 1 in turn, which a model of no change misses.
        let states = Matrix::new([0.0, 1.0].repeat(1000), 1);
        let logs = Logs::episode(&states, Matrix::new(vec![0.0; 1999], 1), vec![0.0; 1999], false);
        let data = Dataset::new(logs, ActionCoding::Box(Bounds::unit(1)), None).unwrap();
        let names = ColumnNames { observations: vec!["x".into()], actions: vec!["a".into()] };
        let text = GoalText { reward: None, limits: &["x <= 10".into()], derived: &Default::default() };
        let goal = text.bind_to(&data, &names, &Default::default()).unwrap();
        let data = data.with_goal(goal, None).unwrap();

        let weights = CostWeights { limits: 1.0, sums: 0.0 };
        let costs = Costs::new(&data, Some(&NoChange), weights, &gelato_nn::test_device());
        assert!((costs.margins()[0] - 2.0).abs() < 1e-4);
        for (x, cost) in [(0.0, 0.0), (8.0, 0.0), (10.0, 1.0), (14.0, 2.0), (1e9, 4.0)] {
            assert!((costs.of(Step { now: &[0.0], action: &[0.0], next: &[x] }) - cost).abs() < 1e-3, "{x}");
        }
    }
}
