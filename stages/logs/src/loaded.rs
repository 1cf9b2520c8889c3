//! What a reader makes of one file.

use crate::stamp::Stamp;
use crate::{ColumnNames, Lines, Logs, Spec, Words};
use gelato_base::error::Hinted;
use serde::{Deserialize, Serialize};

/// What a file of rows back to back has that shows where its episodes end.
#[derive(Clone, Copy)]
pub struct Marks {
    pub flags: bool,
    pub successors: bool,
}

/// What a file held.
pub struct Loaded {
    pub logs: Logs,
    pub spec: Spec,
    /// The file's layout, in words.
    pub layout: &'static str,
    /// What the user should know of how it was read.
    pub notes: Vec<String>,
    /// Arrays have none, unless they are the members of a Dict.
    pub names: Option<ColumnNames>,
    /// The words of a table's columns of text.
    pub words: Words,
    /// One for each step of a table that has times.
    pub stamps: Vec<Stamp>,
    /// The usual interval in a table's time column.
    pub time_step: Option<f64>,
    /// The seconds in one unit of that column, where that is known.
    pub time_unit: Option<f64>,
    pub unused_columns: Vec<String>,
    pub missing_cells: usize,
    /// The step that each row of the file became, unless that is simply the step of the same number.
    pub step_of_row: Option<Vec<Option<usize>>>,
    /// What became of a table's lines.
    pub lines: Option<Lines>,
    /// `None` for a file that keeps each episode by itself.
    pub marks: Option<Marks>,
    pub simulator_states: Option<SimulatorStates>,
    /// Whether each step meets the condition of `baseline`, where that is given.
    pub baseline: Option<Vec<bool>>,
    /// The time of each row of `step_of_row` as text, where a table has times.
    pub row_times: Option<Vec<String>>,
    /// The first and the last of a table's times, as they were written.
    pub period: Option<[String; 2]>,
}

impl Loaded {
    pub fn new(logs: Logs, spec: Spec, layout: &'static str) -> Self {
        Self {
            logs,
            spec,
            layout,
            notes: Vec::new(),
            names: None,
            words: Words::new(),
            stamps: Vec::new(),
            time_step: None,
            time_unit: None,
            unused_columns: Vec::new(),
            missing_cells: 0,
            step_of_row: None,
            lines: None,
            marks: None,
            simulator_states: None,
            baseline: None,
            row_times: None,
            period: None,
        }
    }

    /// Takes `logs` in place of its own, of which they hold the steps `kept`, in order.
    pub fn keep_steps(&mut self, logs: Logs, kept: &[usize]) {
        let before = self.step_of_row.take().unwrap_or_else(|| (0..self.logs.steps()).map(Some).collect());
        self.step_of_row = Some(before.into_iter().map(|step| kept.binary_search(&step?).ok()).collect());
        self.baseline = self.baseline.take().map(|marks| kept.iter().map(|&step| marks[step]).collect());
        self.stamps = kept.iter().filter_map(|&step| self.stamps.get(step).copied()).collect();
        (self.logs, self.simulator_states) = (logs, None);
    }

    /// Puts its columns in the order of `wanted`, whose `owner` an error names. Columns that have no
    /// names, here or there, stay where they are.
    pub fn align(&mut self, wanted: &ColumnNames, owner: &str) -> Result<(), Hinted> {
        let Some(names) = &mut self.names else { return Ok(()) };
        let [observations, actions] = names.align(wanted, owner)?;
        self.logs.reorder(&observations, &actions);
        Ok(())
    }
}

/// The MuJoCo states of some steps, by which a simulator can be checked against the data.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SimulatorStates {
    pub rows: Vec<usize>,
    pub qpos: Vec<Vec<f64>>,
    pub qvel: Vec<Vec<f64>>,
}

impl SimulatorStates {
    /// The rows to keep: about two hundred, evenly spread, each with a successor.
    pub fn sample(logs: &Logs) -> Vec<usize> {
        (0..logs.steps())
            .step_by(logs.steps().div_ceil(200))
            .filter(|&row| logs.successor(row).is_some())
            .collect()
    }
}
