//! How far a whole run has come, from its events. The command's bars and Python's both show it.

use crate::time::roughly;
use crate::{Event, State, Work};
use gelato_engine::kind::{InputMetrics, Metrics};
use gelato_engine::pipeline::Job;
use gelato_stages::kinds::figure;
use itertools::Itertools;
use std::collections::HashMap;

/// A forecast is taken to have held for this many seconds before the run began, so that its first moments do not
/// decide the pace.
const TRUSTED_SECONDS: f64 = 5.0;

/// A job's work on data of the size that its dataset has turned out to be. `full_rows` shortens training on few rows.
pub(crate) fn work_on_data(job: &Job, inputs: &InputMetrics) -> Option<Work> {
    let work = job.work()?;
    let count = |value: &serde_json::Value| value.as_u64().map(|count| count as usize);
    let Some(rows) = inputs.get("dataset").and_then(|data| count(data.get("steps")?)) else {
        return Some(work);
    };
    let full_rows =
        job.deciding().find(|(field, _)| field.name == "full_rows").and_then(|(_, own)| count(own));
    let steps = gelato_nn::steps_for_rows(work.steps, rows, full_rows);
    Some(Work { steps, seconds: work.seconds * steps as f64 / work.steps.max(1) as f64 })
}

/// Follows the [events](Event) of one run.
#[derive(Default)]
pub struct Progress {
    /// The stages that may yet run or are running, by their labels.
    ahead: HashMap<String, Ahead>,
    started: usize,
    /// The forecast seconds of the steps that have been taken.
    seconds_done: f64,
    /// By the swept values that end a label.
    best: HashMap<String, Judged>,
}

#[derive(Default)]
struct Ahead {
    work: Option<Work>,
    /// Its place among the stages that have started, from 1.
    number: Option<usize>,
    /// The share of its work that is done, and the share that a unit of its present phase is.
    done: f64,
    unit: f64,
}

struct Judged {
    candidate: String,
    judged_return: f64,
    logged_return: f64,
}

/// A label's name, and its swept values.
fn split(label: &str) -> (&str, &str) {
    label.split_once('[').unwrap_or((label, ""))
}

impl Progress {
    /// Takes in the next event.
    pub fn follow(&mut self, event: &Event) {
        match event {
            Event::Expected { stage, work } => self.ahead.entry(stage.clone()).or_default().work = *work,
            Event::Started { stage, work, .. } => {
                self.started += 1;
                self.ahead.insert(
                    stage.clone(),
                    Ahead { work: *work, number: Some(self.started), ..Ahead::default() },
                );
            }
            Event::PhaseBegan { stage, phase, done, total } => {
                let Some(own) = self.ahead.get_mut(stage) else { return };
                let is_the_work = phase.is_none() || own.work.is_some_and(|work| work.steps == *total);
                own.unit = if is_the_work { 1.0 / (*total).max(1) as f64 } else { 0.0 };
                own.done = if is_the_work { *done as f64 * own.unit } else { own.done };
            }
            Event::Advanced { stage, units } => {
                let Some(own) = self.ahead.get_mut(stage) else { return };
                let share = (*units as f64 * own.unit).min(1.0 - own.done);
                own.done += share;
                self.seconds_done += share * own.work.map_or(0.0, |work| work.seconds);
            }
            Event::Settled { stage, kind, state, metrics } => {
                self.ahead.remove(stage);
                if *kind == "assessment" && [State::Ran, State::Cached].contains(state) {
                    self.compare(stage, metrics);
                }
            }
            _ => {}
        }
    }

    /// A candidate's assessment is called `CHOICE.CANDIDATE`. That of the logged behaviour has a third part.
    fn compare(&mut self, label: &str, metrics: &Metrics) -> Option<()> {
        let (name, variant) = split(label);
        let candidate = name.split_once('.').filter(|(_, rest)| !rest.contains('.'))?.1.to_owned();
        let [judged_return, logged_return] =
            ["judged_return", "logged_return"].map(|name| metrics.get(name)?.as_f64());
        let judged = Judged { candidate, judged_return: judged_return?, logged_return: logged_return? };
        if self.best.get(variant).is_none_or(|best| judged.judged_return > best.judged_return) {
            self.best.insert(variant.to_owned(), judged);
        }
        Some(())
    }

