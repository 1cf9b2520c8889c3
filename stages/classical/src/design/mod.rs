//! Regulators for an identified plant. Each gives a move, so it has integral action and cannot wind up.

mod affine;
mod cost;
mod descent;
mod episodes;
mod features;
mod mpc;
mod pid;
mod search;
#[cfg(test)]
mod tests;

pub use descent::DescentSettings;
pub use pid::Loop;

use crate::tape::{Tape, Var};
use crate::{Record, Residuals, System};
use affine::{Affine, Sparse, Window};
use anyhow::Result;
use cost::Cost;
use episodes::{Batch, Moves};
use gelato_base::arrays::Matrix;
use gelato_base::monitor::Monitor;
use gelato_base::sampling::Seed;
use gelato_control::Dataset;
use gelato_control::goal::{Controls, Target, main_targets};
use gelato_logs::{Actuator, Standardiser};

const CALM: f64 = 0.1;

gelato_base::settings! {
    pub struct TuningSettings {
        /// Where the reward charges nothing for an action's moves, each doubling of them past the logs' must save this share of the cost.
        calm: f64 = CALM => within(0, 1);
        /// Seeds the episodes that it is tuned on.
        seed: u64 = 0 => inherited();
    }
}

/// An episode lasts this many times as long as a step response takes to come two thirds of its way, within these bounds.
const TIME_CONSTANTS: usize = 4;
const HORIZON: [usize; 2] = [64, 256];
/// The steps of one lane, over all the batches that regulators are compared on.
const COMPARED_STEPS: usize = 768;
/// The cost of a step on which a formula has no value.
const BROKEN: f32 = 100.0;

/// Weights, as `[outputs, inputs]`, and biases.
pub type Layer = (Matrix, Vec<f32>);

/// A regulator, as a ReLU network from standardised past steps to the actions that it wants.
pub struct Design {
    pub layers: Vec<Layer>,
    /// That of its inputs, which are a reading and `history` steps before it.
    pub scale: Standardiser,
    pub history: usize,
    /// Its mean cost a step while it was tuned, in mean absolute logged rewards.
    pub cost: f64,
}

/// The move of each action, and its cost.
struct Linear {
    law: Vec<Affine>,
    cost: f64,
}

impl Moves for Vec<Sparse> {
    fn of<'t>(&self, tape: &'t Tape, seen: &[Var<'t>]) -> Vec<Var<'t>> {
        self.iter().map(|function| function.of(tape, seen)).collect()
    }
}

pub struct Designer<'a> {
    /// With no history, so that its observations are a reading and the derived ones.
    data: &'a Dataset,
    system: &'a System,
    record: Record<'a>,
    residuals: Residuals,
    targets: Vec<Target>,
    controls: Controls,
    actuators: Vec<Actuator>,
    cost: Cost,
    /// The steps of an episode, and the rows that one may start from.
    horizon: usize,
    starts: Vec<usize>,
    trials: Vec<Batch>,
    seed: Seed,
    monitor: &'a dyn Monitor,
}

fn horizon(system: &System, record: &Record) -> usize {
    let responses = record.actions().flat_map(|signal| system.linear.step_responses(signal, HORIZON[1]));
    let time_constant = |response: Vec<f64>| {
        let greatest = response.iter().fold(0.0, |most, own| own.abs().max(most));
        response.iter().position(|own| own.abs() >= greatest * 2.0 / 3.0).unwrap_or(0)
    };
    let slowest = responses.map(time_constant).max().unwrap_or(0);
    (TIME_CONSTANTS * slowest).clamp(HORIZON[0], HORIZON[1]).min(record.episode_steps())
}

