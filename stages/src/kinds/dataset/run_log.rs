//! The log that the runner writes. It has the dataset's columns, but a layout of its own.

use super::settings::Settings;
use anyhow::{Context as _, Result, ensure};
use gelato_base::arrays::Matrix;
use gelato_base::error::hinted;
use gelato_base::settings::{Settings as _, Values};
use gelato_control::goal::{Step, find_name};
use gelato_control::{Dataset, Role, Schema, add_known_futures};
use gelato_logs::formula::Expression;
use gelato_logs::table::{Columns, Missing, TableOptions, header};
use gelato_logs::{ColumnNames, Logs, read};
use std::path::Path;

/// Who acted on a row. It is 0 for the plant's own controller.
const CONTROL_COLUMN: &str = "gelato_control";
/// The block of a trial that a row lies in, from 1. It is 0 outside one.
const BLOCK_COLUMN: &str = "gelato_block";
/// The number of that trial, the block, who acted, and any alarm.
pub const TRIAL_COLUMNS: [&str; 4] = ["gelato_trial", BLOCK_COLUMN, CONTROL_COLUMN, "gelato_alarm"];

/// A file whose header cannot be read is left for the reader of the dataset's own sources to refuse.
pub fn is_run_log(path: &Path) -> bool {
    header(path, &TableOptions::default()).is_ok_and(|names| find_name(&names, CONTROL_COLUMN).is_some())
}

/// How to read one, given how the dataset's own sources are. Only the plant's own controller is a baseline.
pub fn options(usual: &read::Options) -> read::Options {
    let TableOptions { columns, reward, condition, baseline, words, categories, .. } = usual.table.clone();
    let Columns { obs, exogenous, action, reward: reward_column, .. } = columns;
    let table = TableOptions {
        columns: Columns {
            obs,
            exogenous,
            action,
            reward: reward_column,
            time: Some("time".into()),
            ..Columns::default()
        },
        baseline: Some(format!("({}) and {CONTROL_COLUMN} == 0", baseline.as_deref().unwrap_or("1 == 1"))),
        missing: Missing::Split,
        reward,
        condition,
        words,
        categories,
        ..TableOptions::default()
    };
    read::Options { table, ..read::Options::default() }
}

/// The columns that the settings of a dataset mention, and that are no part of its `schema`. A log needs them too.
pub fn other_columns(settings: &Values, schema: &Schema) -> Vec<String> {
    let settings = Settings::from_values(settings);
    let formulas = [&settings.reward, &settings.r#where, &settings.baseline].into_iter().flatten();
    let formulas = Vec::from_iter(formulas.filter_map(|text| Expression::parse(text).ok()));
    let mentioned = formulas.iter().flat_map(Expression::mentions).filter_map(Expression::column).cloned();
    let reward =
        settings.reward.is_none().then(|| settings.columns.reward.clone().unwrap_or("reward".to_owned()));
    let own = schema.columns.iter().filter(|column| column.role != Role::Reward);
    let mut known =
        Vec::from_iter(own.map(|own| own.category.as_ref().map_or(&own.name, |own| &own.column).clone()));
    let first_other = known.len();
    for name in mentioned.chain(reward) {
        let is_known = |name: &str| find_name(&known, name).is_some();
        if !is_known(&name) && !name.strip_prefix("next_").is_some_and(is_known) {
            known.push(name);
        }
    }
    known.split_off(first_other)
}

/// The steps of a run's log as `data` would hold them, and their values in some further `columns`.
pub fn read_run_log(
    path: &Path,
    settings: &Values,
    data: &Dataset,
    schema: &Schema,
    columns: &[&str],
) -> Result<(Logs, Matrix)> {
    let settings = Settings::from_values(settings);
    ensure!(path.is_file(), "there is no log `{}`", path.display());
    let mut options = options(&settings.read_options(None).map_err(|problem| problem.error)?);
    let further = columns.iter().map(|&name| name.to_owned());
    let ColumnNames { observations, actions } = schema.names();
    ensure!(
        !actions.is_empty(),
        hinted("the dataset's columns have no names", "a trial needs logs that are a table")
    );
    (options.table.words, options.table.baseline) = (schema.words(), None);
    // They are read as further actions, which are known on every row that is a step.
    options.table.columns.action = Some(actions.iter().cloned().chain(further).collect());
    let mut loaded = read::read(path, &options)?;
    add_known_futures(&mut loaded, &settings.ahead)?;
    let wanted = ColumnNames { observations, actions: options.table.columns.action.unwrap_or_default() };
    loaded
        .align(&wanted, "the pipeline's data")
        .with_context(|| format!("cannot use `{}`", path.display()))?;

    let mut logs = loaded.logs;
    let values = logs.actions.columns(actions.len()..actions.len() + columns.len());
    logs.actions = logs.actions.columns(0..actions.len());
    let mut logs = data.layout().apply(&logs);
    if let Some(formula) = &data.goal.reward {
        let reward = |row: usize| {
            let step: Step = logs.step(row);
            if formula.looks_ahead() && logs.successor(row).is_none() {
                f32::NAN
            } else {
                formula.on(step) as f32
            }
        };
        logs.rewards = Vec::from_iter((0..logs.steps()).map(reward)).into();
    }
    Ok((logs, values))
}
