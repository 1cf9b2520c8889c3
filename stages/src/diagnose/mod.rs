//! Whether logs can answer what is asked of them, found with cheap regressions before any training.

mod advice;
mod contents;
mod dead_time;
mod excitation;
mod exogenous;
mod hidden_state;
mod ridge;
mod sample;
mod time_constant;
mod words;

pub use advice::{Advice, StepTest};
pub use contents::contents;
pub use dead_time::DeadTime;
pub use excitation::{Excitation, Variation};
pub use exogenous::{Exogenous, Sign, find_exogenous};
pub use hidden_state::Memory;
pub use words::plainly;

use crate::data::{Column, Dataset, Role, Schema, listed};
use crate::error::hinted;
use anyhow::{Result, ensure};
use sample::Series;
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

impl Diagnosis {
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

impl Plant<'_> {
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

fn step_seconds(schema: &Schema) -> Option<f64> {
    Some(schema.time_step? * schema.time_unit?)
}

/// Examines a dataset, whose columns `schema` describes.
pub fn diagnose(data: &Dataset, schema: &Schema) -> Result<Diagnosis> {
    ensure!(
        data.about.frame.is_none(),
        hinted(
            format!("only vectors can be checked, and the data has {}", data.observations()),
            "`gelato run --until dataset` says what was read"
        )
    );
    let step_seconds = step_seconds(schema);
    let of_role = |role| schema.columns.iter().filter(|column| column.role == role).collect();
    let plant = Plant {
        series: Series::new(&data.logs, data.reading_dim()),
        observations: of_role(Role::Observation),
        actions: of_role(Role::Action),
        exogenous: &data.about.exogenous,
        history: data.about.history,
        step_seconds,
    };
    let mut found = Diagnosis { step_seconds, notes: plant.notes(), ..Diagnosis::default() };
    let Some(controller) = excitation::Controller::fit(&plant) else { return Ok(found) };
    found.steps_used = controller.rows.len();
    found.actions = controller.excitations(&plant);
    (found.horizon, found.dead_times) = dead_time::measure(&plant, &controller, &found.actions);
    let names: Vec<String> = plant.observations.iter().map(|column| column.name.clone()).collect();
    found.looks_exogenous = exogenous::among(&plant.series, &plant.predicted(), &names);
    found
        .looks_exogenous
        .retain(|own| found.dead_times.iter().all(|pair| pair.observation != own.observation));
    // What drives a disturbance is hidden too, but a model need not predict it.
    let mut moved = plant.predicted();
    moved.retain(|&col| found.looks_exogenous.iter().all(|own| own.observation != names[col]));
    found.hidden_state = hidden_state::test(&plant, &moved, &found.dead_times);
    found.advice = Advice::new(&plant, &found);
    Ok(found)
}

#[cfg(test)]
mod tests;
