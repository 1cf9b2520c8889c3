//! Guessing the columns that put a table's rows in order: the time, the environment, the episode and its end.

use super::observations::counts;
use super::{Contents, Survey, WORD};
use crate::names::plain;
use crate::table::columns::is_unnamed;
use crate::table::mapping::Finder;
use crate::table::moments::Origin;
use crate::table::order::{ids, numbered, successive};
use crate::table::time::{self, GAP, Times};
use crate::table::typed::{Cell, EMPTY};
use crate::table::unit::SERIAL_DAYS;
use std::collections::HashSet;

/// The most columns that are tried as the time, or as the id of a series.
const CANDIDATES: usize = 12;
/// Seconds since 1970 have been above this since 2001.
const EPOCH: f64 = 1e9;
/// Fewer ends of episodes than this may meet a flag by chance.
const FEWEST_ENDS: usize = 5;
#[rustfmt::skip]
pub(super) const TIME_WORDS: [&str; 14] = [
    "t", "ts", "time", "timestamp", "datetime", "date", "elapsed", "epoch", "sec", "secs", "seconds",
    "minutes", "hours", "zeit",
];
#[rustfmt::skip]
pub(super) const CLOCK_NAMES: [&str; 14] = [
    "year", "quarter", "month", "week", "day", "period", "weekday", "dayofweek", "dayofyear", "hour",
    "hourofday", "minute", "second", "date",
];
/// Each may be followed by `id`.
const EPISODE_NAMES: [&str; 10] =
    ["ep", "run", "batch", "trial", "session", "customer", "account", "patient", "subject", "userid"];

/// How a column would order the rows.
struct Order {
    time: usize,
    /// The column that tells apart the series which share those times, where that had to be found.
    label: Option<usize>,
    /// Whether the time stands still on many rows even so.
    repeats: bool,
    notes: Vec<String>,
}

fn distinct(times: &[f64]) -> Vec<f64> {
    let mut times: Vec<f64> = times.iter().copied().filter(|time| !time.is_nan()).collect();
    times.sort_by(f64::total_cmp);
    times.dedup();
    times
}

/// Whether each series has each time at most once, and mostly has the next one too, in whatever order the rows are.
fn is_steady(times: &[f64], series: &[usize]) -> bool {
    let mut seen = HashSet::new();
    if !series.iter().zip(times).all(|(series, time)| seen.insert((series, time.to_bits()))) {
        return false;
    }
    let longest = GAP * time::usual_interval(&distinct(times)).unwrap_or(0.0);
    let mut rows: Vec<(usize, f64)> = series.iter().copied().zip(times.iter().copied()).collect();
    rows.sort_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)));
    let intervals =
        || rows.windows(2).filter(|pair| pair[0].0 == pair[1].0).map(|pair| pair[1].1 - pair[0].1);
    let steady = intervals().filter(|&interval| interval <= longest).count();
    4 * steady > rows.len() && 5 * steady >= 4 * intervals().count()
}

impl Contents {
    /// The series of each row, by these columns of ids.
    fn series(&self, [env, episode]: [Option<usize>; 2]) -> Vec<usize> {
        let lanes = numbered(ids(&self.table, env, &vec![0; self.table.rows()]).into_iter());
        numbered(lanes.iter().zip(ids(&self.table, episode, &lanes)))
    }

    fn is_whole(&self, col: usize) -> bool {
        self.numbers[col].iter().all(|value| value.fract() == 0.0)
    }

    fn has_a_clocks_name(&self, col: usize) -> bool {
        CLOCK_NAMES.contains(&&plain(&self.table.names[col])[..])
    }

    fn first(&self, col: usize) -> Cell<'_> {
        self.table.columns[col].cells().find(|cell| *cell != EMPTY).unwrap_or(EMPTY)
    }

    /// Whether its numbers are named or sized like a time.
    fn is_timelike(&self, col: usize) -> bool {
        let first = self.table.number(col, self.first(col)).unwrap_or(0.0);
        let has_fractions = || self.numbers[col].iter().any(|value| value.fract() > 0.0);
        self.is_called(col, &TIME_WORDS)
            || first >= EPOCH
            || (SERIAL_DAYS.contains(&first) && has_fractions() && counts(&self.values(col)))
    }

    /// Whether its first cell may be a date, a clock or a duration.
    fn may_be_dated(&self, col: usize) -> bool {
        match (self.first(col), self.table.number(col, self.first(col))) {
            (Cell::Text(text), None) => text.contains(char::is_numeric),
            (Cell::Text(text), _) if text.contains([':', ' ', 'P']) => true,
            (_, number) => number.is_some_and(|number| number >= EPOCH / 1e4 && self.is_whole(col)),
        }
    }
}

impl Survey {
    fn id_columns(&self, contents: &Contents) -> [Option<usize>; 2] {
        let (columns, finder) = (&self.options.columns, Finder::new(&contents.table.names));
        [&columns.env, &columns.episode]
            .map(|name| finder.find(name.as_ref().filter(|name| !name.is_empty())?).ok())
    }

