//! Columns whose future is known, as a tariff's or a schedule's is. Some of their later values join each reading.

use crate::goal::find_name;
use anyhow::{Context, Result};
use gelato_base::arrays::Matrix;
use gelato_base::error::hinted;
use gelato_logs::{Loaded, Logs, limits, listed};
use std::collections::BTreeMap;

/// 1, 2, 3, 4, 6, 8, 12, 16 and so on, and then `most`.
fn leads(most: usize) -> impl Iterator<Item = usize> {
    let rising =
        std::iter::successors(Some(1usize), |lead| Some(lead + (1 << lead.ilog2().saturating_sub(1))));
    rising.take_while(move |&lead| lead < most).chain([most])
}

/// Adds columns such as `price[t+4]`, up to the steps that `ahead` gives each name. Past an episode's end, its last
/// value stands in. For each new column, it gives the one that it looks ahead in.
pub fn add_known_futures(loaded: &mut Loaded, ahead: &BTreeMap<String, usize>) -> Result<Vec<usize>> {
    let mut added = Vec::new();
    for (name, &steps) in ahead {
        let names =
            &mut loaded.names.as_mut().context("`ahead` needs a table with named columns")?.observations;
        let col = find_name(names, name).with_context(|| {
            hinted(
                format!("`ahead` names `{name}`, which is no observation of numbers"),
                format!("the observations are {}", listed(names, 30)),
            )
        })?;
        for lead in leads(steps) {
            names.push(format!("{}[t+{lead}]", names[col]));
            added.push((col, lead));
        }
    }
    if !added.is_empty() {
        limits::check_size(loaded.logs.steps(), loaded.logs.observations.cols() + added.len())
            .context("`ahead` makes the data too large")?;
        loaded.logs = with_leads(&loaded.logs, &added);
    }
    Ok(added.into_iter().map(|(col, _)| col).collect())
}

fn with_leads(logs: &Logs, added: &[(usize, usize)]) -> Logs {
    let (mut observations, mut finals) = (Matrix::empty(logs.observations.cols() + added.len()), Vec::new());
    for rows in logs.episodes() {
        let last = logs.successor(rows.end - 1);
        let readings: Vec<&[f32]> = rows.clone().map(|row| logs.observations.row(row)).chain(last).collect();
        let widened = |at: usize| {
            let later = added.iter().map(|&(col, lead)| readings[(at + lead).min(readings.len() - 1)][col]);
            Vec::from_iter(readings[at].iter().copied().chain(later))
        };
        (0..rows.len()).for_each(|at| observations.push(&widened(at)));
        finals.extend(last.map(|_| (rows.end - 1, widened(rows.len()))));
    }
    let endings = (0..logs.steps()).map(|row| logs.ending(row)).collect();
    let mut widened = Logs::new(observations, logs.actions.clone(), logs.rewards.to_vec(), endings);
    finals.iter().for_each(|(row, next)| widened.set_successor(*row, next));
    widened
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_later_value_comes_from_the_same_episode() {
        assert_eq!(Vec::from_iter(leads(20)), [1, 2, 3, 4, 6, 8, 12, 16, 20]);
        let episode = |values: Vec<f32>| {
            Logs::episode(&Matrix::new(values, 1), Matrix::new(vec![0.0; 3], 1), vec![0.0; 3], false)
        };
        let logs = Logs::join(vec![episode(vec![1.0, 2.0, 3.0, 4.0]), episode(vec![5.0, 6.0, 7.0, 8.0])]);
        let widened = with_leads(&logs, &[(0, 2)]);
        assert_eq!(widened.observations.columns([1]).values(), [3.0, 4.0, 4.0, 7.0, 8.0, 8.0]);
        assert_eq!(widened.successor(2).unwrap(), [4.0, 4.0]);
    }
}
