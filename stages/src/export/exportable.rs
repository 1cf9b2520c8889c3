//! What a controller must provide to be written as a graph, and its checked input.

use super::onnx::Value;
use gelato_control::goal::{Controls, Window};
use gelato_control::{Law, Layout, Limited};
use gelato_learn::policy::is_usable;
use gelato_logs::Standardiser;
use gelato_logs::formula::Number;

/// What a controller sees, and what it may do.
pub struct Interface {
    pub layout: Layout,
    pub limits: Controls,
    /// What turns an observation into the numbers that it computes with.
    pub scale: Standardiser,
    /// The columns that it remembers in a graph, beside its last observation.
    pub memory: usize,
}

pub trait Exportable {
    fn interface(&self) -> Interface;

    /// Its action, within its limits, where the actuators stand at `position`.
    fn action<'g>(&self, input: &Input<'_, 'g>, position: Value<'g>, memory: &mut [Value<'g>]) -> Value<'g>;

    /// The action that it took on its `last` input, which left it with this `memory`.
    fn last_action<'g>(&self, last: &Input<'_, 'g>, memory: &[Value<'g>]) -> Value<'g>;
}

/// A controller's input, which may hold anything. Runtimes differ in what they make of NaN, so none reaches the
/// controller or a window.
pub struct Input<'a, 'g> {
    limits: &'a Controls,
    pub states: Value<'g>,
    pub windows: Vec<Window<Value<'g>>>,
    /// For each column, whether the controller can be given it.
    pub are_usable: Value<'g>,
    pub can_act: Value<'g>,
}

impl<'a, 'g> Input<'a, 'g> {
    pub fn new(Interface { limits, scale, .. }: &'a Interface, observation: Value<'g>) -> Self {
        let observation = is_usable(observation).choose(observation, observation.constant(f64::NAN));
        let states = observation.standardised(scale);
        let (windows, are_defined) =
            limits.windows(&limits.coding.actuators(), observation, &|col| observation.column(col));
        let are_usable = is_usable(states);
        let states = are_usable.choose(states, states.constant(0.0));
        Self { limits, states, windows, are_usable, can_act: are_usable.all() & are_defined }
    }

    /// The action that is nearest to the `wanted` one, and keeps each limit that has a value.
    pub fn nearest(&self, wanted: Value<'g>) -> Value<'g> {
        let columns = wanted.split(self.windows.len());
        wanted.graph.join(&self.limits.nearest(&self.limits.coding.actuators(), &self.windows, &columns))
    }
}

/// Its graph remembers its last action too, for when the caller cannot say where the actuators stand.
impl<L: Law> Exportable for Limited<L> {
    fn interface(&self) -> Interface {
        let (scale, memory) =
            (Standardiser::identity(self.layout.width()), self.law.memory() + self.layout.bounds.cols());
        Interface { layout: self.layout.clone(), limits: self.controls.clone(), scale, memory }
    }

    fn action<'g>(&self, input: &Input<'_, 'g>, position: Value<'g>, memory: &mut [Value<'g>]) -> Value<'g> {
        let (own, taken) = memory.split_at_mut(self.law.memory());
        let wanted =
            self.law.act(&input.states.split(self.layout.width()), &position.split(taken.len()), own);
        let zero = position.each_row(&[0.0]);
        let action =
            input.nearest(position.graph.join(&Vec::from_iter(wanted.into_iter().map(|own| own + zero))));
        taken.copy_from_slice(&action.split(taken.len()));
        action
    }

    fn last_action<'g>(&self, last: &Input<'_, 'g>, memory: &[Value<'g>]) -> Value<'g> {
        last.states.graph.join(&memory[self.law.memory()..])
    }
}
