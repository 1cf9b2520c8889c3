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
    /// The line under the bars, about the whole run.
    footer: Mutex<Option<ProgressBar>>,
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

    fn elapsed(&self) -> f64 {
        self.start.get().map_or(0.0, |start| start.elapsed().as_secs_f64())
    }

    /// Writes the line under the bars, or with no `stage` takes it away.
    fn set_footer(&self, stage: Option<&str>) {
        let mut footer = self.footer.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(stage) = stage {
            let style = || ProgressStyle::with_template("{wide_msg}").expect("a valid template");
            let footer =
                footer.get_or_insert_with(|| self.bars.add(ProgressBar::hidden().with_style(style())));
            footer.set_message(self.progress().outlook(stage, self.elapsed()));
        } else if let Some(footer) = footer.take() {
            footer.finish_and_clear();
            self.bars.remove(&footer);
        }
    }

    fn begin(&self, stage: String, phase: Option<String>, done: usize, total: usize) {
        self.end(&stage);
        let label = phase.map_or_else(|| format!("[{stage}]"), |phase| format!("[{stage}] {phase}"));
        let pace = Pace { start: Instant::now(), done: done as u64, total: total as u64 };
        let style = ProgressStyle::with_template("{prefix} {wide_bar} {pace}{msg}")
            .expect("a valid template")
            .with_key("pace", move |state: &ProgressState, out: &mut dyn std::fmt::Write| {
                let _ = out.write_str(&pace.at(state.pos()));
            });
        let place = self.progress().place(&stage).map(|place| format!(", {place}")).unwrap_or_default();
        let bar = ProgressBar::hidden().with_style(style).with_prefix(label).with_position(pace.done);
        bar.set_length(pace.total);
        let mut phases = self.phases();
        self.set_footer(Some(&stage));
        let bar = self.bars.insert_from_back(1, bar.with_message(place));
        phases.insert(stage, Phase { bar, pace, last_line: pace.start, last_outlook: pace.start });
    }

    fn advance(&self, stage: &str, units: usize) {
        let mut phases = self.phases();
        let Some(Phase { bar, pace, last_line, last_outlook }) = phases.get_mut(stage) else { return };
        bar.inc(units as u64);
        if last_outlook.elapsed() >= OUTLOOK_EVERY {
            *last_outlook = Instant::now();
            self.set_footer(Some(stage));
        }
        if self.bars.is_hidden() && last_line.elapsed() >= PLAIN_LINE_EVERY {
            *last_line = Instant::now();
            let whole = self.progress().describe(stage, self.elapsed());
            line(format!("{} {}; {whole}", bar.prefix(), pace.at(bar.position())).trim_end_matches("; "));
        }
    }

    fn end(&self, stage: &str) {
        let mut phases = self.phases();
        if let Some(Phase { bar, .. }) = phases.remove(stage) {
            bar.finish_and_clear();
            self.bars.remove(&bar);
        }
        if phases.is_empty() {
            self.set_footer(None);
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
