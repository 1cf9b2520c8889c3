//! Guessing the columns that put a table's rows in order: the time, the environment, the episode and the tag.

use super::{Survey, TIME_WORDS, counts, numbers, words};
use crate::data::names::plain;
use crate::data::table::mapping::Finder;
use crate::data::table::moments::{Origin, looks_like_a_time};
use crate::data::table::numerals::WORD;
use crate::data::table::time::{self, Times};
use crate::data::table::unit::SERIAL_DAYS;
use crate::data::table::{Cells, Sheet, Wanted, numerals};
use std::collections::HashSet;

/// The most columns that are tried as the time.
const TIME_CANDIDATES: usize = 8;
/// Seconds since 1970 have been above this since 2001.
const EPOCH: f64 = 1e9;
/// The most columns that a long table has, or that are tried as the environment.
const FEW_COLUMNS: usize = 12;
const EPISODE_NAMES: [&str; 8] = ["ep", "epid", "run", "runid", "batch", "batchid", "trial", "trialid"];

fn texts(sheet: &dyn Sheet, columns: &[usize]) -> Option<Cells> {
    sheet.cells(Wanted { numbers: &[], texts: columns, asides: &[], lenient: true }).ok()
}

/// How many of the intervals go forward, how many go back, and how many stand still.
fn directions(times: &Times) -> [usize; 3] {
    let forward = if times.newest_first() { -1.0 } else { 1.0 };
    let intervals = || times.seconds.windows(2).map(|pair| forward * (pair[1] - pair[0]));
    [|x: &f64| *x > 0.0, |x: &f64| *x < 0.0, |x: &f64| *x == 0.0].map(|test| intervals().filter(test).count())
}

impl Survey {
    /// A table is a long one if the action is no column of it, but stands in one. Its values are then in the last
    /// column of numbers.
    pub(super) fn find_tags(&mut self, sheet: &dyn Sheet) -> Option<()> {
        let names = sheet.names();
        let action = self.options.columns.action.as_ref()?.first()?;
        let all: Vec<usize> = (0..names.len()).collect();
        (Finder::new(names).alike(action).is_empty() && names.len() <= FEW_COLUMNS).then_some(())?;
        let cells = texts(sheet, &all)?.texts;
        let tag =
            cells.iter().position(|column| column.iter().any(|cell| cell.eq_ignore_ascii_case(action)))?;
        let is_numeric = |column: &Vec<String>| {
            let distinct: HashSet<&String> =
                column.iter().take(1000).filter(|cell| numerals::is_number(cell)).collect();
            distinct.len() > 2
        };
        let value = cells.iter().rposition(is_numeric).filter(|&value| value != tag)?;
        (self.options.columns.tag, self.options.columns.value) =
            (Some(names[tag].clone()), Some(names[value].clone()));
        Some(())
    }

