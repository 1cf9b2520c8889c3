//! A run's events, on their way from the threads that work to the one that draws bars and calls the user.

use gelato::{Event, Progress};
use serde_json::{Value, json};
use std::collections::HashSet;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

#[derive(Default)]
pub struct Events {
    queue: Mutex<Queue>,
    changed: Condvar,
}

#[derive(Default)]
struct Queue {
    items: Vec<Value>,
    /// The batches that have been taken, and how many of them have been dealt with.
    taken: usize,
    handled: usize,
    /// Whether a stage waits until the items have been dealt with.
    is_awaited: bool,
    is_closed: bool,
    progress: Progress,
    start: Option<Instant>,
    /// The stages that have a bar.
    in_phase: HashSet<String>,
}

impl Queue {
    fn described(&mut self, event: Event) -> Option<Value> {
        self.progress.follow(&event);
        Some(match event {
            Event::Planned { .. } => {
                self.start = Some(Instant::now());
                return None;
            }
            Event::Started { stage, reason, .. } => {
                json!({"event": "started", "place": self.progress.place(&stage), "stage": stage, "text": reason})
            }
            Event::PhaseBegan { stage, phase, done, total } => {
                self.in_phase.insert(stage.clone());
                json!({"event": "began", "stage": stage, "phase": phase, "done": done, "total": total})
            }
            Event::Advanced { stage, units } => json!({"event": "advanced", "stage": stage, "units": units}),
            Event::PhaseEnded { stage } => {
                self.in_phase.remove(&stage);
                json!({"event": "ended", "stage": stage})
            }
            Event::Point { stage, curve, step, value } => {
                json!({"event": "point", "stage": stage, "curve": curve, "step": step, "value": value})
            }
            Event::Settled { stage, state, metrics, .. } => {
                json!({"event": "settled", "stage": stage, "state": state, "metrics": metrics})
            }
            Event::Message { stage, text } => json!({"event": "message", "stage": stage, "text": text}),
            Event::Note { stage, text } => {
                json!({"event": "message", "stage": stage, "text": format!("note: {text}")})
            }
            Event::Warning(warning) => json!({"event": "warning", "text": warning.render_as_warning()}),
            _ => return None,
        })
    }
}

impl Events {
    fn queue(&self) -> MutexGuard<'_, Queue> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// In a run that is `steered`, a stage goes on from its start, a point or its end only once Python has answered.
    pub fn add(&self, event: Event, steered: bool) {
        let waits =
            steered && matches!(event, Event::Started { .. } | Event::Point { .. } | Event::Settled { .. });
        let mut queue = self.queue();
        let item = queue.described(event);
        queue.items.extend(item);
        if waits {
            queue.is_awaited = true;
            self.changed.notify_all();
            let batch = queue.taken + 1;
            drop(self.changed.wait_while(queue, |queue| queue.handled < batch && !queue.is_closed));
        }
    }

    pub fn add_notes(&self, notes: &[String]) {
        self.queue().items.extend(notes.iter().map(|note| json!({"event": "note", "text": note})));
    }

    /// Says that the last batch has been dealt with, and gives the next one within some time.
    pub fn take(&self, time: Duration) -> Vec<Value> {
        let mut queue = self.queue();
        queue.handled = queue.taken;
        self.changed.notify_all();
        let waited =
            self.changed.wait_timeout_while(queue, time, |queue| !queue.is_awaited && !queue.is_closed);
        let (mut queue, _) = waited.unwrap_or_else(PoisonError::into_inner);
        (queue.taken, queue.is_awaited) = (queue.taken + 1, false);
        let elapsed = queue.start.map_or(0.0, |start| start.elapsed().as_secs_f64());
        let mut items = std::mem::take(&mut queue.items);
        let outlook = |stage: &String| json!({"event": "outlook", "stage": stage, "text": queue.progress.describe(stage, elapsed)});
        items.extend(queue.in_phase.iter().map(outlook));
        items
    }

    /// From now on, nothing waits.
    pub fn close(&self) {
        self.queue().is_closed = true;
        self.changed.notify_all();
    }
}
