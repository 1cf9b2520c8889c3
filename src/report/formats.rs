//! A table as text, Markdown, LaTeX, CSV and JSON.

use super::grid::{Grid, Statistic, Text};
use super::math;
use super::table::{Cell, Table};
use anyhow::Result;
use gelato_engine::pipeline::shown;
use itertools::Itertools;
use serde_json::{Value, json};

pub fn text(table: &Table, statistic: Statistic) -> String {
    let Grid { header, body, labels, caption } = Grid::new(table, statistic);
    let lines = || [&header].into_iter().chain(&body);
    let widths = (0..header.len())
        .map(|col| lines().map(|line| line[col].text.chars().count()).max().unwrap_or(0))
        .collect_vec();
    let pad = |(col, (Text { text: cell, .. }, &width)): (usize, (&Text, &usize))| {
        if col < labels { format!("{cell:width$}") } else { format!("{cell:>width$}") }
    };
    let mut padded =
        lines().map(|line| line.iter().zip(&widths).enumerate().map(pad).join("  ").trim_end().to_owned());
    format!("{}\n\n{}\n", padded.join("\n"), caption.join("\n"))
}

pub fn markdown(table: &Table, statistic: Statistic) -> String {
    let Grid { header, body, labels, caption } = Grid::new(table, statistic);
    let escape = |text: &String| {
        let escaped = |c| match c {
            '<' => "&lt;".to_owned(),
            '&' => "&amp;".to_owned(),
            '\\' | '|' | '*' | '`' | '[' | '$' | '~' | '_' => format!("\\{c}"),
            _ => c.to_string(),
        };
        // These would end a cell, or begin a tag, before any formula is looked for.
        let within = |c| match c {
            '|' => "\\vert{}".to_owned(),
            '<' => "\\lt{}".to_owned(),
            _ => c.to_string(),
        };
        math::escape(text, escaped, within)
    };
    let cell =
        |Text { text, is_best }: &Text| if *is_best { format!("**{}**", escape(text)) } else { escape(text) };
    let line = |cells: &Vec<Text>| format!("| {} |\n", cells.iter().map(cell).join(" | "));
    let rule: String = (0..header.len()).map(|col| if col < labels { "---|" } else { "--:|" }).collect();
    format!(
        "{}|{rule}\n{}\n{}\n",
        line(&header),
        body.iter().map(line).join(""),
        caption.iter().map(escape).join("\n")
    )
}

/// It needs the package `booktabs`.
pub fn latex(table: &Table, statistic: Statistic) -> String {
    let Grid { header, body, labels, caption } = Grid::new(table, statistic);
    let escaped = |c| match c {
        '\\' => "\\textbackslash{}".to_owned(),
        '~' => "\\textasciitilde{}".to_owned(),
        '^' => "\\textasciicircum{}".to_owned(),
        '<' | '>' | '|' => format!("${c}$"),
        '±' => "$\\pm$".to_owned(),
        '[' | '*' => format!("{{{c}}}"),
        '&' | '%' | '$' | '#' | '_' | '{' | '}' => format!("\\{c}"),
        _ => c.to_string(),
    };
    let cell = |Text { text, is_best }: &Text| {
        let text = math::escape(text, escaped, String::from);
        if *is_best { format!("\\textbf{{{text}}}") } else { text }
    };
    let line = |cells: &Vec<Text>| format!("{} \\\\\n", cells.iter().map(cell).join(" & "));
    format!(
        "% {}\n\\begin{{tabular}}{{{}{}}}\n\\toprule\n{}\\midrule\n{}\\bottomrule\n\\end{{tabular}}\n",
        math::escape(&caption.join("\n% "), String::from, String::from),
        "l".repeat(labels),
        "r".repeat(header.len() - labels),
        line(&header),
        body.iter().map(line).join("")
    )
}

/// A cell's figures, by the names that CSV and JSON share.
fn figures(table: &Table, cell: &Cell) -> impl Iterator<Item = (&'static str, Value)> {
    let s = cell.summary;
    let end = |interval: Option<[f64; 2]>, end: usize| json!(interval.map(|ends| ends[end]));
    [
        ("seeds", json!(cell.values.len())),
        ("pending", json!(cell.pending())),
        ("mean", json!(s.mean)),
        ("std", json!(s.std)),
        ("iqm", json!(s.iqm)),
        ("mean_low", end(s.mean_interval, 0)),
        ("mean_high", end(s.mean_interval, 1)),
        ("iqm_low", end(s.iqm_interval, 0)),
        ("iqm_high", end(s.iqm_interval, 1)),
    ]
    .into_iter()
    .chain(table.has_verdicts().then(|| ("verdict", json!(cell.verdict()))))
}

/// A value in a CSV file. Text that a spreadsheet would take for a formula gets an apostrophe first.
pub fn field(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text)
            if text.trim_start().starts_with(['=', '+', '-', '@']) || text.starts_with(['\t', '\r']) =>
        {
            format!("'{text}")
        }
        _ => shown(value),
    }
}

/// One line for each cell.
pub fn csv(table: &Table) -> Result<String> {
    let mut out = csv::Writer::from_writer(Vec::new());
    let names = table
        .factors()
        .map(|factor| &factor[..])
        .chain(["metric"])
        .chain(figures(table, &table.cells[0]).map(|(name, _)| name));
    out.write_record(names.map(|name| field(&name.into())))?;
    for cell in &table.cells {
        let values = cell
            .levels
            .iter()
            .take(table.factors().count())
            .cloned()
            .chain([cell.asked().into()])
            .chain(figures(table, cell).map(|(_, value)| value));
        out.write_record(values.map(|value| field(&value)))?;
    }
    Ok(String::from_utf8(out.into_inner()?)?)
}

pub fn json(table: &Table) -> String {
    let cell = |cell: &Cell| {
        let result = |finding: &&super::findings::Finding| {
            json!({
                "file": finding.study.file,
                "stage": finding.label(),
                "key": finding.outcome().key(),
                "value": finding.metric(&cell.metric),
                "processor": finding.outcome().entry.as_ref().and_then(|entry| entry.report.processor.as_ref()),
            })
        };
        let settings = ("settings", table.factors().cloned().zip(cell.levels.iter().cloned()).collect());
        [settings, ("metric", cell.asked().into())]
            .into_iter()
            .chain(figures(table, cell))
            .chain([("results", cell.findings.iter().map(result).collect())])
            .collect::<Value>()
    };
    let cells = table.cells.iter().map(cell).collect_vec();
    format!(
        "{:#}\n",
        json!({"metric": table.metric, "rows": table.rows, "columns": table.factors().skip(table.rows.len()).collect_vec(), "origins": table.origins(), "cells": cells})
    )
}
