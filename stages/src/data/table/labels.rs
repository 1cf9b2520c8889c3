//! The time of each row as text, which `gelato score` prints beside it.

use super::mapping::Finder;
use super::moments::{Moment, Origin};
use super::{Cells, TableOptions};
use chrono::DateTime;

/// The columns that say when a row was logged.
pub struct Labels {
    time: usize,
    date: Option<usize>,
}

impl Labels {
    /// `None` where the table has no time column.
    pub fn find(names: &[String], options: &TableOptions) -> Option<Self> {
        let finder = Finder::new(names);
        let name = options.columns.completed(names).ok()?.time.filter(|name| !name.is_empty())?;
        let time = finder.find(&name).ok()?;
        Some(Self { time, date: finder.alike("date").first().copied().filter(|&date| date != time) })
    }

    pub fn columns(&self) -> impl Iterator<Item = usize> {
        [self.time].into_iter().chain(self.date)
    }

    /// Each row's time as the file wrote it. A clock alone gets the date that stands beside it.
    pub fn written(&self, cells: &Cells) -> Vec<String> {
        let label = |(row, time): (usize, &String)| {
            let is_a_clock = time.split_once(':').is_some_and(|(hours, _)| hours.parse::<u8>().is_ok());
            match self.date.filter(|_| is_a_clock) {
                // A workbook's date comes with a clock of midnight.
                Some(date) => format!("{} {time}", cells.texts[date][row].trim_end_matches(" 00:00:00")),
                None => time.clone(),
            }
        };
        cells.texts[self.time].iter().enumerate().map(label).collect()
    }
}

/// A moment that no cell holds, in ISO 8601 if it is a date or a clock.
pub fn of_moment((seconds, origin): Moment) -> String {
    let moment = DateTime::from_timestamp_micros((seconds * 1e6).round() as i64).map(|utc| utc.naive_utc());
    match (origin, moment) {
        (Origin::Universal, Some(moment)) => format!("{moment:?}Z"),
        (Origin::Local, Some(moment)) => format!("{moment:?}"),
        // Its hours may go past 24, as those of a duration do.
        (Origin::Clock, Some(moment)) => {
            format!("{:02}{}", moment.and_utc().timestamp() / 3600, &moment.time().to_string()[2..])
        }
        // To fifteen digits, so that three times 0.1 is 0.3.
        _ => format!("{seconds:.14e}").parse().unwrap_or(seconds).to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_moment_is_written_as_its_origin_allows() {
        for (moment, text) in [
            ((1_740_787_800.0, Origin::Universal), "2025-03-01T00:10:00Z"),
            ((1_740_787_800.5, Origin::Local), "2025-03-01T00:10:00.500"),
            ((90_600.0, Origin::Clock), "25:10:00"),
            ((3.0 * 0.1, Origin::Number), "0.3"),
        ] {
            assert_eq!(of_moment(moment), text);
        }
    }
}
