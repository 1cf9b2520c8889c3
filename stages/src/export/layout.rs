//! Building a policy's whole input from one reading and the step before, as a part of an ONNX graph.

use super::formulas::formula;
use super::onnx::Value;
use gelato_control::Layout;
use gelato_control::goal::{Place, Rule, bounded_sum};

/// What [`Layout::next`] computes in rows where `started` is true, and [`Layout::first`] in the others. `before` is the
/// last observation and the action on it.
pub fn observation<'g>(
    layout: &Layout,
    reading: Value<'g>,
    before: [Value<'g>; 2],
    started: Value<'g>,
) -> Value<'g> {
    let (graph, [last, previous_action], bounds) = (reading.graph, before, &layout.bounds);
    let zero = started.as_number() * 0.0;
    let centres: Vec<f32> = (0..bounds.cols()).map(|col| bounds.centre(col)).collect();
    let padding = graph
        .join(&[reading, if layout.starts_steady { previous_action } else { zero + graph.row(&centres) }]);
    let mut parts = vec![reading];
    for lag in 0..layout.history {
        let step = match lag {
            0 => graph.join(&[last.columns(0..layout.reading), previous_action]),
            _ => last.columns(layout.past(lag)),
        };
        parts.push(started.choose(step, padding));
    }
    let mut observation = graph.join(&parts);
    for (own, column) in (layout.stacked()..).zip(&layout.derived.0) {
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
