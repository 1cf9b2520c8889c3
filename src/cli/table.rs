//! The stages of a plan or a run on stdout, as a table or as JSON.

use crate::time::{duration, roughly};
use crate::{ResolvedSetting, StageStatus, Status};
use anyhow::Result;
use std::io::{BufWriter, Write};

pub fn print(status: &Status, as_json: bool) -> Result<()> {
    crate::cli::console::notes(&status.notes);
    let mut out = BufWriter::new(std::io::stdout().lock());
    if as_json {
        writeln!(out, "{}", serde_json::to_string_pretty(status)?)?;
        return Ok(out.flush()?);
    }
    let width = status.stages.iter().map(|stage| stage.label.chars().count()).max().unwrap_or(0);
    for stage in &status.stages {
        let forecast = || stage.estimated_seconds.map(|seconds| format!("~{}", roughly(seconds)));
        let time = stage.seconds.map(duration).or_else(forecast).unwrap_or_default();
        let mut head = format!("{:width$}  {:7} {time:>6}", stage.label, stage.state.to_string());
        for line in lines(stage).into_iter().chain(stage.settings.iter().flatten().map(setting)) {
            writeln!(out, "{head}  {line}")?;
            head = " ".repeat(head.chars().count());
        }
    }
    match &status.verdicts()[..] {
        [(_, only)] => writeln!(out, "\n{only}")?,
        several => several.iter().try_for_each(|(label, verdict)| writeln!(out, "\n{label}: {verdict}"))?,
    }
    Ok(out.flush()?)
}

/// The last column: a stage's metrics and notes, or else the work ahead of it and the reason.
fn lines(stage: &StageStatus) -> Vec<String> {
    if let Some(summary) = stage.summary() {
        let notes = stage.notes.iter().map(|note| format!("note: {note}"));
        return summary.lines().map(str::to_owned).chain(notes).collect();
    }
    let work = match (&stage.checkpoint, stage.steps) {
        (Some(saved), Some(steps)) if saved.phase == stage.kind => {
            format!("checkpoint at step {} of {steps}; ", saved.step)
        }
        (Some(saved), _) => format!("checkpoint at step {} of `{}`; ", saved.step, saved.phase),
        (None, Some(steps)) => format!("{steps} steps; "),
        (None, None) => String::new(),
    };
    vec![work + stage.reason.lines().next().unwrap_or_default()]
}

fn setting(ResolvedSetting { name, value, from, .. }: &ResolvedSetting) -> String {
    let assignment = if value.is_null() { format!("{name} is not set") } else { format!("{name} = {value}") };
    format!("  {assignment:36} # {from}")
}
