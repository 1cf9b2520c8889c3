//! Which observations look exogenous: those whose future the actions and the other columns do not help to
//! predict, and those that are named as a setpoint or the weather is.

use crate::ridge::{self, Dense, Regression, ones, side_by_side, standardised};
use crate::series::{ROWS_PER_COLUMN, Series};
use gelato_logs::{Logs, Step};
use serde::Serialize;

/// On fewer steps than this, a real effect could well go unseen.
const FEWEST_ROWS: usize = 200;
/// A column is predicted this many steps ahead too, since a slow response hardly shows in one.
const AHEAD: usize = 4;
/// The other columns do not help if they remove less than this share of the error's variance.
const NO_HELP: f64 = 0.03;
/// Unless they do so by this many standard errors.
const SURE: f64 = 5.0;
/// A column holds if it stays as it is on this share of the steps.
const HOLDS: f64 = 0.9;
/// A column that holds and moves one notch at a time among more values than this is a coarse sensor.
const FEW_VALUES: f64 = 4.0;
/// An action follows a column if that leaves less than this share of its variance, and copies it at the second.
const FOLLOWS: f64 = 0.05;
const COPIES: f64 = 0.001;

const SETPOINT_WORDS: [&str; 4] = ["setpoint", "sp", "spt", "stpt"];
const WEATHER_WORDS: [&str; 5] = ["oat", "outdoor", "outside", "ambient", "weather"];
/// The words that make a name something else, as in `Outdoor damper` and `setpoint_error`.
const EQUIPMENT_WORDS: [&str; 5] = ["damper", "valve", "fan", "flow", "coil"];
const ERROR_WORDS: [&str; 3] = ["error", "err", "deviation"];

/// What makes an observation look exogenous.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Sign {
    /// It holds a value and then jumps, as a setpoint does.
    HoldsAndJumps,
    /// It goes its own way, as the weather does.
    Unaffected,
    /// Its name is that of a setpoint or of the weather.
    Name,
}

/// An observation that no action seems to move.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Exogenous {
    /// Its name.
    pub observation: String,
    /// Why it seems so.
    pub sign: Sign,
}

impl Exogenous {
    /// The reason, as a clause that begins with its name.
    pub fn reason(&self) -> String {
        let reason = match self.sign {
            Sign::HoldsAndJumps => "holds and jumps, as a setpoint does",
            Sign::Unaffected => "is predicted no better with the actions and the other columns than without",
            Sign::Name => "is named as a setpoint or the weather is",
        };
        format!("`{}` {reason}", self.observation)
    }
}

/// Examines logs that have no history stacked onto them. `names` are those of their observations.
pub fn find_exogenous(logs: &Logs, names: &[String]) -> Vec<Exogenous> {
    let series = Series::new(logs, names.len());
    among(&series, &series.observations, names)
}

/// The columns of a reading, beside the `declared` ones, that no step changes or that hold and jump as a setpoint does.
pub fn held(logs: &Logs, reading_dim: usize, declared: &[usize]) -> Vec<usize> {
    let mut changes = vec![0; reading_dim];
    for Step { now, next, .. } in (0..logs.steps()).map(|row| logs.step(row)) {
        changes.iter_mut().enumerate().for_each(|(col, count)| *count += usize::from(now[col] != next[col]));
    }
    let mostly_holds = |col: &usize| changes[*col] as f64 <= (1.0 - HOLDS) * logs.steps() as f64;
    let (mut held, mut jumping): (Vec<usize>, Vec<usize>) = (0..reading_dim)
        .filter(|col| !declared.contains(col))
        .filter(mostly_holds)
        .partition(|&col| changes[col] == 0);
    if !jumping.is_empty() && held.len() + jumping.len() + declared.len() < reading_dim {
        let series = Series::new(logs, reading_dim);
        jumping.retain(|col| series.observations.contains(col));
        let signs = jumping.iter().zip(signs(&series, &jumping).unwrap_or_default());
        held.extend(signs.filter(|(_, sign)| *sign == Some(Sign::HoldsAndJumps)).map(|(&col, _)| col));
    }
    held
}

