//! The text of a pipeline file, as a tree of values that know where they were written.

use crate::{Error, Place};
use serde_json::Value;
use std::path::Path;
use std::sync::Arc;
use toml::de::{DeTable, DeValue};

/// One `name = value`, not yet checked.
#[derive(Clone, Debug)]
pub struct Given {
    pub name: String,
    pub value: Value,
    pub place: Place,
}

pub struct Node {
    pub given: Given,
    /// The entries of a table, in the order written.
    pub entries: Option<Vec<Node>>,
}

impl Node {
    /// Its entries. `example` shows how such a table begins.
    pub fn table(self, example: &str) -> Result<Vec<Self>, Error> {
        let Given { name, place, .. } = &self.given;
        self.entries.ok_or_else(|| {
            Error::invalid(format!("`{name}` must be a table"))
                .at(place)
                .hint(format!("it begins with a line like `{example}`"))
        })
    }
}

/// What JSON cannot hold (dates, `inf` and `nan`) becomes text, which no number setting accepts.
pub fn json(value: toml::Value) -> Value {
    match value {
        toml::Value::String(text) => text.into(),
        toml::Value::Integer(number) => number.into(),
        toml::Value::Float(number) if number.is_finite() => number.into(),
        toml::Value::Boolean(flag) => flag.into(),
        toml::Value::Array(items) => items.into_iter().map(json).collect(),
        toml::Value::Table(table) => table.into_iter().map(|(key, item)| (key, json(item))).collect(),
        toml::Value::Datetime(time) => time.to_string().into(),
        other => other.to_string().into(),
    }
}

pub struct Document {
    pub name: Arc<str>,
    pub text: String,
    pub folder: Arc<Path>,
}

impl Document {
    pub fn open(path: &Path) -> Result<Self, Error> {
        let cannot = |error: std::io::Error| {
            let hint = match error.kind() {
                std::io::ErrorKind::InvalidData => "a pipeline is a TOML file, saved as UTF-8",
                _ => "`gelato init` writes a pipeline to start from",
            };
            Error::invalid(format!("cannot read the pipeline `{}`: {error}", path.display())).hint(hint)
        };
        let text = std::fs::read_to_string(path).map_err(cannot)?;
        Ok(Self {
            name: path.display().to_string().into(),
            text,
            folder: std::path::absolute(path).map_err(cannot)?.with_file_name("").into(),
        })
    }

    fn place(&self, offset: usize) -> Place {
        let before = &self.text[..self.text.floor_char_boundary(offset)];
        let start = before.rfind('\n').map_or(0, |newline| newline + 1);
        let (line, column) = (before.matches('\n').count() + 1, before[start..].chars().count() + 1);
        let text: String = self.text[start..].lines().next().unwrap_or_default().chars().take(200).collect();
        Place {
            origin: self.name.clone(),
            position: Some((line, column)),
            text: text.into(),
            folder: self.folder.clone(),
        }
    }

    fn nodes(&self, spans: &DeTable, values: &Value) -> Vec<Node> {
        let mut keys: Vec<_> = spans.iter().collect();
        keys.sort_by_key(|(key, _)| key.span().start);
        let node = |(key, inner): (&toml::Spanned<toml::de::DeString>, &toml::Spanned<DeValue>)| {
            let name = key.get_ref().to_string();
            Node {
                entries: inner.get_ref().as_table().map(|table| self.nodes(table, &values[&name])),
                given: Given { value: values[&name].clone(), place: self.place(key.span().start), name },
            }
        };
        keys.into_iter().map(node).collect()
    }

    pub fn parse(&self) -> Result<Vec<Node>, Error> {
        let invalid = |error: toml::de::Error| {
            Error::invalid(format!("invalid TOML: {}", error.message()))
                .at(&self.place(error.span().map_or(0, |span| span.start)))
        };
        let spans = DeTable::parse(&self.text).map_err(invalid)?;
        Ok(self.nodes(spans.get_ref(), &json(toml::Value::Table(self.text.parse().map_err(invalid)?))))
    }
}
