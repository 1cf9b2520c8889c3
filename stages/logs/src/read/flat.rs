//! Archives with one row for each step and episodes back to back: D4RL, d3rlpy 1, NeoRL and NPZ.

use super::Options;
use super::archive::Archive;
use super::batched::Batched;
use crate::{Flags, Loaded, Logs, Marks, SimulatorStates, Spec};
use anyhow::{Context, Result, ensure};
use gelato_base::arrays::Matrix;
use gelato_base::error::hinted;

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

fn batched(file: &dyn Archive) -> Result<Option<Batched<'_>>> {
    Batched::of(file, required(file, OBSERVATIONS)?, required(file, ACTIONS)?, file.find(REWARDS))
}

pub fn spec(file: &dyn Archive) -> Result<Spec> {
    batched(file)?.map_or_else(|| spec_of_rows(file), |batched| spec_of_rows(&batched))
}

fn spec_of_rows(file: &dyn Archive) -> Result<Spec> {
    let spec = file.spec(required(file, OBSERVATIONS)?, required(file, ACTIONS)?)?;
    Ok(match file.find(&["discrete_action"]) {
        Some(flag) if file.flags(flag)? == [true] => {
            Spec::discrete(spec.obs_dim(), None).seeing(spec.frame())
        }
        _ => spec,
    })
}

/// How the rows make up series, each of which is one environment's steps in order.
#[derive(Clone, Copy)]
enum Series {
    /// One after another, each of this length.
    BackToBack(usize),
    /// This many, a row of each in turn.
    TakingTurns(usize),
}

impl Series {
    /// The rows in the order of their steps, unless they are in it already.
    fn order(self, rows: usize) -> Option<Vec<usize>> {
        let Self::TakingTurns(count @ 2..) = self else { return None };
        Some((0..count.min(rows)).flat_map(|series| (series..rows).step_by(count)).collect())
    }

    fn ends_at(self, row: usize, rows: usize) -> bool {
        match self {
            Self::BackToBack(length) => (row + 1).is_multiple_of(length) && row + 1 < rows,
            Self::TakingTurns(count) => row + count >= rows && count > 1,
        }
    }

    fn note(self) -> Option<String> {
        match self {
            Self::BackToBack(length) => {
                Some(format!("time runs along the second axis, so each {length} rows are one series"))
            }
            Self::TakingTurns(1) => None,
            Self::TakingTurns(count) => {
                Some(format!("{count} environments take turns in the rows, and each is read by itself"))
            }
        }
    }
}

pub fn read(file: &dyn Archive, options: &Options) -> Result<Loaded> {
    file.check_written(required(file, OBSERVATIONS)?)?;
    let Some(batched) = batched(file)? else {
        return read_rows(file, options, &|_| Series::TakingTurns(options.environments.unwrap_or(1)));
    };
    let [_, second] = batched.axes();
    read_rows(&batched, options, &|observations| match options.environments {
        None if batched.time_is_second(observations) => Series::BackToBack(second),
        given => Series::TakingTurns(given.unwrap_or(second)),
    })
}

/// NeoRL's `index` lists the first row of each episode.
fn listed_starts(file: &dyn Archive, steps: usize) -> Result<Option<Vec<bool>>> {
    let is_a_list = |name: &&str| file.size(name).is_ok_and(|(rows, cols)| rows < steps && cols == 1);
    let Some(name) = file.find(&["index"]).filter(is_a_list) else { return Ok(None) };
    let mut starts = vec![false; steps + 1];
    file.stream(name, &mut |rows| {
        for &row in rows {
            ensure!(
                row.fract() == 0.0 && (0.0..=steps as f64).contains(&row),
                "`{name}` lists {row}, which is no row"
            );
            starts[row as usize] = true;
        }
        Ok(())
    })?;
    starts.pop();
    Ok(Some(starts))
}

fn read_rows(file: &dyn Archive, options: &Options, series: &dyn Fn(&Matrix) -> Series) -> Result<Loaded> {
    let (observations, actions, spec) =
        (required(file, OBSERVATIONS)?, required(file, ACTIONS)?, spec_of_rows(file)?);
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

    let observations = file.matrix(observations)?;
    let series = series(&observations);
    let order = series.order(steps);
    let row_of = |step: usize| order.as_ref().map_or(step, |order| order[step]);
    let in_order = |rows: Matrix| match &order {
        Some(order) => rows.select(order.iter().copied()),
        None => rows,
    };
    let read_flags = |name: Option<&str>| {
        let flags = name.map(|name| file.flags(name)).transpose()?;
        anyhow::Ok(flags.map(|flags| (0..steps).map(|step| flags[row_of(step)]).collect::<Vec<_>>()))
    };
    let first_rows = read_flags(starts)?.or(listed_starts(file, steps)?);
    let starts_after =
        |step: usize| first_rows.as_ref().is_some_and(|starts| starts.get(step + 1) != Some(&false));
    let flags = Flags {
        terminals: read_flags(terminals)?,
        timeouts: read_flags(timeouts)?,
        dones: read_flags(dones)?,
        cuts: Some(
            (0..steps).map(|step| starts_after(step) || series.ends_at(row_of(step), steps)).collect(),
        ),
    };
    let mut notes = Vec::from_iter(series.note());
    let endings = flags.endings(steps, options.step_limit.filter(|_| first_rows.is_none()), &mut notes);
    let rewards = rewards.map_or_else(|| Ok(vec![0.0; steps]), |name| file.column(name))?;
    let rewards = (0..steps).map(|step| rewards[row_of(step)]).collect();
    let mut logs = Logs::new(in_order(observations), in_order(file.matrix(actions)?), rewards, endings);
    match (successors, &order) {
        (Some(name), None) => file.each_row(name, &mut |row, next| logs.set_successor(row, next))?,
        (Some(name), Some(_)) => {
            in_order(file.matrix(name)?)
                .iter()
                .enumerate()
                .for_each(|(step, next)| logs.set_successor(step, next));
        }
        (None, _) => {}
    }
    let step_of_row = order.map(|order| {
        let mut steps = vec![None; steps];
        order.into_iter().enumerate().for_each(|(step, row)| steps[row] = Some(step));
        steps
    });
    let layout = match (file.find(&["episode_terminals"]), starts) {
        (Some(_), _) => "d3rlpy 1",
        (_, Some(_)) => "stable-baselines layout",
        _ => "D4RL layout",
    };
    Ok(Loaded {
        notes,
        simulator_states: step_of_row.is_none().then(|| simulator_states(file, &logs)).flatten(),
        step_of_row,
        marks: Some(Marks {
            flags: terminals.or(timeouts).or(dones).or(starts).is_some(),
            successors: successors.is_some(),
        }),
        ..Loaded::new(logs, spec, layout)
    })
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
