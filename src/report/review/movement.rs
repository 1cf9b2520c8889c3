//! How much each actuator moves.

use super::summary::{Finding, contenders};
use super::words::{names, number, percent};
use crate::Review;
use gelato_evidence::review::{Movement, Reviewed, Travel};
use itertools::Itertools;
use maud::{Markup, html};

/// A policy is pointed out if it moves an actuator this many times as much as the logs did.
const RESTLESS: f64 = 2.0;

fn times(ratio: f64) -> String {
    if ratio.is_finite() { format!("{ratio:.1} times") } else { "never moved in the logs".to_owned() }
}

pub fn findings(review: &Review) -> Vec<Finding> {
    let of_policy = |(i, policy): (usize, &Reviewed)| {
        let ratios = review.movement.iter().filter_map(|own| Some((&own.action, own.ratio(i)?)));
        let ratios = ratios.sorted_by(|a, b| b.1.total_cmp(&a.1)).collect_vec();
        let &(action, most) = ratios.first()?;
        let others =
            ratios[1..].iter().filter(|(_, ratio)| *ratio >= RESTLESS).map(|own| own.0).collect_vec();
        let text = html! {
            code { (policy.name) }
            @if most < RESTLESS { " moves every actuator less than " (RESTLESS) " times as much as the logs did." }
            @else if most.is_finite() { " moves " code { (action) } " " (times(most)) " as much as the logs did." }
            @else { " moves " code { (action) } ", which the logged controller never moved." }
            @if !others.is_empty() { " It also moves " (names(others)) " at least " (RESTLESS) " times as much." }
        };
        (i == 0 || most >= RESTLESS).then(|| Finding::new(most >= RESTLESS, text))
    };
    contenders(review).iter().enumerate().filter_map(of_policy).collect()
}

fn cells(movement: &Movement, travel: Option<&Travel>, ratio: Option<f64>) -> Markup {
    let Some(travel) = travel else { return html! { td colspan="6" { "no episode has two steps" } } };
    // The distance between two levels of a choice need not mean anything.
    let of_an_amount = |text: String| if movement.is_discrete { String::new() } else { text };
    html! {
        td.number { (of_an_amount(number(travel.mean_move))) }
        td.number { (of_an_amount(number(travel.largest_move))) }
        td.number { (percent(travel.moved_share)) }
        td.number { (of_an_amount(percent(travel.reversed_share))) }
        td.number { (travel.range[0]) " to " (travel.range[1]) }
        td.number.warning[ratio.is_some_and(|ratio| ratio >= RESTLESS)] { (ratio.map(times).unwrap_or_default()) }
    }
}

pub fn section(review: &Review) -> Markup {
    html! {
        h2 #movement { "Actuator movement" }
        p { "The logged controller's moves from one step to the next, and each policy's in its imagined episodes." }
        div.wide { table #travel {
            tr {
                th { "action" } th { "under" }
                @for name in ["mean move", "largest move", "steps that move", "steps that reverse", "positions", "against the logs"] {
                    th.figure { (name) }
                }
            }
            @for own in &review.movement {
                tr.first { td rowspan=(1 + own.policies.len()) { (own.action) } td { "the\u{a0}logs" } (cells(own, own.logged.as_ref(), None)) }
                @for (i, (policy, travel)) in review.policies.iter().zip(&own.policies).enumerate() {
                    tr { td { (policy.name) } (cells(own, travel.as_ref(), own.ratio(i))) }
                }
            }
        } }
    }
}
