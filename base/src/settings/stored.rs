//! The form in which a setting is stored in a cache, which may be shared. It has no secret, and no folder's path.

use super::Field;
use serde_json::Value;
use std::path::Path;

impl Field {
    /// What an entry records of a value. Of one that changes no result, such as a server's address, it records nothing.
    pub fn stored(&self, value: &Value) -> Option<Value> {
        let value =
            if self.private || self.names_files(value) { without_folders(value) } else { value.clone() };
        (!self.run_only).then(|| self.concealed(value))
    }

    /// A fingerprint as a recipe holds it. Any text that is handed to a program could be a password.
    pub fn concealed(&self, value: Value) -> Value {
        if self.private && has_text(&value, &|_| true) { digest(value) } else { value }
    }

    /// Whether files stand for this value in a key.
    pub fn names_files(&self, value: &Value) -> bool {
        (self.fingerprint)(value.clone(), &|_| Ok(String::new())).ok().as_ref() != Some(value)
    }
}

/// The hash of a list or a table, in its place. A hash stays as it is.
pub fn digest(mut value: Value) -> Value {
    value.sort_all_objects();
    if value.is_string() { value } else { blake3::hash(value.to_string().as_bytes()).to_string().into() }
}

/// Whether it holds, at any depth, a text of which this is true.
pub fn has_text(value: &Value, is_such: &dyn Fn(&str) -> bool) -> bool {
    match value {
        Value::String(text) => is_such(text),
        Value::Array(items) => items.iter().any(|item| has_text(item, is_such)),
        Value::Object(table) => table.values().any(|item| has_text(item, is_such)),
        _ => false,
    }
}

/// The same value, with only the last part of each absolute path.
fn without_folders(value: &Value) -> Value {
    match value {
        Value::String(path) if Path::new(path).has_root() => {
            Path::new(path).file_name().unwrap_or_default().to_string_lossy().into()
        }
        Value::Array(items) => items.iter().map(without_folders).collect(),
        Value::Object(table) => {
            table.iter().map(|(name, own)| (name.clone(), without_folders(own))).collect()
        }
        other => other.clone(),
    }
}
