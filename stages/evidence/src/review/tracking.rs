//! How far each column stays from its target, in the logs and in the policies' imagined episodes.

use super::Conduct;
use super::columns::Columns;
use crate::judge::Trial;
use gelato_base::arrays::stats;
use gelato_control::goal::{Target, main_targets};
use serde::Serialize;

/// Mean distances over the same stretches, without the times of manual moves and of the recovery from them.
#[derive(Clone, Debug, Serialize)]
pub struct Tracking {
    pub column: String,
    /// A setpoint's name, or a number.
    pub target: String,
    /// Each is `None` where no step counts.
    pub logged: Option<f64>,
    pub policies: Vec<Option<f64>>,
}

impl Tracking {
    pub(super) fn all(columns: &Columns, trials: &[Trial], conducts: &[Conduct]) -> Vec<Self> {
        let data = columns.data;
        let of_target = |target: &Target| {
            let mean_gap = |steps: &mut dyn Iterator<Item = (usize, &[f32])>| {
                let counted = steps.filter(|&(row, _)| data.is_settled(row));
                let gaps =
                    counted.map(|(_, now)| (f64::from(now[target.column]) - target.value.at(now)).abs());
                Some(stats::mean(gaps)).filter(|mean| !mean.is_nan())
            };
            let rows = trials.iter().flat_map(|trial| trial.rows.clone());
            let imagined = |conduct: &Conduct| {
                let episodes = trials.iter().zip(&conduct.episodes);
                mean_gap(&mut episodes.flat_map(|(trial, steps)| trial.rows.clone().zip(steps.now.iter())))
            };
            Self {
                column: columns.observations[target.column].clone(),
                target: match target.setpoint {
                    Some(col) => columns.observations[col].clone(),
                    None => target.value.at(&[]).to_string(),
                },
                logged: mean_gap(&mut rows.map(|row| (row, data.logs.observations.row(row)))),
                policies: conducts.iter().map(imagined).collect(),
            }
        };
        main_targets(columns.data).iter().map(of_target).collect()
    }
}
