//! `gelato init`

use crate::arguments::DEFAULT_FILE;
use anyhow::{Context, Result};
use gelato::{Error, bundled};
use gelato_stages::data::source::Source;
use gelato_stages::data::table::{self, Columns, Expression, Survey, TableOptions};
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
    /// A table's observation columns [default: those with the usual names, else all other numbers]
    #[arg(long, value_name = "COLUMNS", value_delimiter = ',', requires = "data")]
    obs: Option<Vec<String>>,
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

/// A TOML value, on one line.
fn literal(value: impl serde::Serialize) -> Result<String> {
    Ok(toml::Value::try_from(value)?.to_string())
}

impl Init {
    pub fn execute(self) -> Result<()> {
        let default =
            if self.data.is_some() { DEFAULT_FILE.to_owned() } else { format!("{}.toml", self.name) };
        let path = self.out.clone().unwrap_or_else(|| default.into());
        let (text, to_do) = match &self.data {
            Some(data) => self.for_data(data, &path)?,
            None => (bundled::text(&self.name).expect("clap checked the name").to_owned(), Vec::new()),
        };
        match std::fs::File::create_new(&path) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                Err(Error::invalid(format!("`{}` exists already", path.display()))
                    .hint("name another file with `--out`"))?;
            }
            file => file
                .and_then(|mut file| file.write_all(text.as_bytes()))
                .with_context(|| format!("cannot write `{}`", path.display()))?,
        }
        let first = if to_do.is_empty() {
            String::new()
        } else {
            format!("fill in {} there, and then ", to_do.join(" and "))
        };
        let argument =
            if path == Path::new(DEFAULT_FILE) { String::new() } else { format!(" {}", path.display()) };
        Ok(writeln!(
            std::io::stdout(),
            "wrote {}; {first}run it with `gelato run{argument}`",
            path.display()
        )?)
    }

    /// The pipeline's text, and the settings that only the user can fill in.
    fn for_data(&self, data: &str, file: &Path) -> Result<(String, Vec<&'static str>)> {
        let refuse = |error: anyhow::Error| Error::invalid(error);
        let source = Source::from(data.to_owned());
        let first = source.paths().map_err(refuse)?.into_iter().next();
        self.reward.as_deref().map(Expression::parse).transpose().map_err(refuse)?;
        // Paths in a pipeline are relative to its file.
        let elsewhere =
            matches!(source, Source::Local(_)) && file.parent().is_some_and(|folder| folder != Path::new(""));
        let written =
            if elsewhere { std::path::absolute(data)?.display().to_string() } else { data.to_owned() };
        let mut lines = vec![
            "# `gelato settings` lists everything that can be set.".to_owned(),
            "extends = \"auto\"".to_owned(),
            "# The policy is chosen and judged from the logs alone. With a simulator, it is also scored there.".to_owned(),
            "# env = \"gym:Pendulum-v1\"\n\n[stages.dataset]".to_owned(),
            format!("source = {}", literal(written)?),
        ];
        let columns = Columns { obs: self.obs.clone(), action: self.action.clone(), ..Columns::default() };
        let mut to_do = Vec::new();
        if let Some(path) = first
            && let Some(survey) = table::survey(&path, &TableOptions { columns, ..TableOptions::default() })?
        {
            lines.extend(self.table_lines(survey, &mut to_do)?);
        }
        lines.push(
            "# If one observation does not show the whole state, stack some of the past onto it:".to_owned(),
        );
        lines.push(match &self.history {
            Some(history) => format!("history = {history}\n"),
            None => "# history = 2\n".to_owned(),
        });
        Ok((lines.join("\n"), to_do))
    }

    fn table_lines(
        &self,
        Survey { mut columns, numeric }: Survey,
        to_do: &mut Vec<&'static str>,
    ) -> Result<Vec<String>> {
        let mut lines = Vec::new();
        if columns.action.is_none() {
            to_do.push("`columns.action`");
            lines.push("# Move the columns that the policy should set from `obs` to `action`.".to_owned());
        }
        columns.obs.get_or_insert(numeric);
        columns.action.get_or_insert_default();
        lines.push(format!("columns = {}", literal(&columns)?));
        match &self.reward {
            Some(formula) => lines.push(format!("reward = {}", literal(formula)?)),
            None if columns.reward.is_none() => {
                to_do.push("`reward`");
                lines.push("# Say what is good, as a formula over the columns:\n# reward = \"-abs(next(COLUMN) - 50)\"".to_owned());
            }
            None => {}
        }
        lines.push("# To cut the log around blank cells:\n# missing = \"split\"".to_owned());
        Ok(lines)
    }
}
