//! Which column of a table means what: as the user says, or else by its usual name.

use super::mapping::Finder;
use crate::names::plain;
use anyhow::{Result, bail};
use gelato_base::error::hinted;
use gelato_base::settings::Setting;
use serde::{Deserialize, Serialize};
use std::collections::HashSet;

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
const ENV: &[&str] = &["env", "envid", "envindex", "envidx"];
const TIME: &[&str] = &["time", "timestamp", "datetime"];
#[rustfmt::skip]
const TAG: &[&str] = &[
    "tag", "tagname", "name", "point", "pointname", "variable", "sensor", "signal", "metric", "channel",
    "field", "parameter",
];
const VALUE: &[&str] = &["value", "val", "reading"];
/// LeRobot's and TorchRL's names, which count only where there is none of the others.
const OTHER_OBS: &[&str] = &["observationstate"];
const OTHER_SCENE: &[&str] = &["observationenvironmentstate"];
const OTHER_REWARD: &[&str] = &["nextreward"];
const OTHER_TERMINAL: &[&str] = &["nextterminated"];
const OTHER_TIMEOUT: &[&str] = &["nexttruncated"];
const OTHER_DONE: &[&str] = &["nextdone"];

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
    /// Observations that no action moves. Those that `obs` leaves out follow it.
    #[serde(skip_serializing_if = "Option::is_none", deserialize_with = "list")]
    pub exogenous: Option<Vec<String>>,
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
    pub env: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tag: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value: Option<String>,
}

fn list<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Option<Vec<String>>, D::Error> {
    Ok(Some(gelato_base::settings::OneOrMany::deserialize(deserializer)?.0))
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

/// Whether a name is one of those given, or else a usual one.
fn is_among(name: &str, given: &Option<Vec<String>>, stems: &[&str]) -> bool {
    match given {
        Some(given) => given.iter().any(|own| plain(own) == plain(name)),
        None => numbered(name, stems).is_some(),
    }
}

/// The words of a name in lower case, as of `Time (sec)` or `TimeUS`.
pub(super) fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    for letter in name.chars() {
        spaced.extend((letter.is_uppercase() && spaced.ends_with(char::is_lowercase)).then_some(' '));
        spaced.push(letter);
    }
    spaced
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .map(str::to_lowercase)
        .collect()
}

/// Whether it is a row counter or a level of an index, to which its user gave no name.
pub(super) fn is_unnamed(name: &str) -> bool {
    numbered(name, &["indexlevel"]).is_some() || ["", "unnamed0", "index"].contains(&&plain(name)[..])
}

/// Tells the names of columns that would be used.
pub struct Recogniser(HashSet<String>);

impl Recogniser {
    /// Whether the user's settings name this column.
    pub fn mentions(&self, name: &str) -> bool {
        self.0.contains(&plain(name))
    }

    /// Whether they do, or it has a usual name.
    pub fn recognises(&self, name: &str) -> bool {
        let all = [OBS, ACTION, NEXT_OBS, REWARD, TERMINAL, TIMEOUT, DONE, EPISODE, TIME, TAG, VALUE];
        self.mentions(name) || all.iter().any(|stems| numbered(name, stems).is_some())
    }
}

impl Columns {
    /// Whether a column of this name would be read as an observation.
    pub fn is_observation(&self, name: &str) -> bool {
        is_among(name, &self.obs, OBS) || is_among(name, &self.exogenous, &[])
    }

    pub fn is_action(&self, name: &str) -> bool {
        is_among(name, &self.action, ACTION)
    }

    pub(super) fn recogniser(&self) -> Recogniser {
        let Self { reward, terminal, timeout, done, episode, env, time, tag, value, .. } = self;
        let lists =
            [&self.obs, &self.exogenous, &self.action, &self.next_obs].into_iter().flatten().flatten();
        let singles = [reward, terminal, timeout, done, episode, env, time, tag, value].into_iter().flatten();
        Recogniser(lists.chain(singles).filter(|name| !name.is_empty()).map(|name| plain(name)).collect())
    }

