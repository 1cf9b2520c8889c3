//! The unit of a table's time column.

use super::columns::words;
use super::moments::Origin;
use super::time::Times;
use std::ops::Range;

/// The words by which a column of plain numbers names its unit, and that unit in seconds.
const UNITS: [(&[&str], f64); 7] = [
    (&["ns", "nsec", "nanos", "nanoseconds"], 1e-9),
    (&["us", "µs", "μs", "usec", "micros", "microseconds"], 1e-6),
    (&["ms", "msec", "millis", "milliseconds"], 1e-3),
    (&["s", "sec", "secs", "seconds"], 1.0),
    (&["min", "mins", "minutes"], 60.0),
    (&["h", "hr", "hrs", "hours"], 3600.0),
    (&["days"], 86_400.0),
];
/// Seconds since 1970 lie in this range from 2001 to 2096.
const EPOCH: Range<f64> = 1e9..4e9;
/// A spreadsheet's count of days has been in this range since 1995.
pub(super) const SERIAL_DAYS: Range<f64> = 35_000.0..70_000.0;

impl Times {
    /// The seconds in one of their units. `None` for plain numbers, unless their column's `name` or their size tells.
    pub(super) fn unit(&self, name: &str) -> Option<f64> {
        if self.origin != Origin::Number {
            return Some(1.0);
        }
        let words = words(name);
        let named = UNITS.iter().find(|(own, _)| words.iter().any(|word| own.contains(&&word[..])));
        named.map(|(_, unit)| *unit).or_else(|| self.unit_since_1970())
    }

    /// That unit, for numbers that count from 1970.
    pub(super) fn unit_since_1970(&self) -> Option<f64> {
        let times = || self.seconds.iter().filter(|time| !time.is_nan());
        [1.0, 1e-3, 1e-6, 1e-9].into_iter().find(|unit| times().all(|time| EPOCH.contains(&(time * unit))))
    }
}
