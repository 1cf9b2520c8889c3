//! Pairs of actions that the logs never open together, such as heating and cooling.
//!
//! Each alone may lie inside its logged range, while no model knows what the two do at once.

use gelato_base::arrays::Matrix;
use gelato_logs::Bounds;
use serde::{Deserialize, Serialize};

/// An action is open once it is this share of its logged range above its least value.
const OPEN: f32 = 0.05;
/// Two exclude each other if both are open on at most this share of the logged steps...
const NEVER: f64 = 0.001;
/// ...while independent ones would be open together this many times as often, and on at least this many steps.
const EXPECTED: f64 = 10.0;

/// Two such actions, which a policy opens together.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct UnseenPair {
    /// Their places among the actions.
    pub actions: [usize; 2],
    /// The share of the policy's steps on which it does.
    pub share: f64,
}

pub struct Exclusions {
    /// The value above which each action is open.
    thresholds: Vec<f32>,
    pairs: Vec<[usize; 2]>,
}

impl Exclusions {
    pub fn of(logged: &Matrix) -> Self {
        let Bounds { low, high } = Bounds::of(logged);
        let thresholds: Vec<f32> =
            low.iter().zip(high).map(|(low, high)| low + OPEN * (high - low)).collect();
        let count = |[a, b]: [usize; 2]| {
            logged.iter().filter(|own| own[a] > thresholds[a] && own[b] > thresholds[b]).count() as f64
        };
        let (steps, alone) =
            (logged.rows() as f64, (0..logged.cols()).map(|col| count([col; 2])).collect::<Vec<_>>());
        let excludes = |&[a, b]: &[usize; 2]| {
            // Two that are open this often must overlap, which spares counting for most data.
            alone[a] + alone[b] <= (1.0 + NEVER) * steps && {
                let together = count([a, b]);
                together <= NEVER * steps && alone[a] * alone[b] / steps >= EXPECTED * together.max(1.0)
            }
        };
        let pairs = (0..logged.cols()).flat_map(|a| (0..a).map(move |b| [b, a])).filter(excludes).collect();
        Self { thresholds, pairs }
    }

    /// A count for each pair, to begin with.
    pub fn tally(&self) -> Vec<u32> {
        vec![0; self.pairs.len()]
    }

    pub fn count(&self, action: &[f32], tally: &mut [u32]) {
        for (pair, count) in self.pairs.iter().zip(tally) {
            *count += u32::from(pair.iter().all(|&col| action[col] > self.thresholds[col]));
        }
    }

    /// The pair that was opened together most often in some steps, if any was.
    pub fn worst(&self, tally: &[u32], steps: u32) -> Option<UnseenPair> {
        let (&actions, &count) = self.pairs.iter().zip(tally).max_by_key(|(_, count)| **count)?;
        (count > 0).then(|| UnseenPair { actions, share: f64::from(count) / f64::from(steps) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use gelato_base::sampling::Seed;

    #[test]
    fn heating_and_cooling_exclude_each_other_and_a_rare_or_a_free_action_excludes_nothing() {
        let noise = Seed::new(0).stream("actions", 0).normals(2000, 3);
        let action = |x: &[f32]| [x[1], x[0].max(0.0), f32::from(x[2] > 3.0), (-x[0]).max(0.0)];
        let exclusions = Exclusions::of(&Matrix::from_rows(4, noise.iter().map(action)));
        assert_eq!(exclusions.pairs, [[1, 3]]);
        let mut tally = exclusions.tally();
        exclusions.count(&[1.0, 1.0, 1.0, 0.01], &mut tally);
        assert_eq!(exclusions.worst(&tally, 1), None);
        exclusions.count(&[0.0, 1.0, 0.0, 1.0], &mut tally);
        assert_eq!(exclusions.worst(&tally, 2), Some(UnseenPair { actions: [1, 3], share: 0.5 }));
    }
}
