//! From the text of a goal to formulas over a dataset's columns.

use super::{Controls, Derived, DerivedColumn, Formula, Goal, Limit, Place, Rule};
use crate::{Dataset, Layout};
use anyhow::{Context, Result, bail, ensure};
use gelato_base::error::hinted;
use gelato_logs::formula::{Expression, Operator};
use gelato_logs::plain;
use gelato_logs::{Category, ColumnNames, Words, listed};
use std::collections::BTreeMap;

/// A goal as the user wrote it.
pub struct GoalText<'a> {
    /// `None` where the logged rewards are used.
    pub reward: Option<&'a str>,
    pub limits: &'a [String],
    pub derived: &'a BTreeMap<String, String>,
}

/// The place of that very name, else of the one that differs from it only in letter case and punctuation.
pub fn find_name(names: &[String], wanted: &str) -> Option<usize> {
    let mut alike = (0..names.len()).filter(|&col| plain(&names[col]) == plain(wanted));
    let only_alike = alike.next().filter(|_| alike.next().is_none());
    names.iter().position(|name| name == wanted).or(only_alike)
}

impl GoalText<'_> {
    #[cfg(test)]
    pub fn bind(&self, data: &Dataset, names: &ColumnNames) -> Result<Goal> {
        self.bind_to(data, names, &Words::new())
    }

    /// `names` are those of one reading of `data`, and of its actions. `words` are those of its columns of text.
    pub fn bind_to(&self, data: &Dataset, names: &ColumnNames, words: &Words) -> Result<Goal> {
        let mut binder = Binder {
            text: self,
            names,
            words,
            width: data.obs_dim(),
            derived: Derived::default(),
            open: Vec::new(),
        };
        let logged = [&names.observations[..], &names.actions].concat();
        for name in self.derived.keys() {
            ensure!(
                find_name(&logged, name).is_none(),
                hinted(format!("in `derived`: `{name}` is already a column"), "give it another name")
            );
            binder.place(name)?;
        }
        let reward = self.reward.map(|text| binder.formula(&Expression::parse(text)?)).transpose();
        let reward = reward.context("in `reward`")?;

        let in_limit = |text: &str| format!("in the limit `{text}`");
        let mut limit = |text: &str| {
            let formula = binder.formula(&Expression::parse(text)?)?;
            let is_given = |mention: &&Formula| matches!(mention.column(), Some(Place::Observation(col)) if data.about.exogenous.contains(col));
            ensure!(!formula.mentions().iter().all(is_given), "it mentions nothing that the policy can move");
            Limit::new(text, &formula)
        };
        let limits = self.limits.iter().map(|text| limit(text).with_context(|| in_limit(text)));
        let mut limits: Vec<Limit> = limits.collect::<Result<_>>()?;

        // Bounds come first, since they settle whether an action can be negative.
        let mut controls = Controls::free(&data.about.actions);
        let (mut restricted, mut earlier) = (Vec::new(), 0);
        for Limit { text, clauses } in &mut limits {
            for clause in clauses {
                clause.restrict(&mut controls).with_context(|| in_limit(text))?;
                restricted.push(earlier..controls.restrictions.len());
                earlier = controls.restrictions.len();
            }
        }
        let mut restricted = restricted.into_iter();
        let mut edges = Vec::new();
        for Limit { text, clauses } in &mut limits {
            for (clause, own) in clauses.iter_mut().zip(&mut restricted) {
                clause.exclude(&mut controls, own.start).with_context(|| in_limit(text))?;
                let own = controls.restrictions[own].iter().flat_map(|own| own.low.iter().chain(&own.high));
                edges.extend(own.map(|edge| (in_limit(text), edge.clone())));
            }
        }
        let controls = Some(controls).filter(|controls| *controls != Controls::free(&data.about.actions));
        let mut goal = Goal { reward, limits, derived: binder.derived, controls };
        goal.bound_sums(data);
        check_edges(&edges, &goal.derived, data)?;
        Ok(goal)
    }
}

/// Fails unless each bound of an action has a value on every logged step. Each comes with where it was written.
/// A controller would stand still where one has none.
fn check_edges(edges: &[(String, Formula)], derived: &Derived, data: &Dataset) -> Result<()> {
    if edges.is_empty() {
        return Ok(());
    }
    for (row, observation) in (Layout { derived: derived.clone(), ..data.layout() })
        .apply(&data.logs)
        .observations
        .iter()
        .enumerate()
    {
        if let Some((place, _)) = edges.iter().find(|(_, edge)| !edge.at(observation).is_finite()) {
            bail!(hinted(
                format!("{place}: its bound is not a finite number on step {row}"),
                "say what holds there, as in `min(500 / flow, 100)` or `sqrt(max(drop, 0))`"
            ));
        }
    }
    Ok(())
}

struct Binder<'a> {
    text: &'a GoalText<'a>,
    names: &'a ColumnNames,
    words: &'a Words,
    /// The columns of an observation before the derived ones.
    width: usize,
    derived: Derived,
    /// The derived observations that are being bound.
    open: Vec<String>,
}

