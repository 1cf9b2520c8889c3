//! Archives with one row for each step and episodes back to back, as D4RL stores them.

use super::archive::Archive;
use super::{Loaded, Options};
use crate::data::{Flags, Logs, Spec};
use anyhow::{Context, Result, ensure};

const OBSERVATIONS: &[&str] = &["observations", "obs", "observation", "states", "state"];
const ACTIONS: &[&str] = &["actions", "action"];
const REWARDS: &[&str] = &["rewards", "reward"];
const SUCCESSORS: &[&str] =
    &["next_observations", "next_obs", "next_observation", "next_states", "next_state"];
const TERMINALS: &[&str] = &["terminals", "terminal", "terminations", "terminated", "dones", "done"];
const TIMEOUTS: &[&str] = &["timeouts", "timeout", "truncations", "truncated"];

fn required<'a>(file: &'a dyn Archive, names: &[&str]) -> Result<&'a str> {
    file.find(names).with_context(|| {
        let held: Vec<&str> = file.names().iter().take(12).map(String::as_str).collect();
        format!("there is no array `{}`\nhint: the file holds `{}`", names[0], held.join("`, `"))
    })
}

pub fn spec(file: &dyn Archive) -> Result<Spec> {
    Ok(Spec::continuous(
        file.size(required(file, OBSERVATIONS)?)?.1,
        file.size(required(file, ACTIONS)?)?.1,
        None,
    ))
}

pub fn read(file: &dyn Archive, options: &Options) -> Result<Loaded> {
    let (observations, actions, rewards) =
        (required(file, OBSERVATIONS)?, required(file, ACTIONS)?, required(file, REWARDS)?);
    let [successors, terminals, timeouts] = [SUCCESSORS, TERMINALS, TIMEOUTS].map(|names| file.find(names));
    let (steps, obs_dim) = file.size(observations)?;
    ensure!(steps > 0, "`{observations}` has no rows");
    for name in [actions, rewards].into_iter().chain([successors, terminals, timeouts].into_iter().flatten())
    {
        let (rows, cols) = file.size(name)?;
        ensure!(rows == steps, "`{observations}` has {steps} rows, but `{name}` has {rows}");
        ensure!(
            Some(name) != successors || cols == obs_dim,
            "`{observations}` has {obs_dim} columns, but `{name}` has {cols}"
        );
    }

    let read_flags = |name: Option<&str>| name.map(|name| file.flags(name)).transpose();
    let mut notes = Vec::new();
    let endings = Flags { steps, terminals: read_flags(terminals)?, timeouts: read_flags(timeouts)? }
        .endings(options.step_limit, &mut notes);
    let mut logs =
        Logs::new(file.matrix(observations)?, file.matrix(actions)?, file.column(rewards)?, endings);
    if let Some(name) = successors {
        file.each_row(name, &mut |row, next| logs.set_successor(row, next))?;
    }
    Ok(Loaded { logs, spec: spec(file)?, layout: "D4RL layout", notes })
}
