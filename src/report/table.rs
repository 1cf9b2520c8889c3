//! Grouping results by the settings that differ, so that only seeds are ever pooled.

use super::findings::{Finding, JUDGED_RETURN, Task, is_seed};
use super::math::Math;
use super::split::METRIC;
use super::statistics::Summary;
use crate::Error;
use gelato_engine::pipeline::shown;
use itertools::Itertools;
use rayon::prelude::*;
use serde_json::Value;
use std::collections::{BTreeMap, HashMap};

/// The results that differ in their seeds alone.
pub struct Cell<'a> {
    /// Its value of each of the table's row factors and then of its column factors. Null for none.
    pub levels: Vec<Value>,
    pub findings: Vec<&'a Finding<'a>>,
    /// The name of its metric among those of its findings.
    pub metric: String,
    /// The metric of each that has it.
    pub values: Vec<f64>,
    pub summary: Summary,
}

impl Cell<'_> {
    /// Its metric as it was asked for, which in a table with several may name a stage.
    pub fn asked(&self) -> &str {
        self.findings[0].factors.get(METRIC).and_then(Value::as_str).unwrap_or(&self.metric)
    }

    /// A judged return is shown with its verdict.
    pub fn has_verdict(&self) -> bool {
        self.metric == JUDGED_RETURN
    }

    pub fn pending(&self) -> usize {
        self.findings.iter().filter(|finding| finding.outcome().entry.is_none()).count()
    }

    /// Its verdict, or how many of its seeds have each.
    pub fn verdict(&self) -> String {
        let verdicts = self.findings.iter().filter_map(|finding| finding.metric("verdict")?.as_str());
        match &verdicts.sorted().dedup_with_count().collect_vec()[..] {
            [(_, only)] => (*only).to_owned(),
            counts => counts.iter().map(|(count, verdict)| format!("{count} {verdict}")).join(", "),
        }
    }

    pub fn task(&self) -> Option<Task> {
        self.findings.iter().find_map(|finding| finding.task())
    }
}

pub struct Table<'a> {
    /// The first, if it has several. They are then the last of its columns' factors.
    pub metric: String,
    pub rows: Vec<String>,
    pub columns: Vec<String>,
    pub cells: Vec<Cell<'a>>,
    labels: &'a BTreeMap<String, String>,
    math: Math,
}

fn levels(finding: &Finding, factors: &[String]) -> Vec<Value> {
    factors.iter().map(|factor| finding.factors.get(factor).cloned().unwrap_or_default()).collect()
}

/// Whether two results that agree on every one of `given` differ in `factor`. One that lacks it, as
/// cloning lacks `policy.lambda`, differs in whatever made it so.
fn varies(findings: &[Finding], factor: &str, given: &[String]) -> bool {
    let having = || findings.iter().filter_map(|finding| Some((finding, finding.factors.get(factor)?)));
    let mut seen = HashMap::new();
    !having().map(|(_, value)| value).all_equal()
        && having().any(|(finding, value)| *seen.entry(levels(finding, given)).or_insert(value) != value)
}

/// The axes that differ, and then the settings that differ beyond what the axes explain.
fn differing(findings: &[Finding]) -> Vec<String> {
    let partly_given =
        |name: &&String| !findings.iter().map(|finding| finding.factors.get(*name)).all_equal();
    let names = || findings.iter().flat_map(|finding| finding.factors.keys()).unique();
    let axes = findings.iter().flat_map(|finding| finding.axes.keys()).unique();
    let axes = axes.filter(|axis| !is_seed(axis)).filter(partly_given).cloned().collect_vec();
    let settings = names().filter(|name| !is_seed(name) && !["stage", "file"].contains(&&name[..]));
    let mut factors = axes
        .iter()
        .chain(settings.clone().filter(|name| varies(findings, name, &axes)))
        .cloned()
        .collect_vec();
    // An optional setting that only some results give.
    for name in settings.filter(partly_given) {
        let has = |finding: &Finding| finding.factors.contains_key(name);
        let mut seen = HashMap::new();
        if findings
            .iter()
            .any(|finding| *seen.entry(levels(finding, &factors)).or_insert(has(finding)) != has(finding))
        {
            factors.push(name.clone());
        }
    }
    factors
}

