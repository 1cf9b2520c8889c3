//! The figures that a stage reports, and how they are written for people.

use gelato_base::arrays::stats::significant;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::fmt;

/// A measured number, which may be unknown. It displays to about three significant digits, or all before the point.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Figure(pub Option<f64>);

impl From<f64> for Figure {
    fn from(value: f64) -> Self {
        Self(Some(value).filter(|value| value.is_finite()))
    }
}

impl From<f32> for Figure {
    fn from(value: f32) -> Self {
        f64::from(value).into()
    }
}

impl<T: Into<Self>> From<Option<T>> for Figure {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self(None), Into::into)
    }
}

impl fmt::Display for Figure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.map_or("unknown".to_owned(), significant))
    }
}

/// The same for any metric.
pub fn figure(metric: &Value) -> String {
    if metric.is_u64() { metric.to_string() } else { Figure(metric.as_f64()).to_string() }
}

/// `, normalised score 99.1`, or nothing where no reference returns are known.
pub fn score_clause(score: Option<f64>) -> String {
    score.map_or(String::new(), |score| format!(", normalised score {score:.1}"))
}

/// Declares a kind's metrics. One that an earlier release did not store takes its default, and those after a `;` are
/// optional.
macro_rules! metrics {
    ($(#[$about:meta])* pub struct $name:ident {
        $($(#[$meta:meta])* $field:ident: $type:ty,)*
        $(; $($(#[$note:meta])* $optional:ident: $inner:ty,)*)?
    }) => {
        $(#[$about])*
        #[derive(Default, serde::Serialize, serde::Deserialize)]
        #[serde(default)]
        pub struct $name {
            $($(#[$meta])* pub $field: $type,)*
            $($($(#[$note])* #[serde(skip_serializing_if = "Option::is_none")] pub $optional: Option<$inner>,)*)?
        }
    };
}

pub(super) use metrics;
