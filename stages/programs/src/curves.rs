//! The curves that a program logs as it runs, by appending lines of `NAME STEP VALUE` to a file.

use anyhow::Result;
use gelato_base::monitor::{Curves, Monitor};
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

/// A page draws a chart for each.
const MOST_CURVES: usize = 200;

pub struct CurveLog {
    file: BufReader<File>,
    /// The start of a line whose end has not been written yet.
    line: Vec<u8>,
    lines_read: usize,
    curves: Curves,
    has_complained: bool,
}

impl CurveLog {
    /// Makes the file. With `resume`, the points that an earlier attempt left there are kept.
    pub fn open(path: &Path, resume: bool) -> Result<Self> {
        let file = File::options().read(true).write(true).create(true).truncate(!resume).open(path)?;
        let file = BufReader::new(file);
        Ok(Self { file, line: Vec::new(), lines_read: 0, curves: Curves::new(), has_complained: false })
    }

    /// Passes on the whole lines that have been added since the last call.
    pub fn relay(&mut self, monitor: &dyn Monitor) {
        let before = self.lines_read;
        while self.file.read_until(b'\n', &mut self.line).is_ok() && self.line.ends_with(b"\n") {
            let line = std::mem::take(&mut self.line);
            self.lines_read += 1;
            // A curve is no reason to lose the stage's result.
            if let Err(fault) = self.add(String::from_utf8_lossy(&line).trim())
                && !std::mem::replace(&mut self.has_complained, true)
            {
                monitor.note(&format!(
                    "line {} of its curves {fault}; such lines are left out",
                    self.lines_read
                ));
            }
        }
        if self.lines_read > before {
            monitor.record(&self.curves);
        }
    }

    fn add(&mut self, line: &str) -> Result<(), String> {
        let parse = || {
            let (rest, value) = line.rsplit_once(' ')?;
            let (name, step) = rest.trim_end().rsplit_once(' ')?;
            Some((
                name.trim_end().replace(char::is_control, " "),
                step.parse().ok()?,
                value.parse::<f64>().ok()?,
            ))
        };
        let (name, step, value): (_, usize, _) = parse().ok_or("is not `NAME STEP VALUE`")?;
        if !(value as f32).is_finite() {
            return Err(format!("gives `{name}` a value that is not finite"));
        }
        if self.curves.len() == MOST_CURVES && !self.curves.contains_key(&name) {
            return Err(format!("begins a curve after the first {MOST_CURVES}"));
        }
        let points = self.curves.entry(name).or_default();
        // A program that resumes from a checkpoint takes some steps again.
        if points.last().is_none_or(|&(last, _)| step > last) {
            points.push((step, value));
        }
        Ok(())
    }
}
