//! `gelato init`

use crate::pipeline::{Diagnostic, bundled};
use anyhow::{Context, Result};
use std::io::{ErrorKind, Write};
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Init {
    /// A bundled pipeline
    #[arg(default_value = "demo", value_parser = clap::builder::PossibleValuesParser::new(bundled::names()))]
    name: String,
    /// The file to write [default: NAME.toml]
    #[arg(short, long, value_name = "FILE")]
    out: Option<PathBuf>,
}

impl Init {
    pub fn execute(self) -> Result<()> {
        let text = bundled::text(&self.name).expect("clap checked the name");
        let path = self.out.unwrap_or_else(|| format!("{}.toml", self.name).into());
        match std::fs::File::create_new(&path) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                Err(Diagnostic::new(format!("`{}` exists already", path.display()))
                    .hint("name another file with `--out`"))?;
            }
            file => file
                .and_then(|mut file| file.write_all(text.as_bytes()))
                .with_context(|| format!("cannot write `{}`", path.display()))?,
        }
        Ok(writeln!(std::io::stdout(), "wrote {0}; run it with `gelato run {0}`", path.display())?)
    }
}
