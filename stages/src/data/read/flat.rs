//! Archives with one row for each step and episodes back to back: D4RL, d3rlpy 1 and NPZ.

use super::Options;
use super::archive::Archive;
use crate::data::Loaded;
use crate::data::{Flags, Logs, SimulatorStates, Spec};
use crate::error::hinted;
use anyhow::{Context, Result, ensure};

const OBSERVATIONS: &[&str] = &["observations", "obs", "observation", "states", "state"];
const ACTIONS: &[&str] = &["actions", "action"];
const REWARDS: &[&str] = &["rewards", "reward"];
const SUCCESSORS: &[&str] =
    &["next_observations", "next_obs", "next_observation", "next_states", "next_state"];
const TERMINALS: &[&str] = &["terminals", "terminal", "terminations", "terminated"];
const TIMEOUTS: &[&str] = &["timeouts", "timeout", "truncations", "truncated"];
const DONES: &[&str] = &["episode_terminals", "dones", "done"];
const STARTS: &[&str] = &["episode_starts"];

fn required<'a>(file: &'a dyn Archive, names: &[&str]) -> Result<&'a str> {
    file.find(names).with_context(|| {
        let held: Vec<&str> = file.names().iter().take(12).map(String::as_str).collect();
        hinted(format!("there is no array `{}`", names[0]), format!("the file holds `{}`", held.join("`, `")))
    })
}

pub fn spec(file: &dyn Archive) -> Result<Spec> {
    let spec = file.spec(required(file, OBSERVATIONS)?, required(file, ACTIONS)?)?;
    Ok(match file.find(&["discrete_action"]) {
        Some(flag) if file.flags(flag)? == [true] => {
            Spec::discrete(spec.obs_dim(), None).seeing(spec.frame())
        }
        _ => spec,
    })
}

pub fn read(file: &dyn Archive, options: &Options) -> Result<Loaded> {
    let (observations, actions, spec) =
        (required(file, OBSERVATIONS)?, required(file, ACTIONS)?, spec(file)?);
    let rewards = (!options.ignore_rewards).then(|| required(file, REWARDS)).transpose()?;
    let optional = [SUCCESSORS, TERMINALS, TIMEOUTS, DONES, STARTS].map(|names| file.find(names));
    let [successors, terminals, timeouts, dones, starts] = optional;
    let (steps, obs_dim) = file.size(observations)?;
    ensure!(steps > 0, "`{observations}` has no rows");
    for name in [Some(actions), rewards].into_iter().chain(optional).flatten() {
        let (rows, cols) = file.size(name)?;
        ensure!(rows == steps, "`{observations}` has {steps} rows, but `{name}` has {rows}");
        ensure!(
            Some(name) != successors || cols == obs_dim,
            "`{observations}` has {obs_dim} columns, but `{name}` has {cols}"
        );
    }

    file.check_written(observations)?;

    let read_flags = |name: Option<&str>| name.map(|name| file.flags(name)).transpose();
    let before_starts = read_flags(starts)?.map(|starts| [&starts[1..], &[true]].concat());
    let flags = Flags {
        terminals: read_flags(terminals)?,
        timeouts: read_flags(timeouts)?,
        dones: read_flags(dones)?,
        cuts: before_starts,
    };
    let mut notes = Vec::new();
    let endings = flags.endings(steps, options.step_limit.filter(|_| starts.is_none()), &mut notes);
    let rewards = rewards.map_or_else(|| Ok(vec![0.0; steps]), |name| file.column(name))?;
    let mut logs = Logs::new(file.matrix(observations)?, file.matrix(actions)?, rewards, endings);
    if let Some(name) = successors {
        file.each_row(name, &mut |row, next| logs.set_successor(row, next))?;
    }
    let layout = match (file.find(&["episode_terminals"]), starts) {
        (Some(_), _) => "d3rlpy 1",
        (_, Some(_)) => "stable-baselines layout",
        _ => "D4RL layout",
    };
    Ok(Loaded { notes, simulator_states: simulator_states(file, &logs), ..Loaded::new(logs, spec, layout) })
}

/// They serve only to check a simulator, so a file whose states cannot be read still loads.
fn simulator_states(file: &dyn Archive, logs: &Logs) -> Option<SimulatorStates> {
    let rows = SimulatorStates::sample(logs);
    let [qpos, qvel] = ["infos/qpos", "infos/qvel"].map(|name| {
        let (_, cols) = file.size(name).ok().filter(|&(steps, _)| steps == logs.steps())?;
        let (mut picked, mut row) = (Vec::new(), 0);
        let mut pick = |block: &[f64]| {
            for state in block.chunks_exact(cols) {
                picked.extend((rows.get(picked.len()) == Some(&row)).then(|| state.to_vec()));
                row += 1;
            }
            Ok(())
        };
        file.stream(name, &mut pick).ok()?;
        picked.iter().flatten().all(|x| x.is_finite()).then_some(picked)
    });
    Some(SimulatorStates { qpos: qpos?, qvel: qvel?, rows })
}
