//! Progress on stderr: bars on a terminal, plain lines elsewhere.

use crate::outcome::{Outcome, State, duration};
use indicatif::{MultiProgress, ProgressBar, ProgressState, ProgressStyle};
use std::io::Write;
use std::time::{Duration, Instant};

const PLAIN_LINE_EVERY: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct Console {
    bars: MultiProgress,
}

impl Console {
    pub fn line(&self, text: &str) {
        // A closed stderr is no reason to lose a run.
        let _ = self.bars.suspend(|| writeln!(std::io::stderr(), "{text}"));
    }

    pub fn say(&self, stage: &str, text: &str) {
        self.line(&format!("[{stage}] {text}"));
    }

    /// Says that a stage failed, and gives the outcome that records it.
    pub fn failure(&self, stage: &str, error: &anyhow::Error) -> Outcome {
        self.line(&format!("error: stage `{stage}` failed: {error:#}"));
        Outcome::new(State::Failed, format!("{error:#}"))
    }

    /// Starts showing a phase of `total` units, of which `done` were done earlier.
    pub fn progress(&self, label: String, done: usize, total: usize) -> Progress<'_> {
        let pace = Pace { start: Instant::now(), done: done as u64, total: total as u64 };
        let style = ProgressStyle::with_template("{prefix} {wide_bar} {pace}")
            .expect("a valid template")
            .with_key("pace", move |state: &ProgressState, out: &mut dyn std::fmt::Write| {
                let _ = out.write_str(&pace.at(state.pos()));
            });
        let bar = ProgressBar::hidden().with_style(style).with_prefix(label).with_position(pace.done);
        bar.set_length(pace.total);
        Progress { console: self, bar: self.bars.add(bar), pace, last_line: pace.start }
    }
}

#[derive(Clone, Copy)]
struct Pace {
    start: Instant,
    done: u64,
    total: u64,
}

impl Pace {
    fn at(self, position: u64) -> String {
        let rate = position.saturating_sub(self.done) as f64 / self.start.elapsed().as_secs_f64();
        let left = if rate > 0.0 {
            duration(self.total.saturating_sub(position) as f64 / rate)
        } else {
            "?".to_owned()
        };
        format!("{position}/{}, {rate:.0}/s, {left} left", self.total)
    }
}

pub struct Progress<'a> {
    console: &'a Console,
    bar: ProgressBar,
    pace: Pace,
    last_line: Instant,
}

impl Progress<'_> {
    pub fn advance(&mut self, units: usize) {
        self.bar.inc(units as u64);
        if self.console.bars.is_hidden() && self.last_line.elapsed() >= PLAIN_LINE_EVERY {
            self.last_line = Instant::now();
            self.console.line(&format!("{} {}", self.bar.prefix(), self.pace.at(self.bar.position())));
        }
    }
}

impl Drop for Progress<'_> {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
        self.console.bars.remove(&self.bar);
    }
}
