//! The settings of `dataset` that make its goal, which no model is trained on.

use super::settings::Settings;
use anyhow::{Result, bail, ensure};
use gelato_base::error::hinted;
use gelato_base::monitor::Monitor;
use gelato_base::settings::Problem;
use gelato_control::Dataset;
use gelato_control::goal::{GoalText, find_name};
use gelato_logs::formula::Expression;
use gelato_logs::{ColumnNames, Logs, Words, listed};

const MOST_AHEAD: usize = 1000;

impl Settings {
    fn limits(&self) -> &[String] {
        self.limits.as_ref().map_or(&[], |limits| &limits.0)
    }

    pub fn declares_a_plant(&self) -> bool {
        self.limits.is_some() || !self.derived.is_empty() || self.columns.exogenous.is_some()
    }

    /// Refuses formulas that cannot be read.
    pub fn check_goal(&self) -> Result<(), Problem> {
        if let Some((name, steps)) = self.ahead.iter().find(|(_, steps)| !(1..=MOST_AHEAD).contains(*steps)) {
            return Err(Problem::new(
                "ahead",
                format!("`{name}` must be known for 1 to {MOST_AHEAD} steps, not {steps}"),
            ));
        }
        let limits = self.limits().iter().map(|text| ("limits", text));
        for (setting, text) in limits.chain(self.derived.values().map(|text| ("derived", text))) {
            Expression::parse(text).map_err(|error| Problem::new(setting, error))?;
        }
        Ok(())
    }

    fn reward_formula(&self) -> Option<Expression<String>> {
        Expression::parse(self.reward.as_ref()?).ok()
    }

    /// The first column in a formula whose value a rollout does not have.
    fn unknown_in(&self, formula: &Expression<String>) -> Option<String> {
        let derived: Vec<String> = self.derived.keys().cloned().collect();
        let is_observed =
            |name: &str| self.columns.is_observation(name) || find_name(&derived, name).is_some();
        let is_known = |mention: &&Expression<String>| match mention {
            Expression::Next(name) => is_observed(name),
            Expression::Column(name) if name.strip_prefix("next_").is_some_and(is_observed) => true,
            _ => mention.column().is_some_and(|name| is_observed(name) || self.columns.is_action(name)),
        };
        formula.mentions().into_iter().find(|mention| !is_known(mention))?.column().cloned()
    }

    /// Whether the reward is computed from each step. The settings alone decide it, so that a plan can tell.
    pub fn computes_reward(&self) -> bool {
        self.reward_formula().is_some_and(|formula| self.unknown_in(&formula).is_none())
    }

    /// Refuses a reward of the next row where no row has one.
    pub fn check_successors(&self, logs: &Logs) -> Result<()> {
        let is_next = |mention: &&Expression<String>| match mention {
            Expression::Column(name) => name.starts_with("next_") && !self.columns.is_observation(name),
            other => matches!(other, Expression::Next(_)),
        };
        let looks_ahead = self.reward_formula().is_some_and(|formula| formula.mentions().iter().any(is_next));
        if !looks_ahead || (0..logs.steps()).any(|row| logs.successor(row).is_some()) {
            return Ok(());
        }
        match &self.r#where {
            Some(text) => {
                bail!("no two successive rows meet `where`, which is `{text}`, so none makes a whole step")
            }
            None => bail!("`reward` reads the next row, and no row has one in its episode"),
        }
    }

    /// The settings that change nothing which a model is given.
    pub fn of_the_goal(&self) -> &'static [&'static str] {
        let all = &["reward", "limits", "derived", "baseline"];
        if self.computes_reward() { all } else { &all[1..] }
    }

    /// The places of the exogenous observations. A column of text has one for each of its words.
    pub fn exogenous(&self, names: &ColumnNames) -> Result<Vec<usize>> {
        let mut places = Vec::new();
        for name in self.columns.exogenous.iter().flatten() {
            let own = find_name(&names.observations, name);
            let is_its_word = |&col: &usize| {
                let observation = &names.observations[col];
                let mut columns =
                    observation.match_indices('=').map(|(end, _)| observation[..end].to_owned());
                columns.any(|column| find_name(&[column], name).is_some())
            };
            let found: Vec<usize> = own
                .map_or_else(|| (0..names.observations.len()).filter(is_its_word).collect(), |col| vec![col]);
            ensure!(
                !found.is_empty(),
                hinted(
                    format!("`columns.exogenous` names `{name}`, which is no observation"),
                    format!("the observations are {}", listed(&names.observations, 30)),
                )
            );
            places.extend(found);
        }
        places.sort_unstable();
        places.dedup();
        ensure!(
            places.is_empty() || places.len() < names.observations.len(),
            hinted(
                "every observation is exogenous, so the actions move nothing",
                "list what they move in `columns.obs`"
            )
        );
        Ok(places)
    }

    /// The data under its goal. `unused` are the columns of its table that were not read.
    pub fn with_goal(
        &self,
        data: Dataset,
        (names, words, unused): (&ColumnNames, &Words, &[String]),
        baseline: Option<Vec<bool>>,
        monitor: &dyn Monitor,
    ) -> Result<Dataset> {
        if let Some(formula) = self.reward_formula() {
            let mentioned = || formula.mentions().into_iter().filter_map(Expression::column);
            match self.unknown_in(&formula) {
                // A column of rewards can only be learned.
                Some(_) if formula.column().is_some() => {}
                Some(name) => monitor.note(&format!(
                    "the reward depends on `{name}`, which a rollout does not have, so the models learn it and an edit retrains them; \
                     with that column in `columns.obs` or `columns.exogenous` it is computed"
                )),
                None => {
                    if let Some(name) = mentioned().find(|name| unused.contains(name) && !name.starts_with("next_")) {
                        bail!(hinted(
                            format!("in `reward`: `{name}` is not observed, and is spelt much like a column that is"),
                            "add it to `columns.obs`, or rename it"
                        ));
                    }
                }
            }
        }
        let reward = self.reward.as_deref().filter(|_| self.computes_reward());
        ensure!(
            data.about.frame.is_none() || (self.limits().is_empty() && self.derived.is_empty()),
            "`limits` and `derived` need named columns, and the observations are images"
        );
        let goal = GoalText { reward, limits: self.limits(), derived: &self.derived }
            .bind_to(&data, names, words)?;
        data.with_goal(goal, baseline)
    }
}
