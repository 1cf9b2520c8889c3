//! A dataset with its columns' names, and with the part that each column plays.

use crate::data::{Actuator, Bounds, Dataset, Role, Schema};

pub struct Plant<'a> {
    /// Under its goal.
    pub data: &'a Dataset,
    /// The names of a policy's inputs. They begin with those of one reading.
    pub observations: Vec<String>,
    pub actions: Vec<String>,
    pub actuators: Vec<Actuator>,
    pub action_bounds: Bounds,
    /// The columns of a reading that come from the logs, such as disturbances and setpoints.
    pub replayed: Vec<usize>,
    /// The others.
    pub predicted: Vec<usize>,
    pub step_seconds: Option<f64>,
}

impl<'a> Plant<'a> {
    pub fn new(data: &'a Dataset, schema: &Schema, replayed: Vec<usize>) -> Self {
        Self {
            data,
            observations: schema.policy_inputs(data.about.history),
            actions: schema.names_of(Role::Action),
            actuators: data.about.actions.actuators(),
            action_bounds: data.about.actions.range(),
            predicted: (0..data.reading_dim()).filter(|col| !replayed.contains(col)).collect(),
            replayed,
            step_seconds: schema.time_step.zip(schema.time_unit).map(|(step, unit)| step * unit),
        }
    }

    /// The distance between an action's bounds.
    pub fn span(&self, action: usize) -> f32 {
        self.action_bounds.high[action] - self.action_bounds.low[action]
    }

    /// A value of an action, to the digits that matter beside its span.
    pub fn rounded(&self, action: usize, value: f32) -> f32 {
        let unit = 10f64.powf(f64::from(self.span(action)).log10().floor() - 2.0);
        if unit > 0.0 { ((f64::from(value) / unit).round() * unit + 0.0) as f32 } else { value }
    }

    /// A column's standard deviation in the logs.
    pub fn deviation(&self, col: usize) -> f64 {
        self.data.about.standardiser.std[col].into()
    }
}
