//! The figures that a stage reports, and how they are written for people.

use crate::arrays::stats::significant;
use serde_json::{Map, Value};
use std::collections::BTreeMap;

pub type Metrics = Map<String, Value>;

/// The metrics of a stage's inputs by name, as far as they have been made.
pub type InputMetrics<'a> = BTreeMap<&'a str, &'a Metrics>;

/// Whether one of gelato's own metrics measures the machine, and so differs between runs that give the same result.
pub fn is_a_timing(metric: &str) -> bool {
    metric.ends_with("_per_second") || metric == "sampling_cost"
}

/// The table that a `json!({…})` makes.
pub fn metrics(table: Value) -> Metrics {
    match table {
        Value::Object(metrics) => metrics,
        _ => unreachable!("metrics are a table"),
    }
}

/// A metric to about three significant digits, or all those before the point.
pub fn figure(metric: &Value) -> String {
    match metric.as_f64() {
        _ if metric.is_u64() => metric.to_string(),
        Some(x) => significant(x),
        None => "unknown".to_owned(),
    }
}

/// `, normalised score 99.1`, or nothing where no reference returns are known.
pub fn score_clause(metrics: &Value) -> String {
    metrics["normalized_score"]
        .as_f64()
        .map_or(String::new(), |score| format!(", normalised score {score:.1}"))
}