    /// Completes the columns that order the rows. A time that `is_given` stays. It gives the columns that count each
    /// episode's days, months or the like, which are part of its state.
    pub(super) fn find_order(&mut self, contents: &Contents, is_given: bool) -> Vec<usize> {
        let names = &contents.table.names;
        let taken = self.options.columns.recogniser();
        let has_its_name = |name: &&String| {
            let own = plain(name);
            !taken.mentions(name)
                && [&own[..], own.trim_end_matches("id")].iter().any(|own| EPISODE_NAMES.contains(own))
        };
        names.iter().find(has_its_name).into_iter().for_each(|name| self.take_for_episodes(name));
        self.find_time(contents, is_given);
        // The outer level of a frame's index, as `pandas.concat` gives each run.
        let levels: Vec<usize> = (0..names.len()).filter(|&col| is_unnamed(&names[col])).collect();
        if let ([outer, _, ..], [None, None]) = (&levels[..], self.id_columns(contents))
            && !contents.may_be_dated(*outer)
            && contents.series([None, Some(*outer)]).contains(&1)
        {
            self.take_for_episodes(&names[*outer]);
        }
        let ids = self.id_columns(contents);
        if ids == [None, None] {
            return Vec::new();
        }
        let series = contents.series(ids);
        self.find_terminal(contents, &series);
        let is_an_age = |&col: &usize| {
            let is_free = !self.options.columns.is_action(&names[col])
                && !self.options.columns.is_observation(&names[col]);
            is_free
                && contents.has_a_clocks_name(col)
                && contents.values(col).iter().all(|&value| value < 1000.0)
                && contents.is_whole(col)
                && is_steady(&contents.numbers[col], &series)
        };
        (0..names.len()).filter(is_an_age).collect()
    }

    fn take_for_episodes(&mut self, name: &str) {
        if self.options.columns.episode.is_none() {
            self.guesses.push(format!("each value of `{name}` is taken for an episode"));
            self.options.columns.episode = Some(name.to_owned());
        }
    }

    pub(super) fn take_for_environments(&mut self, name: &str) {
        self.guesses.push(format!("`{name}` is taken to tell apart series that were logged side by side"));
        self.options.columns.env = Some(name.to_owned());
    }

    /// The time is a column of rising dates, clocks or durations, or of rising numbers that are named or sized
    /// like a time. Of several, it is the one with a usual name, and else the one that moves on most rows. With none,
    /// it is a count, such as of months, that several series share.
    fn find_time(&mut self, contents: &Contents, is_given: bool) {
        let (names, named) = (&contents.table.names, self.options.columns.time.take());
        let (taken, own) = (
            self.options.columns.recogniser(),
            named.as_ref().and_then(|name| Finder::new(names).find(name).ok()),
        );
        let is_a_count = |col: usize| {
            let is_named_so =
                contents.has_a_clocks_name(col) || contents.is_called(col, &["step", "timestep", "frame"]);
            // Of an unnamed index, the outer levels tell runs apart and the innermost counts their rows.
            let is_innermost = names.iter().rposition(|name| is_unnamed(name)) == Some(col);
            (is_named_so || is_innermost) && contents.is_whole(col)
        };
        let could_be = |&col: &usize| match is_given {
            true => Some(col) == own && named.as_deref() != Some(""),
            false if taken.mentions(&names[col]) => {
                is_a_count(col) && self.options.columns.is_observation(&names[col])
            }
            false => contents.is_timelike(col) || contents.may_be_dated(col) || is_a_count(col),
        };
        let mut candidates: Vec<usize> = (0..names.len()).filter(could_be).collect();
        let only_counts =
            |col: usize| is_a_count(col) && !contents.is_timelike(col) && !contents.may_be_dated(col);
        candidates
            .sort_by_key(|&col| (Some(col) != own, only_counts(col), !contents.is_called(col, &TIME_WORDS)));
        let mut orders = candidates
            .into_iter()
            .take(CANDIDATES)
            .filter_map(|col| self.order_by(contents, col, is_a_count(col)));
        let first = orders.next();
        let best = if first.as_ref().is_some_and(|order| order.repeats) {
            orders.find(|order| !order.repeats).or(first)
        } else {
            first
        };

        let found = best.as_ref().map(|order| names[order.time].clone());
        match (&found, &named) {
            _ if is_given => {}
            (Some(found), _) if Some(found) != named.as_ref() => {
                self.guesses.push(format!("`{found}` is taken for the time"))
            }
            (None, Some(named)) => {
                self.guesses.push(format!("`{named}` does not rise as a time does, so it is ignored"))
            }
            _ => {}
        }
        self.options.columns.time = if is_given { named } else { found.or(named.map(|_| String::new())) };
        let Some(Order { time, label, notes, .. }) = best else { return };
        self.guesses.extend(notes);
        if let Some(label) = label {
            // A few long series are units, and many short ones are episodes.
            let [series, moments] =
                [label, time].map(|col| contents.series([None, Some(col)]).into_iter().max());
            if series < moments && self.options.columns.env.is_none() {
                self.take_for_environments(&names[label]);
            } else {
                self.take_for_episodes(&names[label]);
            }
        }
    }

