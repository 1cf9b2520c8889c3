//! The setting `resample`: the interval of a grid, and its size in the units of a time column.

use crate::data::table::moments::{self, Origin};
use crate::data::table::time::Times;
use crate::error::{Hinted, hinted};

/// The words by which a column of plain numbers names its unit, and that unit in seconds.
const UNITS: [(&[&str], f64); 5] = [
    (&["ms", "msec", "millis", "milliseconds"], 1e-3),
    (&["s", "sec", "secs", "seconds"], 1.0),
    (&["min", "mins", "minutes"], 60.0),
    (&["h", "hr", "hrs", "hours"], 3600.0),
    (&["days"], 86_400.0),
];
/// Seconds since 1970 lie in this range from 2001 to 2096.
const EPOCH: std::ops::Range<f64> = 1e9..4e9;

pub struct Interval {
    /// As it was written.
    pub text: String,
    size: f64,
    /// Whether it was written with a unit, and `size` is in seconds.
    has_unit: bool,
}

impl Times {
    /// The seconds in one unit of the column `name`, where its cells or its name show that.
    pub fn unit(&self, name: &str) -> Option<f64> {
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

impl Interval {
    pub fn parse(text: &str) -> Result<Self, Hinted> {
        let text = text.trim();
        let number = text.parse::<f64>().ok();
        let size = number.or_else(|| Some(moments::duration(text)?.0));
        match size.filter(|size| size.is_finite() && *size > 0.0) {
            Some(size) => Ok(Self { text: text.to_owned(), size, has_unit: number.is_none() }),
            None => Err(hinted(
                format!("`resample` must be a length of time above 0, and `{text}` is not"),
                "write it as \"30s\", \"5min\" or \"1h\", or as a number in the units of the time column",
            )),
        }
    }

    /// Its size in the units of `times`, which are of the column `name`.
    pub fn in_units_of(&self, times: &Times, name: &str) -> Result<f64, Hinted> {
        if !self.has_unit {
            return Ok(self.size);
        }
        times.unit(name).map(|unit| self.size / unit).ok_or_else(|| {
            hinted(
                format!("`resample` is `{}`, but `{name}` holds plain numbers of no known unit", self.text),
                format!(
                    "give it in that column's units; if they are seconds, `resample = \"{}\"`",
                    self.size
                ),
            )
        })
    }
}
