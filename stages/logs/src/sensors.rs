//! Values that are probably no readings: markers such as −9999, and sensors that have frozen.

use crate::{ColumnNames, Logs};
use gelato_base::arrays::Matrix;

/// What 16-bit registers hold when they hold nothing.
const REGISTER_LIMITS: [f32; 3] = [32_767.0, 32_768.0, 65_535.0];
/// Any other value is a marker only if it lies this many times the range of the rest away from them.
const FAR: f32 = 20.0;
/// A value on more than this share of the steps is a state, such as being off.
const COMMON: f64 = 0.2;
/// Fewer steps than this show nothing.
const FEWEST: usize = 30;
/// The most columns that are warned of, for each fault.
const NAMED: usize = 5;

/// What one pass over a column finds.
#[derive(Clone)]
struct Profile {
    /// For the low side and the high: the extreme, its steps, and the nearest other value. The low side's are negated.
    edges: [(f32, usize, f32); 2],
    changes: usize,
    /// The steps since the last change.
    run: usize,
    /// The longest such run, and its last step.
    longest: (usize, usize),
}

fn profiles(values: &Matrix) -> Vec<Profile> {
    let edges = [(f32::NEG_INFINITY, 0, f32::NEG_INFINITY); 2];
    let mut all = vec![Profile { edges, changes: 0, run: 0, longest: (0, 0) }; values.cols()];
    for (step, row) in values.iter().enumerate() {
        let before = values.row(step.saturating_sub(1));
        for ((profile, &value), &before) in all.iter_mut().zip(row).zip(before) {
            for (edge, value) in profile.edges.iter_mut().zip([-value, value]) {
                if value > edge.0 {
                    *edge = (value, 1, edge.0);
                } else if value == edge.0 {
                    edge.1 += 1;
                } else if value > edge.2 {
                    edge.2 = value;
                }
            }
            profile.changes += usize::from(value != before);
            profile.run = if value == before { profile.run + 1 } else { 1 };
            profile.longest = profile.longest.max((profile.run, step));
        }
    }
    all
}

fn is_familiar(value: f32) -> bool {
    let digits = value.abs().to_string().replace('.', "");
    REGISTER_LIMITS.contains(&value.abs())
        || (value.abs() > 90.0 && digits.bytes().all(|digit| digit == b'9'))
}

/// A number that loggers write for no reading, if one lies far from the rest of these.
pub(super) fn familiar_marker(values: &[f64]) -> Option<f32> {
    let column = Matrix::new(values.iter().map(|&value| value as f32).collect::<Vec<_>>(), 1);
    let (marker, _) = profiles(&column)[0].marker(values.len())?;
    (values.len() >= FEWEST && is_familiar(marker)).then_some(marker)
}

impl Profile {
    /// An extreme that lies far from all the other values, and how often it is there.
    fn marker(&self, steps: usize) -> Option<(f32, usize)> {
        [0, 1].into_iter().find_map(|side| {
            let ((extreme, count, nearest), (other, _, other_nearest)) =
                (self.edges[side], self.edges[1 - side]);
            let range = nearest + if is_familiar(other) { other_nearest } else { other };
            let is_far = match is_familiar(extreme) {
                true => extreme - nearest > range,
                false => extreme - nearest > FAR * range && (count as f64) < COMMON * steps as f64,
            };
            (is_far && range > 0.0).then_some(([-extreme, extreme][side], count))
        })
    }

    /// The first step and the length of a long stay at one value, in a column that otherwise changes on most
    /// steps. At an extreme it has only saturated.
    fn freeze(&self, steps: usize, value_at: impl Fn(usize) -> f32) -> Option<(usize, usize)> {
        let (length, last) = self.longest;
        let is_saturated = -value_at(last) == self.edges[0].0 || value_at(last) == self.edges[1].0;
        let is_lively = 2 * self.changes > (steps - length).max(FEWEST);
        (length >= FEWEST && is_lively && !is_saturated).then(|| (last + 1 - length, length))
    }
}

/// Warnings, each of which names its column.
pub fn warnings(logs: &Logs, names: &ColumnNames, is_table: bool) -> Vec<String> {
    let steps = logs.steps();
    if steps < FEWEST {
        return Vec::new();
    }
    let observed = profiles(&logs.observations);
    let all = observed
        .iter()
        .cloned()
        .chain(profiles(&logs.actions))
        .zip(names.observations.iter().chain(&names.actions));
    let markers = all.filter_map(|(profile, name)| {
        let (value, count) = profile.marker(steps)?;
        let cure = if is_table { format!("set `blanks = [{value}]`") } else { "take those steps out".to_owned() };
        Some(format!(
            "warning: `{name}` is {value} on {count} steps, far from all its other values; if that stands for no reading, \
             {cure}"
        ))
    });
    let freezes = observed.iter().zip(&names.observations).enumerate().filter_map(|(col, (profile, name))| {
        let value_at = |step: usize| logs.observations.row(step)[col];
        let (first, length) = profile.freeze(steps, value_at)?;
        Some(format!(
            "warning: `{name}` stays at {} for {length} steps from step {first}, and otherwise changes on most steps; \
             its sensor may have frozen",
            value_at(first)
        ))
    });
    [markers.collect(), freezes.collect()].into_iter().flat_map(shortened).collect()
}

fn shortened(mut warnings: Vec<String>) -> Vec<String> {
    let more = warnings.len().saturating_sub(NAMED);
    warnings.truncate(NAMED);
    warnings.extend((more > 0).then(|| format!("warning: the same holds of {more} more columns")));
    warnings
}
