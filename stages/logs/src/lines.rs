//! Accounting for every line of a table: it is read, or it is left out for a reason.

use serde_json::{Value, json};
use std::collections::BTreeMap;

/// Why a line is not in the dataset.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum LeftOut {
    Empty,
    Title,
    Units,
    Comment,
    RepeatedHeader,
    Footer,
    OtherTag,
    Superseded,
    Event,
    Repeated,
    Overlap,
    Where,
    OffGrid,
    Blank,
    Alone,
}

impl LeftOut {
    fn reason(self) -> &'static str {
        match self {
            Self::Empty => "empty",
            Self::Title => "above the table",
            Self::Units => "words under the header, such as units",
            Self::Comment => "comments",
            Self::RepeatedHeader => "repeats of the header",
            Self::Footer => "totals or words below the table",
            Self::OtherTag => "readings of tags that are not used",
            Self::Superseded => "readings that a later one of the same moment replaces",
            Self::Event => "events between the regular samples",
            Self::Repeated => "copies of the row before, time included",
            Self::Overlap => "rows that overlap earlier ones in time, and hold the same readings",
            Self::Where => "rows that do not meet `where`",
            Self::OffGrid => "rows before the grid's first point in an unbroken stretch",
            Self::Blank => "rows with a blank cell",
            Self::Alone => "rows with no neighbour to make a step with",
        }
    }
}

/// `total` is the sum of the rest.
#[derive(Clone, Debug, Default)]
pub struct Lines {
    pub total: usize,
    pub header: usize,
    /// Those that gave a step, or the observation that followed one.
    pub read: usize,
    /// For each reason, the count and the number of the first.
    left_out: BTreeMap<LeftOut, (usize, usize)>,
}

impl Lines {
    /// Leaves out `count` lines, of which the first has the number `line`.
    pub fn leave_out(&mut self, reason: LeftOut, line: usize, count: usize) {
        if count > 0 {
            let (all, first) = self.left_out.entry(reason).or_insert((0, line));
            (*all, *first) = (*all + count, line.min(*first));
        }
    }

    pub fn left_out(&self) -> usize {
        self.left_out.values().map(|(count, _)| count).sum()
    }

    /// Adds the lines of another file.
    pub fn add(&mut self, other: Self) {
        self.total += other.total;
        self.header += other.header;
        self.read += other.read;
        other.left_out.into_iter().for_each(|(reason, (count, first))| self.leave_out(reason, first, count));
    }

    /// One for each reason. `unit` is what the user's tools call a line.
    pub fn notes(&self, unit: &str) -> impl Iterator<Item = String> {
        self.left_out.iter().map(move |(reason, &(count, first))| match count {
            1 => format!("1 {unit} is left out, {unit} {first}: {}", reason.reason()),
            _ => format!("{count} {unit}s are left out, the first being {unit} {first}: {}", reason.reason()),
        })
    }

    pub fn metric(&self) -> Value {
        let counts: BTreeMap<_, _> =
            self.left_out.iter().map(|(reason, (count, _))| (reason, count)).collect();
        json!({"total": self.total, "header": self.header, "read": self.read, "left_out": counts})
    }
}
