//! What a dataset holds, in plain words.

use super::words::{length_of_time, percent, plainly};
use gelato_control::{Column, Role, Schema};
use serde_json::{Map, Value};

/// The most columns of each role that are shown.
const COLUMNS_SHOWN: usize = 20;

/// One line for each fact in the `metrics` of a dataset's stage, and one for each column of its `schema`.
pub fn contents(metrics: &Map<String, Value>, schema: &Schema) -> Vec<String> {
    let metric = |name: &str| metrics.get(name).unwrap_or(&Value::Null);
    let pace = match (schema.step_seconds(), schema.time_step) {
        (Some(seconds), _) => format!(", one every {}", length_of_time(seconds)),
        (None, Some(step)) => format!(", one every {} in the time column's units", plainly(step)),
        (None, None) => String::new(),
    };
    let episodes = if metric("episodes") == 1 { "episode" } else { "episodes" };
    let mut lines = vec![format!("{} steps in {} {episodes}{pace}", metric("steps"), metric("episodes"))];
    lines.extend(metric("origin").as_str().map(str::to_owned));
    lines.extend(columns(schema));
    if let Some(steps) = metric("baseline")["steps"].as_u64() {
        let mut line = format!("{steps} steps are of the controller to beat");
        if let Some(count @ 1..) = metric("baseline")["recovery_steps"].as_u64() {
            line += &format!(", without the {count} in which it recovers from each manual move");
        }
        lines.push(line);
    }
    for limit in metric("limits").as_array().into_iter().flatten() {
        let text = limit["limit"].as_str().unwrap_or_default();
        let share = percent(limit["logged_violation_rate"].as_f64().unwrap_or(0.0));
        lines.push(format!("the logs break `{text}` on {share} of their steps"));
    }
    lines
}

/// A table of each column's role, name and range.
fn columns(schema: &Schema) -> Vec<String> {
    let mut rows: Vec<[String; 3]> = Vec::new();
    for (label, role, exogenous) in [
        ("observation", Role::Observation, false),
        ("exogenous", Role::Observation, true),
        ("derived", Role::Derived, false),
        ("action", Role::Action, false),
    ] {
        let mut own =
            schema.columns.iter().filter(|column| column.role == role && column.exogenous == exogenous);
        for column in own.by_ref().take(COLUMNS_SHOWN) {
            rows.push([label.to_owned(), column.name.clone(), range(column)]);
        }
        if let more @ 1.. = own.count() {
            rows.push([label.to_owned(), format!("and {more} more"), String::new()]);
        }
    }
    let width = rows.iter().map(|[_, name, _]| name.chars().count()).max().unwrap_or(0);
    let line = |[role, name, range]: &[String; 3]| {
        format!("  {role:11}  {name:width$}  {range}").trim_end().to_owned()
    };
    rows.iter().map(line).collect()
}

fn range(column: &Column) -> String {
    let [low, high] = column.bounds.map(|bound| plainly(bound.into()));
    match column.levels.len() {
        0 => format!("{low} to {high}"),
        levels => format!("{low} to {high}, in {levels} levels"),
    }
}