    /// The columns that would hold a long table's tags and values.
    pub(super) fn tag_and_value(&self, names: &[String]) -> (Option<String>, Option<String>) {
        let usual = |stems: &[&str]| {
            stems.iter().find_map(|stem| names.iter().find(|name| plain(name) == *stem)).cloned()
        };
        (self.tag.clone().or_else(|| usual(TAG)), self.value.clone().or_else(|| usual(VALUE)))
    }

    /// These columns, and those of `names` that have a usual name for a part that these leave out.
    pub(super) fn completed(&self, names: &[String]) -> Result<Self> {
        let (given, finder) = (self.recogniser(), Finder::new(names));
        // The columns that match the first list of stems that any does.
        let usual = |role: &str, tiers: &[&[&str]], number: fn(&str, &[&str]) -> Option<usize>| {
            let free = || names.iter().filter(|name| !given.mentions(name));
            let matching =
                |stems: &&[&str]| free().filter_map(|name| Some((number(name, stems)?, name))).collect();
            let mut found: Vec<_> =
                tiers.iter().map(matching).find(|found: &Vec<_>| !found.is_empty()).unwrap_or_default();
            found.sort();
            if let Some(pair) = found.windows(2).find(|pair| pair[0].0 == pair[1].0) {
                bail!(hinted(
                    format!("both `{}` and `{}` could be the same part of `{role}`", pair[0].1, pair[1].1),
                    format!("choose with `columns.{role}`")
                ));
            }
            Ok(found.into_iter().map(|(_, name)| name.clone()).collect::<Vec<_>>())
        };
        let many = |given: &Option<Vec<String>>, role, tiers: &[&[&str]]| match given {
            Some(_) => Ok(given.clone()),
            None => usual(role, tiers, numbered).map(|found| Some(found).filter(|found| !found.is_empty())),
        };
        let one = |given: &Option<String>, role, tiers: &[&[&str]]| match given {
            Some(_) => Ok(given.clone()),
            None => usual(role, tiers, |name, stems| stems.contains(&&plain(name)[..]).then_some(0))
                .map(|mut found| found.pop()),
        };
        let mut obs = many(&self.obs, "obs", &[OBS])?;
        if obs.is_none() {
            let parts = [usual("obs", &[OTHER_OBS], numbered)?, usual("obs", &[OTHER_SCENE], numbered)?];
            obs = Some(parts.concat()).filter(|found| !found.is_empty());
        }
        if let Some(obs) = &mut obs {
            let listed: HashSet<String> = obs.iter().map(|name| plain(name)).collect();
            obs.extend(
                self.exogenous.iter().flatten().filter(|name| !listed.contains(&plain(name))).cloned(),
            );
        }
        // Each observation's own twin comes first, so that choosing some columns chooses theirs.
        let twin = |own: &String| finder.alike(&format!("next{own}")).first().map(|&col| names[col].clone());
        let next_obs = match obs.as_ref().and_then(|obs| obs.iter().map(twin).collect::<Option<Vec<_>>>()) {
            Some(twins) if self.next_obs.is_none() => Some(twins),
            _ => many(&self.next_obs, "next_obs", &[NEXT_OBS])?,
        };
        Ok(Self {
            action: many(&self.action, "action", &[ACTION])?,
            reward: one(&self.reward, "reward", &[REWARD, OTHER_REWARD])?,
            terminal: one(&self.terminal, "terminal", &[TERMINAL, OTHER_TERMINAL])?,
            timeout: one(&self.timeout, "timeout", &[TIMEOUT, OTHER_TIMEOUT])?,
            done: one(&self.done, "done", &[DONE, OTHER_DONE])?,
            episode: one(&self.episode, "episode", &[EPISODE])?,
            env: one(&self.env, "env", &[&ENV[1..], ENV])?,
            time: one(&self.time, "time", &[TIME])?,
            obs,
            next_obs,
            ..self.clone()
        })
    }
}
