//! A table as people read it: labelled, at one precision, and with the best marked.

use super::findings::{Task, higher_is_better};
use super::table::{Cell, Table};
use gelato_base::arrays::stats::mean;
use gelato_engine::pipeline::shown;
use itertools::Itertools;
use serde_json::Value;
use std::collections::HashMap;

/// With fewer seeds than these, their own values stand in for a standard deviation, and for an interval.
const SEEDS_FOR_A_DEVIATION: usize = 3;
const SEEDS_FOR_AN_INTERVAL: usize = 5;
const INTERVAL: &str = "95% bootstrap interval";

/// What a cell shows in a table with columns.
#[derive(Clone, Copy, Debug, Default)]
pub enum Statistic {
    /// The mean and the standard deviation.
    #[default]
    Mean,
    /// The interquartile mean and its interval.
    Iqm,
}

impl Statistic {
    fn of(self, cell: &Cell) -> Option<f64> {
        match self {
            Self::Mean => cell.summary.mean,
            Self::Iqm => cell.summary.iqm,
        }
    }
}

#[derive(Clone, Default)]
pub struct Text {
    pub text: String,
    /// Whether it is the best of those that it can be compared with.
    pub is_best: bool,
}

impl From<String> for Text {
    fn from(text: String) -> Self {
        Self { text, is_best: false }
    }
}

pub struct Grid {
    pub header: Vec<Text>,
    pub body: Vec<Vec<Text>>,
    /// The columns that hold settings rather than figures.
    pub labels: usize,
    pub caption: Vec<String>,
}

/// What decides how one table's figures are written.
struct Writer<'a> {
    table: &'a Table<'a>,
    statistic: Statistic,
    /// By the metric.
    decimals: HashMap<&'a str, usize>,
    best: HashMap<(Task, &'a str), f64>,
}

/// The best of two or more values of a metric.
fn best(metric: &str, values: Vec<f64>) -> Option<f64> {
    let better = if higher_is_better(metric)? { f64::max } else { f64::min };
    (values.len() > 1).then(|| values.into_iter().reduce(better))?
}

/// Three significant digits of the largest value, and a decimal for a score of about 100.
fn decimals(largest: f64) -> usize {
    match largest {
        1000.0.. => 0,
        0.0 | 10.0.. => 1,
        _ => (2.0 - largest.log10().floor()) as usize,
    }
}

fn seeds(cell: &Cell) -> String {
    match (cell.values.len(), cell.pending()) {
        (count, 0) => count.to_string(),
        (count, pending) => format!("{count} of {}", count + pending),
    }
}

/// Whether each of some rows or columns holds one task, and no two the same. One with no result yet may hold any.
fn are_tasks(lines: &[Vec<Option<&Cell>>]) -> bool {
    let tasks = |line: &Vec<Option<&Cell>>| {
        line.iter().flatten().filter_map(|cell| cell.task()).unique().collect_vec()
    };
    let known = lines.iter().map(tasks).filter(|tasks| !tasks.is_empty()).collect_vec();
    known.len() > 1 && known.iter().all(|tasks| tasks.len() == 1) && known.iter().all_unique()
}

impl<'a> Writer<'a> {
    fn new(table: &'a Table, statistic: Statistic) -> Self {
        let (mut decimals_of, mut best_of) = (HashMap::new(), HashMap::new());
        for (asked, cells) in table.cells.iter().into_group_map_by(|&cell| cell.asked()) {
            let largest = cells.iter().flat_map(|cell| &cell.values).fold(0.0, |most, x| x.abs().max(most));
            decimals_of.insert(asked, decimals(largest));
            for (task, values) in
                cells.iter().filter_map(|cell| cell.task().zip(statistic.of(cell))).into_group_map()
            {
                best_of.extend(best(&cells[0].metric, values).map(|best| ((task, asked), best)));
            }
        }
        Self { table, statistic, decimals: decimals_of, best: best_of }
    }

    /// At the precision of that cell's metric.
    fn number(&self, value: Option<f64>, like: &Cell) -> String {
        value.map(|x| format!("{x:.*}", self.decimals[like.asked()])).unwrap_or_default()
    }

    /// Values that read alike are best alike.
    fn marked(&self, text: String, value: Option<f64>, best: Option<f64>, like: &Cell) -> Text {
        Text { is_best: best.is_some() && self.number(value, like) == self.number(best, like), text }
    }

    fn of_cell(&self, text: String, cell: &Cell) -> Text {
        let best = cell.task().and_then(|task| self.best.get(&(task, cell.asked())).copied());
        self.marked(text, self.statistic.of(cell), best, cell)
    }

    fn levels(&self, levels: &[Value]) -> Vec<Text> {
        let text =
            |level: &Value| if level.is_null() { "-".to_owned() } else { self.table.label(&shown(level)) };
        levels.iter().map(text).map(Text::from).collect()
    }

    /// Each seed's value, unless there is only one.
    fn each_seed(&self, cell: &Cell) -> String {
        let each = cell.values.iter().map(|&x| self.number(Some(x), cell)).join(", ");
        if cell.values.len() > 1 { format!("{{{each}}}") } else { String::new() }
    }

    fn interval(&self, cell: &Cell) -> String {
        match cell.summary.iqm_interval.filter(|_| cell.values.len() >= SEEDS_FOR_AN_INTERVAL) {
            Some(ends) => format!("[{}]", ends.map(|end| self.number(Some(end), cell)).join(", ")),
            None => self.each_seed(cell),
        }
    }

