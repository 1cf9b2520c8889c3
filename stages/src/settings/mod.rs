//! Settings are declared once, with [`settings!`](crate::settings!). Defaults, validation, cache
//! keys and the reference page are all derived from that declaration.

mod macros;
mod types;

pub use types::{Fingerprinter, OneOrMany, Setting};

use anyhow::Result;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Map, Value};
use std::ops::{Bound, RangeBounds};
use std::path::Path;

/// Limits on sizes, far above what is useful, that turn a slip of the finger into a message.
pub const MAX_WIDTH: u32 = 16_384;
pub const MAX_BATCH: u32 = 1_000_000;

/// Settings by name, with every default filled in.
pub type Values = Map<String, Value>;

/// A struct declared with [`settings!`](crate::settings!).
pub trait Settings: Serialize + DeserializeOwned + Default {
    fn fields() -> Vec<Field>;

    /// Gives types to values that these fields have read.
    fn from_values(values: &Values) -> Self {
        Self::deserialize(values).expect("the values were checked against the fields")
    }
}

/// Why a setting's value cannot be used.
#[derive(Debug)]
pub struct Problem {
    /// The setting at fault. `env` and `device` name the top-level ones.
    pub setting: &'static str,
    pub message: String,
}

impl Problem {
    pub fn new(setting: &'static str, message: impl Into<String>) -> Self {
        Self { setting, message: message.into() }
    }
}

/// One setting's declaration.
pub struct Field {
    pub name: &'static str,
    pub help: String,
    pub default: Value,
    /// The values of a setting that is one of a few words.
    pub choices: &'static [&'static str],
    /// It changes how a stage runs and never its result, so it is left out of the key.
    pub run_only: bool,
    /// Its default is the top-level setting of the same name.
    pub inherited: bool,
    /// It matters only while the named setting has one of these values; with none listed, while
    /// that setting is given.
    pub only: Option<(&'static str, &'static [&'static str])>,
    /// Giving it resets this other setting, where that was inherited.
    pub replaces: Option<&'static str>,
    /// Its default while the named setting, which is declared before it, has the given value.
    pub unless: Option<(&'static str, &'static str, Value)>,
    pub range: (Bound<f64>, Bound<f64>),
    shape: String,
    read: fn(Value, &Path) -> Result<Value, serde_json::Error>,
    fingerprint: fn(Value, Fingerprinter) -> Result<Value>,
}

impl Field {
    pub fn new<T: Setting>(name: &'static str, help: &str, default: T) -> Self {
        Self {
            name,
            help: help.trim().to_owned(),
            default: serde_json::to_value(default).expect("settings are plain data"),
            choices: T::CHOICES,
            run_only: false,
            inherited: false,
            only: None,
            replaces: None,
            unless: None,
            range: (Bound::Unbounded, Bound::Unbounded),
            shape: T::expected(),
            read: |value, folder| {
                let mut typed: T = serde_json::from_value(value)?;
                typed.anchor(folder);
                serde_json::to_value(typed)
            },
            fingerprint: |value, hash| serde_json::from_value::<T>(value)?.fingerprint(hash),
        }
    }

    /// Bounds a number, or each number of a list.
    pub fn within(self, low: impl Into<f64>, high: impl Into<f64>) -> Self {
        Self { range: (Bound::Included(low.into()), Bound::Included(high.into())), ..self }
    }

    /// Like [`Self::within`], with both ends left out.
    pub fn between(self, low: impl Into<f64>, high: impl Into<f64>) -> Self {
        Self { range: (Bound::Excluded(low.into()), Bound::Excluded(high.into())), ..self }
    }

    pub fn at_least(self, low: impl Into<f64>) -> Self {
        Self { range: (Bound::Included(low.into()), Bound::Unbounded), ..self }
    }

    pub fn positive(self) -> Self {
        Self { range: (Bound::Excluded(0.0), Bound::Unbounded), ..self }
    }

    pub fn run_only(self) -> Self {
        Self { run_only: true, ..self }
    }

    pub fn inherited(self) -> Self {
        Self { inherited: true, ..self }
    }

    pub fn only(self, setting: &'static str, values: &'static [&'static str]) -> Self {
        Self { only: Some((setting, values)), ..self }
    }

    pub fn replaces(self, setting: &'static str) -> Self {
        Self { replaces: Some(setting), ..self }
    }

    pub fn unless(self, setting: &'static str, choice: &'static str, default: impl Serialize) -> Self {
        Self { unless: Some((setting, choice, serde_json::json!(default))), ..self }
    }

    /// Its default, given the settings before it.
    pub fn default_among(&self, values: &Values) -> &Value {
        match &self.unless {
            Some((setting, choice, default)) if values[*setting] == *choice => default,
            _ => &self.default,
        }
    }

    /// What it accepts, as in "a number from 0 to 1".
    pub fn expected(&self) -> String {
        let shape = &self.shape;
        match self.range {
            (Bound::Included(low), Bound::Included(high)) => format!("{shape} from {low} to {high}"),
            (Bound::Excluded(low), Bound::Excluded(high)) => format!("{shape} above {low} and below {high}"),
            (Bound::Included(low), _) => format!("{shape} of at least {low}"),
            (Bound::Excluded(low), _) => format!("{shape} above {low}"),
            (Bound::Unbounded, _) => shape.clone(),
        }
    }

    /// Checks a value that was written in `folder`, and gives it the one form that all its
    /// spellings share. The error may hold details from inside a list or table.
    pub fn read(&self, value: &Value, folder: &Path) -> Result<Value, Option<String>> {
        let nested =
            value.is_object() || value.as_array().is_some_and(|list| list.iter().any(Value::is_object));
        let value =
            (self.read)(whole_numbers(value), folder).map_err(|error| nested.then(|| error.to_string()))?;
        let items = value.as_array().map_or(std::slice::from_ref(&value), Vec::as_slice);
        let inside = items.iter().filter_map(Value::as_f64).all(|number| self.range.contains(&number));
        if inside { Ok(value) } else { Err(None) }
    }

    /// Whether it belongs in the key of a stage with these settings.
    pub fn in_key(&self, values: &Values) -> bool {
        let chosen = |(setting, choices): (&str, &[&str])| match choices {
            [] => {
                !values[setting].is_null() && values[setting].as_array().is_none_or(|list| !list.is_empty())
            }
            _ => choices.iter().any(|choice| values[setting] == *choice),
        };
        // Leaving out what is not given lets a new optional setting keep every older key.
        !self.run_only && !values[self.name].is_null() && self.only.is_none_or(chosen)
    }

    /// The value as a key sees it, with files replaced by the hashes of their contents.
    pub fn fingerprint(&self, value: &Value, hash: Fingerprinter) -> Result<Value> {
        (self.fingerprint)(value.clone(), hash)
    }
}

/// Turns `1e5` into `100000`, which whole-number settings accept too.
fn whole_numbers(value: &Value) -> Value {
    match value {
        Value::Array(items) => items.iter().map(whole_numbers).collect(),
        Value::Object(table) => table.iter().map(|(key, item)| (key.clone(), whole_numbers(item))).collect(),
        Value::Number(number) if number.is_f64() => match number.as_f64() {
            Some(x) if x.fract() == 0.0 && x.abs() < 1e15 => Value::from(x as i64),
            _ => value.clone(),
        },
        _ => value.clone(),
    }
}
