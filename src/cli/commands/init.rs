//! `gelato init`

use crate::cli::arguments::DEFAULT_FILE;
use crate::cli::draft::Draft;
use crate::{Error, bundled};
use anyhow::{Context, Result};
use gelato_logs::source::Source;
use gelato_logs::table::{Columns, Expression, TableOptions};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
pub struct Init {
    /// A bundled pipeline
    #[arg(default_value = "demo", conflicts_with = "data", value_parser = clap::builder::PossibleValuesParser::new(bundled::names()))]
    name: String,
    /// Write a pipeline for this data: a file, a folder, a pattern, `d4rl:NAME` or `minari:ID`
    #[arg(long, value_name = "PATH")]
    data: Option<String>,
    /// A table's action columns
    #[arg(long, value_name = "COLUMNS", value_delimiter = ',', requires = "data")]
    action: Option<Vec<String>>,
    /// A table's observation columns [default: those with the usual names, else the other numbers but for counters, clocks and the like]
    #[arg(long, value_name = "COLUMNS", value_delimiter = ',', requires = "data")]
    obs: Option<Vec<String>>,
    /// A table's columns that are observed, and that no action moves, such as weather and setpoints
    #[arg(long, value_name = "COLUMNS", value_delimiter = ',', requires = "data")]
    exogenous: Option<Vec<String>>,
    /// A table's reward, as a formula over its columns
    #[arg(long, value_name = "FORMULA", allow_hyphen_values = true, requires = "data")]
    reward: Option<String>,
    /// Past steps to stack onto each observation: a number, or `auto`
    #[arg(long, value_name = "N|auto", requires = "data", value_parser = history)]
    history: Option<toml::Value>,
    /// The file to write [default: NAME.toml, or gelato.toml with --data]
    #[arg(short, long, value_name = "FILE")]
    out: Option<PathBuf>,
}

fn history(text: &str) -> Result<toml::Value, &'static str> {
    match text.parse::<u16>() {
        Ok(steps) if steps <= 1000 => Ok(i64::from(steps).into()),
        _ if text.eq_ignore_ascii_case("auto") => Ok("auto".into()),
        _ => Err("it must be `auto`, or a whole number from 0 to 1000"),
    }
}

impl Init {
    pub fn execute(self) -> Result<()> {
        let default =
            if self.data.is_some() { DEFAULT_FILE.to_owned() } else { format!("{}.toml", self.name) };
        let path = self.out.clone().unwrap_or_else(|| default.into());
        let draft = self.data.as_ref().map(|data| self.for_data(data, &path)).transpose()?;
        let bundled = || bundled::text(&self.name).expect("clap checked the name").to_owned();
        let text = draft.as_ref().map_or_else(bundled, Draft::text);
        match std::fs::File::create_new(&path) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                Err(Error::invalid(format!("`{}` exists already", path.display()))
                    .hint("name another file with `--out`"))?;
            }
            file => file
                .and_then(|mut file| file.write_all(text.as_bytes()))
                .with_context(|| format!("cannot write `{}`", path.display()))?,
        }
        let Draft { guesses, suggestions, to_fill_in, obstacle, .. } = draft.unwrap_or_default();
        crate::cli::console::notes(&guesses);
        crate::cli::console::notes(&suggestions);
        crate::cli::console::notes(obstacle.as_slice());
        let first = match (&to_fill_in[..], obstacle) {
            ([], None) => String::new(),
            ([], Some(_)) => "settle what it leaves to decide, and then ".to_owned(),
            (settings, _) => format!("fill in {} there, and then ", settings.join(" and ")),
        };
        let argument =
            if path == Path::new(DEFAULT_FILE) { String::new() } else { format!(" {}", path.display()) };
        Ok(writeln!(
            std::io::stdout(),
            "wrote {}; {first}run it with `gelato run{argument}`",
            path.display()
        )?)
    }

    fn for_data(&self, data: &str, file: &Path) -> Result<Draft> {
        let refuse = |error: anyhow::Error| Error::invalid(error);
        let source = Source::from(data.to_owned());
        let first = source.paths().map_err(refuse)?.into_iter().next();
        self.reward.as_deref().map(Expression::parse).transpose().map_err(refuse)?;
        // Paths in a pipeline are relative to its file.
        let elsewhere =
            matches!(source, Source::Local(_)) && file.parent().is_some_and(|folder| folder != Path::new(""));
        let written =
            if elsewhere { std::path::absolute(data)?.display().to_string() } else { data.to_owned() };
        let columns = Columns {
            obs: self.obs.clone(),
            exogenous: self.exogenous.clone(),
            action: self.action.clone(),
            ..Columns::default()
        };
        let given = TableOptions { columns, reward: self.reward.clone(), ..TableOptions::default() };
        Draft::new(&written, first.as_deref(), &given, self.history.as_ref())
    }
}
