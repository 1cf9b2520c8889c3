//! The policies' episodes in the judge, beside the logged stretches whose starts and disturbances they share.

use super::Conduct;
use super::columns::Columns;
use crate::judge::{Trial, Trials};
use gelato_base::arrays::stats;
use gelato_control::goal::{Formula, Limit, Place, Step};
use gelato_control::goal::{main_targets, observation};
use gelato_control::{Dataset, Steps};
use serde::Serialize;

#[derive(Clone, Debug, Serialize)]
pub struct Episode {
    /// The place among the policies of the one for which it is typical, or the worst.
    pub picked_for: usize,
    /// Where its logged stretch starts in the dataset.
    pub first_step: usize,
    /// Its full length, and how far each policy got before the episode ended or the judge stopped it.
    pub steps: usize,
    pub policy_steps: Vec<usize>,
    /// For each logged step, whether its action was a manual move.
    pub manual: Vec<bool>,
    pub traces: Vec<Trace>,
}

gelato_base::choice! {
    pub enum TraceKind {
        /// The side of a limit that is not a number.
        Limit = "limit",
        /// How far past a limit each step lies, where neither side is a number.
        Excess = "excess",
        /// A column that the reward reads, or that has a target.
        Rewarded = "rewarded",
        Action = "action",
        Observation = "observation",
        Replayed = "replayed",
    }
}

/// One quantity, on each step.
#[derive(Clone, Debug, Serialize)]
pub struct Trace {
    /// A column's name, or a limit as it was written.
    pub name: String,
    pub kind: TraceKind,
    /// The values that a limit sets.
    pub bounds: Vec<f64>,
    /// The column's setpoint on each logged step, if it has one.
    pub target: Vec<f32>,
    pub logged: Vec<f32>,
    pub policies: Vec<Vec<f32>>,
}

struct Quantity {
    name: String,
    kind: TraceKind,
    formula: Formula,
    bounds: Vec<f64>,
    target: Option<Formula>,
}

impl Episode {
    /// The median and the last of one policy's episodes, as [`badness`] ranks them.
    pub(super) fn typical_and_worst(
        columns: &Columns,
        trials: &Trials,
        conducts: &[Conduct],
        picker: usize,
    ) -> Vec<Self> {
        let own = trials.each.iter().zip(&conducts[picker].episodes);
        let mut ranked: Vec<_> =
            own.map(|(trial, steps)| badness(columns.data, trial, steps)).enumerate().collect();
        ranked.sort_by(|(_, a), (_, b)| a.partial_cmp(b).expect("a badness is a number"));
        let mut ranked: Vec<usize> = ranked.into_iter().map(|(number, _)| number).collect();
        // A stretch that a gap in the logs cut short shows little.
        let usual = stats::mean(trials.each.iter().map(|trial| trial.steps as f64));
        let worst = ranked[ranked.len() - 1];
        ranked.retain(|&number| trials.each[number].steps as f64 >= 0.5 * usual);
        let quantities = quantities(columns);
        let episode = |number: usize| {
            let trial = &trials.each[number];
            let logged = |formula: &Formula| {
                trial.rows.clone().map(|row| formula.on(columns.data.logs.step(row)) as f32).collect()
            };
            let played = || conducts.iter().map(|conduct| &conduct.episodes[number]);
            let trace = |quantity: &Quantity| Trace {
                name: quantity.name.clone(),
                kind: quantity.kind,
                bounds: quantity.bounds.clone(),
                target: quantity.target.as_ref().map_or_else(Vec::new, logged),
                logged: logged(&quantity.formula),
                policies: played()
                    .map(|steps| steps.iter().map(|step| quantity.formula.on(step) as f32).collect())
                    .collect(),
            };
            Self {
                picked_for: picker,
                first_step: trial.rows.start,
                steps: trial.steps,
                policy_steps: played().map(|steps| steps.now.rows()).collect(),
                manual: trial.rows.clone().map(|row| !columns.data.is_baseline(row)).collect(),
                traces: quantities.iter().map(trace).collect(),
            }
        };
        vec![episode(ranked[ranked.len() / 2]), episode(worst)]
    }
}

/// The steps that break a limit which is not built in, then the share of the episode that was not played, and then
/// how far the mean reward falls short of the logged one.
fn badness(data: &Dataset, trial: &Trial, steps: &Steps) -> [f64; 3] {
    let trained_for = || data.goal.limits.iter().filter(|limit| !limit.is_built_in());
    let breaks = |step: &Step| trained_for().any(|limit| limit.is_broken(*step));
    let shortfall = data.goal.reward.as_ref().map(|reward| {
        trial.logged_return / trial.rows.len() as f64 - stats::mean(steps.iter().map(|step| reward.on(step)))
    });
    let unplayed = 1.0 - steps.now.rows() as f64 / trial.steps as f64;
    [steps.iter().filter(breaks).count() as f64, unplayed, shortfall.filter(|x| !x.is_nan()).unwrap_or(0.0)]
}

/// The limits, the columns that the goal is about, the actions, and then the other columns.
fn quantities(columns: &Columns) -> Vec<Quantity> {
    let (goal, targets) = (&columns.data.goal, main_targets(columns.data));
    let rewarded: Vec<usize> =
        goal.reward.iter().flat_map(Formula::mentions).filter_map(observation).collect();
    let column = |name: &String, kind, place, target| Quantity {
        name: name.clone(),
        kind,
        formula: Formula::Column(place),
        bounds: Vec::new(),
        target,
    };
    let reading = |col: usize| {
        let target = targets.iter().find(|target| target.column == col).map(|target| target.value.clone());
        let kind = if columns.replayed.contains(&col) {
            TraceKind::Replayed
        } else if target.is_some() || rewarded.contains(&col) {
            TraceKind::Rewarded
        } else {
            TraceKind::Observation
        };
        column(&columns.observations[col], kind, Place::Observation(col), target)
    };
    let readings = columns.predicted.iter().chain(&columns.replayed).map(|&col| reading(col));
    let (first, last): (Vec<_>, Vec<_>) = readings.partition(|own| own.kind == TraceKind::Rewarded);
    let actions = columns
        .actions
        .iter()
        .enumerate()
        .map(|(col, name)| column(name, TraceKind::Action, Place::Action(col), None));
    goal.limits.iter().flat_map(limited).chain(first).chain(actions).chain(last).collect()
}

/// What a limit bounds. The two halves of `a <= x <= b` are one quantity.
fn limited(limit: &Limit) -> Vec<Quantity> {
    let mut quantities: Vec<Quantity> = Vec::new();
    for clause in &limit.clauses {
        let sides = match &clause.condition {
            Formula::Call(operator, sides) if operator.compares() => [(0, 1), (1, 0)]
                .into_iter()
                .find_map(|(own, other)| Some((&sides[own], sides[other].constant()?))),
            _ => None,
        };
        let kind = if sides.is_some() { TraceKind::Limit } else { TraceKind::Excess };
        let (formula, bound) = sides.unwrap_or((&clause.excess, 0.0));
        match quantities.iter_mut().find(|known| known.formula == *formula) {
            Some(known) => known.bounds.push(bound),
            None => quantities.push(Quantity {
                name: limit.text.clone(),
                kind,
                formula: formula.clone(),
                bounds: vec![bound],
                target: None,
            }),
        }
    }
    quantities
}
