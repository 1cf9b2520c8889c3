//! The types that a setting can have.

use anyhow::Result;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Map, Value};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

/// Gives the hash of a file's contents.
pub type Fingerprinter<'a> = &'a dyn Fn(&Path) -> Result<String>;

/// A type that a setting can have.
pub trait Setting: Serialize + DeserializeOwned {
    const CHOICES: &[&str] = &[];
    /// See [`Field::private`](super::Field::private).
    const PRIVATE: bool = false;

    /// What it accepts, as in "a whole number".
    fn expected() -> String;

    /// The same for several, as in "whole numbers".
    fn plural() -> String {
        format!("{}s", Self::expected().trim_start_matches("a "))
    }

    /// Makes its paths, which were written in `folder`, independent of the working directory.
    fn anchor(&mut self, _folder: &Path) {}

    /// What stands for it in a key. Paths give way to the hashes of what they name.
    fn fingerprint(&self, _hash: Fingerprinter) -> Result<Value> {
        Ok(serde_json::to_value(self)?)
    }
}

macro_rules! plain {
    ($($ty:ty => $expected:literal),*) => {$(
        impl Setting for $ty {
            fn expected() -> String {
                $expected.to_owned()
            }
        }
    )*};
}

plain!(usize => "a whole number", u64 => "a whole number", f64 => "a number", bool => "`true` or `false`", String => "a string");

impl Setting for PathBuf {
    fn expected() -> String {
        "a path".to_owned()
    }

    fn anchor(&mut self, folder: &Path) {
        *self = folder.join(&self);
    }

    fn fingerprint(&self, hash: Fingerprinter) -> Result<Value> {
        hash(self).map(Value::from)
    }
}

impl Setting for BTreeMap<String, usize> {
    fn expected() -> String {
        "a table of whole numbers".to_owned()
    }
}

impl Setting for BTreeMap<String, String> {
    fn expected() -> String {
        "a table of formulas".to_owned()
    }
}

impl Setting for Map<String, Value> {
    const PRIVATE: bool = true;

    fn expected() -> String {
        "a table".to_owned()
    }
}

impl<T: Setting> Setting for Vec<T> {
    fn expected() -> String {
        format!("a list of {}", T::plural())
    }

    fn anchor(&mut self, folder: &Path) {
        self.iter_mut().for_each(|item| item.anchor(folder));
    }

    fn fingerprint(&self, hash: Fingerprinter) -> Result<Value> {
        self.iter().map(|item| item.fingerprint(hash)).collect()
    }
}

impl<T: Setting> Setting for Option<T> {
    const CHOICES: &[&str] = T::CHOICES;
    const PRIVATE: bool = T::PRIVATE;

    fn expected() -> String {
        T::expected()
    }

    fn anchor(&mut self, folder: &Path) {
        self.iter_mut().for_each(|item| item.anchor(folder));
    }

    fn fingerprint(&self, hash: Fingerprinter) -> Result<Value> {
        self.as_ref().map_or(Ok(Value::Null), |item| item.fingerprint(hash))
    }
}

/// A list, which may be written as its one item alone.
#[derive(Clone, Debug, Serialize)]
pub struct OneOrMany<T>(pub Vec<T>);

impl<'de, T: DeserializeOwned> Deserialize<'de> for OneOrMany<T> {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = Value::deserialize(deserializer)?;
        let list = if value.is_array() { value } else { Value::Array(vec![value]) };
        Vec::deserialize(list).map(Self).map_err(serde::de::Error::custom)
    }
}

impl<T: Setting> Setting for OneOrMany<T> {
    fn expected() -> String {
        format!("{}, or a list of them", T::expected())
    }

    fn anchor(&mut self, folder: &Path) {
        self.0.anchor(folder);
    }

    fn fingerprint(&self, hash: Fingerprinter) -> Result<Value> {
        self.0.fingerprint(hash)
    }
}
