//! The graph that keeps a test signal within the limits, and says when to break it off.

use super::controller::{PREVIOUS_ACTION, READING};
use super::exportable::{Input, Interface};
use super::formulas::step_formula;
use super::graphs::ACTION;
use super::layout;
use super::onnx::Graph;
use super::supervisor::ALARM;
use gelato_control::Dataset;
use gelato_control::goal::Controls;
use gelato_evidence::trial::Alarm;
use gelato_learn::policy::{Status, is_usable};
use gelato_logs::formula::Number;
use gelato_logs::{Bounds, Standardiser};

/// It gives the action that is nearest to the `wanted` one. Its alarm sounds where a limit is broken, or a reading lies
/// further from its logged range than that is wide.
pub fn signal_graph(data: &Dataset) -> Vec<u8> {
    let (graph, layout) = (&Graph::default(), data.layout());
    let limits = data.controls().unwrap_or_else(|| Controls::free(&data.about.actions));
    let interface = Interface { scale: Standardiser::identity(layout.width()), memory: 0, layout, limits };
    let (layout, actions) = (&interface.layout, interface.layout.bounds.cols());
    let [reading, position, wanted] =
        [(READING, layout.reading), (PREVIOUS_ACTION, actions), ("wanted", actions)]
            .map(|(name, cols)| graph.input(name, cols));
    let (past, never) = (reading.each_row(&vec![0.0; layout.width()]), reading.each_row(&[0.0]).is_nan());
    let observation = layout::observation(layout, reading, [past, position], never);
    let input = Input::new(&interface, observation);

    let logged = Bounds::of(&data.logs.observations);
    let moved = (0..layout.reading).filter(|col| !data.replayed().contains(col));
    let is_near = moved
        .map(|col| (reading.column(col) - logged.centre(col)).is_within((3.0 * logged.radius(col)).into()));
    let clauses = data.goal.limits.iter().flat_map(|limit| &limit.clauses).filter(|clause| !clause.built_in);
    let is_kept = clauses
        .map(|own| (step_formula(&own.condition, [observation, position, observation]) - 1.0).is_within(0.5));
    let is_safe = is_near.chain(is_kept).fold(!never, |all, own| all & own);
    let code = |code: u8| graph.row(&[code.into()]);
    let alarm = is_safe.choose(code(0), code(Alarm::OutOfRange as u8));
    let alarm = (input.can_act & is_usable(position).all()).choose(alarm, code(Status::BadReading as u8));
    graph.finish("signal", &[(input.nearest(wanted), ACTION, actions), (alarm, ALARM, 1)])
}
