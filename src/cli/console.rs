//! A run's events on stderr: bars on a terminal, plain lines elsewhere.

use crate::time::{duration, roughly};
use crate::{Event, Progress};
use indicatif::{MultiProgress, ProgressBar, ProgressState, ProgressStyle};
use std::collections::HashMap;
use std::io::Write;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, Instant};

const PLAIN_LINE_EVERY: Duration = Duration::from_secs(10);
const OUTLOOK_EVERY: Duration = Duration::from_millis(500);
/// A forecast of less than this many seconds is not worth a line.
const LONG_SECONDS: f64 = 60.0;

pub fn line(text: &str) {
    // A closed stderr is no reason to lose a run.
    let _ = writeln!(std::io::stderr(), "{text}");
}

pub fn notes(notes: &[String]) {
    notes.iter().for_each(|note| line(&format!("note: {note}")));
}

#[derive(Default)]
pub struct Console {
    bars: MultiProgress,
    /// By the stage's label.
    phases: Mutex<HashMap<String, Phase>>,
    progress: Mutex<Progress>,
    /// When the plan was made.
    start: OnceLock<Instant>,
}

struct Phase {
    bar: ProgressBar,
    pace: Pace,
    last_line: Instant,
    last_outlook: Instant,
}

impl Console {
    pub fn show(&self, event: Event) {
        self.progress().follow(&event);
        let text = match event {
            Event::Planned { stages, seconds } => {
                self.start.get_or_init(Instant::now);
                if seconds < LONG_SECONDS {
                    return;
                }
                format!("{stages} stages to run, in roughly {} of one core", roughly(seconds))
            }
            Event::Started { stage, reason, work } => {
                let place = self.progress().place(&stage).unwrap_or_default();
                let long = work.filter(|work| work.seconds >= LONG_SECONDS);
                let work =
                    long.map(|work| format!(": {} steps, roughly {}", work.steps, roughly(work.seconds)));
                format!("[{stage}] running ({reason}), {place}{}", work.unwrap_or_default())
            }
            Event::PhaseBegan { stage, phase, done, total } => return self.begin(stage, phase, done, total),
            Event::Advanced { stage, units } => return self.advance(&stage, units),
            Event::PhaseEnded { stage } => return self.end(&stage),
            Event::Message { stage, text } => format!("[{stage}] {text}"),
            Event::Note { stage, text } => format!("[{stage}] note: {text}"),
            Event::Finished { stage, seconds } => format!("[{stage}] done in {}", duration(seconds)),
            Event::Failed { stage, error } => error.within(format_args!("stage `{stage}` failed")).render(),
            Event::Warning(warning) => warning.render_as_warning(),
            _ => return,
        };
        self.bars.suspend(|| line(&text));
    }

    fn phases(&self) -> MutexGuard<'_, HashMap<String, Phase>> {
        self.phases.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn progress(&self) -> MutexGuard<'_, Progress> {
        self.progress.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// What a stage's bar says of the whole run.
    fn outlook(&self, stage: &str) -> String {
        let text = self
            .progress()
            .describe(stage, self.start.get().map_or(0.0, |start| start.elapsed().as_secs_f64()));
        if text.is_empty() { text } else { format!("; {text}") }
    }

    fn begin(&self, stage: String, phase: Option<String>, done: usize, total: usize) {
        self.end(&stage);
        let label = phase.map_or_else(|| format!("[{stage}]"), |phase| format!("[{stage}] {phase}"));
        let pace = Pace { start: Instant::now(), done: done as u64, total: total as u64 };
        let style = ProgressStyle::with_template("{prefix} {bar:12} {pace}{wide_msg}")
            .expect("a valid template")
            .with_key("pace", move |state: &ProgressState, out: &mut dyn std::fmt::Write| {
                let _ = out.write_str(&pace.at(state.pos()));
            });
        let bar = ProgressBar::hidden().with_style(style).with_prefix(label).with_position(pace.done);
        bar.set_length(pace.total);
        bar.set_message(self.outlook(&stage));
        self.phases().insert(
            stage,
            Phase { bar: self.bars.add(bar), pace, last_line: pace.start, last_outlook: pace.start },
        );
    }

    fn advance(&self, stage: &str, units: usize) {
        let mut phases = self.phases();
        let Some(Phase { bar, pace, last_line, last_outlook }) = phases.get_mut(stage) else { return };
        bar.inc(units as u64);
        if last_outlook.elapsed() >= OUTLOOK_EVERY {
            *last_outlook = Instant::now();
            bar.set_message(self.outlook(stage));
        }
        if self.bars.is_hidden() && last_line.elapsed() >= PLAIN_LINE_EVERY {
            *last_line = Instant::now();
            line(&format!("{} {}{}", bar.prefix(), pace.at(bar.position()), bar.message()));
        }
    }

    fn end(&self, stage: &str) {
        if let Some(Phase { bar, .. }) = self.phases().remove(stage) {
            bar.finish_and_clear();
            self.bars.remove(&bar);
        }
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
