//! The unit of a table's time column.

use super::moments::Origin;
use super::time::Times;
use std::ops::Range;

/// The words by which a column of plain numbers names its unit, and that unit in seconds.
const UNITS: [(&[&str], f64); 5] = [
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
        let lowered = name.to_lowercase();
        let words: Vec<&str> = lowered.split(|c: char| !c.is_alphanumeric()).collect();
        let named = UNITS.iter().find(|(own, _)| own.iter().any(|word| words.contains(word)));
        let since_1970 = |unit: &f64| self.seconds.iter().all(|time| EPOCH.contains(&(time * unit)));
        named.map(|(_, unit)| *unit).or_else(|| [1.0, 1e-3].into_iter().find(since_1970))
    }
}
