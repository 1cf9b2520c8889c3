//! Settings are declared once, with [`settings!`](crate::settings!). Defaults, validation, cache
//! keys and the reference page are all derived from that declaration.

mod alternatives;
mod macros;
mod stored;
mod types;

pub use alternatives::{Alternative, merge};
pub use stored::{digest, has_text};
pub use types::{Fingerprinter, OneOrMany, Setting};

use crate::error::Hinted;
use anyhow::Result;
use serde::Serialize;
use serde_json::{Map, Value};
use std::ops::{Bound, RangeBounds};
use std::path::Path;

/// Limits on sizes, far above what is useful, that turn a slip of the finger into a message.
pub const MAX_WIDTH: u32 = 16_384;
pub const MAX_BATCH: u32 = 1_000_000;

/// Settings by name, with every default filled in.
pub type Values = Map<String, Value>;

/// A struct declared with [`settings!`](crate::settings!).
pub trait Settings: Sized {
    fn fields() -> Vec<Field>;

    /// Gives types to values that these fields have read.
    fn from_values(values: &Values) -> Self;

    /// Where one setting chooses among algorithms that each declare their own: the name and the fields
    /// of each. The reference lists them apart.
    fn alternatives() -> Vec<Alternative> {
        Vec::new()
    }
}

/// Why a setting's value cannot be used.
#[derive(Debug)]
pub struct Problem {
    /// The setting at fault. `env` and `device` name the top-level ones.
    pub setting: &'static str,
    pub error: Hinted,
}

impl Problem {
    pub fn new(setting: &'static str, error: impl Into<Hinted>) -> Self {
        Self { setting, error: error.into() }
    }
}

/// The settings that a stage is handed: those in its key, and the default of every other.
pub fn keyed(fields: &[Field], values: &Values) -> Values {
    let mut keyed = Values::new();
    for field in fields {
        let value = if field.in_key(values) { &values[field.name] } else { field.default_among(&keyed) };
        keyed.insert(field.name.to_owned(), value.clone());
    }
    keyed
}

/// One setting's declaration.
#[derive(Clone)]
pub struct Field {
    pub name: &'static str,
    pub help: String,
    pub default: Value,
    /// The values of a setting that is one of a few words.
    pub choices: &'static [&'static str],
    /// It changes how a stage runs and never its result, so it is left out of the key.
    pub run_only: bool,
    /// It is a user's own text for a program, of which a cache keeps only a hash.
    pub private: bool,
    /// Its default is the top-level setting of the same name.
    pub inherited: bool,
    /// It matters only while the named setting has one of these values; with none listed, while
    /// that setting is given.
    pub only: Option<(&'static str, Vec<&'static str>)>,
    /// It came after its kind's first release, so it is left out of the key while it has its default.
    pub added_later: bool,
    /// What an earlier release recorded for it where it now has its default. It is in no key.
    pub was: Option<Value>,
    /// Giving it resets this other setting, where that was inherited.
    pub replaces: Option<&'static str>,
    /// Its default while the named setting, which is declared before it, has each given value.
    pub unless: Vec<(&'static str, &'static str, Value)>,
    pub range: (Bound<f64>, Bound<f64>),
    shape: String,
    read: fn(Value, &Path) -> Result<Value, serde_json::Error>,
    fingerprint: fn(Value, Fingerprinter) -> Result<Value>,
}

impl Field {
    pub fn new<T: Setting>(name: &'static str, help: &str, default: T) -> Self {
        Self {
            // A setting may be named with one of Rust's keywords.
            name: name.trim_start_matches("r#"),
            help: help.trim().to_owned(),
            default: serde_json::to_value(default).expect("settings are plain data"),
            choices: T::CHOICES,
            run_only: false,
            private: T::PRIVATE,
            inherited: false,
            only: None,
            replaces: None,
            added_later: false,
            was: None,
            unless: Vec::new(),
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
        Self { only: Some((setting, values.to_vec())), ..self }
    }

    /// Its default must give the results that were given before it existed.
    pub fn added_later(self) -> Self {
        Self { added_later: true, ..self }
    }

    pub fn was(self, value: impl Serialize) -> Self {
        Self { was: Some(serde_json::json!(value)), ..self }
    }

    pub fn replaces(self, setting: &'static str) -> Self {
        Self { replaces: Some(setting), ..self }
    }

    pub fn unless(mut self, setting: &'static str, choice: &'static str, default: impl Serialize) -> Self {
        self.unless.push((setting, choice, serde_json::json!(default)));
        self
    }

    /// Its default, given the settings before it.
    pub fn default_among(&self, values: &Values) -> &Value {
        let special = self.unless.iter().find(|(setting, choice, _)| values[*setting] == *choice);
        special.map_or(&self.default, |(_, _, default)| default)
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
        let value = &values[self.name];
        let keeps_earlier_keys = value.is_null() || (self.added_later && value == self.default_among(values));
        !self.run_only && !keeps_earlier_keys && self.applies(values)
    }

    /// Whether the other settings leave it any say.
    pub fn applies(&self, values: &Values) -> bool {
        let Some((setting, choices)) = &self.only else { return true };
        let chosen = &values[*setting];
        if choices.is_empty() {
            !chosen.is_null() && chosen.as_array().is_none_or(|list| !list.is_empty())
        } else {
            choices.iter().any(|choice| chosen == choice)
        }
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

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    crate::settings! {
        pub struct Example {
            /// Chooses the method.
            method: String = "plain".to_owned();
            /// Matters to one method.
            width: usize = 4 => only("method", &["wide"]);
            /// Came in a later release.
            margin: f64 = 0.5 => added_later();
            /// Changes no result.
            patience: usize = 1 => run_only();
        }
    }

    fn in_key(values: Value) -> Vec<&'static str> {
        let values = values.as_object().unwrap();
        Example::fields().iter().filter(|field| field.in_key(values)).map(|field| field.name).collect()
    }

    #[test]
    fn a_setting_added_later_enters_the_key_only_when_it_leaves_its_default() {
        assert_eq!(in_key(json!({"method": "plain", "width": 9, "margin": 0.5, "patience": 9})), ["method"]);
        assert_eq!(
            in_key(json!({"method": "wide", "width": 9, "margin": 0.25, "patience": 9})),
            ["method", "width", "margin"]
        );
    }

    #[test]
    fn a_stage_is_handed_the_default_of_whatever_is_not_in_its_key() {
        let given = json!({"method": "plain", "width": 9, "margin": 0.25, "patience": 9});
        let handed = Example::from_values(&keyed(&Example::fields(), given.as_object().unwrap()));
        assert_eq!((handed.width, handed.margin, handed.patience), (4, 0.25, 1));
    }
}
