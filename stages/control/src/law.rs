//! A controller that is written out as arithmetic. It is written once, for any kind of number, so the same code acts
//! in the closed loop and builds the exported graph.

use crate::goal::Controls;
use crate::{Controller, Dataset, Layout, Moment};
use gelato_base::arrays::Matrix;
use gelato_logs::formula::Number;

pub trait Law: Sync {
    /// How many numbers it remembers. They start at 0.
    fn memory(&self) -> usize;

    /// The actions that it wants, given where the actuators stand.
    fn act<N: Number>(&self, observation: &[N], last_action: &[N], memory: &mut [N]) -> Vec<N>;
}

/// A law that sees a dataset's observations, and whose actions are the nearest that its built-in limits allow.
pub struct Limited<L> {
    pub law: L,
    pub layout: Layout,
    pub controls: Controls,
}

impl<L: Law> Limited<L> {
    pub fn new(law: L, data: &Dataset) -> Self {
        let controls = data.controls().unwrap_or_else(|| Controls::free(&data.about.actions));
        Self { law, layout: data.layout(), controls }
    }
}

impl<L: Law> Controller for Limited<L> {
    fn memory(&self) -> usize {
        self.law.memory()
    }

    fn act(&self, now: &mut Moment) -> Matrix {
        let actuators = self.controls.coding.actuators();
        let actions = now.episodes.iter_mut().map(|own| {
            let wanted = self.law.act(&own.observation, &own.last_action, &mut own.memory);
            let (windows, _) = self.controls.windows(&actuators, 0.0, &|col| own.observation[col]);
            self.controls.nearest(&actuators, &windows, &wanted)
        });
        Matrix::from_rows(actuators.len(), actions)
    }

    fn controls(&self) -> Option<&Controls> {
        Some(&self.controls)
    }
}
