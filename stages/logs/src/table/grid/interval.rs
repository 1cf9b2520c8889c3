//! The setting `resample`: the interval of a grid, and its size in the units of a time column.

use crate::table::moments;
use crate::table::time::Times;
use crate::table::unit::SERIAL_DAYS;
use gelato_base::error::{Hinted, hinted};

pub struct Interval {
    /// As it was written.
    pub text: String,
    size: f64,
    /// Whether it was written with a unit, and `size` is in seconds.
    has_unit: bool,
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
            let could_be_days = times.seconds.iter().all(|time| SERIAL_DAYS.contains(time));
            let (unit, size) = if could_be_days {
                ("a spreadsheet's days", self.size / 86_400.0)
            } else {
                ("seconds", self.size)
            };
            hinted(
                format!("`resample` is `{}`, but `{name}` holds plain numbers of no known unit", self.text),
                format!("give it in that column's units; if they are {unit}, `resample = \"{size}\"`"),
            )
        })
    }
}
