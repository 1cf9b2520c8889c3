//! Pairs of actions that a policy combines as the logs never do, such as heating and cooling at once.
//!
//! Each action alone can lie inside its logged range, so the judge's envelope does not see these.

use super::Conduct;
use super::columns::Columns;
use gelato_base::arrays::Matrix;
use serde::Serialize;
use std::collections::BTreeMap;

/// An amount is tested for lying above, and below, each of these shares of its span.
const THRESHOLDS: [f32; 5] = [0.05, 0.25, 0.5, 0.75, 0.95];
/// A combination is unseen if it holds on at most this share of the logged steps...
const NEVER: f64 = 0.001;
/// ...while two independent actions would make it this many times as common, and on at least this many steps.
const EXPECTED: f64 = 10.0;
/// It is reported if a policy takes it on this share of its steps.
const OFTEN: f64 = 0.01;
/// The cells along each side of a pair's histogram.
const CELLS: f32 = 40.0;

gelato_base::choice! {
    pub enum Relation { Above = "above", Below = "below", At = "at" }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Condition {
    pub action: String,
    pub relation: Relation,
    pub value: f32,
    /// The least and the greatest that the action may be.
    pub bounds: [f32; 2],
}

/// Two conditions that the logs often meet, but not together.
#[derive(Clone, Debug, Serialize)]
pub struct Combination {
    pub conditions: [Condition; 2],
    /// The logged steps that meet both, and all logged steps. Manual moves count too.
    pub logged_count: usize,
    pub logged_steps: usize,
    /// For each policy, the share of logged steps on which it would have met both.
    pub shares_on_logs: Vec<f64>,
    /// For each policy, the share of its imagined steps that do.
    pub shares_imagined: Vec<f64>,
    /// The place among the policies of the one that meets them most.
    pub policy: usize,
    /// Where the two actions lie in the logs, and under that policy, on logged and imagined steps together.
    pub logged_cells: Vec<Cell>,
    pub policy_cells: Vec<Cell>,
}

/// A cell of a histogram over two actions.
#[derive(Clone, Debug, Serialize)]
pub struct Cell {
    pub centre: [f32; 2],
    pub share: f64,
}

/// The steps that meet a condition, as one bit each.
struct Met(Vec<u64>);

impl Met {
    fn new(condition: &Condition, action: usize, actions: &Matrix) -> Self {
        let mut bits = vec![0; actions.rows().div_ceil(64)];
        for (row, own) in actions.iter().enumerate() {
            let holds = match condition.relation {
                Relation::Above => own[action] > condition.value,
                Relation::Below => own[action] < condition.value,
                Relation::At => own[action] == condition.value,
            };
            bits[row / 64] |= u64::from(holds) << (row % 64);
        }
        Self(bits)
    }

    fn count_with(&self, other: &Self) -> usize {
        self.0.iter().zip(&other.0).map(|(a, b)| (a & b).count_ones() as usize).sum()
    }
}

/// A condition, and where it is met.
struct Tested {
    condition: Condition,
    logged: Met,
    logged_count: usize,
    /// In each set of the policies' actions.
    policies: Vec<Met>,
}

fn conditions(columns: &Columns, action: usize) -> Vec<Condition> {
    let bounds = [columns.action_bounds.low[action], columns.action_bounds.high[action]];
    let condition =
        |relation, value| Condition { action: columns.actions[action].clone(), relation, value, bounds };
    if columns.actuators[action].is_discrete() {
        return columns.actuators[action]
            .levels
            .iter()
            .map(|&level| condition(Relation::At, level))
            .collect();
    }
    let values = THRESHOLDS.map(|share| columns.rounded(action, bounds[0] + share * columns.span(action)));
    // The widest of each kind comes first, and so wins a tie.
    let above = values.into_iter().map(|value| condition(Relation::Above, value));
    above.chain(values.into_iter().rev().map(|value| condition(Relation::Below, value))).collect()
}

impl Combination {
    /// For each pair of actions, the unseen combination that any policy takes most often.
    pub(super) fn unseen(columns: &Columns, conducts: &[Conduct]) -> Vec<Self> {
        let (logged, count) = (&columns.data.logs.actions, columns.actions.len());
        let imagined = |conduct: &Conduct| {
            Matrix::from_rows(count, conduct.episodes.iter().map(|steps| steps.actions.values()))
        };
        // Each policy's actions on logged steps, and then each one's in the judge.
        let sets: Vec<Matrix> =
            conducts.iter().map(|own| own.on_logs.clone()).chain(conducts.iter().map(imagined)).collect();
        let test = |action: usize, condition: Condition| {
            let met = Met::new(&condition, action, logged);
            let policies = sets.iter().map(|set| Met::new(&condition, action, set)).collect();
            Tested { logged_count: met.count_with(&met), logged: met, policies, condition }
        };
        let tested: Vec<Vec<Tested>> = (0..count)
            .map(|action| conditions(columns, action).into_iter().map(|own| test(action, own)).collect())
            .collect();

        let mut found = Vec::new();
        for pair in (0..count).flat_map(|a| (a + 1..count).map(move |b| [a, b])) {
            let all = tested[pair[0]].iter().flat_map(|a| tested[pair[1]].iter().map(move |b| (a, b)));
            let unseen = all.filter_map(|(a, b)| Self::if_unseen([a, b], logged.rows(), &sets));
            let most = unseen.reduce(|best, next| if next.share() > best.share() { next } else { best });
            if let Some(mut most) = most.filter(|most| most.share() >= OFTEN) {
                most.logged_cells = cells(columns, pair, &[logged]);
                most.policy_cells =
                    cells(columns, pair, &[&sets[most.policy], &sets[conducts.len() + most.policy]]);
                found.push(most);
            }
        }
        found.sort_by(|a, b| b.share().total_cmp(&a.share()));
        found
    }

    /// It has no cells yet.
    fn if_unseen([a, b]: [&Tested; 2], logged_steps: usize, sets: &[Matrix]) -> Option<Self> {
        let logged_count = a.logged.count_with(&b.logged);
        let expected = a.logged_count as f64 * b.logged_count as f64 / logged_steps as f64;
        if logged_count as f64 > NEVER * logged_steps as f64
            || expected < EXPECTED * logged_count.max(1) as f64
        {
            return None;
        }
        let share =
            |set: usize| a.policies[set].count_with(&b.policies[set]) as f64 / sets[set].rows().max(1) as f64;
        let policies = sets.len() / 2;
        let most = (0..sets.len()).max_by(|&a, &b| share(a).total_cmp(&share(b)))?;
        Some(Self {
            conditions: [a.condition.clone(), b.condition.clone()],
            logged_count,
            logged_steps,
            shares_on_logs: (0..policies).map(share).collect(),
            shares_imagined: (policies..sets.len()).map(share).collect(),
            policy: most % policies,
            logged_cells: Vec::new(),
            policy_cells: Vec::new(),
        })
    }

    fn share(&self) -> f64 {
        self.shares_on_logs[self.policy].max(self.shares_imagined[self.policy])
    }

    /// Whether a policy takes it often enough to be reported.
    pub fn is_taken_by(&self, policy: usize) -> bool {
        self.shares_on_logs[policy].max(self.shares_imagined[policy]) >= OFTEN
    }
}

fn cells(columns: &Columns, pair: [usize; 2], sets: &[&Matrix]) -> Vec<Cell> {
    let low = |action: usize| columns.action_bounds.low[action];
    let width = |action: usize| columns.span(action) / CELLS;
    let mut counts: BTreeMap<[i32; 2], usize> = BTreeMap::new();
    for own in sets.iter().flat_map(|set| set.iter()) {
        *counts
            .entry(pair.map(|action| ((own[action] - low(action)) / width(action)).round() as i32))
            .or_default() += 1;
    }
    let total: usize = counts.values().sum();
    let cell = |(place, count): ([i32; 2], usize)| Cell {
        centre: [0, 1].map(|side| low(pair[side]) + place[side] as f32 * width(pair[side])),
        share: count as f64 / total as f64,
    };
    counts.into_iter().map(cell).collect()
}
