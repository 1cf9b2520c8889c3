//! The verdict, and what each later section found.

use super::words::{counted, number, span};
use super::{combinations, curves, episodes, movement, prediction, steps};
use crate::Review;
use gelato_evidence::review::Reviewed;
use gelato_evidence::{Candidate, Verdict};
use maud::{Markup, html};

/// One statement, and whether it speaks against deploying.
pub struct Finding {
    pub is_warning: bool,
    pub text: Markup,
}

impl Finding {
    pub fn new(is_warning: bool, text: Markup) -> Self {
        Self { is_warning, text }
    }
}

/// The policies that might be deployed. A clone that comes after them is there only to be compared with.
pub fn contenders(review: &Review) -> &[Reviewed] {
    match review.policies.split_last() {
        Some((last, others)) if !others.is_empty() && last.name == review.ladder.evidence.clone => others,
        _ => &review.policies,
    }
}

/// The verdict's paragraph, with what it has in backticks as code. A limit may have backticks of its own.
pub fn paragraph(mut text: &str, limits: &[&str]) -> Markup {
    let mut parts = Vec::new();
    while let Some((plain, rest)) = text.split_once('`') {
        let limit = limits
            .iter()
            .filter(|limit| rest.strip_prefix(**limit).is_some_and(|after| after.starts_with('`')));
        let Some(end) = limit.map(|limit| limit.len()).max().or_else(|| rest.find('`')) else { break };
        parts.push((plain, &rest[..end]));
        text = &rest[end + 1..];
    }
    html! { p { @for (plain, quoted) in parts { (plain) code { (quoted) } } (text) } }
}

fn tracking(review: &Review) -> Markup {
    let cell = |gap: Option<f64>| html! { td.number { (gap.map(number).unwrap_or_default()) } };
    html! {
        @if !review.tracking.is_empty() { div.wide { table #tracking {
            tr {
                th { "mean distance from the target" } th.figure { "the logs" }
                @for own in &review.policies { th.figure { (own.name) ", imagined" } }
            }
            @for own in &review.tracking { tr {
                td { code { (own.column) } " from " code { (own.target) } }
                (cell(own.logged))
                @for &gap in &own.policies { (cell(gap)) }
            } }
        } } }
    }
}

/// Why a policy is in the review.
fn role(review: &Review, name: &str) -> String {
    let ladder = &review.ladder;
    let is_highest =
        |own: &Candidate| ladder.candidates.iter().all(|other| other.judged_return <= own.judged_return);
    let roles = [
        ("chosen", name == ladder.chosen),
        ("judged highest", ladder.candidate(name).is_some_and(is_highest)),
        ("the clone of the logs", name == ladder.evidence.clone),
    ];
    let roles: Vec<&str> = roles.into_iter().filter_map(|(role, holds)| holds.then_some(role)).collect();
    if roles.is_empty() { "not chosen".to_owned() } else { roles.join(", ") }
}

pub fn section(review: &Review) -> Markup {
    let first = &review.policies[0];
    let judged = review.ladder.candidate(&first.name);
    let is_better = judged.is_some_and(|own| own.verdict == Verdict::Better);
    let limits: Vec<&str> =
        judged.iter().flat_map(|own| &own.limits).map(|own| &own.logged.limit[..]).collect();
    let sections = [
        ("combinations", combinations::findings(review)),
        ("episodes", episodes::findings(review)),
        ("curves", curves::findings(review)),
        ("movement", movement::findings(review)),
        ("prediction", prediction::findings(review)),
        ("steps", steps::findings(review)),
    ];
    let mut findings: Vec<_> = sections
        .into_iter()
        .flat_map(|(id, own)| own.into_iter().map(move |finding| (id, finding)))
        .collect();
    findings.sort_by_key(|(_, finding)| !finding.is_warning);
    let warnings = findings.iter().filter(|(_, finding)| finding.is_warning).count();
    html! {
        h2 #verdict { "Verdict" }
        div.verdict.better[is_better && warnings == 0] {
            p.headline {
                code { (first.name) }
                @if is_better { " is judged better than the logs" } @else { " is not proven better than the logs" }
                @if warnings > 0 { ", with " (counted(warnings, "point")) " to check" }
            }
            (paragraph(&first.explanation, &limits))
            p {
                "A return is the sum of "
                @match &review.reward { Some(formula) => code { (formula) }, None => "the reward" }
                " over an episode of up to " (span(review, review.ladder.evidence.episode_steps)) "."
            }
        }
        ul.findings { @for (id, finding) in &findings {
            li.warning[finding.is_warning] {
                @if finding.is_warning { b { "Check: " } }
                (finding.text) " " a href={ "#" (id) } { "Details" }
            }
        } }
        (tracking(review))
        p.note {
            @if !review.tracking.is_empty() { "Steps after the judge stopped an episode do not count in this table. " }
            "Shown below: "
            @for (i, own) in review.policies.iter().enumerate() {
                @if i > 0 { "; " }
                code { (own.name) } " (" (role(review, &own.name)) ", output " code { (own.output[..12]) } ")"
            }
            ". Every number is in its column's own units. Only a trial in the record comes from running a policy on the plant."
        }
    }
}