impl Binder<'_> {
    fn formula(&mut self, expression: &Expression<String>) -> Result<Formula> {
        expression.with_words(&mut |mention, word| {
            let name = mention.column().expect("a mention has a column");
            let is_known = |name: &str| self.known(name).is_some() || self.text_column(name).is_some();
            let (name, is_next) = match (mention, name.strip_prefix("next_")) {
                (Expression::Column(_), Some(own)) if !is_known(name) && is_known(own) => (own, true),
                _ => (&name[..], matches!(mention, Expression::Next(_))),
            };
            let (name, test) = self.holding(name, word)?;
            let column = match mention {
                Expression::Previous(_) => Formula::Column(self.previous(&name)?),
                _ if is_next => self.next(&name)?,
                _ => Formula::Column(self.place(&name)?),
            };
            Ok(match test {
                Some((operator, value)) => Formula::Call(operator, vec![column, Formula::Number(value)]),
                None => column,
            })
        })
    }

    /// The column of text that has this name, with its words.
    fn text_column(&self, name: &str) -> Option<(&String, &Vec<String>)> {
        let columns: Vec<String> = self.words.keys().cloned().collect();
        self.words.iter().nth(find_name(&columns, name)?)
    }

    /// The dataset's column for a name, and the comparison of it that says whether it holds `word`.
    fn holding(&self, name: &str, word: Option<&str>) -> Result<(String, Option<(Operator, f64)>)> {
        let is_exact = |names: &[String]| names.iter().any(|own| own == name);
        let text = self.text_column(name).filter(|_| !is_exact(&self.names.observations));
        let (column, words, word) = match (text, word) {
            (Some((column, words)), Some(word)) => (column, words, word),
            (Some((column, words)), None) => bail!(hinted(
                format!("`{column}` holds words, and not numbers"),
                format!("compare it with one, as in `{column} == '{}'`", words[0])
            )),
            (None, Some(word)) if self.known(name).is_some() => {
                bail!("`{name}` holds numbers, so it cannot be compared with `'{word}'`")
            }
            (None, _) => return Ok((name.to_owned(), None)),
        };
        let level = words.iter().position(|own| own.to_lowercase() == word.trim().to_lowercase());
        let level = level.with_context(|| {
            hinted(
                format!("`{column}` never holds `'{word}'`"),
                format!("its words are {}", listed(words, 30)),
            )
        })?;
        if self.names.actions.contains(column) {
            return Ok((column.clone(), Some((Operator::Equal, level as f64))));
        }
        // A model predicts a word's column as a number that is only near 0 or 1.
        let category = Category { column: column.clone(), word: words[level].clone() };
        Ok((category.name(), Some((Operator::Greater, 0.5))))
    }

    /// The names of the observations, the actions and the user's derived observations.
    fn all_names(&self) -> Vec<String> {
        let ColumnNames { observations, actions } = self.names;
        observations.iter().chain(actions).chain(self.text.derived.keys()).cloned().collect()
    }

    /// A name as its column spells it, and its place among [`Self::all_names`].
    fn known(&self, name: &str) -> Option<(String, usize)> {
        let mut all = self.all_names();
        find_name(&all, name).map(|at| (all.swap_remove(at), at))
    }

    fn place(&mut self, name: &str) -> Result<Place> {
        let Some((name, at)) = self.known(name) else {
            bail!(hinted(
                format!("`{name}` is neither an observation nor an action"),
                format!(
                    "add it to `columns.obs` or `columns.exogenous`; there are {}",
                    listed(&self.all_names(), 30)
                )
            ))
        };
        match at.checked_sub(self.names.observations.len()) {
            None => Ok(Place::Observation(at)),
            Some(action) if action < self.names.actions.len() => Ok(Place::Action(action)),
            Some(_) => self.derive(name),
        }
    }

    fn next(&mut self, name: &str) -> Result<Formula> {
        let place = self.place(name)?;
        ensure!(
            matches!(place, Place::Observation(_)),
            hinted(
                format!("`{name}` is an action, whose next value is not known yet"),
                format!("use `prev({name})`")
            )
        );
        Ok(Formula::Next(place))
    }

    fn previous(&mut self, name: &str) -> Result<Place> {
        let place = self.place(name)?;
        let name = format!("prev({})", self.known(name).expect("it has a place").0);
        Ok(self.existing(&name).unwrap_or_else(|| self.add(name, Rule::Previous(place))))
    }

    fn existing(&self, name: &str) -> Option<Place> {
        self.derived
            .0
            .iter()
            .position(|column| column.name == name)
            .map(|at| Place::Observation(self.width + at))
    }

    fn add(&mut self, name: String, rule: Rule) -> Place {
        self.derived.0.push(DerivedColumn { name, rule });
        Place::Observation(self.width + self.derived.count() - 1)
    }

    fn derive(&mut self, name: String) -> Result<Place> {
        if let Some(place) = self.existing(&name) {
            return Ok(place);
        }
        ensure!(
            !self.open.contains(&name),
            hinted(format!("`{name}` is defined by itself"), "for a running sum, write `sum(…)`")
        );
        self.open.push(name.clone());
        let rule = self.rule(&self.text.derived[&name]).with_context(|| format!("in `derived.{name}`"))?;
        self.open.pop();
        Ok(self.add(name, rule))
    }

    /// A sum that is given no bound gets an infinite one, until the logs set it.
    fn rule(&mut self, text: &str) -> Result<Rule> {
        let expression = Expression::parse(text)?;
        let Expression::Call(Operator::Sum, arguments) = &expression else {
            return self.observed(&expression).map(Rule::Formula);
        };
        let bound = match arguments.get(1) {
            Some(bound) => {
                self.formula(bound)?.constant().map(|bound| bound as f32).filter(|&bound| bound > 0.0)
            }
            None => Some(f32::INFINITY),
        };
        let bound = bound.context("the second argument of `sum` is its bound, a number above 0")?;
        Ok(Rule::Sum { term: self.observed(&arguments[0])?, bound })
    }

    /// A formula that can be computed before the action is chosen.
    fn observed(&mut self, expression: &Expression<String>) -> Result<Formula> {
        let formula = self.formula(expression)?;
        ensure!(
            formula.actions().is_empty() && !formula.looks_ahead(),
            hinted(
                "the policy sees it before it acts, so it cannot use the action or `next`",
                "`prev(…)` gives the last action"
            )
        );
        Ok(formula)
    }
}
