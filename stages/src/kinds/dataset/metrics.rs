//! What a dataset's stage reports of its data.

use super::origin::Part;
use crate::kinds::metrics::{Figure, metrics, score_clause};
use gelato_control::Schema;
use gelato_control::goal::LoggedLimit;
use gelato_engine::kind;
use gelato_logs::{Frame, Logs, listed};
use serde_json::Value;
use std::fmt;

/// The summary shows the bounds of this many actions.
const ACTIONS_SHOWN: usize = 8;

metrics! {
    pub struct Metrics {
        #[serde(flatten)]
        totals: Totals,
        transitions: usize,
        obs_dim: usize,
        action_dim: usize,
        discrete: bool,
        terminals: usize,
        frame: Option<Frame>,
        obs_mean: Option<Vec<f64>>,
        action_mean: Vec<f64>,
        action_low: Vec<f32>,
        action_high: Vec<f32>,
        obs_columns: Option<Vec<String>>,
        history: usize,
        action_columns: Vec<String>,
        schema: Option<Schema>,
        unused_columns: Vec<String>,
        missing_cells: usize,
        lines: Option<Value>,
        read_from: Vec<Part>,
        origin: String,
        sources: Vec<Source>,
        /// Those of the program that made the data.
        #[serde(flatten)]
        others: kind::Metrics,
        ;
        normalized_score: f64,
        limits: Vec<LoggedLimit>,
        baseline: Baseline,
        /// Whether a bound of the actions was only taken from the logs.
        range_is_logged: bool,
    }
}

metrics! {
    pub struct Totals {
        steps: usize,
        episodes: usize,
        mean_return: Figure,
    }
}

metrics! {
    pub struct Source {
        name: String,
        #[serde(flatten)]
        totals: Totals,
    }
}

metrics! {
    /// The steps of the controller to beat.
    pub struct Baseline {
        steps: usize,
        recovery_steps: usize,
        mean_return: Figure,
    }
}

impl Totals {
    pub fn of(logs: &Logs) -> Self {
        Self { steps: logs.steps(), episodes: logs.episodes().len(), mean_return: logs.mean_return().into() }
    }
}

impl fmt::Display for Totals {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} steps in {} episodes, mean return {}", self.steps, self.episodes, self.mean_return)
    }
}

impl fmt::Display for Metrics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}\n{}", self.totals, score_clause(self.normalized_score), self.origin)?;
        for Source { name, totals } in self.sources.iter().filter(|_| self.sources.len() > 1) {
            write!(f, "\n  {name}: {totals}")?;
        }
        let [low, high] = [&self.action_low, &self.action_high].map(|edges| {
            let more = (edges.len() > ACTIONS_SHOWN).then(|| "…".to_owned());
            edges.iter().take(ACTIONS_SHOWN).map(f32::to_string).chain(more).collect::<Vec<_>>().join(", ")
        });
        let discrete = if self.discrete { "discrete " } else { "" };
        write!(
            f,
            "\n{discrete}actions from [{low}] to [{high}]: {}",
            listed(&self.action_columns, ACTIONS_SHOWN)
        )?;
        if let Some(Baseline { steps, recovery_steps, mean_return }) = self.baseline {
            write!(f, "\nthe baseline has a mean return of {mean_return}, over {steps} steps")?;
            if recovery_steps > 0 {
                write!(f, ", without the {recovery_steps} in which it recovers from each manual move")?;
            }
        }
        for own in self.limits.iter().flatten() {
            let kept = if own.built_in { "built into the policy" } else { "trained for" };
            let percent = Figure::from(100.0 * own.logged_violation_rate);
            write!(f, "\n`{}` is {kept}; the logs break it on {percent}% of their steps", own.limit)?;
        }
        Ok(())
    }
}