    /// `None` for a column that is no time.
    fn order_by(&self, contents: &Contents, col: usize, is_a_count: bool) -> Option<Order> {
        let (table, mut notes) = (&contents.table, Vec::new());
        let date = Finder::new(&table.names).date_beside(col);
        let Ok(times) = time::read(table, col, date, &self.options, &mut notes) else {
            // Such as dates that read in two ways, which the user must settle.
            return time::looks_like_times(table, col).then_some(Order {
                time: col,
                label: None,
                repeats: false,
                notes,
            });
        };
        let is_a_time = times.origin != Origin::Number || contents.is_timelike(col);
        (is_a_time || is_a_count).then_some(())?;
        let ids = self.id_columns(contents);
        let are_shared = 4 * distinct(&times.seconds).len() <= 3 * table.rows();
        let label =
            (are_shared && ids == [None, None]).then(|| self.find_label(contents, col, &times)).flatten();
        let series = contents.series(ids);
        if label.is_some() || (are_shared && is_steady(&times.seconds, &series)) {
            return Some(Order { time: col, label, repeats: false, notes });
        }
        let [mut forward, mut back, still] = times.directions(&series);
        if times.newest_first(&series) {
            (forward, back) = (back, forward);
        }
        // A date alone is shared by a day's rows. A finer time that repeats is left for the user to explain.
        let repeats = 2 * still >= forward;
        let is_coarse = time::usual_interval(&times.seconds)
            .is_none_or(|usual| usual >= 86_400.0 || times.origin == Origin::Number);
        // Where each episode is one row, no time has another to rise from.
        let rises = forward > 2 * back || successive(&series).next().is_none();
        (is_a_time && rises && !(repeats && is_coarse && still > 0)).then_some(Order {
            time: col,
            label,
            repeats: repeats && still > 0,
            notes,
        })
    }

    /// Where rows share their times, a column of labels that tells them apart.
    fn find_label(&self, contents: &Contents, time: usize, times: &Times) -> Option<usize> {
        let (table, taken) = (&contents.table, self.options.columns.recogniser());
        let rewarded = self.rewarded(&table.names);
        let is_a_label = |&col: &usize| {
            let is_free = col != time && !taken.mentions(&table.names[col]) && !rewarded.contains(&col);
            is_free
                && !(contents.has_a_clocks_name(col) || time::looks_like_times(table, col))
                && contents.numbers[col]
                    .iter()
                    .all(|&value| value == WORD || value.is_nan() || value.fract() == 0.0)
        };
        let mut labels = (0..table.names.len()).filter(is_a_label).take(CANDIDATES);
        labels.find(|&col| is_steady(&times.seconds, &contents.series([None, Some(col)])))
    }

    /// A flag that is set only on the last rows of episodes ends them.
    fn find_terminal(&mut self, contents: &Contents, series: &[usize]) {
        let (names, columns) = (&contents.table.names, &self.options.columns);
        if columns.terminal.is_some() || columns.done.is_some() {
            return;
        }
        let mut is_followed = vec![false; series.len()];
        let time = columns.time.as_ref().and_then(|name| Finder::new(names).find(name).ok());
        let times =
            time.and_then(|col| time::read(&contents.table, col, None, &self.options, &mut Vec::new()).ok());
        let mut order: Vec<usize> = (0..series.len()).collect();
        times.iter().for_each(|times| order.sort_by(|&a, &b| times.seconds[a].total_cmp(&times.seconds[b])));
        let in_order: Vec<usize> = order.iter().map(|&row| series[row]).collect();
        successive(&in_order).for_each(|(last, _)| is_followed[order[last]] = true);
        let (taken, rewarded) = (columns.recogniser(), self.rewarded(names));
        let ends_them = |&col: &usize| {
            let fits = |(&value, &is_followed): (&f64, &bool)| value == 0.0 || (value == 1.0 && !is_followed);
            let is_free = !taken.mentions(&names[col])
                && (!rewarded.contains(&col) || self.formula().is_some_and(|own| own.column().is_none()));
            is_free
                && contents.numbers[col].iter().zip(&is_followed).all(fits)
                && contents.count(col, |value| value == 1.0) >= FEWEST_ENDS
        };
        // Where most rows are last ones, any flag would do.
        let has_steps = 2 * is_followed.iter().filter(|&&is_followed| is_followed).count() >= series.len();
        if let Some(col) = (0..names.len()).find(ends_them).filter(|_| has_steps) {
            self.guesses.push(format!(
                "`{}` is set only on the last rows of episodes, so it is taken to end them",
                names[col]
            ));
            self.options.columns.terminal = Some(names[col].clone());
        }
    }
}
