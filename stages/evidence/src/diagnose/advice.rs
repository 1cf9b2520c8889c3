//! What would help: a test on the plant, a longer history, or more exogenous columns.

use super::excitation::{Excitation, STEP_SIZE, STEPS_WANTED, Variation};
use super::time_constant::time_constant;
use super::{Diagnosis, Plant};
use serde::Serialize;

/// An action that varies and shows no effect is stepped by this share of its range.
const LARGE_STEP: f64 = 0.25;
const FEWEST_STEPS: usize = 4;
/// The least and the most steps for which a test step is held after the dead time.
const HOLDS: [usize; 2] = [4, 200];
/// The hold where no time constant can be fitted.
const BLIND_HOLD: usize = 20;

/// What would make the logs more telling.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Advice {
    /// The tests to make on the plant.
    pub step_tests: Vec<StepTest>,
    /// The `history` to set, where it should be longer.
    pub history: Option<usize>,
    /// The whole of `columns.exogenous`, where more should be in it.
    pub exogenous: Option<Vec<String>>,
}

/// Steps to make in one action, at moments that the state does not decide.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct StepTest {
    /// Its name.
    pub action: String,
    /// In its units. `None` for a choice, and for an action whose range is not known.
    pub size: Option<f64>,
    /// How long to hold each: about the dead time and one time constant.
    pub hold_steps: usize,
    /// The same in seconds, where the length of a step is known.
    pub hold_seconds: Option<f64>,
    /// How many to make.
    pub times: usize,
}

impl Advice {
    pub(super) fn new(plant: &Plant, found: &Diagnosis, history: usize) -> Self {
        let name = |col: usize| &plant.observations[col].name;
        let is_exogenous = |col: &usize| {
            plant.exogenous.contains(col)
                || found.looks_exogenous.iter().any(|own| own.observation == *name(*col))
        };
        let (disturbances, moved): (Vec<usize>, Vec<usize>) =
            plant.series.observations.iter().copied().partition(is_exogenous);

        let mut time_constants: Vec<(&str, f64)> = moved
            .iter()
            .filter_map(|&col| Some((&name(col)[..], time_constant(&plant.series, col, &disturbances)?)))
            .collect();
        time_constants.sort_by(|a, b| a.1.total_cmp(&b.1));
        let step_tests =
            found.actions.iter().filter_map(|action| step_test(plant, found, action, &time_constants));

        let exogenous = (0..plant.observations.len()).filter(is_exogenous).map(|col| name(col).clone());
        Self {
            step_tests: step_tests.collect(),
            history: Some(history).filter(|&steps| steps > plant.history),
            exogenous: (!found.looks_exogenous.is_empty()).then(|| exogenous.collect()),
        }
    }
}

/// `None` for an action that needs no test. `time_constants` are those of the observations, from the fastest on.
fn step_test(
    plant: &Plant,
    found: &Diagnosis,
    excitation: &Excitation,
    time_constants: &[(&str, f64)],
) -> Option<StepTest> {
    let responses = || found.responses(&excitation.action);
    let (share, moves_made) = match excitation.variation {
        _ if excitation.tied_to.is_some() => (STEP_SIZE, 0.0),
        Variation::Enough if responses().next().is_some() || found.horizon == 0 => return None,
        Variation::Enough => (LARGE_STEP, 0.0),
        Variation::Scarce => (STEP_SIZE, excitation.moves),
        Variation::Constant | Variation::Determined => (STEP_SIZE, 0.0),
    };
    let [low, high] = plant.actions.iter().find(|own| own.name == excitation.action)?.bounds;

    // The median among the observations that respond. A fit to one that does not only finds its slow drift, so
    // with no response the fastest is taken.
    let responds = |(name, _): &&(&str, f64)| responses().any(|pair| pair.observation == *name);
    let responding: Vec<_> = time_constants.iter().filter(responds).collect();
    let chosen = responding.get(responding.len() / 2).copied().or(time_constants.first());
    let to_settle = chosen.map_or(BLIND_HOLD, |(_, steps)| (steps.ceil() as usize).clamp(HOLDS[0], HOLDS[1]));
    let hold_steps = responses().map(|pair| pair.steps).max().unwrap_or(0) + to_settle;
    Some(StepTest {
        action: excitation.action.clone(),
        size: (!excitation.discrete && low < high).then_some(share * f64::from(high - low)),
        hold_seconds: plant.seconds(hold_steps),
        times: ((STEPS_WANTED - moves_made).ceil() as usize).max(FEWEST_STEPS),
        hold_steps,
    })
}
