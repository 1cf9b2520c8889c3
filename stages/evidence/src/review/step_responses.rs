//! What the models say that a step in one action does to each column, with all else held.

use super::columns::Columns;
use super::free_run::{Inputs, Runner, free_run};
use crate::judge::spread;
use gelato_base::arrays::stats;
use rayon::prelude::*;
use serde::Serialize;

/// The steps that a response is followed for.
const STEPS: usize = 30;
/// The logged states that it is averaged over.
const STARTS: usize = 24;
/// An amount is stepped by this share of its span.
const SIZE: f32 = 0.1;
/// The most levels of one choice that are stepped to.
const MOST_LEVELS: usize = 8;

#[derive(Clone, Debug, Serialize)]
pub struct StepResponse {
    pub action: String,
    /// How far the action is raised.
    pub size: f32,
    /// For a choice, the levels that it goes from and to.
    pub levels: Option<[f32; 2]>,
    pub columns: Vec<ColumnResponse>,
}

/// How far a column lies from where it would be with no step. Each list begins with the 0 before the step.
#[derive(Clone, Debug, Serialize)]
pub struct ColumnResponse {
    pub column: String,
    /// The mean of the judge's members.
    pub judge: Vec<f32>,
    /// The least and the greatest of them.
    pub band: Vec<[f32; 2]>,
    /// That of the model that the candidates were trained in.
    pub model: Option<Vec<f32>>,
    /// The largest size of the judge's response, in standard deviations of the column.
    pub strength: f64,
}

impl ColumnResponse {
    /// Whether the judge's members and the model all end on the same side of 0.
    pub fn sign_is_agreed(&self) -> bool {
        let ends =
            self.band.last().into_iter().flatten().chain(self.model.iter().flat_map(|model| model.last()));
        ends.clone().all(|&end| end > 0.0) || ends.clone().all(|&end| end < 0.0)
    }
}

impl StepResponse {
    /// One for each amount, and for each level of a choice but its lowest.
    pub(super) fn all(columns: &Columns, members: &[Runner], model: Option<&Runner>) -> Vec<Self> {
        let mut steps = Vec::new();
        for (action, actuator) in columns.actuators.iter().enumerate() {
            match actuator.levels.split_first() {
                Some((&lowest, others)) => {
                    steps.extend(
                        others.iter().take(MOST_LEVELS).map(|&level| (action, Some([lowest, level]))),
                    );
                }
                None if columns.span(action) > 0.0 => steps.push((action, None)),
                None => {}
            }
        }
        steps
            .into_par_iter()
            .map(|(action, levels)| Self::new(columns, members, model, action, levels))
            .collect()
    }

    fn new(
        columns: &Columns,
        members: &[Runner],
        model: Option<&Runner>,
        action: usize,
        levels: Option<[f32; 2]>,
    ) -> Self {
        let size = levels
            .map_or_else(|| columns.rounded(action, SIZE * columns.span(action)), |[from, to]| to - from);
        let starts = starts(columns, action);
        let count = starts.len();
        // Each start is run twice: first with the lower action, and then with the higher.
        let starts = starts.repeat(2);
        let mut actions = columns.data.modelled().logs.actions.select(starts.iter().copied());
        for row in 0..actions.rows() {
            let lower = actions.row(row)[action].min(columns.action_bounds.high[action] - size);
            actions.row_mut(row)[action] = levels.unwrap_or([lower, lower + size])[row / count];
        }
        // `[predicted columns][steps]`
        let respond = |model: &Runner| -> Vec<Vec<f32>> {
            let run = free_run(columns, model, &starts, STEPS, Inputs::Held(&actions));
            let of_column = |&col: &usize| {
                let gaps = run
                    .iter()
                    .map(|at| stats::mean((0..count).map(|i| at.row(count + i)[col] - at.row(i)[col])));
                std::iter::once(0.0).chain(gaps.map(|gap| gap as f32)).collect()
            };
            columns.predicted.iter().map(of_column).collect()
        };
        let members: Vec<_> = members.iter().map(respond).collect();
        let model = model.map(respond);

        let of_column = |(i, &col): (usize, &usize)| {
            let at = |t: usize| members.iter().map(move |member| member[i][t]);
            let judge: Vec<f32> = (0..=STEPS).map(|t| stats::mean(at(t)) as f32).collect();
            let range = |t| [f32::min, f32::max].map(|pick| at(t).fold(f32::NAN, pick));
            let peak = judge.iter().fold(0.0, |peak, x| x.abs().max(peak));
            ColumnResponse {
                column: columns.observations[col].clone(),
                band: (0..=STEPS).map(range).collect(),
                model: model.as_ref().map(|model| model[i].clone()),
                strength: f64::from(peak) / columns.deviation(col),
                judge,
            }
        };
        let responses = columns.predicted.iter().enumerate().map(of_column).collect();
        Self { action: columns.actions[action].clone(), size, levels, columns: responses }
    }
}

/// Steps on which the logs moved the action, since the models know least of what it does elsewhere.
fn starts(columns: &Columns, action: usize) -> Vec<usize> {
    let data = columns.data.modelled();
    let position = |row: usize| data.logs.actions.row(row)[action];
    let moved =
        data.rows(|row| row > 0 && data.logs.continues(row - 1) && position(row) != position(row - 1));
    spread(&if moved.is_empty() { data.rows(|_| true) } else { moved }, STARTS)
}
