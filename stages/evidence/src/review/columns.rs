//! A dataset with its columns' names, and with the part that each column plays.

use gelato_control::{Dataset, Role, Schema};
use gelato_logs::{Actuator, Bounds};

pub struct Columns<'a> {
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

impl<'a> Columns<'a> {
    pub fn new(data: &'a Dataset, schema: &Schema) -> Self {
        let replayed = data.replayed().to_vec();
        Self {
            data,
            observations: schema.policy_inputs(data.about.history),
            actions: schema.names_of(Role::Action),
            actuators: data.about.actions.actuators(),
            action_bounds: data.about.actions.range(),
            predicted: (0..data.reading_dim()).filter(|col| !replayed.contains(col)).collect(),
            replayed,
            step_seconds: schema.step_seconds(),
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
