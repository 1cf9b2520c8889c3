//! A table as text, Markdown, LaTeX, CSV and JSON.

use super::table::{Cell, Table};
use crate::pipeline::shown;
use anyhow::Result;
use gelato_stages::kinds::figure;
use itertools::Itertools;
use serde_json::{Value, json};

/// What a cell shows in a table with columns.
#[derive(Clone, Copy, Debug, Default)]
pub enum Statistic {
    /// The mean and the standard deviation.
    #[default]
    Mean,
    /// The interquartile mean and its interval.
    Iqm,
}

/// A table as people read it.
pub struct Grid {
    pub header: Vec<String>,
    pub body: Vec<Vec<String>>,
    /// The columns that hold settings rather than figures.
    pub labels: usize,
    pub caption: Vec<String>,
}

fn level(value: &Value) -> String {
    let text = if value.is_null() { "-".to_owned() } else { shown(value) };
    text.replace(char::is_control, " ")
}

fn number(value: Option<f64>) -> String {
    value.map(|x| figure(&x.into())).unwrap_or_default()
}

fn interval(ends: Option<[f64; 2]>) -> String {
    ends.map(|[low, high]| format!("[{}, {}]", number(Some(low)), number(Some(high)))).unwrap_or_default()
}

fn seeds(cell: &Cell) -> String {
    match (cell.values.len(), cell.pending()) {
        (count, 0) => count.to_string(),
        (count, pending) => format!("{count} of {}", count + pending),
    }
}

impl Grid {
    pub fn new(table: &Table, statistic: Statistic) -> Self {
        let (labels, metric) = (table.rows.len(), &table.metric);
        let (mut header, mut body, meaning): (Vec<String>, Vec<Vec<String>>, _) =
            (table.rows.clone(), Vec::new(), "95% bootstrap interval");
        let what = if table.columns.is_empty() {
            header.extend(["seeds", "mean", "std", "IQM", "interval"].map(str::to_owned));
            for cell in &table.cells {
                let s = cell.summary;
                let figures =
                    [seeds(cell), number(s.mean), number(s.std), number(s.iqm), interval(s.iqm_interval)];
                body.push(cell.levels.iter().map(level).chain(figures).collect());
            }
            format!("over seeds; the interval is the interquartile mean's {meaning}")
        } else {
            let columns = table.cells.iter().map(|cell| &cell.levels[labels..]).unique().collect_vec();
            let heading = |levels: &&[Value]| {
                table
                    .columns
                    .iter()
                    .zip(*levels)
                    .map(|(factor, value)| format!("{factor}={}", level(value)))
                    .join(", ")
            };
            header.extend(columns.iter().map(heading));
            let cells: std::collections::HashMap<_, _> =
                table.cells.iter().map(|cell| (&cell.levels[..], cell)).collect();
            for row in table.cells.iter().map(|cell| &cell.levels[..labels]).unique() {
                let figures = columns.iter().map(|column| {
                    cells
                        .get(&[row, column].concat()[..])
                        .map(|cell| brief(cell, statistic))
                        .unwrap_or_default()
                });
                body.push(row.iter().map(level).chain(figures).collect());
            }
            match statistic {
                Statistic::Mean => "as mean ± standard deviation (seeds)".to_owned(),
                Statistic::Iqm => format!("as interquartile mean [{meaning}] (seeds)"),
            }
        };
        let caption = [format!("{metric}, {what}.")]
            .into_iter()
            .chain(table.origins().into_iter().map(|origin| format!("Data: {}.", level(&origin.into()))));
        Self { header, body, labels, caption: caption.collect() }
    }
}

fn brief(cell: &Cell, statistic: Statistic) -> String {
    let parts = match statistic {
        _ if cell.values.is_empty() => return String::new(),
        Statistic::Mean => [
            number(cell.summary.mean),
            cell.summary.std.map(|std| format!("± {}", number(Some(std)))).unwrap_or_default(),
        ],
        Statistic::Iqm => [number(cell.summary.iqm), interval(cell.summary.iqm_interval)],
    };
    format!("{} ({})", parts.join(" ").trim_end(), seeds(cell))
}

pub fn text(table: &Table, statistic: Statistic) -> String {
    let Grid { header, body, labels, caption } = Grid::new(table, statistic);
    let lines = || [&header].into_iter().chain(&body);
    let widths = (0..header.len())
        .map(|col| lines().map(|line| line[col].chars().count()).max().unwrap_or(0))
        .collect_vec();
    let pad = |(col, (cell, &width)): (usize, (&String, &usize))| {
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
        text.chars().map(escaped).collect::<String>()
    };
    let line = |cells: &Vec<String>| format!("| {} |\n", cells.iter().map(escape).join(" | "));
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
    let line = |cells: &Vec<String>| {
        format!("{} \\\\\n", cells.iter().map(|cell| cell.chars().map(escaped).join("")).join(" & "))
    };
    format!(
        "% {}\n\\begin{{tabular}}{{{}{}}}\n\\toprule\n{}\\midrule\n{}\\bottomrule\n\\end{{tabular}}\n",
        caption.join("\n% "),
        "l".repeat(labels),
        "r".repeat(header.len() - labels),
        line(&header),
        body.iter().map(line).join("")
    )
}

/// A cell's figures, by the names that CSV and JSON share.
fn figures(cell: &Cell) -> [(&'static str, Value); 9] {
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
}

/// One line for each cell. Text that a spreadsheet would take for a formula gets an apostrophe first.
pub fn csv(table: &Table) -> Result<String> {
    let field = |value: &Value| match value {
        Value::Null => String::new(),
        Value::String(text)
            if text.trim_start().starts_with(['=', '+', '-', '@']) || text.starts_with(['\t', '\r']) =>
        {
            format!("'{text}")
        }
        _ => shown(value),
    };
    let mut out = csv::Writer::from_writer(Vec::new());
    let names = table
        .factors()
        .map(|factor| &factor[..])
        .chain(["metric"])
        .chain(figures(&table.cells[0]).map(|(name, _)| name));
    out.write_record(names.map(|name| field(&name.into())))?;
    for cell in &table.cells {
        let values = cell
            .levels
            .iter()
            .cloned()
            .chain([table.metric.clone().into()])
            .chain(figures(cell).map(|(_, value)| value));
        out.write_record(values.map(|value| field(&value)))?;
    }
    Ok(String::from_utf8(out.into_inner()?)?)
}

pub fn json(table: &Table) -> String {
    let cell = |cell: &Cell| {
        let result = |finding: &&super::findings::Finding| json!({"file": finding.study.file, "stage": finding.label(), "key": finding.outcome().key(), "value": finding.metric(&table.metric)});
        let settings = ("settings", table.factors().cloned().zip(cell.levels.iter().cloned()).collect());
        [settings]
            .into_iter()
            .chain(figures(cell))
            .chain([("results", cell.findings.iter().map(result).collect())])
            .collect::<Value>()
    };
    let cells = table.cells.iter().map(cell).collect_vec();
    format!(
        "{:#}\n",
        json!({"metric": table.metric, "rows": table.rows, "columns": table.columns, "origins": table.origins(), "cells": cells})
    )
}
