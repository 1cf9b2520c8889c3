//! Building a policy's whole input from one reading and the step before, as a part of an ONNX graph.

use super::formulas::formula;
use super::onnx::Value;
use crate::data::Bounds;
use crate::data::goal::{Derived, Place, Rule, bounded_sum};

/// An input is a reading, then `history` earlier readings with their actions, and then the derived columns.
pub struct Layout<'a> {
    pub reading_dim: usize,
    pub history: usize,
    pub bounds: &'a Bounds,
    pub derived: &'a Derived,
}

impl Layout<'_> {
    /// `before` is the last input and the action on it. They are read only in rows where `started` is true.
    pub fn observation<'g>(
        &self,
        reading: Value<'g>,
        before: [Value<'g>; 2],
        started: Value<'g>,
    ) -> Value<'g> {
        let (graph, [last, previous_action]) = (reading.graph, before);
        let Self { reading_dim, bounds, .. } = *self;
        let zero = started.as_number() * 0.0;
        let centres: Vec<f32> = (0..bounds.cols()).map(|col| bounds.centre(col)).collect();
        let padding = graph.join(&[reading, zero + graph.row(&centres)]);
        let stride = reading_dim + bounds.cols();
        let mut parts = vec![reading];
        for lag in 0..self.history {
            let step = match lag {
                0 => graph.join(&[last.columns(0..reading_dim), previous_action]),
                _ => last.columns(reading_dim + (lag - 1) * stride..reading_dim + lag * stride),
            };
            parts.push(started.choose(step, padding));
        }
        let mut observation = graph.join(&parts);
        for (own, column) in (reading_dim + self.history * stride..).zip(&self.derived.0) {
            let value = match &column.rule {
                Rule::Previous(Place::Action(col)) => previous_action.column(*col),
                Rule::Previous(Place::Observation(col)) => {
                    started.choose(last.column(*col), observation.column(*col))
                }
                Rule::Formula(own) => formula(own, observation) + zero,
                Rule::Sum { term, bound } => {
                    bounded_sum(started.choose(last.column(own), zero), formula(term, observation), *bound)
                }
            };
            observation = graph.join(&[observation, value]);
        }
        observation
    }
}
