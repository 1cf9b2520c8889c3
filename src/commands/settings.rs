//! `gelato settings`: the reference page, generated from the declarations.

use crate::pipeline::{Layout, Top, Wiring};
use anyhow::Result;
use gelato_stages::kinds::registry;
use gelato_stages::settings::{Field, Settings};
use serde_json::Value;
use std::io::Write;

const INTRODUCTION: &str = "\
# Settings

This page is the output of `gelato settings`. [Pipelines](pipelines.md) says how files and `--set` combine.";

pub fn execute() -> Result<()> {
    let mut out = std::io::stdout().lock();
    writeln!(out, "{INTRODUCTION}")?;
    section(&mut out, "Top level", "These go above the first stage, beside `extends`.", &Top::fields())?;
    section(&mut out, "Every stage", "These shape the graph.", &Wiring::fields())?;
    section(
        &mut out,
        "`[slurm]`",
        "What a [Slurm](slurm.md) job asks for. `[slurm.KIND]` overrides it for one kind of stage. None of it is in a key.",
        &crate::slurm::Request::fields(),
    )?;
    section(
        &mut out,
        "`[report]`",
        "The table that [`gelato report`](sweeps.md) prints, where it is given no `--rows` or `--columns`.",
        &Layout::fields(),
    )?;
    registry()
        .iter()
        .try_for_each(|kind| section(&mut out, &format!("`{}`", kind.name), kind.about, &kind.fields))
}

fn section(out: &mut dyn Write, title: &str, about: &str, fields: &[Field]) -> Result<()> {
    writeln!(out, "\n## {title}\n\n{about}")?;
    if !fields.is_empty() {
        writeln!(out, "\n| Setting | Default | Takes | Meaning |\n|---|---|---|---|")?;
    }
    for field in fields {
        let shown = |value: &Value| format!("`{}`", value.to_string().replace(',', ", "));
        let default = match (&field.default, &field.unless) {
            _ if field.inherited => "the top level's".to_owned(),
            (Value::Null, _) => String::new(),
            (value, None) => shown(value),
            (value, Some((_, choice, other))) => format!("{}; {} for `{choice}`", shown(value), shown(other)),
        };
        let condition = match field.only {
            None if field.run_only => " Not in the key.".to_owned(),
            None => String::new(),
            Some((setting, [])) => format!(" Only with `{setting}`."),
            Some((setting, values)) => format!(" Only where `{setting}` is `{}`.", values.join("` or `")),
        };
        writeln!(out, "| `{}` | {default} | {} | {}{condition} |", field.name, field.expected(), field.help)?;
    }
    Ok(())
}
