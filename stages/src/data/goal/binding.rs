//! From the text of a goal to formulas over a dataset's columns.

use super::{Controls, Derived, DerivedColumn, Formula, Goal, Limit, Place, Rule};
use crate::data::formula::{Expression, Operator};
use crate::data::names::plain;
use crate::data::{ColumnNames, Dataset, listed};
use crate::error::hinted;
use anyhow::{Context, Result, bail, ensure};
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
    /// `names` are those of one reading of `data`, and of its actions.
    pub fn bind(&self, data: &Dataset, names: &ColumnNames) -> Result<Goal> {
        let mut binder = Binder {
            text: self,
            names,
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
        for build in [super::limit::Clause::restrict, super::limit::Clause::exclude] {
            for Limit { text, clauses } in &mut limits {
                let built = clauses.iter_mut().try_for_each(|clause| build(clause, &mut controls));
                built.with_context(|| in_limit(text))?;
            }
        }
        let controls = Some(controls).filter(|controls| *controls != Controls::free(&data.about.actions));
        let mut goal = Goal { reward, limits, derived: binder.derived, controls };
        goal.bound_sums(data);
        Ok(goal)
    }
}

struct Binder<'a> {
    text: &'a GoalText<'a>,
    names: &'a ColumnNames,
    /// The columns of an observation before the derived ones.
    width: usize,
    derived: Derived,
    /// The derived observations that are being bound.
    open: Vec<String>,
}

impl Binder<'_> {
    fn formula(&mut self, expression: &Expression<String>) -> Result<Formula> {
        expression.replaced(&mut |mention| {
            let name = mention.column().expect("a mention has a column");
            match (mention, name.strip_prefix("next_")) {
                (Expression::Previous(_), _) => self.previous(name).map(Formula::Column),
                (Expression::Next(_), _) => self.next(name),
                (_, Some(own)) if self.known(name).is_none() && self.known(own).is_some() => self.next(own),
                _ => self.place(name).map(Formula::Column),
            }
        })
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
