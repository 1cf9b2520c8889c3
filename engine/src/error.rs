//! The one error of the library: what kind it is, what is wrong, where, and what to do about it.

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use gelato_base::error::Hinted;
use gelato_base::monitor::Interrupted;
use gelato_cache::{NewerFormat, Stopped};
use std::fmt;
use std::path::Path;
use std::sync::Arc;

/// Where something was written.
#[derive(Clone, Debug, PartialEq)]
pub struct Place {
    /// The file, a bundled pipeline as in `<gelato>`, or the flag.
    pub origin: Arc<str>,
    /// The line and the column, counted from 1. A flag has neither.
    pub position: Option<(usize, usize)>,
    /// The text of that line, or of the flag's value.
    pub text: Arc<str>,
    /// What paths written there are relative to.
    pub folder: Arc<Path>,
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.position {
            Some((line, _)) => write!(f, "{}:{line}", self.origin),
            None => f.write_str(&self.origin),
        }
    }
}

/// What kind of thing went wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The pipeline or the request is wrong, and nothing was run.
    Invalid,
    /// The work itself failed.
    Failed,
    /// The session's stop flag was set.
    Interrupted,
}

/// An error, or a warning about a pipeline that can still run. It displays as its message alone.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Error {
    /// What kind of thing went wrong.
    pub kind: ErrorKind,
    /// What is wrong, with its causes.
    pub message: String,
    /// What to do about it.
    pub hint: Option<String>,
    /// The text at fault.
    pub place: Option<Box<Place>>,
}

impl Error {
    /// An error of the kind [`ErrorKind::Invalid`].
    pub fn invalid(error: impl Into<Hinted>) -> Self {
        let Hinted { message, hint } = error.into();
        Self { kind: ErrorKind::Invalid, message, hint, place: None }
    }

    /// The same error, with this hint.
    pub fn hint(self, hint: impl fmt::Display) -> Self {
        Self { hint: Some(hint.to_string()), ..self }
    }

    #[doc(hidden)]
    pub fn at(self, place: &Place) -> Self {
        Self { place: Some(Box::new(place.clone())), ..self }
    }

    /// The same error, with `context` and a colon before its message.
    pub fn within(self, context: impl fmt::Display) -> Self {
        Self { message: format!("{context}: {}", self.message), ..self }
    }

    /// Suggests the known name that `given` is nearly, or else lists them all.
    #[doc(hidden)]
    pub fn suggest<'a>(self, given: &str, known: impl IntoIterator<Item = &'a str>) -> Self {
        let known: Vec<&str> = known.into_iter().collect();
        let likeness = |name: &str| strsim::jaro_winkler(&given.to_lowercase(), &name.to_lowercase());
        match known.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b))) {
            Some(name) if likeness(name) > 0.8 => self.hint(format!("did you mean `{name}`?")),
            Some(_) => self.hint(format!("the choices are `{}`", known.join("`, `"))),
            None => self,
        }
    }

    /// The message, the text at fault and the hint, drawn as plain text under the heading `error`.
    pub fn render(&self) -> String {
        self.draw(Level::ERROR)
    }

    /// The same under the heading `warning`.
    pub fn render_as_warning(&self) -> String {
        self.draw(Level::WARNING)
    }

    fn draw(&self, level: Level) -> String {
        let snippet = self.place.as_deref().map(|Place { origin, position, text, .. }| {
            let (line, column) = position.unwrap_or((1, 1));
            let start = text.char_indices().nth(column - 1).map_or(text.len(), |(start, _)| start);
            let marked = AnnotationKind::Primary.span(start..text.trim_end().len().max(start));
            Snippet::source(&**text).path(&**origin).line_start(line).annotation(marked)
        });
        // A secondary title keeps its line breaks, which a Python traceback has.
        let drawn = Renderer::plain().render(&[level.secondary_title(&self.message).elements(snippet)]);
        match &self.hint {
            Some(hint) => format!("{drawn}\nhint: {hint}"),
            None => drawn,
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

impl From<anyhow::Error> for Error {
    fn from(error: anyhow::Error) -> Self {
        if let Some(own) = error.downcast_ref::<Self>() {
            return Self { message: format!("{error:#}"), ..own.clone() };
        }
        let kind = if error.is::<Interrupted>() || error.is::<Stopped>() {
            ErrorKind::Interrupted
        } else {
            ErrorKind::Failed
        };
        let upgrade = error.is::<NewerFormat>().then(|| "upgrade, or use another `--cache-dir`".to_owned());
        let Hinted { message, hint } = error.into();
        Self { kind, message, hint: hint.or(upgrade), place: None }
    }
}

impl From<Hinted> for Error {
    fn from(error: Hinted) -> Self {
        Self { kind: ErrorKind::Failed, ..Self::invalid(error) }
    }
}