    /// As in `stage 3 of 8`, for one that is running. The count falls when a stage turns out to be cached.
    pub fn place(&self, stage: &str) -> Option<String> {
        let waiting = self.ahead.values().filter(|own| own.number.is_none()).count();
        Some(format!("stage {} of {}", self.ahead.get(stage)?.number?, self.started + waiting))
    }

    /// The forecast of the training that is left, at the pace that the run has kept for these `elapsed` seconds.
    pub fn seconds_left(&self, elapsed: f64) -> f64 {
        let left = self.ahead.values().filter_map(|own| Some(own.work?.seconds * (1.0 - own.done)));
        left.sum::<f64>() * (elapsed + TRUSTED_SECONDS) / (self.seconds_done + TRUSTED_SECONDS)
    }

    /// A running stage's [place](Self::place), and then its [outlook](Self::outlook).
    pub fn describe(&self, stage: &str, elapsed: f64) -> String {
        let outlook = Some(self.outlook(stage, elapsed)).filter(|text| !text.is_empty());
        self.place(stage).into_iter().chain(outlook).join(", ")
    }

    /// The run's time left, and the candidate of this stage's variant with the highest judged return so far, which
    /// may yet be unproven.
    pub fn outlook(&self, stage: &str, elapsed: f64) -> String {
        let left = Some(self.seconds_left(elapsed)).filter(|&left| left > 0.0);
        let best = self.best.get(split(stage).1).map(|best| {
            let [judged, logged] = [best.judged_return, best.logged_return].map(|x| figure(&x.into()));
            format!("best so far `{}` at {judged} (logs {logged})", best.candidate)
        });
        let parts = [left.map(|left| format!("run ends in ~{}", roughly(left))), best];
        parts.into_iter().flatten().join(", ")
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    fn settled(stage: &str, kind: &'static str, judged: f64) -> Event {
        let metrics =
            serde_json::from_value(json!({"judged_return": judged, "logged_return": 10.0})).unwrap();
        Event::Settled { stage: stage.into(), kind, state: State::Cached, metrics }
    }

    #[test]
    fn the_time_left_follows_the_pace_and_the_best_is_a_candidate_of_the_same_variant() {
        let (mut progress, work) = (Progress::default(), Some(Work { steps: 100, seconds: 190.0 }));
        let expected = ["a", "b", "c"].map(|stage| Event::Expected { stage: stage.into(), work });
        let phase = |phase: Option<&str>, total| Event::PhaseBegan {
            stage: "a".into(),
            phase: phase.map(Into::into),
            done: 0,
            total,
        };
        let events = [
            Event::Started { stage: "a".into(), reason: String::new(), work },
            phase(Some("warm-up"), 7),
            Event::Advanced { stage: "a".into(), units: 7 },
            phase(None, 100),
            Event::Advanced { stage: "a".into(), units: 50 },
        ];
        expected.iter().chain(&events).for_each(|event| progress.follow(event));
        // Half a stage took twice its forecast, and two and a half are left.
        assert!((progress.seconds_left(195.0) - 950.0).abs() < 1e-6);
        assert_eq!(progress.describe("a", 195.0), "stage 1 of 3, run ends in ~16m");

        progress.follow(&settled("b", "policy", 99.0));
        for (stage, judged) in
            [("p.bold", 12.0), ("p.firm", 11.0), ("p.clone.sampled", 99.0), ("p.far[seed=1]", 99.0)]
        {
            progress.follow(&settled(stage, "assessment", judged));
        }
        let text = progress.describe("a", 195.0);
        assert!(text.starts_with("stage 1 of 2, run ends in ~10m, best so far `bold` at 12"), "{text}");
    }
}
