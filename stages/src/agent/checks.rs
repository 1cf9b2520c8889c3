//! Checks on what a score or an estimate rests on.

use super::{Actor, World};
use crate::arrays::stats;
use crate::data::Dataset;
use crate::envs::Simulator;
use crate::geometry::Penalty;
use crate::model::Dynamics;
use crate::nn;
use crate::sampling::Seed;
use anyhow::Result;
use burn::tensor::Device;

const SAMPLE: usize = 2000;
const HORIZON: usize = 5;
/// An imagined step has left the data if it pays more than this share of held-out steps do.
const USUAL: f64 = 0.95;

/// The share of the policy's imagined steps that leave the data. `None` with no held-out steps.
pub fn off_data_share(
    data: &Dataset,
    actor: &Actor,
    dynamics: &dyn Dynamics,
    penalty: &dyn Penalty,
    seed: Seed,
    device: &Device,
) -> Option<f64> {
    let held_out = Some(data.rows(|row| data.is_held_out(row))).filter(|rows| !rows.is_empty())?;
    let rows = seed.stream("held out", 0).choose(&held_out, SAMPLE);
    let logged = dynamics.step(
        dynamics.start(nn::tensor(&data.states(&rows), device)),
        nn::tensor(&data.actions(&rows), device),
    );
    let threshold = stats::quantile(penalty.penalty(&logged), USUAL)?;

    let starts = data.states(&seed.stream("starts", 0).choose(&data.rows(|_| true), SAMPLE));
    let tally = World::new(data, dynamics, Some((penalty, 0.0)), 0.0, device).rollout(
        actor,
        starts,
        HORIZON,
        None,
        &mut |_| {},
    );
    Some(
        (tally.breakdowns + tally.penalties.iter().filter(|&&paid| paid > threshold).count()) as f64
            / tally.steps as f64,
    )
}

/// How far the simulator lands from the logged successor, one step from a logged state: the largest
/// error over an observation, at the median row. `None` if the states are not logged or cannot be set.
pub fn physics_mismatch(data: &Dataset, simulator: &mut dyn Simulator) -> Result<Option<f32>> {
    let Some(states) = &data.about.simulator_states else { return Ok(None) };
    let Some(replayed) = simulator.replay(
        &states.qpos,
        &states.qvel,
        &data.logs.actions.select(states.rows.iter().copied()),
    )?
    else {
        return Ok(None);
    };
    let error = |(observation, &row): (&[f32], &usize)| {
        observation.iter().zip(data.logs.successor(row)?).map(|(a, b)| (a - b).abs()).reduce(f32::max)
    };
    Ok(stats::quantile(replayed.iter().zip(&states.rows).filter_map(error), 0.5))
}
