//! What a reader makes of one file.

use super::{ColumnNames, Logs, SimulatorStates, Spec};
use crate::error::Hinted;

/// What a file held.
pub struct Loaded {
    pub logs: Logs,
    pub spec: Spec,
    /// The file's layout, in words.
    pub layout: &'static str,
    /// What the user should know of how it was read.
    pub notes: Vec<String>,
    /// Arrays have none.
    pub names: Option<ColumnNames>,
    /// The usual interval in a table's time column.
    pub time_step: Option<f64>,
    pub unused_columns: Vec<String>,
    pub missing_cells: usize,
    /// Whether each row of a table became a step.
    pub is_step: Option<Vec<bool>>,
    pub simulator_states: Option<SimulatorStates>,
}

impl Loaded {
    pub fn new(logs: Logs, spec: Spec, layout: &'static str) -> Self {
        Self {
            logs,
            spec,
            layout,
            notes: Vec::new(),
            names: None,
            time_step: None,
            unused_columns: Vec::new(),
            missing_cells: 0,
            is_step: None,
            simulator_states: None,
        }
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
