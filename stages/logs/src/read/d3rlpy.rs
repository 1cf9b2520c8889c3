//! d3rlpy 2's files, which have numbered arrays for each episode and store no last successor.

use super::archive::Archive;
use crate::{Ending, Loaded, Logs, Observations, Spec};
use anyhow::{Context, Result, ensure};
use gelato_base::arrays::Matrix;

pub fn recognises(file: &dyn Archive) -> bool {
    file.find(&["num_episodes"]).is_some() && file.find(&["observations"]).is_none()
}

/// What follows `observations_N` in the names of an episode's arrays: nothing, or a number for each member of a tuple.
fn endings(file: &dyn Archive) -> Vec<String> {
    let members = (0..).map(|member| format!("_{member}"));
    let members: Vec<String> =
        members.take_while(|end| file.find(&[&format!("observations_0{end}")]).is_some()).collect();
    if members.is_empty() { vec![String::new()] } else { members }
}

pub fn spec(file: &dyn Archive) -> Result<Spec> {
    let members =
        endings(file).into_iter().map(|end| file.spec(&format!("observations_0{end}"), "actions_0"));
    let mut members = members.collect::<Result<Vec<_>>>()?;
    if members.len() > 1 {
        ensure!(
            members.iter().all(|member| member.frame().is_none()),
            "its observations are tuples with an image among them"
        );
        members[0].observations = Observations::Vector(members.iter().map(Spec::obs_dim).sum());
    }
    Ok(members.remove(0))
}

pub fn read(file: &dyn Archive) -> Result<Loaded> {
    let endings = endings(file);
    let episode = |i: usize| {
        let members = endings
            .iter()
            .map(|end| file.matrix(&format!("observations_{i}{end}")))
            .collect::<Result<Vec<_>>>()?;
        let observations = Matrix::side_by_side(&members)
            .with_context(|| format!("the members of `observations_{i}` differ in length"))?;
        let actions = file.matrix(&format!("actions_{i}"))?;
        let (rewards, terminal) =
            (file.column(&format!("rewards_{i}"))?, file.flags(&format!("terminated_{i}"))? == [true]);
        let steps = observations.rows();
        for (name, rows) in [("actions", actions.rows()), ("rewards", rewards.len())] {
            ensure!(rows == steps, "`observations_{i}` has {steps} rows, but `{name}_{i}` has {rows}");
        }
        let endings = (1..=steps).map(|t| Ending::new(terminal && t == steps, false)).collect();
        Ok(Logs::new(observations, actions, rewards, endings))
    };
    let count = file.column("num_episodes")?.first().map_or(0, |&count| count as usize);
    let logs = Logs::join_checked((0..count).map(episode).collect::<Result<_>>()?, "episode")?;
    Ok(Loaded::new(logs, spec(file)?, "d3rlpy 2"))
}
