//! Settings that are given beside a pipeline file, and win over it.

use super::document::{Given, json};
use super::layer::Layer;
use crate::{Error, Place};

/// One `KEY=VALUE`, as `--set` takes it. The value is TOML, or else a bare string, and a path in it is
/// relative to the working directory.
#[derive(Clone, Debug)]
pub struct Override {
    origin: String,
    text: String,
}

impl Override {
    /// As in `Override::set("penalty.k=10")`.
    pub fn set(text: impl Into<String>) -> Self {
        Self { origin: "--set".to_owned(), text: text.into() }
    }

    /// The same override, which messages then say came from `origin`.
    pub fn from_origin(self, origin: impl Into<String>) -> Self {
        Self { origin: origin.into(), ..self }
    }

    pub(super) fn layer(&self) -> Result<Layer, Error> {
        let place = Place {
            origin: self.origin.as_str().into(),
            position: None,
            text: self.text.as_str().into(),
            folder: std::env::current_dir().unwrap_or_default().into(),
        };
        let Some((key, text)) = self.text.split_once('=') else {
            return Err(Error::invalid("an override needs a key and a value")
                .at(&place)
                .hint("write `--set penalty.k=10` or `--set seed=1`"));
        };
        let text = text.trim();
        let value = text.parse().map_or_else(|_| text.into(), json);
        Ok(Layer::of([Given { name: key.trim().to_owned(), value, place }]))
    }
}