impl<'a> Designer<'a> {
    /// `data` is under its goal, and [remembers](Dataset::remembering) no step.
    pub fn new(
        data: &'a Dataset,
        system: &'a System,
        settings: &TuningSettings,
        monitor: &'a dyn Monitor,
    ) -> Self {
        let record = Record::new(data);
        let (residuals, horizon) = (Residuals::new(system, &record), horizon(system, &record));
        // Half an episode early, so that each logged step is met about as often as any other.
        let starts =
            data.logs.episodes().into_iter().flat_map(|rows| {
                rows.clone().map(move |row| row.saturating_sub(horizon / 2).max(rows.start))
            });
        let (settled, others): (Vec<_>, _) = starts.partition(|&row| data.is_settled(row));
        let mut designer = Self {
            targets: main_targets(data),
            controls: data.controls().unwrap_or_else(|| Controls::free(&data.about.actions)),
            actuators: data.about.actions.actuators(),
            cost: Cost::new(data, system, &record, &residuals, settings.calm),
            starts: if settled.is_empty() { others } else { settled },
            trials: Vec::new(),
            seed: Seed::new(settings.seed),
            data,
            system,
            record,
            residuals,
            horizon,
            monitor,
        };
        let trial = |number| designer.batch(number, &mut designer.seed.stream("trial", number));
        designer.trials = (0..COMPARED_STEPS.div_ceil(horizon)).map(trial).collect();
        designer
    }

    fn window(&self) -> Window<'_> {
        Window { record: &self.record, history: self.system.memory().max(self.data.modelled().about.history) }
    }

    fn sparse(&self, functions: &[Affine]) -> Vec<Sparse> {
        functions.iter().map(|function| Sparse::new(self.window(), function)).collect()
    }

    fn score_linear(&self, tape: &mut Tape, law: &[Affine]) -> Result<f64> {
        self.monitor.tick(0)?;
        let is_finite = law.iter().flat_map(|own| &own.0).all(|&weight| (weight as f32).is_finite());
        Ok(if is_finite { self.score(tape, &[], &self.sparse(law)) } else { f64::INFINITY })
    }

    /// The actions that some moves lead to.
    fn positions(&self, moves: &[Affine]) -> Vec<Affine> {
        self.record
            .actions()
            .zip(moves)
            .map(|(signal, own)| self.window().at(signal, 1) + own.clone())
            .collect()
    }

    fn first_layer(&self, outputs: impl IntoIterator<Item = Affine>) -> Layer {
        let (window, mut weights, mut biases) =
            (self.window(), Matrix::empty(self.window().width()), Vec::new());
        for output in outputs {
            let mut row: Vec<f32> =
                window.standardised(output).0.into_iter().map(|weight| weight as f32).collect();
            biases.extend(row.pop());
            weights.push(&row);
        }
        (weights, biases)
    }

    fn design(&self, layers: Vec<Layer>, cost: f64) -> Design {
        let (window, Standardiser { mean, std }) = (self.window(), &self.record.scale);
        let (mean, std) = window.columns().map(|(signal, _)| (mean[signal], std[signal])).unzip();
        Design { layers, scale: Standardiser { mean, std }, history: window.history, cost }
    }

    fn linear_design(&self, Linear { law, cost }: &Linear) -> Design {
        self.design(vec![self.first_layer(self.positions(law))], *cost)
    }

    /// It is `None` where the goal sets no target.
    pub fn pid(&self) -> Result<Option<(Design, Vec<Loop>)>> {
        Ok(self.tuned_pid()?.map(|(linear, loops)| (self.linear_design(&linear), loops)))
    }

    /// With its horizon. It is `None` where the goal sets no target.
    pub fn mpc(&self) -> Result<Option<(Design, usize)>> {
        Ok(self.tuned_mpc()?.map(|(linear, horizon)| (self.linear_design(&linear), horizon)))
    }

    /// With the name of the linear regulator that it started from.
    pub fn descent(&self, settings: &DescentSettings) -> Result<(Design, &'static str)> {
        let still = vec![self.window().constant(0.0); self.actuators.len()];
        let starts = [
            ("a PID", self.tuned_pid()?.map(|(linear, _)| linear)),
            ("MPC", self.tuned_mpc()?.map(|(linear, _)| linear)),
            ("the logged controller", Some(self.linear_clone()?)),
            ("rest", Some(Linear { cost: self.score_linear(&mut Tape::default(), &still)?, law: still })),
        ];
        let starts = starts.into_iter().filter_map(|(name, start)| Some((name, start?)));
        let (name, start) = starts.min_by(|a, b| a.1.cost.total_cmp(&b.1.cost)).expect("it can always rest");
        let (layers, cost) = self.descend(settings, &start)?;
        Ok((self.design(layers, cost), name))
    }
}
