//! Which column of a table means what: as the user says, or else by its usual name.

use super::{Expression, TableOptions};
use crate::data::names::plain;
use crate::error::hinted;
use crate::settings::Setting;
use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};

const OBS: &[&str] = &["obs", "observation", "observations", "state", "states"];
const ACTION: &[&str] = &["action", "actions", "act"];
const NEXT_OBS: &[&str] =
    &["nextobs", "nextobservation", "nextobservations", "nextstate", "nextstates", "obsnext", "statenext"];
const REWARD: &[&str] = &["reward", "rewards", "rew"];
const TERMINAL: &[&str] =
    &["terminal", "terminals", "terminated", "termination", "terminations", "isterminal"];
const TIMEOUT: &[&str] = &["timeout", "timeouts", "truncated", "truncation", "truncations"];
const DONE: &[&str] = &["done", "dones"];
const EPISODE: &[&str] = &["episode", "episodes", "episodeid", "episodeindex", "trajectory", "trajectoryid"];
const TIME: &[&str] = &["time", "timestamp", "datetime"];

/// The user's names for columns. What is left out is found by its usual name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Columns {
    #[serde(
        alias = "observation",
        alias = "observations",
        skip_serializing_if = "Option::is_none",
        deserialize_with = "list"
    )]
    pub obs: Option<Vec<String>>,
    #[serde(alias = "actions", skip_serializing_if = "Option::is_none", deserialize_with = "list")]
    pub action: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none", deserialize_with = "list")]
    pub next_obs: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reward: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub terminal: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub done: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub episode: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time: Option<String>,
}

fn list<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Option<Vec<String>>, D::Error> {
    Ok(Some(crate::settings::OneOrMany::deserialize(deserializer)?.0))
}

impl Setting for Columns {
    fn expected() -> String {
        "a table of column names".to_owned()
    }
}

/// The number in a name such as `obs_3`, if the rest is one of `stems`. With none, it is 0.
fn numbered(name: &str, stems: &[&str]) -> Option<usize> {
    let name = plain(name);
    let (stem, digits) = name.split_at(name.trim_end_matches(|c: char| c.is_ascii_digit()).len());
    stems.contains(&stem).then(|| digits.parse().unwrap_or(0))
}

/// Whether it is the row counter that pandas or a spreadsheet adds.
pub(super) fn is_index(name: &str) -> bool {
    ["", "index", "unnamed0", "indexlevel0"].contains(&&plain(name)[..])
}

impl Columns {
    /// Whether the user's settings name this column.
    pub fn mentions(&self, name: &str) -> bool {
        let lists = [&self.obs, &self.action, &self.next_obs].into_iter().flatten().flatten();
        let singles = [&self.reward, &self.terminal, &self.timeout, &self.done, &self.episode, &self.time]
            .into_iter()
            .flatten();
        lists.chain(singles).any(|own| !own.is_empty() && plain(own) == plain(name))
    }

    /// Whether a cell looks like the name of a column that would be used.
    pub(super) fn recognises(&self, name: &str) -> bool {
        let all = [OBS, ACTION, NEXT_OBS, REWARD, TERMINAL, TIMEOUT, DONE, EPISODE, TIME];
        self.mentions(name) || all.iter().any(|stems| numbered(name, stems).is_some())
    }

