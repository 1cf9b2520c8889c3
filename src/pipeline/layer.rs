//! Pipeline files and `--set` flags, read into layers of settings that know where they were written.

use super::{Diagnostic, Place, bundled};
use serde_json::Value;
use std::path::{Path, PathBuf};
use toml::de::{DeTable, DeValue};

/// One `name = value`, not yet checked.
#[derive(Clone, Debug)]
pub struct Given {
    pub name: String,
    pub value: Value,
    pub place: Place,
}

#[derive(Debug)]
pub struct StageTable {
    pub name: String,
    pub place: Place,
    pub settings: Vec<Given>,
}

/// What one file or flag says. Later layers override earlier ones.
#[derive(Debug, Default)]
pub struct Layer {
    pub top: Vec<Given>,
    pub stages: Vec<StageTable>,
}

/// The layers of a file: those that it extends, and then its own.
pub fn read(path: &Path) -> Result<Vec<Layer>, Diagnostic> {
    let mut seen = vec![path.canonicalize().unwrap_or_default()];
    let mut layers = vec![Document::open(path)?.parse()?];
    while let Some(at) = layers[0].top.iter().position(|given| given.name == "extends") {
        let Given { value, place, .. } = layers[0].top.remove(at);
        let name = value.as_str().ok_or_else(|| {
            Diagnostic::new("`extends` must be the name of a file or of a bundled pipeline").at(&place)
        })?;
        let path = place.folder.join(name);
        let document = match (bundled::text(name), path.canonicalize()) {
            (Some(text), _) => {
                Document { name: format!("<{name}>"), text: text.to_owned(), folder: place.folder.clone() }
            }
            (None, Ok(file)) if seen.contains(&file) => {
                return Err(Diagnostic::new(format!("`{name}` extends itself, in a cycle")).at(&place));
            }
            (None, Ok(file)) => {
                seen.push(file);
                Document::open(&path).map_err(|error| error.at(&place))?
            }
            (None, Err(_)) => {
                let missing =
                    Diagnostic::new(format!("there is no file or bundled pipeline `{name}` to extend"));
                return Err(missing.at(&place).suggest(name, bundled::names()));
            }
        };
        layers.insert(0, document.parse()?);
    }
    Ok(layers)
}

/// The layer of one `--set stage.key=value`. The value is TOML, or else a bare string.
pub fn from_flag(flag: &str, setting: &str) -> Result<Layer, Diagnostic> {
    let place = Place {
        origin: flag.to_owned(),
        text: setting.to_owned(),
        folder: std::env::current_dir().unwrap_or_default(),
    };
    let malformed = || {
        Diagnostic::new("an override needs a key and a value")
            .at(&place)
            .hint("write `--set penalty.k=10` or `--set seed=1`")
    };
    let (key, text) =
        setting.split_once('=').map(|(key, text)| (key.trim(), text.trim())).ok_or_else(malformed)?;
    let value = text.parse().map_or_else(|_| text.into(), json);
    let given = |name: &str| Given { name: name.to_owned(), value, place: place.clone() };
    Ok(match key.strip_prefix("stages.").unwrap_or(key).split_once('.') {
        None => Layer { top: vec![given(key)], ..Layer::default() },
        Some((stage, name)) => Layer {
            stages: vec![StageTable { name: stage.to_owned(), settings: vec![given(name)], place }],
            ..Layer::default()
        },
    })
}

/// What JSON cannot hold (dates, `inf` and `nan`) becomes text, which no number setting accepts.
fn json(value: toml::Value) -> Value {
    match value {
        toml::Value::String(text) => text.into(),
        toml::Value::Integer(number) => number.into(),
        toml::Value::Float(number) if number.is_finite() => number.into(),
        toml::Value::Boolean(flag) => flag.into(),
        toml::Value::Array(items) => items.into_iter().map(json).collect(),
        toml::Value::Table(table) => table.into_iter().map(|(key, item)| (key, json(item))).collect(),
        other => other.to_string().into(),
    }
}

struct Document {
    name: String,
    text: String,
    folder: PathBuf,
}

impl Document {
    fn open(path: &Path) -> Result<Self, Diagnostic> {
        let cannot = |error: std::io::Error| {
            let hint = match error.kind() {
                std::io::ErrorKind::InvalidData => "a pipeline is a TOML file, saved as UTF-8",
                _ => "`gelato init` writes a pipeline to start from",
            };
            Diagnostic::new(format!("cannot read the pipeline `{}`: {error}", path.display())).hint(hint)
        };
        let text = std::fs::read_to_string(path).map_err(cannot)?;
        Ok(Self {
            name: path.display().to_string(),
            text,
            folder: std::path::absolute(path).map_err(cannot)?.with_file_name(""),
        })
    }

    fn place(&self, offset: usize) -> Place {
        let before = &self.text[..self.text.floor_char_boundary(offset)];
        let start = before.rfind('\n').map_or(0, |newline| newline + 1);
        let (line, column) = (before.matches('\n').count() + 1, before[start..].chars().count() + 1);
        let text = self.text[start..].lines().next().unwrap_or_default().chars().take(200).collect();
        Place { origin: format!("{}:{line}:{column}", self.name), text, folder: self.folder.clone() }
    }

    /// A table's entries in the order written, each with the places of its own entries if it is a table.
    fn entries<'a, 'i>(
        &self,
        spans: &'a DeTable<'i>,
        values: &Value,
    ) -> Vec<(Given, Option<&'a DeTable<'i>>)> {
        let mut keys: Vec<_> = spans.iter().collect();
        keys.sort_by_key(|(key, _)| key.span().start);
        let entry = |(key, inner): (&toml::Spanned<toml::de::DeString>, &'a toml::Spanned<DeValue<'i>>)| {
            let name = key.get_ref().to_string();
            (
                Given { value: values[&name].clone(), place: self.place(key.span().start), name },
                inner.get_ref().as_table(),
            )
        };
        keys.into_iter().map(entry).collect()
    }

    fn parse(&self) -> Result<Layer, Diagnostic> {
        let invalid = |error: toml::de::Error| {
            Diagnostic::new(format!("invalid TOML: {}", error.message()))
                .at(&self.place(error.span().map_or(0, |span| span.start)))
        };
        let spans = DeTable::parse(&self.text).map_err(invalid)?;
        let values = json(toml::Value::Table(self.text.parse().map_err(invalid)?));
        let no_table = |given: &Given| {
            Diagnostic::new(format!("`{}` must be a table", given.name))
                .at(&given.place)
                .hint("a stage begins with a line like `[stages.model]`")
        };
        let mut layer = Layer::default();
        for (given, inner) in self.entries(spans.get_ref(), &values) {
            if given.name != "stages" {
                layer.top.push(given);
                continue;
            }
            for (stage, inner) in self.entries(inner.ok_or_else(|| no_table(&given))?, &given.value) {
                let settings = self
                    .entries(inner.ok_or_else(|| no_table(&stage))?, &stage.value)
                    .into_iter()
                    .map(|(given, _)| given)
                    .collect();
                layer.stages.push(StageTable { name: stage.name, place: stage.place, settings });
            }
        }
        Ok(layer)
    }
}
