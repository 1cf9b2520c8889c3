//! d3rlpy 2's files, which have numbered arrays for each episode and store no last successor.

use super::archive::Archive;
use crate::data::Loaded;
use crate::data::{Ending, Logs, Spec};
use anyhow::{Result, ensure};

pub fn recognises(file: &dyn Archive) -> bool {
    file.find(&["num_episodes"]).is_some() && file.find(&["observations"]).is_none()
}

pub fn spec(file: &dyn Archive) -> Result<Spec> {
    file.spec("observations_0", "actions_0")
}

pub fn read(file: &dyn Archive) -> Result<Loaded> {
    let episode = |i: usize| {
        let (observations, actions) =
            (file.matrix(&format!("observations_{i}"))?, file.matrix(&format!("actions_{i}"))?);
        let (rewards, terminal) =
            (file.column(&format!("rewards_{i}"))?, file.flags(&format!("terminated_{i}"))? == [true]);
        let steps = observations.rows();
        for (name, rows) in [("actions", actions.rows()), ("rewards", rewards.len())] {
            ensure!(rows == steps, "`observations_{i}` has {steps} rows, but `{name}_{i}` has {rows}");
        }
        Ok(Logs::new(
            observations,
            actions,
            rewards,
            (1..=steps).map(|t| Ending::new(terminal && t == steps, false)).collect(),
        ))
    };
    let count = file.column("num_episodes")?.first().map_or(0, |&count| count as usize);
    Ok(Loaded::new(
        Logs::join_checked((0..count).map(episode).collect::<Result<_>>()?, "episode")?,
        spec(file)?,
        "d3rlpy 2",
    ))
}
