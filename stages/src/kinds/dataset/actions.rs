//! Settling which actions are amounts and which are choices, and their bounds.

use super::settings::{Discrete, Settings};
use anyhow::{Context, Result, ensure};
use gelato_base::error::hinted;
use gelato_base::monitor::Monitor;
use gelato_control::goal::find_name;
use gelato_logs::{ActionCoding, Actions, Bounds, Logs, Spec, limits, listed};

/// Unless `discrete` says otherwise, a table's column of at most this many whole numbers is a choice among them.
const FEW_LEVELS: usize = 10;
/// The most values in a column that `discrete` names.
const MOST_LEVELS: usize = 100;

/// A column's values in rising order, or `None` if there are more than `most`.
fn levels(logs: &Logs, col: usize, most: usize) -> Option<Vec<f32>> {
    let mut levels = Vec::new();
    for action in logs.actions.iter() {
        // Adding 0 makes one value of 0 and -0.
        let value = action[col] + 0.0;
        if let Err(at) = levels.binary_search_by(|level: &f32| level.total_cmp(&value)) {
            levels.insert(at, value);
        }
        if levels.len() > most {
            return None;
        }
    }
    Some(levels)
}

/// `names` are those of the actions. `from_table` says whether they were read from one.
pub fn coding(
    settings: &Settings,
    spec: &Spec,
    logs: &Logs,
    (names, from_table): (&[String], bool),
    monitor: &dyn Monitor,
) -> Result<ActionCoding> {
    let logged = Bounds::of(&logs.actions);
    // A table's choice is among its logged values, which need not begin at 0.
    let finds_levels = from_table && matches!(settings.discrete, None | Some(Discrete::Found(_)));
    if let Actions::Discrete(count) = spec.actions
        && (count.is_some() || !finds_levels)
    {
        let limit = count.unwrap_or(usize::MAX).min(limits::MAX_CHOICES);
        ActionCoding::check_choices(&logs.actions, limit)?;
        return Ok(ActionCoding::OneHot(count.map_or(logged.high[0] as usize + 1, |_| limit)));
    }
    let mut bounds = settings.bounds(spec.bounds().cloned().unwrap_or(logged))?;
    let mut all_levels: Vec<Vec<f32>> = (0..names.len()).map(|col| spec.levels(col).to_vec()).collect();
    match &settings.discrete {
        _ if finds_levels && spec.bounds().is_none() => {
            for (col, name) in names.iter().enumerate() {
                let Some(found) = levels(logs, col, FEW_LEVELS) else { continue };
                // Bounds that the user gives past the logged values say that there are others.
                let fills_bounds = [found[0], found[found.len() - 1]] == [bounds.low[col], bounds.high[col]];
                if found.len() > 1 && fills_bounds && found.iter().all(|level| level.fract() == 0.0) {
                    monitor.note(&format!(
                        "`{name}` takes only the values {found:?}, so it is a choice among them; `discrete` says otherwise"
                    ));
                    all_levels[col] = found;
                }
            }
        }
        Some(Discrete::Columns(chosen)) => {
            for name in chosen {
                let col = find_name(names, name).with_context(|| {
                    hinted(
                        format!("`discrete` names `{name}`, which is no action"),
                        format!("the actions are {}", listed(names, 30)),
                    )
                })?;
                all_levels[col] = levels(logs, col, MOST_LEVELS).with_context(|| {
                    hinted(
                        format!("`{name}` takes more than {MOST_LEVELS} values"),
                        "if it is an amount, take it out of `discrete`",
                    )
                })?;
            }
        }
        Some(Discrete::Whole(false)) => all_levels.iter_mut().for_each(Vec::clear),
        _ => {}
    }
    for (col, levels) in all_levels.iter().enumerate().filter(|(_, levels)| !levels.is_empty()) {
        (bounds.low[col], bounds.high[col]) = (levels[0], levels[levels.len() - 1]);
    }
    let outside = logs.actions.iter().filter(|action| !bounds.contains(action)).count();
    if outside > 0 {
        monitor.note(&format!("{outside} logged actions lie outside the bounds, and are clipped to them"));
    }
    if all_levels.iter().all(Vec::is_empty) {
        return Ok(ActionCoding::Box(bounds));
    }
    let coding = ActionCoding::Mixed { bounds, levels: all_levels };
    ensure!(
        coding.width() <= limits::MAX_COLUMNS,
        "the actions have more than {} levels",
        limits::MAX_COLUMNS
    );
    Ok(coding)
}
