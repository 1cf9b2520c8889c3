//! robomimic's HDF5 files, which have a group `data/demo_N` for each episode.

use super::Options;
use super::archive::{Archive, numbered};
use super::hdf5::Hdf5;
use crate::names::listed;
use crate::{Ending, Loaded, Logs, Spec};
use anyhow::{Context, Result, ensure};
use gelato_base::arrays::Matrix;
use gelato_base::error::hinted;

pub fn recognises(file: &Hdf5) -> bool {
    file.group("data").is_ok_and(|data| !numbered(data.names(), "demo_").is_empty())
}

fn demos(file: &Hdf5) -> Result<(Hdf5, Vec<String>)> {
    let data = file.group("data")?;
    let names = numbered(data.names(), "demo_").into_iter().map(|(_, name)| name.to_owned()).collect();
    Ok((data, names))
}

/// The arrays that make an observation, and those that are left out. By default they are the vectors in `obs`,
/// in alphabetical order. A file with no `obs` has only the simulator's `states`.
fn members(demo: &Hdf5, options: &Options) -> Result<(Vec<String>, Vec<String>)> {
    let Ok(group) = demo.group("obs") else { return Ok((vec!["states".to_owned()], Vec::new())) };
    let mut keys = group.names().to_vec();
    keys.sort();
    let is_vector = |key: &&String| group.header(key).is_ok_and(|header| header.shape.len() <= 2);
    let chosen =
        options.table.columns.obs.clone().unwrap_or_else(|| keys.iter().filter(is_vector).cloned().collect());
    let hint = format!("list some in `columns.obs`; `obs` has {}", listed(&keys, 30));
    ensure!(!chosen.is_empty(), hinted("no observation is a vector", hint));
    if let Some(odd) = chosen.iter().find(|key| !is_vector(key)) {
        anyhow::bail!(hinted(format!("there is no vector `{odd}` in `obs`"), hint));
    }
    keys.retain(|key| !chosen.contains(key));
    Ok((chosen.iter().map(|key| format!("obs/{key}")).collect(), keys))
}

pub fn spec(file: &Hdf5, options: &Options) -> Result<Spec> {
    let (data, names) = demos(file)?;
    let first = data.group(&names[0])?;
    let sizes = members(&first, options)?.0.into_iter().map(|member| Ok(first.size(&member)?.1));
    Ok(Spec::continuous(sizes.sum::<Result<_>>()?, first.size("actions")?.1, None))
}

pub fn read(file: &Hdf5, options: &Options) -> Result<Loaded> {
    let (data, names) = demos(file)?;
    let (members, unused) = members(&data.group(&names[0])?, options)?;
    let episode = |name: &String| {
        data.group(name)
            .and_then(|demo| episode(&demo, &members, options))
            .with_context(|| format!("`{name}`"))
    };
    let demos: Vec<Demo> = names.iter().map(episode).collect::<Result<_>>()?;
    let ends = solved(&demos);
    let episodes = demos.into_iter().zip(ends).map(|(demo, is_solved)| demo.into_logs(is_solved));
    let logs = Logs::join_checked(episodes.collect(), "demo")?;
    let mut notes = vec![format!("an observation is {}, side by side", listed(&members, 30))];
    notes.extend((!unused.is_empty()).then(|| format!("observations left unused: {}", listed(&unused, 30))));
    Ok(Loaded { notes, unused_columns: unused, ..Loaded::new(logs, spec(file, options)?, "robomimic") })
}

struct Demo {
    observations: Matrix,
    successors: Option<Matrix>,
    actions: Matrix,
    rewards: Vec<f32>,
    dones: Vec<bool>,
}

impl Demo {
    fn into_logs(self, is_solved: bool) -> Logs {
        let steps = self.rewards.len();
        let endings = (1..=steps).map(|t| Ending::new(is_solved && t == steps, false)).collect();
        let mut logs = Logs::new(self.observations, self.actions, self.rewards, endings);
        for (row, next) in self.successors.iter().flat_map(Matrix::iter).enumerate() {
            logs.set_successor(row, next);
        }
        logs
    }
}

/// Whether the task is solved at the end of each demo. robomimic's `done_mode`, which a file does not record, sets
/// `dones` where it is solved (0), on each last step (1), or on both (2). So where every last step has the flag,
/// its reward tells.
fn solved(demos: &[Demo]) -> Vec<bool> {
    let flags: Vec<bool> = demos.iter().map(|demo| demo.dones.ends_with(&[true])).collect();
    if flags.contains(&false) {
        return flags;
    }
    let rewards = || demos.iter().flat_map(|demo| demo.rewards.iter().copied());
    let before_the_end = demos.iter().flat_map(|demo| demo.rewards.iter().zip(&demo.dones).rev().skip(1));
    let flagged = before_the_end.filter(|(_, done)| **done).map(|(reward, _)| *reward).reduce(f32::min);
    // Success earns the most, and a whole number, where shaping earns fractions.
    let greatest = rewards().reduce(f32::max).filter(|greatest| greatest.fract() == 0.0);
    let of_success = flagged.or(greatest).filter(|&success| rewards().any(|reward| reward < success));
    let is_solved = |demo: &Demo| match of_success {
        Some(success) => demo.rewards.last().is_some_and(|&last| last >= success),
        None => demo.dones.ends_with(&[true, true]),
    };
    demos.iter().map(is_solved).collect()
}

fn episode(demo: &Hdf5, members: &[String], options: &Options) -> Result<Demo> {
    let side_by_side = |prefix: &str| {
        let parts = members.iter().map(|member| demo.matrix(&format!("{prefix}{member}")));
        Matrix::side_by_side(&parts.collect::<Result<Vec<_>>>()?).context("its observations differ in length")
    };
    let (observations, actions) = (side_by_side("")?, demo.matrix("actions")?);
    let steps = observations.rows();
    let rewards = if options.ignore_rewards { vec![0.0; steps] } else { demo.column("rewards")? };
    ensure!(
        [actions.rows(), rewards.len()] == [steps; 2],
        "its observations, actions and rewards differ in length"
    );
    let dones = demo.find(&["dones"]).map(|name| demo.flags(name)).transpose()?.unwrap_or_default();
    let successors = demo.group("next_obs").is_ok().then(|| side_by_side("next_")).transpose()?;
    ensure!(
        successors.iter().all(|next| (next.rows(), next.cols()) == (steps, observations.cols())),
        "`next_obs` has another shape than `obs`"
    );
    Ok(Demo { observations, successors, actions, rewards, dones })
}