    fn brief(&self, cell: &Cell) -> Text {
        let spread = match self.statistic {
            _ if cell.values.is_empty() => return Text::default(),
            Statistic::Mean if cell.values.len() < SEEDS_FOR_A_DEVIATION => self.each_seed(cell),
            Statistic::Mean => format!("± {}", self.number(cell.summary.std, cell)),
            Statistic::Iqm => self.interval(cell),
        };
        let figures = format!("{} {spread}", self.number(self.statistic.of(cell), cell));
        let verdict = if cell.has_verdict() { format!(" {}", cell.verdict()) } else { String::new() };
        self.of_cell(format!("{} ({}){verdict}", figures.trim_end(), seeds(cell)), cell)
    }

    /// The mean of each of some rows or columns. One that lacks a task has none.
    fn means<'c>(&self, lines: &'c [Vec<Option<&Cell>>]) -> Vec<Text> {
        let of_line = |line: &Vec<Option<&Cell>>| {
            line.iter().map(|&cell| self.statistic.of(cell?)).collect::<Option<Vec<_>>>().map(mean)
        };
        let means = lines.iter().map(of_line).collect_vec();
        let like = |line: &'c Vec<Option<&Cell>>| line.iter().flatten().next().copied();
        let mean = |(line, &value): (&'c Vec<Option<&Cell>>, &Option<f64>)| {
            let Some(cell) = like(line) else { return Text::default() };
            let rivals = lines
                .iter()
                .zip(&means)
                .filter(|(other, _)| like(other).map(Cell::asked) == Some(cell.asked()));
            let best = best(&cell.metric, rivals.filter_map(|(_, mean)| *mean).collect());
            self.marked(self.number(value, cell), value, best, cell)
        };
        lines.iter().zip(&means).map(mean).collect()
    }

    /// A row for each cell, with all its figures.
    fn long(&self, grid: &mut Grid) {
        grid.header.extend(["seeds", "mean", "std", "IQM", "interval"].map(|name| name.to_owned().into()));
        grid.header.extend(self.table.has_verdicts().then(|| "verdict".to_owned().into()));
        for cell in &self.table.cells {
            let [mean, std, iqm] =
                [cell.summary.mean, cell.summary.std, cell.summary.iqm].map(|x| self.number(x, cell));
            let [mean, iqm] = match self.statistic {
                Statistic::Mean => [self.of_cell(mean, cell), iqm.into()],
                Statistic::Iqm => [mean.into(), self.of_cell(iqm, cell)],
            };
            let mut figures = vec![seeds(cell).into(), mean, std.into(), iqm, self.interval(cell).into()];
            figures.extend(self.table.has_verdicts().then(|| cell.verdict().into()));
            grid.body.push([self.levels(&cell.levels), figures].concat());
        }
    }

    /// Cells in rows and columns, and their mean across whichever of the two are tasks.
    fn wide(&self, grid: &mut Grid) {
        let table = self.table;
        let rows = table.cells.iter().map(|cell| &cell.levels[..grid.labels]).unique().collect_vec();
        let columns = table.cells.iter().map(|cell| &cell.levels[grid.labels..]).unique().collect_vec();
        let cells: HashMap<_, _> = table.cells.iter().map(|cell| (&cell.levels[..], cell)).collect();
        let at = |row: &[Value], column: &[Value]| cells.get(&[row, column].concat()[..]).copied();
        let by_row =
            rows.iter().map(|row| columns.iter().map(|column| at(row, column)).collect_vec()).collect_vec();
        let by_column =
            (0..columns.len()).map(|col| by_row.iter().map(|row| row[col]).collect_vec()).collect_vec();

        for column in &columns {
            let name = table.name(&table.columns, column);
            grid.header.push(if name.is_empty() { "-".to_owned() } else { name }.into());
        }
        for (row, cells) in rows.iter().zip(&by_row) {
            let figures = cells.iter().map(|cell| cell.map(|cell| self.brief(cell)).unwrap_or_default());
            grid.body.push(self.levels(row).into_iter().chain(figures).collect());
        }
        if are_tasks(&by_column) && table.metrics().len() == 1 {
            grid.header.push(table.label("mean").into());
            grid.body.iter_mut().zip(self.means(&by_row)).for_each(|(row, mean)| row.push(mean));
        } else if are_tasks(&by_row) {
            let labels = [table.label("mean").into()].into_iter().pad_using(grid.labels, |_| Text::default());
            grid.body.push(labels.chain(self.means(&by_column)).collect());
        }
    }
}

impl Grid {
    pub fn new(table: &Table, statistic: Statistic) -> Self {
        let header = table.rows.iter().map(|factor| table.label(factor).into()).collect();
        let mut grid = Self { header, body: Vec::new(), labels: table.rows.len(), caption: Vec::new() };
        let writer = Writer::new(table, statistic);
        if table.columns.is_empty() {
            writer.long(&mut grid)
        } else {
            writer.wide(&mut grid)
        }

        let what = match statistic {
            _ if table.columns.is_empty() => {
                format!("over seeds; the interval is the interquartile mean's {INTERVAL}")
            }
            Statistic::Mean => "as mean ± standard deviation (seeds)".to_owned(),
            Statistic::Iqm => format!("as interquartile mean [{INTERVAL}] (seeds)"),
        };
        let lists_seeds =
            grid.body.iter().flat_map(|row| &row[grid.labels..]).any(|cell| cell.text.contains('{'));
        let braces =
            if lists_seeds { " Where seeds are too few for that, braces hold each one's value." } else { "" };
        let metrics = table.metrics().into_iter().map(|metric| table.label(metric)).join(", ");
        grid.caption.push(format!("{metrics}, {what}.{braces}"));
        grid.caption
            .extend(table.origins().into_iter().map(|origin| format!("Data: {}.", table.label(origin))));
        grid
    }
}
