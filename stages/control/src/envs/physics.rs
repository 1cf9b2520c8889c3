//! Checking that a simulator has the physics that the data was logged on.

use crate::Dataset;
use crate::envs::Simulator;
use anyhow::Result;
use gelato_base::arrays::stats;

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
