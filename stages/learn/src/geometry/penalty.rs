//! Pricing steps: a table, with the index and the model that it takes to look a step up in it.

use super::table::Queries;
use super::{Distance, Immersion, Index, PenaltyTable, Surface};
use crate::model::{Dynamics, Ensemble, Imagined};
use burn::tensor::{Device, Tensor};
use gelato_base::arrays::Matrix;
use gelato_base::sampling::Seed;
use gelato_control::Dataset;
use gelato_nn as nn;

/// The cost to an imagined step of leaving the data.
pub trait Penalty: Sync {
    /// `[rows, 1]`, in units of the scaled reward. It is not finite where the step is not.
    fn penalty(&self, step: &Imagined) -> Tensor<2>;

    /// The same in a rollout, which also knows each step's state, action and next state.
    fn price(&self, step: &Imagined, _transition: [Tensor<2>; 3]) -> Tensor<2> {
        self.penalty(step)
    }

    /// Fails if the steps since the last check could not be priced.
    fn check(&self) -> anyhow::Result<()> {
        Ok(())
    }
}

/// A penalty, with the model whose steps it prices.
pub trait Penalised: Penalty {
    fn dynamics(&self) -> &dyn Dynamics;

    /// How many steps it is worth pricing for a statistic.
    fn affordable(&self) -> usize {
        usize::MAX
    }
}

/// The penalties of `count` held-out steps, or `None` if no step is held out.
pub fn held_out_penalties(
    data: &Dataset,
    penalty: &dyn Penalised,
    count: usize,
    seed: Seed,
    device: &Device,
) -> Option<Vec<f32>> {
    let (data, model) = (data.modelled(), penalty.dynamics());
    let held_out = Some(data.rows(|row| data.is_held_out(row))).filter(|rows| !rows.is_empty())?;
    let rows = seed.stream("held out", 0).choose(&held_out, count);
    let [states, actions] = [data.states(&rows), data.actions(&rows)].map(|x| nn::tensor(&x, device));
    Some(nn::values(penalty.penalty(&model.step(model.start(states), actions))))
}

/// MOPO's penalty.
impl Penalty for Ensemble {
    fn penalty(&self, step: &Imagined) -> Tensor<2> {
        step.spread.clone().expect("an ensemble's steps have a spread")
    }
}

impl Penalised for Ensemble {
    fn dynamics(&self) -> &dyn Dynamics {
        self
    }
}

pub struct TablePenalty {
    pub table: PenaltyTable,
    pub index: Index,
    pub immersion: Immersion,
}

/// A penalty, and what lies behind it.
pub struct Score {
    pub penalty: f32,
    /// The mean distance to the neighbours in μ_D, where that of a typical held-out step is 1.
    pub proximity: f32,
    /// The same in σ_D.
    pub uncertainty: f32,
    /// The nearest indexed step. A code that is not finite has none.
    pub nearest: Option<usize>,
}

impl TablePenalty {
    pub fn new(table: PenaltyTable, index: Index, immersion: Immersion) -> Self {
        Self { table, index, immersion }
    }

    fn look_up(&self, codes: &Matrix, parts: &Matrix, curves: Option<usize>) -> Vec<f32> {
        let found = match self.table.scales.config.distance {
            Distance::Variance => vec![Vec::new(); codes.rows()],
            _ => self.index.search(codes, self.table.scales.config.k),
        };
        self.table.penalties(&self.immersion, &Queries { codes, parts, found: &found }, curves)
    }

    pub fn of_codes(&self, codes: &Matrix) -> Vec<f32> {
        self.look_up(codes, &self.immersion.parts(codes), None)
    }

    fn of_steps(&self, step: &Imagined, curves: Option<usize>) -> Tensor<2> {
        // φ is a function of the code alone, whatever outcome was drawn.
        let step = if step.drawn { &self.immersion.model.expect(step.code.clone()) } else { step };
        let deviation = self.immersion.deviation(step.latent.clone(), step.spread.clone());
        let parts = vec![step.state.clone(), deviation, step.reward.clone()];
        let (codes, parts, device) = (step.code.clone(), Tensor::cat(parts, 1), &self.immersion.device);
        nn::column(self.look_up(&nn::matrix(codes), &nn::matrix(parts), curves), device)
    }

    pub fn scores(&self, codes: &Matrix) -> Vec<Score> {
        let (parts, found) =
            (&self.immersion.parts(codes), &self.index.search(codes, self.table.scales.config.k));
        let spreads = self.table.scales.balance.spreads;
        let score = |(i, penalty): (usize, f32)| {
            let gaps = self.table.mean_gaps(parts.row(i), &found[i]);
            let nearest = found[i].first().map(|neighbour| neighbour.row as usize);
            Score { penalty, proximity: gaps[0] / spreads[0], uncertainty: gaps[1] / spreads[1], nearest }
        };
        self.table
            .penalties(&self.immersion, &Queries { codes, parts, found }, None)
            .into_iter()
            .enumerate()
            .map(score)
            .collect()
    }
}

impl Penalised for TablePenalty {
    fn dynamics(&self) -> &dyn Dynamics {
        &self.immersion.model
    }

    fn affordable(&self) -> usize {
        self.table.scales.config.sample()
    }
}

impl Penalty for TablePenalty {
    fn penalty(&self, step: &Imagined) -> Tensor<2> {
        self.of_steps(step, None)
    }

    fn price(&self, step: &Imagined, _: [Tensor<2>; 3]) -> Tensor<2> {
        self.of_steps(step, self.table.scales.config.rollout_curves)
    }
}
