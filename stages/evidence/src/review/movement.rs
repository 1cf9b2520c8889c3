//! How much each actuator moves: under the logged controller, and in the policies' imagined episodes.

use super::Conduct;
use super::columns::Columns;
use gelato_base::arrays::stats;
use serde::Serialize;

/// An amount has moved once it changes by more than this share of its span.
const DEADBAND: f32 = 0.005;

#[derive(Clone, Debug, Serialize)]
pub struct Movement {
    pub action: String,
    pub is_discrete: bool,
    /// Each is `None` where no episode has two steps.
    pub logged: Option<Travel>,
    pub policies: Vec<Option<Travel>>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Travel {
    /// The mean and the largest size of a step's change.
    pub mean_move: f64,
    pub largest_move: f32,
    /// The shares of the steps on which it moves, and on which it moves the other way than it last did.
    pub moved_share: f64,
    pub reversed_share: f64,
    /// The least and the greatest position.
    pub range: [f32; 2],
}

impl Travel {
    /// That over some unbroken series of positions.
    pub(super) fn new(series: &[Vec<f32>], deadband: f32) -> Option<Self> {
        let (mut sizes, mut reversals) = (Vec::new(), 0);
        for positions in series {
            let moves: Vec<f32> = positions.windows(2).map(|pair| pair[1] - pair[0]).collect();
            let rises: Vec<bool> =
                moves.iter().filter(|own| own.abs() > deadband).map(|&own| own > 0.0).collect();
            reversals += rises.windows(2).filter(|pair| pair[0] != pair[1]).count();
            sizes.extend(moves.into_iter().map(f32::abs));
        }
        Some(Self {
            largest_move: sizes.iter().copied().reduce(f32::max)?,
            mean_move: stats::mean(sizes.iter().copied()),
            moved_share: stats::mean(sizes.iter().map(|&size| size > deadband)),
            reversed_share: reversals as f64 / sizes.len() as f64,
            range: [f32::min, f32::max].map(|pick| series.iter().flatten().copied().fold(f32::NAN, pick)),
        })
    }
}

impl Movement {
    pub(super) fn all(columns: &Columns, conducts: &[Conduct]) -> Vec<Self> {
        let (data, logs) = (columns.data, &columns.data.logs);
        let rows = data.rows(|row| data.is_baseline(row));
        let of_action = |(action, name): (usize, &String)| {
            let is_discrete = columns.actuators[action].is_discrete();
            let deadband = if is_discrete { 0.0 } else { DEADBAND * columns.span(action) };
            let runs = rows.chunk_by(|&row, &next| next == row + 1 && logs.continues(row as usize));
            let logged: Vec<Vec<f32>> = runs
                .map(|run| run.iter().map(|&row| logs.actions.row(row as usize)[action]).collect())
                .collect();
            let travel = |series: &[Vec<f32>]| {
                let travel = Travel::new(series, deadband)?;
                let shown = |end: f32| if is_discrete { end } else { columns.rounded(action, end) };
                Some(Travel { range: travel.range.map(shown), ..travel })
            };
            let imagined = |conduct: &Conduct| {
                let episodes = conduct
                    .episodes
                    .iter()
                    .map(|steps| steps.actions.iter().map(|own| own[action]).collect());
                travel(&episodes.collect::<Vec<_>>())
            };
            Self {
                action: name.clone(),
                is_discrete,
                logged: travel(&logged),
                policies: conducts.iter().map(imagined).collect(),
            }
        };
        columns.actions.iter().enumerate().map(of_action).collect()
    }

    /// How many times as far as the logs a policy moves an amount, or how many times as often it switches a choice.
    /// It is infinite where only the policy moves it.
    pub fn ratio(&self, policy: usize) -> Option<f64> {
        let size = |travel: &Travel| if self.is_discrete { travel.moved_share } else { travel.mean_move };
        Some(size(self.policies[policy].as_ref()?) / size(self.logged.as_ref()?))
            .filter(|ratio| !ratio.is_nan())
    }
}
