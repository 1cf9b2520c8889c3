//! The place in a table of each part of a step.

use super::categories::Vocabularies;
use super::condition::Condition;
use super::grid::Interval;
use super::{Expression, TableOptions};
use crate::formula::Operator;
use crate::names::plain;
use anyhow::{Context, Result, bail, ensure};
use gelato_base::error::{Hinted, hinted};
use std::collections::{BTreeSet, HashMap, HashSet};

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

    /// A column called `date` beside the time, which may be only a clock.
    pub fn date_beside(&self, time: usize) -> Option<usize> {
        self.alike("date").first().copied().filter(|&date| date != time)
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

/// A formula's comparison of a column with a word, which is in lower case.
#[derive(PartialEq)]
pub struct WordTest {
    pub col: usize,
    pub word: String,
}

/// Finds a formula's columns. The next value of one of `obs` is its twin in `next_obs`, if there are twins. Each
/// comparison with a word becomes a column after the table's own.
fn bind(
    text: &str,
    finder: &Finder,
    [obs, next_obs]: [&[usize]; 2],
    tests: &mut Vec<WordTest>,
) -> Result<Expression<usize>> {
    let formula = Expression::parse(text)?;
    check_quotes(&formula, finder)?;
    formula.with_words(&mut |mention, word| {
        let mut bound = mention.bind(&|name| finder.find(name), obs, next_obs)?;
        if let (Some(word), Expression::Column(col) | Expression::Next(col) | Expression::Previous(col)) =
            (word, &mut bound)
        {
            let test = WordTest { col: *col, word: word.trim().to_lowercase() };
            *col = finder.names.len() + tests.iter().position(|known| *known == test).unwrap_or(tests.len());
            tests.extend((*col == finder.names.len() + tests.len()).then_some(test));
        }
        Ok(bound)
    })
}

/// Points out a word that lacks its quotes.
fn check_quotes(formula: &Expression<String>, finder: &Finder) -> Result<()> {
    let Expression::Call(operator, arguments) = formula else { return Ok(()) };
    if let (Operator::Equal | Operator::Unequal, [Expression::Column(left), Expression::Column(right)]) =
        (operator, &arguments[..])
        && finder.find(left).is_ok()
        && finder.alike(right.strip_prefix("next_").unwrap_or(right)).is_empty()
        && finder.alike(right).is_empty()
    {
        bail!(hinted(
            format!("there is no column `{right}`"),
            format!("if it is a word in the column `{left}`, put it in quotes: `'{right}'`")
        ));
    }
    arguments.iter().try_for_each(|argument| check_quotes(argument, finder))
}

fn each_once(columns: impl IntoIterator<Item = usize>) -> Vec<usize> {
    columns.into_iter().collect::<BTreeSet<_>>().into_iter().collect()
}

pub struct Mapping {
    /// The number of the table's own columns. One for each of `tests` follows them.
    own: usize,
    pub tests: Vec<WordTest>,
    /// Those that the settings list as categories.
    pub categories: Vec<usize>,
    /// The words of those that other data has settled.
    pub settled: Vocabularies,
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
        let mut tests = Vec::new();
        let reward = match (&options.reward, reward_column) {
            (Some(text), _) => bind(text, &finder, [&obs, &next_obs], &mut tests).context("in `reward`")?,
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
        let listed = |setting: &str, list: &[String]| {
            many(&Some(list.to_vec())).with_context(|| format!("in `{setting}`"))
        };
        let time = time?;
        ensure!(resample.is_none() || time.is_some(), no_time_to_resample());
        let mut condition = |setting, text: &String| {
            let formula =
                bind(text, &finder, [&[], &[]], &mut tests).with_context(|| format!("in `{setting}`"))?;
            anyhow::Ok(Condition { setting, text: text.clone(), formula })
        };
        let baseline = options.baseline.as_ref().map(|text| condition("baseline", text)).transpose()?;
        let condition = options.condition.as_ref().map(|text| condition("where", text)).transpose()?;
        let held = listed("hold", &options.hold)?;
        let held_tests = (0..tests.len()).filter(|&test| held.contains(&tests[test].col));
        let held = each_once(held_tests.map(|test| names.len() + test).chain(held.iter().copied()));
        let settled =
            options.words.iter().filter_map(|(name, words)| Some((finder.find(name).ok()?, words.clone())));
        Ok(Self {
            own: names.len(),
            categories: listed("categories", &options.categories)?,
            settled: settled.collect(),
            tests,
            condition,
            baseline,
            logged_reward: if let Expression::Column(col) = reward { Some(col) } else { reward_column },
            resample,
            date: time.and_then(|time| finder.date_beside(time)),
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

    pub fn width(&self) -> usize {
        self.own + self.tests.len()
    }

    /// The table's own column that one is read from.
    pub fn source(&self, col: usize) -> usize {
        col.checked_sub(self.own).map_or(col, |test| self.tests[test].col)
    }

    pub fn conditions(&self) -> impl Iterator<Item = &Condition> {
        self.condition.iter().chain(&self.baseline)
    }

    /// The columns that a step needs a number in, in order.
    pub fn numbers(&self) -> Vec<usize> {
        let rewarded = [false, true].map(|next| self.reward.columns(next)).concat();
        let flags = [self.terminal, self.timeout, self.done].into_iter().flatten();
        each_once([&self.obs[..], &self.action, &self.next_obs, &rewarded].concat().into_iter().chain(flags))
    }

    /// The columns that a formula computes with, in order.
    pub fn amounts(&self) -> Vec<usize> {
        let rewarded = [false, true].map(|next| self.reward.columns(next)).concat();
        each_once(rewarded.into_iter().chain(self.conditions().flat_map(Condition::columns)))
    }

    /// The table's own columns that are read, in order, and those of them that only a condition reads.
    pub fn wanted(&self) -> (Vec<usize>, Vec<usize>) {
        let order = [self.episode, self.env, self.time, self.date].into_iter().flatten();
        let needed = each_once(self.numbers().into_iter().chain(order).map(|col| self.source(col)));
        let tested = self.conditions().flat_map(Condition::columns).map(|col| self.source(col));
        let asides = each_once(tested.filter(|col| needed.binary_search(col).is_err()));
        (each_once([needed, asides.clone()].concat()), asides)
    }
}
