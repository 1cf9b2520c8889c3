//! The place in a table of each part of a step.

use super::condition::Condition;
use super::grid::Interval;
use super::{Expression, TableOptions};
use crate::data::names::plain;
use crate::error::{Hinted, hinted};
use anyhow::{Context, Result, bail, ensure};
use std::collections::{HashMap, HashSet};

fn listed(names: &[String]) -> String {
    let shown: Vec<&str> = names
        .iter()
        .filter(|name| !name.is_empty())
        .take(30)
        .map(|name| &name[..name.floor_char_boundary(40)])
        .collect();
    format!("the table has `{}`{}", shown.join("`, `"), if names.len() > 30 { "…" } else { "" })
}

pub fn no_time_to_resample() -> Hinted {
    hinted("`resample` needs a time column, and none is named", "name it in `columns.time`")
}

/// Finds columns by name, in a time that does not grow with their number.
pub struct Finder<'a> {
    names: &'a [String],
    by_plain_name: HashMap<String, Vec<usize>>,
}

impl<'a> Finder<'a> {
    pub fn new(names: &'a [String]) -> Self {
        let mut by_plain_name = HashMap::<_, Vec<_>>::new();
        names
            .iter()
            .enumerate()
            .for_each(|(col, name)| by_plain_name.entry(plain(name)).or_default().push(col));
        Self { names, by_plain_name }
    }

    /// The columns whose names differ from this only in letter case and punctuation.
    pub fn alike(&self, name: &str) -> &[usize] {
        self.by_plain_name.get(&plain(name)).map_or(&[], Vec::as_slice)
    }

    /// The place of the column that the user means: the one of that very name, else the one that is alike.
    pub fn find(&self, wanted: &str) -> Result<usize> {
        let alike = self.alike(wanted);
        let exact: Vec<usize> = alike.iter().copied().filter(|&col| self.names[col] == wanted).collect();
        match *if exact.is_empty() { alike } else { &exact } {
            [col] => Ok(col),
            [] => bail!(hinted(format!("there is no column `{wanted}`"), listed(self.names))),
            [first, second, ..] => bail!(hinted(
                format!("columns {} and {} could both be `{wanted}`", first + 1, second + 1),
                "rename one of them"
            )),
        }
    }
}

pub struct Mapping {
    pub obs: Vec<usize>,
    pub action: Vec<usize>,
    /// Empty, or one for each of `obs`.
    pub next_obs: Vec<usize>,
    pub reward: Expression<usize>,
    /// The column that holds rewards, if one does.
    pub logged_reward: Option<usize>,
    pub terminal: Option<usize>,
    pub timeout: Option<usize>,
    pub done: Option<usize>,
    pub episode: Option<usize>,
    pub env: Option<usize>,
    pub time: Option<usize>,
    /// A column called `date` beside the time, which may be only a clock.
    pub date: Option<usize>,
    /// Those that keep their last value, in order.
    pub held: Vec<usize>,
    /// The setting `where`.
    pub condition: Option<Condition>,
    pub baseline: Option<Condition>,
    pub resample: Option<Interval>,
}

impl Mapping {
    pub fn new(names: &[String], options: &TableOptions) -> Result<Self> {
        let (columns, finder) = (options.columns.completed(names)?, Finder::new(names));
        let many = |list: &Option<Vec<String>>| {
            list.iter().flatten().map(|name| finder.find(name)).collect::<Result<Vec<_>>>()
        };
        // An empty name says that the table has no such column, whatever it seems to have.
        let one = |name: &Option<String>| {
            name.as_ref().filter(|name| !name.is_empty()).map(|name| finder.find(name)).transpose()
        };
        let (obs, action) = (many(&columns.obs)?, many(&columns.action)?);
        let resample = options.resample.as_deref().map(Interval::parse).transpose()?;
        // A stored successor is that of the log's own step, and not of the grid's.
        let next_obs = if resample.is_some() { Vec::new() } else { many(&columns.next_obs)? };
        for (role, found) in [("obs", &obs), ("action", &action)] {
            ensure!(
                !found.is_empty(),
                hinted(
                    format!("no column is named as `{role}_0` is"),
                    format!("list yours in `columns.{role}`; {}", listed(names))
                )
            );
        }
        let set: HashSet<&usize> = action.iter().collect();
        if let Some(&both) = obs.iter().find(|col| set.contains(col)) {
            bail!(hinted(
                format!("`{}` is both an observation and an action", names[both]),
                "take it out of `columns.obs`"
            ));
        }
        ensure!(
            next_obs.is_empty() || next_obs.len() == obs.len(),
            hinted(
                format!("there are {} columns of `obs`, but {} of `next_obs`", obs.len(), next_obs.len()),
                "list them in `columns.next_obs`, or set it to `[]`"
            )
        );
        let reward_column = one(&columns.reward)?;
        let reward = match (&options.reward, reward_column) {
            (Some(text), _) => Expression::parse(text)?
                .bind(&|name| finder.find(name), &obs, &next_obs)
                .context("in `reward`")?,
            (None, Some(col)) => Expression::Column(col),
            (None, None) => bail!(hinted(
                "there is no column `reward`",
                format!(
                    "set `reward` to a column, or to a formula such as `-abs(next({}) - 50)`",
                    names[obs[0]]
                )
            )),
        };
        let [terminal, timeout, done, episode, time] =
            [&columns.terminal, &columns.timeout, &columns.done, &columns.episode, &columns.time].map(one);
        let held = options.hold.iter().map(|name| finder.find(name)).collect::<Result<Vec<_>>>();
        let mut held = held.context("in `hold`")?;
        held.sort_unstable();
        let time = time?;
        ensure!(resample.is_none() || time.is_some(), no_time_to_resample());
        let condition = |setting, text: &Option<String>| {
            text.as_deref().map(|text| Condition::new(setting, text, &finder)).transpose()
        };
        Ok(Self {
            condition: condition("where", &options.condition)?,
            baseline: condition("baseline", &options.baseline)?,
            logged_reward: if let Expression::Column(col) = reward { Some(col) } else { reward_column },
            resample,
            date: finder.alike("date").first().copied().filter(|&date| time.is_some_and(|time| time != date)),
            env: one(&columns.env)?,
            held,
            obs,
            action,
            next_obs,
            reward,
            terminal: terminal?,
            timeout: timeout?,
            done: done?,
            episode: episode?,
            time,
        })
    }

    /// The columns that are read as numbers, each once.
    pub fn numbers(&self) -> Vec<usize> {
        let mut all = [
            &self.obs[..],
            &self.action,
            &self.next_obs,
            &self.reward.columns(false),
            &self.reward.columns(true),
        ]
        .concat();
        all.extend([self.terminal, self.timeout, self.done].into_iter().flatten());
        all.sort_unstable();
        all.dedup();
        all
    }

    /// The columns that the conditions read.
    pub fn tested(&self) -> impl Iterator<Item = usize> {
        self.condition.iter().chain(&self.baseline).flat_map(Condition::columns)
    }

    /// The columns that are read as text, each once.
    pub fn texts(&self) -> Vec<usize> {
        let mut all: Vec<usize> =
            [self.episode, self.env, self.time, self.date].into_iter().flatten().collect();
        all.sort_unstable();
        all.dedup();
        all
    }
}
