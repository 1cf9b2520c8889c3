//! Errors in a command or a pipeline file, which point at the text at fault.

use std::fmt;
use std::path::PathBuf;

/// Where something was written.
#[derive(Clone, Debug)]
pub struct Place {
    /// `file:line:column`, or the flag.
    pub origin: String,
    pub text: String,
    /// What paths written there are relative to.
    pub folder: PathBuf,
}

#[derive(Debug)]
pub struct Diagnostic {
    /// What is wrong, and then any lines that begin with `hint:`.
    message: String,
    place: Option<Place>,
}

impl Diagnostic {
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), place: None }
    }

    pub fn at(self, place: &Place) -> Self {
        Self { place: Some(place.clone()), ..self }
    }

    pub fn hint(mut self, hint: impl fmt::Display) -> Self {
        self.message += &format!("\nhint: {hint}");
        self
    }

    /// Suggests the known name that `given` is nearly, or else lists them all.
    pub fn suggest<'a>(self, given: &str, known: impl IntoIterator<Item = &'a str>) -> Self {
        let known: Vec<&str> = known.into_iter().collect();
        let likeness = |name: &str| strsim::jaro_winkler(&given.to_lowercase(), &name.to_lowercase());
        match known.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b))) {
            Some(name) if likeness(name) > 0.8 => self.hint(format!("did you mean `{name}`?")),
            Some(_) => self.hint(format!("the choices are `{}`", known.join("`, `"))),
            None => self,
        }
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (what, hints) = self.message.split_at(self.message.find("\nhint:").unwrap_or(self.message.len()));
        f.write_str(what)?;
        if let Some(Place { origin, text, .. }) = &self.place {
            write!(f, "\n  ┌─ {origin}\n  │ {text}")?;
        }
        f.write_str(hints)
    }
}

impl std::error::Error for Diagnostic {}