    /// The time is a column of rising dates, clocks or durations, or of rising numbers that are named or sized
    /// like a time. Of several, it is the one with a usual name, and else the one that moves on most rows.
    pub(super) fn find_time(&mut self, sheet: &dyn Sheet, cells: &Cells) {
        let (names, named) = (sheet.names(), self.options.columns.time.take());
        let taken = self.options.columns.recogniser();
        let is_named_so = |col: usize| words(&names[col]).iter().any(|word| TIME_WORDS.contains(&&word[..]));
        let first =
            |col: usize| cells.numbers[col].iter().copied().find(|value| !value.is_nan()).unwrap_or(0.0);
        let counts_days = |col: usize| {
            let has_fractions = || cells.numbers[col].iter().any(|value| value.fract() > 0.0);
            SERIAL_DAYS.contains(&first(col)) && has_fractions() && counts(&numbers(&cells.numbers[col]))
        };
        let could_be = |&col: &usize| {
            !taken.mentions(&names[col])
                && (first(col) >= EPOCH / 100.0 || is_named_so(col) || counts_days(col))
        };
        let mut candidates: Vec<usize> = (0..names.len()).filter(could_be).collect();
        candidates.sort_by_key(|&col| (Some(&names[col]) != named.as_ref(), !is_named_so(col)));
        candidates.truncate(TIME_CANDIDATES);
        let Some(written) = texts(sheet, &candidates) else {
            self.options.columns.time = named;
            return;
        };
        let assess = |&col: &usize| {
            let Ok(times) =
                time::read(&written, &written.texts[col], &names[col], &self.options, &mut Vec::new())
            else {
                // Such as dates that read in two ways, which the user must settle.
                let is_time =
                    written.texts[col].iter().all(|cell| looks_like_a_time(cell) || cell.is_empty());
                return is_time.then_some((false, col, None));
            };
            let [forward, back, still] = directions(&times);
            let is_time =
                times.origin != Origin::Number || is_named_so(col) || first(col) >= EPOCH || counts_days(col);
            (is_time && forward > 2 * back).then_some((2 * still >= forward, col, Some(times)))
        };
        let best = candidates.iter().filter_map(assess).min_by_key(|(repeats, ..)| *repeats);
        let found = match best {
            Some((true, col, Some(times))) if self.options.columns.env.is_none() => {
                let has_lanes = self.find_env(sheet, cells, &times).is_some();
                // A date alone is shared by a day's rows. A finer time that repeats is left for the user to explain.
                let is_coarse = time::usual_interval(&times.seconds)
                    .is_none_or(|usual| usual >= 86_400.0 || times.origin == Origin::Number);
                (has_lanes || !is_coarse).then_some(col)
            }
            best => best.map(|(_, col, _)| col),
        };
        let found = found.map(|col| names[col].clone());
        match (&found, &named) {
            (Some(found), _) if Some(found) != named.as_ref() => {
                self.guesses.push(format!("`{found}` is taken for the time"))
            }
            (None, Some(named)) => {
                self.guesses.push(format!("`{named}` does not rise as a time does, so it is ignored"))
            }
            _ => {}
        }
        self.options.columns.time = found.or(named.map(|_| String::new()));
    }

    /// Where rows share their times, a column of labels that tells them apart names their environments.
    fn find_env(&mut self, sheet: &dyn Sheet, cells: &Cells, times: &Times) -> Option<()> {
        let (names, taken, rows) = (sheet.names(), self.options.columns.recogniser(), times.seconds.len());
        let is_a_label = |&col: &usize| {
            !taken.mentions(&names[col])
                && cells.numbers[col].iter().all(|&value| value == WORD || value.fract() == 0.0)
        };
        let labels: Vec<usize> = (0..names.len()).filter(is_a_label).take(FEW_COLUMNS).collect();
        let written = texts(sheet, &labels)?;
        let moments = times.seconds.iter().map(|time| time.to_bits()).collect::<HashSet<_>>().len();
        let tells_apart = |&col: &usize| {
            let pairs: HashSet<_> =
                times.seconds.iter().map(|time| time.to_bits()).zip(&written.texts[col]).collect();
            let count = written.texts[col].iter().collect::<HashSet<_>>().len();
            pairs.len() == rows && count * moments <= 2 * rows && count < moments
        };
        let name = &names[labels.into_iter().find(tells_apart)?];
        self.guesses.push(format!("`{name}` is taken to tell apart series that were logged side by side"));
        self.options.columns.env = Some(name.clone());
        Some(())
    }

    pub(super) fn find_episode(&mut self, names: &[String]) {
        let columns = &mut self.options.columns;
        let taken = columns.recogniser();
        let found =
            names.iter().find(|name| EPISODE_NAMES.contains(&&plain(name)[..]) && !taken.mentions(name));
        if let (None, Some(name)) = (&columns.episode, found) {
            self.guesses.push(format!("`{name}` is taken for the episode's number"));
            columns.episode = Some(name.clone());
        }
    }
}
