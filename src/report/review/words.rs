//! Numbers, names and lengths of time, as the review writes them.

use crate::Review;
use gelato_base::arrays::stats::significant;
use maud::{Markup, html};

/// The most names that a sentence lists.
const LISTED: usize = 6;

pub fn number(value: impl Into<f64>) -> String {
    let value = value.into();
    match value.abs() {
        ..1e9 => significant(value + 0.0),
        size if size.is_finite() => format!("{value:.1e}"),
        _ => "diverges".to_owned(),
    }
}

pub fn percent(share: f64) -> String {
    match 100.0 * share {
        0.0 => "0%".to_owned(),
        ..0.01 => "under 0.01%".to_owned(),
        percent @ ..1.0 => format!("{percent:.2}%"),
        percent @ ..10.0 => format!("{percent:.1}%"),
        percent => format!("{percent:.0}%"),
    }
}

/// As in `1 step` or `4 steps`.
pub fn counted(count: usize, noun: &str) -> String {
    match (count, noun.ends_with('h')) {
        (1, _) => format!("1 {noun}"),
        (_, true) => format!("{count} {noun}es"),
        (_, false) => format!("{count} {noun}s"),
    }
}

pub fn names<'a>(all: impl IntoIterator<Item = &'a String>) -> Markup {
    let all: Vec<_> = all.into_iter().collect();
    html! {
        @for (i, name) in all.iter().take(LISTED).enumerate() {
            @if i + 1 == all.len() && i > 0 { " and " } @else if i > 0 { ", " }
            code { (name) }
        }
        @if all.len() > LISTED { " and " (all.len() - LISTED) " more" }
    }
}

/// A value of an action, as its word if the action was logged as text.
pub fn setting(review: &Review, action: &str, value: f32) -> Markup {
    let word = review.words.get(action).and_then(|words| words.get(value as usize));
    html! { @match word { Some(word) => code { (word) }, None => (value) } }
}

/// The unit of an axis of time.
#[derive(Clone, Copy)]
pub struct Clock {
    pub unit: &'static str,
    pub per_step: f64,
}

impl Clock {
    /// The unit that suits this many steps. It is the step, where the logs do not give its length.
    pub fn new(review: &Review, steps: usize) -> Self {
        let Some(seconds) = review.step_seconds else { return Self { unit: "steps", per_step: 1.0 } };
        let units = [("days", 86_400.0), ("hours", 3600.0), ("minutes", 60.0)];
        let suits = |(_, size): &(&str, f64)| seconds * steps as f64 >= 3.0 * size;
        let (unit, size) = units.into_iter().find(suits).unwrap_or(("seconds", 1.0));
        Self { unit, per_step: seconds / size }
    }

    /// Values with the time of each, starting at 0.
    pub fn timed(self, values: &[f32]) -> Vec<(f64, f64)> {
        values.iter().enumerate().map(|(t, &value)| (t as f64 * self.per_step, value.into())).collect()
    }

    pub fn timed_band(self, edges: &[[f32; 2]]) -> Vec<(f64, [f64; 2])> {
        edges.iter().enumerate().map(|(t, edges)| (t as f64 * self.per_step, edges.map(f64::from))).collect()
    }
}

/// As in `20 steps` or `4 steps (60 minutes)`.
pub fn span(review: &Review, steps: usize) -> String {
    let Clock { unit, per_step } = Clock::new(review, steps);
    let length = (steps as f64 * per_step * 100.0).round() / 100.0;
    match review.step_seconds {
        Some(_) if length > 0.0 => format!("{} ({length} {unit})", counted(steps, "step")),
        _ => counted(steps, "step"),
    }
}