/// The factor that a user means: by its whole name, or by the part after its stage.
fn resolve(findings: &[Finding], name: &str) -> Result<String, Error> {
    let known = findings.iter().flat_map(|finding| finding.factors.keys()).unique();
    let known = known.filter(|factor| *factor != METRIC).collect_vec();
    let ending = known
        .iter()
        .filter(|factor| factor.split_once('.').is_some_and(|(_, rest)| rest == name))
        .collect_vec();
    match ending[..] {
        _ if known.iter().any(|factor| *factor == name) => Ok(name.to_owned()),
        [only] => Ok(only.to_string()),
        [] => Err(Error::invalid(format!("there is no axis or setting `{name}`"))
            .suggest(name, known.iter().map(|factor| &factor[..]))),
        _ => Err(Error::invalid(format!("`{name}` could be `{}`", ending.iter().join("` or `")))),
    }
}

impl<'a> Table<'a> {
    /// Whatever differs and is named in neither `rows` nor `columns` is added to the rows.
    pub fn new(
        findings: &'a [Finding],
        metric: String,
        rows: &[String],
        columns: &[String],
        labels: &'a BTreeMap<String, String>,
        math: Math,
    ) -> Result<Self, Error> {
        let [rows, columns] = [rows, columns]
            .map(|names| names.iter().map(|name| resolve(findings, name)).collect::<Result<Vec<_>, _>>());
        let several = findings.iter().any(|finding| finding.reads.is_some()).then(|| METRIC.to_owned());
        let (rows, columns) = (rows?, columns?.into_iter().unique().chain(several).collect_vec());
        let rows = rows
            .into_iter()
            .chain(differing(findings))
            .unique()
            .filter(|factor| !columns.contains(factor))
            .collect_vec();
        let (factors, mut places) = ([&rows[..], &columns].concat(), HashMap::new());
        let mut groups: Vec<(Vec<Value>, Vec<&Finding>)> = Vec::new();
        for finding in findings {
            let place = *places.entry(levels(finding, &factors)).or_insert_with_key(|levels| {
                groups.push((levels.clone(), Vec::new()));
                groups.len() - 1
            });
            groups[place].1.push(finding);
        }
        let cell = |(levels, findings): (_, Vec<&'a Finding>)| {
            // Variants and files that share a stage have one result between them.
            let same = |finding: &&Finding| {
                finding.outcome().key().ok_or_else(|| (finding.study.file.clone(), finding.job))
            };
            let findings = findings.into_iter().unique_by(same).collect_vec();
            let metric = findings[0].reads.clone().unwrap_or_else(|| metric.clone());
            let values =
                findings.iter().filter_map(|finding| finding.metric(&metric)?.as_f64()).collect_vec();
            Cell { levels, findings, metric, summary: Summary::of(values.clone()), values }
        };
        Ok(Self { cells: groups.into_par_iter().map(cell).collect(), metric, rows, columns, labels, math })
    }

    pub fn has_verdicts(&self) -> bool {
        self.cells.iter().any(Cell::has_verdict)
    }

    /// As they were asked for.
    pub fn metrics(&self) -> Vec<&str> {
        self.cells.iter().map(Cell::asked).unique().collect()
    }

    /// The axes and the settings that its cells' levels begin with.
    pub fn factors(&self) -> impl Iterator<Item = &String> {
        self.rows.iter().chain(&self.columns).filter(|factor| *factor != METRIC)
    }

    /// What people see for a factor, a value or a metric.
    pub fn label(&self, name: &str) -> String {
        match self.labels.get(name) {
            Some(label) => self.math.apply(&label.replace(char::is_control, " ")),
            None => name.replace(char::is_control, " "),
        }
    }

    /// Values of some factors in words, as in `mopo, policy.lambda=1`. A name stands alone.
    pub fn name(&self, factors: &[String], levels: &[Value]) -> String {
        let part = |(factor, level): (&String, &Value)| match level {
            Value::String(name) => self.label(name),
            _ => format!("{}={}", self.label(factor), self.label(&shown(level))),
        };
        factors.iter().zip(levels).filter(|(_, level)| !level.is_null()).map(part).join(", ")
    }

    pub fn describe(&self, cell: &Cell) -> String {
        self.name(&self.factors().cloned().collect_vec(), &cell.levels)
    }

    /// Where the data came from.
    pub fn origins(&self) -> Vec<&'a str> {
        self.cells
            .iter()
            .flat_map(|cell| &cell.findings)
            .filter_map(|finding| finding.origin())
            .unique()
            .collect()
    }
}
