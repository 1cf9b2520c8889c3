//! Matching the columns of two sources by name.

use crate::Spec;
use gelato_base::error::{Hinted, hinted};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::collections::{HashMap, HashSet};

/// One word of a table's column of text.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Category {
    pub column: String,
    pub word: String,
}

impl Category {
    /// The name of its observation.
    pub fn name(&self) -> String {
        format!("{}={}", self.column, self.word)
    }
}

/// The words of each column of text, in sorted order. Letter case does not tell two words apart.
pub type Words = BTreeMap<String, Vec<String>>;

/// A message lists this many names, and counts the rest.
const LISTED: usize = 8;

/// The names of a step's columns, in order. A list is empty where its columns have no names.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ColumnNames {
    pub observations: Vec<String>,
    pub actions: Vec<String>,
}

/// A name without its letter case and punctuation.
pub fn plain(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// The names of columns that have none of their own: `obs_0`, `obs_1` and so on.
pub fn numbered_names(stem: &str, count: usize) -> Vec<String> {
    (0..count).map(|i| format!("{stem}_{i}")).collect()
}

impl ColumnNames {
    pub fn numbered(spec: &Spec) -> Self {
        Self {
            observations: numbered_names("obs", spec.obs_dim()),
            actions: numbered_names("action", spec.action_dim()),
        }
    }

    /// Takes the order of `wanted`, and gives the place that each observation and each action had.
    pub fn align(&mut self, wanted: &Self, owner: &str) -> Result<[Vec<usize>; 2], Hinted> {
        let observations = places(&self.observations, &wanted.observations, "observation", owner)?;
        let actions = places(&self.actions, &wanted.actions, "action", owner)?;
        self.observations = observations.iter().map(|&place| self.observations[place].clone()).collect();
        self.actions = actions.iter().map(|&place| self.actions[place].clone()).collect();
        Ok([observations, actions])
    }

    /// These names, with numbers for the columns that have none. `None` if none has a name.
    pub fn completed(&self, spec: &Spec) -> Option<Self> {
        let or_numbered = |names: &Vec<String>, stem, count| {
            if names.is_empty() { numbered_names(stem, count) } else { names.clone() }
        };
        (*self != Self::default()).then(|| Self {
            observations: or_numbered(&self.observations, "obs", spec.obs_dim()),
            actions: or_numbered(&self.actions, "action", spec.action_dim()),
        })
    }

    /// These names, without a list that has none in common with the same list of `other`.
    pub fn known_to(&self, other: &Self) -> Self {
        let kept = |own: &[String], other: &[String]| {
            let theirs: HashSet<String> = other.iter().map(|name| plain(name)).collect();
            let shared = own.iter().any(|name| theirs.contains(&plain(name)));
            if shared { own.to_vec() } else { Vec::new() }
        };
        Self {
            observations: kept(&self.observations, &other.observations),
            actions: kept(&self.actions, &other.actions),
        }
    }
}

/// The place in `own` of each of `wanted`. Names match exactly, or else apart from case and punctuation.
fn places(own: &[String], wanted: &[String], role: &str, owner: &str) -> Result<Vec<usize>, Hinted> {
    if wanted.is_empty() || own == wanted {
        return Ok((0..own.len()).collect());
    }
    let mut found = vec![None; wanted.len()];
    let mut is_used = vec![false; own.len()];
    for spelling in [str::to_owned, plain] {
        let mut unused = HashMap::<_, Vec<_>>::new();
        (0..own.len())
            .rev()
            .filter(|&col| !is_used[col])
            .for_each(|col| unused.entry(spelling(&own[col])).or_default().push(col));
        for (name, place) in wanted.iter().zip(&mut found).filter(|(_, place)| place.is_none()) {
            *place = unused.get_mut(&spelling(name)).and_then(Vec::pop).inspect(|&col| is_used[col] = true);
        }
    }
    let lacking: Vec<&String> =
        wanted.iter().zip(&found).filter(|(_, place)| place.is_none()).map(|(name, _)| name).collect();
    let extra: Vec<&String> =
        own.iter().zip(is_used).filter(|(_, is_used)| !is_used).map(|(name, _)| name).collect();
    let faults: Vec<String> = [("lacks", lacking), ("has in addition", extra)]
        .iter()
        .filter(|(_, names)| !names.is_empty())
        .map(|(verb, names)| format!("{verb} {}", listed(names, LISTED)))
        .collect();
    if faults.is_empty() {
        return Ok(found.into_iter().flatten().collect());
    }
    Err(hinted(
        format!("its {role} columns are not those of {owner}: it {}", faults.join(", and ")),
        "columns are matched by name; rename them, or list those to use in `columns`",
    ))
}

/// At most `most` names, each in backticks, and the count of the rest.
pub fn listed(names: &[impl std::fmt::Display], most: usize) -> String {
    let shown: Vec<String> = names.iter().take(most).map(|name| format!("`{name}`")).collect();
    match names.len() - shown.len() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn find(own: &[&str], wanted: &[&str]) -> Result<Vec<usize>, String> {
        let [own, wanted] =
            [own, wanted].map(|names| names.iter().map(|&name| name.into()).collect::<Vec<_>>());
        places(&own, &wanted, "action", "`a.csv`").map_err(|error| error.message)
    }

    #[test]
    fn an_exact_name_wins_over_one_that_differs_in_case() {
        assert_eq!(find(&["Flow", "T", "t"], &["t", "flow_", "T"]), Ok(vec![2, 0, 1]));
    }

    #[test]
    fn other_columns_are_named() {
        assert_eq!(
            find(&["fan", "pump"], &["valve", "fan"]).unwrap_err(),
            "its action columns are not those of `a.csv`: it lacks `valve`, and has in addition `pump`"
        );
    }
}