    /// These columns, and those of `names` that have a usual name for a part that these leave out.
    pub(super) fn completed(&self, names: &[String]) -> Result<Self> {
        let usual = |role: &str, matches: &dyn Fn(&str) -> Option<usize>| {
            let mut found: Vec<_> = names
                .iter()
                .filter(|name| !self.mentions(name))
                .filter_map(|name| Some((matches(name)?, name)))
                .collect();
            found.sort();
            if let Some(pair) = found.windows(2).find(|pair| pair[0].0 == pair[1].0) {
                bail!(hinted(
                    format!("both `{}` and `{}` could be the same part of `{role}`", pair[0].1, pair[1].1),
                    format!("choose with `columns.{role}`")
                ));
            }
            Ok(found.into_iter().map(|(_, name)| name.clone()).collect::<Vec<_>>())
        };
        let many = |given: &Option<Vec<String>>, role, stems| match given {
            Some(_) => Ok(given.clone()),
            None => usual(role, &|name| numbered(name, stems))
                .map(|found| Some(found).filter(|found| !found.is_empty())),
        };
        let one = |given: &Option<String>, role, stems: &[&str]| match given {
            Some(_) => Ok(given.clone()),
            None => usual(role, &|name| stems.contains(&&plain(name)[..]).then_some(0))
                .map(|mut found| found.pop()),
        };
        let obs = many(&self.obs, "obs", OBS)?;
        // Each observation's own twin comes first, so that choosing some columns chooses theirs.
        let twin =
            |own: &String| names.iter().find(|name| plain(name) == format!("next{}", plain(own))).cloned();
        let next_obs = match obs.as_ref().and_then(|obs| obs.iter().map(twin).collect::<Option<Vec<_>>>()) {
            Some(twins) if self.next_obs.is_none() => Some(twins),
            _ => many(&self.next_obs, "next_obs", NEXT_OBS)?,
        };
        Ok(Self {
            action: many(&self.action, "action", ACTION)?,
            reward: one(&self.reward, "reward", REWARD)?,
            terminal: one(&self.terminal, "terminal", TERMINAL)?,
            timeout: one(&self.timeout, "timeout", TIMEOUT)?,
            done: one(&self.done, "done", DONE)?,
            episode: one(&self.episode, "episode", EPISODE)?,
            time: one(&self.time, "time", TIME)?,
            obs,
            next_obs,
        })
    }
}

fn listed(names: &[String]) -> String {
    let shown: Vec<&str> = names
        .iter()
        .filter(|name| !name.is_empty())
        .take(30)
        .map(|name| &name[..name.floor_char_boundary(40)])
        .collect();
    format!("the table has `{}`{}", shown.join("`, `"), if names.len() > 30 { "…" } else { "" })
}

/// The place of the column that the user means: the one of that very name, else the one that
/// differs only in letter case and punctuation.
fn find(names: &[String], wanted: &str) -> Result<usize> {
    let matching =
        |same: &dyn Fn(&str) -> bool| (0..names.len()).filter(|&col| same(&names[col])).collect::<Vec<_>>();
    let exact = matching(&|name| name == wanted);
    match if exact.is_empty() { matching(&|name| plain(name) == plain(wanted)) } else { exact }[..] {
        [col] => Ok(col),
        [] => bail!(hinted(format!("there is no column `{wanted}`"), listed(names))),
        [first, second, ..] => bail!(hinted(
            format!("columns {} and {} could both be `{wanted}`", first + 1, second + 1),
            "rename one of them"
        )),
    }
}

/// The place in a table of each part of a step.
pub(super) struct Mapping {
    pub obs: Vec<usize>,
    pub action: Vec<usize>,
    /// Empty, or one for each of `obs`.
    pub next_obs: Vec<usize>,
    pub reward: Expression<usize>,
    pub terminal: Option<usize>,
    pub timeout: Option<usize>,
    pub done: Option<usize>,
    pub episode: Option<usize>,
    pub time: Option<usize>,
}

impl Mapping {
    pub fn new(names: &[String], options: &TableOptions) -> Result<Self> {
        let columns = options.columns.completed(names)?;
        let many = |list: &Option<Vec<String>>| {
            list.iter().flatten().map(|name| find(names, name)).collect::<Result<Vec<_>>>()
        };
        // An empty name says that the table has no such column, whatever it seems to have.
        let one = |name: &Option<String>| {
            name.as_ref().filter(|name| !name.is_empty()).map(|name| find(names, name)).transpose()
        };
        let (obs, action, next_obs) = (many(&columns.obs)?, many(&columns.action)?, many(&columns.next_obs)?);
        for (role, found) in [("obs", &obs), ("action", &action)] {
            ensure!(
                !found.is_empty(),
                hinted(
                    format!("no column is named as `{role}_0` is"),
                    format!("list yours in `columns.{role}`; {}", listed(names))
                )
            );
        }
        if let Some(&both) = obs.iter().find(|col| action.contains(col)) {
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
        let reward = match (&options.reward, one(&columns.reward)?) {
            (Some(text), _) => Expression::parse(text)?
                .bind(&|name| find(names, name), &obs, &next_obs)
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
        Ok(Self {
            obs,
            action,
            next_obs,
            reward,
            terminal: terminal?,
            timeout: timeout?,
            done: done?,
            episode: episode?,
            time: time?,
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

    /// The columns that are read as text, each once.
    pub fn texts(&self) -> Vec<usize> {
        let mut all: Vec<usize> = [self.episode, self.time].into_iter().flatten().collect();
        all.dedup();
        all
    }
}
