//! Errors that say what to do about them.

use std::fmt;

/// What went wrong, and perhaps how to put it right. It can be an error, or the context of one.
#[derive(Clone, Debug)]
pub struct Hinted {
    pub message: String,
    pub hint: Option<String>,
}

pub fn hinted(message: impl Into<String>, hint: impl Into<String>) -> Hinted {
    Hinted { message: message.into(), hint: Some(hint.into()) }
}

impl fmt::Display for Hinted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Hinted {}

impl From<String> for Hinted {
    fn from(message: String) -> Self {
        Self { message, hint: None }
    }
}

impl From<&str> for Hinted {
    fn from(message: &str) -> Self {
        message.to_owned().into()
    }
}

/// Joins an error with its causes, and keeps the outermost hint among them.
impl From<anyhow::Error> for Hinted {
    fn from(error: anyhow::Error) -> Self {
        let hint = error.downcast_ref::<Self>().and_then(|inner| inner.hint.clone());
        Self { message: format!("{error:#}"), hint }
    }
}