/// Those of `candidates` that look exogenous. They are never all, since the actions must move something.
pub fn among(series: &Series, candidates: &[usize], names: &[String]) -> Vec<Exogenous> {
    let found = |signs: &[Option<Sign>]| {
        let own = |(&col, sign): (&usize, &Option<Sign>)| {
            let sign = sign.or(is_named_so(&names[col]).then_some(Sign::Name))?;
            Some(Exogenous { observation: names[col].clone(), sign })
        };
        let found: Vec<Exogenous> = candidates.iter().zip(signs).filter_map(own).collect();
        (found.len() < candidates.len()).then_some(found)
    };
    // Where the logs show no effect of anything, only the names tell.
    let by_behaviour = signs(series, candidates).and_then(|signs| found(&signs));
    by_behaviour.or_else(|| found(&vec![None; candidates.len()])).unwrap_or_default()
}

fn is_named_so(name: &str) -> bool {
    let lowered = name.to_lowercase().replace("set point", "setpoint").replace("set_point", "setpoint");
    let words: Vec<&str> = lowered.split(|c: char| !c.is_alphabetic()).collect();
    let has_one_of = |list: &[&str]| words.iter().any(|word| list.contains(word));
    let is_weather = has_one_of(&WEATHER_WORDS) && !has_one_of(&EQUIPMENT_WORDS);
    (has_one_of(&SETPOINT_WORDS) || is_weather) && !has_one_of(&ERROR_WORDS)
}

/// What each candidate's own behaviour says. `None` where the logs are too short to tell.
fn signs(series: &Series, candidates: &[usize]) -> Option<Vec<Option<Sign>>> {
    let lags = series.lags(0);
    let rows = series.rows(lags, AHEAD);
    if rows.len() < FEWEST_ROWS.max(ROWS_PER_COLUMN * (lags + 1) * series.width()) {
        return None;
    }
    let steps: Vec<Dense> = (0..=lags).map(|lag| series.step_at(&rows, lag)).collect();
    let features = ridge::random_features(&steps[0]);
    let x = side_by_side([&ones(rows.len())].into_iter().chain(&steps).chain([&features]));
    let [next, ahead] = [1, AHEAD].map(|steps| series.changes(&rows, steps, candidates));
    let outcomes = standardised(side_by_side([&next, &ahead, &series.actions_at(&rows, 0)]));
    let regression = Regression::new(&x, &outcomes);
    let with_all = regression.errors(&Vec::from_iter(0..x.ncols()));

    let examine = |(outcome, col): (usize, &usize)| {
        let place = series.observations.binary_search(col).expect("a candidate is examined");
        let own = (0..=lags).map(|lag| 1 + lag * series.width() + place);
        let alone = regression.errors(&[0].into_iter().chain(own).collect::<Vec<_>>());
        let is_better = |outcome: usize| with_all.mean(outcome) < (1.0 - NO_HELP) * alone.mean(outcome);
        let is_helped = |outcome: usize| {
            let (is_better, significance) = (is_better(outcome), with_all.significance(&alone, outcome));
            significance > if is_better { 0.0 } else { SURE }
        };
        // An action that merely follows the column adds nothing to it, whatever its effect. It may be its copy.
        let leaves_less =
            |share| (2 * candidates.len()..outcomes.ncols()).any(|action| alone.mean(action) < share);
        let holds =
            holds_and_jumps(next.column(outcome).as_slice(), &series.observations_at(&rows, 0, &[*col]));
        if leaves_less(if holds { COPIES } else { FOLLOWS }) {
            None
        } else if holds {
            (!is_better(outcome)).then_some(Sign::HoldsAndJumps)
        } else {
            let goes_its_own_way = !is_helped(outcome) && !is_helped(candidates.len() + outcome);
            goes_its_own_way.then_some(Sign::Unaffected)
        }
    };
    Some(candidates.iter().enumerate().map(examine).collect())
}

fn holds_and_jumps(changes: &[f64], values: &Dense) -> bool {
    let mut jumps: Vec<f64> = changes.iter().map(|change| change.abs()).filter(|&size| size > 0.0).collect();
    jumps.sort_unstable_by(f64::total_cmp);
    let creeps = jumps.first().is_some_and(|&notch| {
        jumps[jumps.len() / 2] < 1.5 * notch && values.max() - values.min() > FEW_VALUES * notch
    });
    jumps.len() as f64 <= (1.0 - HOLDS) * changes.len() as f64 && !creeps
}
