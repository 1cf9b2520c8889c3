//! Whether logs can answer what is asked of them, found with regressions and a small model in seconds.

mod advice;
mod contents;
mod dead_time;
mod excitation;
mod time_constant;
mod words;

pub use advice::{Advice, StepTest};
pub use contents::contents;
pub use dead_time::DeadTime;
pub use excitation::{Excitation, Variation};
pub use words::plainly;

use crate::hidden_state::{hidden_states, shortest_history};
use anyhow::{Result, ensure};
use gelato_base::error::hinted;
use gelato_base::monitor::Monitor;
use gelato_control::exogenous::{self, Exogenous};
use gelato_control::series::Series;
use gelato_control::{Column, Dataset, Role, Schema};
use gelato_logs::listed;
use serde::Serialize;

/// A note names this many columns, and counts the rest.
const NAMED: usize = 8;

/// What the logs can tell about the plant, in the names and the units of their columns.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Diagnosis {
    /// The steps that the regressions used. It is 0 where there were too few for any.
    pub steps_used: usize,
    /// The length of a step, where the time column tells it.
    pub step_seconds: Option<f64>,
    /// How far each action varies once the state is known.
    pub actions: Vec<Excitation>,
    /// The steps after an action over which a response was looked for.
    pub horizon: usize,
    /// One for each action and observation that responds to it.
    pub dead_times: Vec<DeadTime>,
    /// The observations whose errors the past predicts. `None` where that could not be tested.
    pub hidden_state: Option<Vec<Memory>>,
    /// The observations that look exogenous, and are not declared so.
    pub looks_exogenous: Vec<Exogenous>,
    /// What would help.
    pub advice: Advice,
    /// What was left out of the check.
    pub notes: Vec<String>,
}

/// An observation that depends on more than the present shows.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Memory {
    /// Its name, or `reward`.
    pub observation: String,
    /// The share of the variance of a one-step model's error that the past explains.
    pub explained: f64,
    /// What `history = "auto"` comes to.
    pub history: usize,
}

impl Diagnosis {
    /// The steps that the slowest action takes to show. A model cannot see it unless its history reaches back to it.
    fn dead_time(&self) -> usize {
        let to_act = |own: &Excitation| self.responses(&own.action).map(|pair| pair.steps).min();
        self.actions.iter().filter_map(to_act).max().unwrap_or(0)
    }

    fn responses(&self, action: &str) -> impl Iterator<Item = &DeadTime> {
        self.dead_times.iter().filter(move |pair| pair.action == action)
    }
}

/// The dataset's columns, and what its settings say of them.
struct Plant<'a> {
    series: Series<'a>,
    observations: Vec<&'a Column>,
    actions: Vec<&'a Column>,
    exogenous: &'a [usize],
    history: usize,
    step_seconds: Option<f64>,
}

impl<'a> Plant<'a> {
    fn new(data: &'a Dataset, schema: &'a Schema) -> Self {
        let of_role = |role| schema.columns.iter().filter(|column| column.role == role).collect();
        Self {
            series: Series::new(&data.logs, data.reading_dim()),
            observations: of_role(Role::Observation),
            actions: of_role(Role::Action),
            exogenous: &data.about.exogenous,
            history: data.about.history,
            step_seconds: schema.step_seconds(),
        }
    }

    /// How far the actions vary, and what responds to them.
    fn responses(&self) -> Diagnosis {
        let mut found =
            Diagnosis { step_seconds: self.step_seconds, notes: self.notes(), ..Diagnosis::default() };
        if let Some(controller) = excitation::Controller::fit(self) {
            found.steps_used = controller.rows.len();
            found.actions = controller.excitations(self);
            (found.horizon, found.dead_times) = dead_time::measure(self, &controller, &found.actions);
        }
        found
    }

    /// The examined observations that a model would predict.
    fn predicted(&self) -> Vec<usize> {
        self.series.observations.iter().copied().filter(|col| !self.exogenous.contains(col)).collect()
    }

    fn seconds(&self, steps: usize) -> Option<f64> {
        self.step_seconds.map(|step| step * steps as f64)
    }

    fn notes(&self) -> Vec<String> {
        let mut notes = Vec::new();
        let constant = self.observations.iter().filter(|column| column.bounds[0] == column.bounds[1]);
        let constant: Vec<&String> = constant.map(|column| &column.name).collect();
        if !constant.is_empty() {
            notes.push(format!("observations that never change: {}", listed(&constant, NAMED)));
        }
        let (examined, all) = (self.series.observations.len(), self.observations.len() - constant.len());
        if examined < all {
            notes.push(format!(
                "of {all} observations, only the {examined} that go most closely with the actions are examined"
            ));
        }
        let (examined, all) =
            (self.series.actions.len(), self.actions.len() - self.series.fixed_actions.len());
        if examined < all {
            notes.push(format!("of {all} actions that move, only the first {examined} are examined"));
        }
        notes
    }
}

/// What `history = "auto"` comes to, whatever history the data has.
pub fn choose_history(data: &Dataset, monitor: &dyn Monitor) -> Result<usize> {
    let plain = data.with_history(0)?;
    let schema = Schema::new(&plain, None, None);
    shortest_history(&plain, Plant::new(&plain, &schema).responses().dead_time(), monitor)
}

/// Examines a dataset, whose columns `schema` describes.
pub fn diagnose(data: &Dataset, schema: &Schema, monitor: &dyn Monitor) -> Result<Diagnosis> {
    ensure!(
        data.about.frame.is_none(),
        hinted(
            format!("only vectors can be checked, and the data has {}", data.observations()),
            "`gelato run --until dataset` says what was read"
        )
    );
    let plant = Plant::new(data, schema);
    let mut found = plant.responses();
    if found.steps_used == 0 {
        return Ok(found);
    }
    let names: Vec<String> = plant.observations.iter().map(|column| column.name.clone()).collect();
    found.looks_exogenous = exogenous::among(&plant.series, &plant.predicted(), &names);
    found
        .looks_exogenous
        .retain(|own| found.dead_times.iter().all(|pair| pair.observation != own.observation));
    let history = choose_history(data, monitor)?;
    let memory = |own: crate::HiddenState| Memory {
        observation: own.column.map_or("reward", |col| &names[col]).to_owned(),
        explained: own.explained,
        history,
    };
    found.hidden_state = hidden_states(data, monitor)?.map(|all| all.into_iter().map(memory).collect());
    found.advice = Advice::new(&plant, &found, history);
    Ok(found)
}

#[cfg(test)]
mod tests;
