//! Imagined episodes beside logged ones, and the limits.

use super::drawing::{
    HALF, LIMIT, LOGS, MANUAL, TARGET, chart, legend, policy_colour, policy_keys, row, rows,
};
use super::summary::{Finding, contenders};
use super::words::{Clock, counted, percent};
use crate::Review;
use anyhow::Result;
use gelato_evidence::review::{Episode, Trace, TraceKind};
use gelato_evidence::{Candidate, JudgedLimit};
use gelato_figures::{Layer, Shape};
use maud::{Markup, html};

const TITLES: [&str; 2] = ["typical", "worst"];
/// The most rows that are open at first.
const OPEN: usize = 8;
/// A policy is pointed out if the judge stopped this share of its episodes.
const OFTEN_STOPPED: f64 = 0.1;

/// The reviewed policies, as the choice judged them.
fn judged(review: &Review) -> Vec<&Candidate> {
    review.policies.iter().filter_map(|own| review.ladder.candidate(&own.name)).collect()
}

pub fn findings(review: &Review) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (i, own) in judged(review).into_iter().take(contenders(review).len()).enumerate() {
        for limit in own.limits.iter().filter(|limit| limit.is_worse()) {
            let text = html! {
                code { (own.name) } " breaks " code { (limit.logged.limit) } " on " (percent(limit.violation_rate))
                " of its imagined steps, and the logs on " (percent(limit.logged.logged_violation_rate)) "."
            };
            findings.push(Finding::new(true, text));
        }
        if i == 0 && !own.limits.is_empty() && own.broken_limit().is_none() {
            findings.push(Finding::new(
                false,
                html! { code { (own.name) } " keeps every limit at least as well as the logs did." },
            ));
        }
        if own.stopped_share >= OFTEN_STOPPED {
            let text = html! {
                "The judge stopped " (percent(own.stopped_share)) " of the episodes of " code { (own.name) } ", as unlike anything in the logs."
            };
            findings.push(Finding::new(true, text));
        }
    }
    findings
}

fn limits(judged: &[&Candidate]) -> Markup {
    let rate = |limit: &JudgedLimit| html! { td.number.warning[limit.is_worse()] { (percent(limit.violation_rate)) } };
    html! {
        div.wide { table #limits {
            tr { th { "steps that break the limit" } th.number { "the logs" } @for own in judged { th.number { (own.name) } } }
            @for (i, limit) in judged[0].limits.iter().enumerate() { tr {
                td { code { (limit.logged.limit) } @if limit.logged.built_in { " (built in)" } }
                td.number { (percent(limit.logged.logged_violation_rate)) }
                @for own in judged { (rate(&own.limits[i])) }
            } }
        } }
    }
}

fn draw(review: &Review, (episode, title): (&Episode, &str), trace: &Trace) -> Result<Markup> {
    let clock = Clock::new(review, episode.steps);
    let line = |values: &[f32], colour| Layer(Shape::Line(clock.timed(values)), colour);
    let (mut layers, mut step) = (Vec::new(), 0);
    for run in episode.manual.chunk_by(|a, b| a == b) {
        let ends = [step, step + run.len()].map(|end| end as f64 * clock.per_step);
        layers.extend(run[0].then_some(Layer(Shape::Strip(ends), MANUAL)));
        step += run.len();
    }
    layers.extend([line(&trace.target, TARGET), line(&trace.logged, LOGS)]);
    if trace.kind != TraceKind::Replayed {
        layers.extend(trace.policies.iter().enumerate().rev().map(|(i, own)| line(own, policy_colour(i))));
    }
    layers.extend(trace.bounds.iter().map(|&bound| Layer(Shape::Level(bound), LIMIT)));
    chart(HALF, layers, Vec::new(), html! { (title) ": " (clock.unit) " from step " (episode.first_step) })
}

pub fn section(review: &Review) -> Result<Markup> {
    let (judged, first) = (judged(review), &review.episodes[0]);
    let episodes = || review.episodes.iter().zip(TITLES);
    let charts = first.traces.iter().enumerate().map(|(i, trace)| {
        let title = html! {
            code { (trace.name) }
            @match trace.kind {
                TraceKind::Limit => " (limit)",
                TraceKind::Excess => " (limit: broken above 0)",
                TraceKind::Action => " (action)",
                TraceKind::Replayed => " (from the logs)",
                TraceKind::Rewarded | TraceKind::Observation => "",
            }
        };
        row(title, episodes().map(|episode| draw(review, episode, &episode.0.traces[i])))
    });
    let is_central = |trace: &&Trace| !matches!(trace.kind, TraceKind::Observation | TraceKind::Replayed);
    let open = first.traces.iter().filter(is_central).count().clamp(3, OPEN);

    let mut keys = policy_keys(review);
    keys.extend(
        first.traces.iter().any(|trace| !trace.target.is_empty()).then(|| (TARGET, "target".to_owned())),
    );
    keys.extend(
        first.traces.iter().any(|trace| !trace.bounds.is_empty()).then(|| (LIMIT, "limit".to_owned())),
    );
    let has_manual_moves = review.episodes.iter().any(|episode| episode.manual.contains(&true));
    keys.extend(has_manual_moves.then(|| (MANUAL, "a manual move in the logs".to_owned())));
    Ok(html! {
        h2 #episodes { "Imagined episodes" }
        p {
            "Each policy plays in the judge from the start of a logged stretch, and meets that stretch's disturbances. On the left is a "
            "typical episode of " code { (review.policies[first.picked_for].name) } ", and on the right its worst."
            @for (episode, title) in episodes() {
                @for (own, &steps) in review.policies.iter().zip(&episode.policy_steps).filter(|(_, steps)| **steps < episode.steps) {
                    " In the " (title) " one, " code { (own.name) } " ends or is stopped after " (counted(steps, "step")) "."
                }
            }
        }
        @if judged.first().is_some_and(|own| !own.limits.is_empty()) { (limits(&judged)) } @else { p.note { "No limit is declared." } }
        (legend(keys))
        (rows(open, "Other columns", charts)?)
    })
}
