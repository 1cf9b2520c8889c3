//! Combinations of actions that the logs never show.

use super::drawing::{LIMIT, LOGS, chart, policy_colour, row, rows};
use super::summary::{Finding, contenders};
use super::words::{counted, percent, setting};
use crate::Review;
use anyhow::Result;
use gelato_evidence::review::{Cell, Combination, Condition, Relation};
use gelato_figures::{Layer, Shape};
use maud::{Markup, html};

const SIZE: (u32, u32) = (510, 260);
/// The most combinations that the summary names.
const NAMED: usize = 3;
/// Half the width of a level's region, as a share of its action's span.
const LEVEL_WIDTH: f32 = 0.04;

fn described(review: &Review, combination: &Combination) -> Markup {
    let [a, b] = combination
        .conditions
        .each_ref()
        .map(|own| html! { code { (own.action) } " " (own.relation) " " (setting(review, &own.action, own.value)) });
    html! { (a) " with " (b) }
}

fn in_the_logs(Combination { logged_count, logged_steps, .. }: &Combination) -> String {
    match logged_count {
        0 => format!("none of their {logged_steps} steps"),
        _ => format!("only {logged_count} of their {logged_steps} steps"),
    }
}

pub fn findings(review: &Review) -> Vec<Finding> {
    let policies = contenders(review);
    let is_taken = |own: &&Combination| (0..policies.len()).any(|i| own.is_taken_by(i));
    let all: Vec<&Combination> = review.unseen_combinations.iter().filter(is_taken).collect();
    let finding = |own: &&Combination| {
        let text = html! {
            "The logs have " (described(review, own)) " on " (in_the_logs(own)) "."
            @for (i, policy) in policies.iter().enumerate().filter(|(i, _)| own.is_taken_by(*i)) {
                " " code { (policy.name) } " would do that on " (percent(own.shares_on_logs[i])) " of the logged steps, and does on "
                (percent(own.shares_imagined[i])) " of its imagined ones."
            }
        };
        Finding::new(true, text)
    };
    let mut findings: Vec<Finding> = all.iter().take(NAMED).map(finding).collect();
    if all.len() > NAMED {
        findings.push(Finding::new(
            true,
            html! { "The same holds for " (counted(all.len() - NAMED, "more pair")) " of actions." },
        ));
    }
    if all.is_empty() && review.movement.len() > 1 {
        findings.push(Finding::new(
            false,
            html! { code { (policies[0].name) } " seldom or never combines two actions in a way that the logs avoid." },
        ));
    }
    findings
}

/// The values that meet a condition.
fn extent(&Condition { relation, value, bounds: [low, high], .. }: &Condition) -> [f64; 2] {
    let margin = LEVEL_WIDTH * (high - low);
    let ends = match relation {
        Relation::Above => [value, high + margin],
        Relation::Below => [low - margin, value],
        Relation::At => [value - margin, value + margin],
    };
    ends.map(f64::from)
}

fn draw(combination: &Combination, cells: &[Cell], colour: u32, whose: Markup) -> Result<Markup> {
    let [across, up] = &combination.conditions;
    let (xs, ys) = (extent(across), extent(up));
    let dot =
        |cell: &Cell| ((cell.centre[0].into(), cell.centre[1].into()), 2 + (14.0 * cell.share.sqrt()) as u32);
    let layers = vec![
        Layer(Shape::Region([(xs[0], ys[0]), (xs[1], ys[1])]), LIMIT),
        Layer(Shape::Dots(cells.iter().map(dot).collect()), colour),
    ];
    let view = [0, 1].map(|side| (across.bounds[side].into(), up.bounds[side].into()));
    chart(
        SIZE,
        layers,
        view.to_vec(),
        html! { (whose) ": " code { (up.action) } " against " code { (across.action) } },
    )
}

pub fn section(review: &Review) -> Result<Markup> {
    let all = &review.unseen_combinations;
    let charts = all.iter().map(|own| {
        let policy = html! { code { (review.policies[own.policy].name) } };
        let logged = draw(own, &own.logged_cells, LOGS, html! { "the logs" });
        row(described(review, own), [logged, draw(own, &own.policy_cells, policy_colour(own.policy), policy)])
    });
    Ok(html! {
        h2 #combinations { "Combinations that the logs never show" }
        @if review.movement.len() < 2 {
            p { "There is only one action." }
        } @else if all.is_empty() {
            p { "Every pair of actions was searched. No policy here often takes two positions together that the logs show only apart." }
        } @else {
            p {
                "The logs show each of these positions often, but not the two together, so no model knows what they do. To rule one out, "
                "add it to " code { "limits" } ". For example, " code { "a * b <= 0" } " keeps one of two valves shut. "
                "The shaded region is the combination, and a larger dot stands for more steps."
            }
            div.wide { table #unseen {
                tr {
                    th { "combination" } th.figure { "logged steps" }
                    @for own in &review.policies { th.figure { (own.name) ", on the logs" } th.figure { (own.name) ", imagined" } }
                }
                @for own in all { tr {
                    td { (described(review, own)) }
                    td.number { (own.logged_count) " of " (own.logged_steps) }
                    @for i in 0..review.policies.len() {
                        @for share in [own.shares_on_logs[i], own.shares_imagined[i]] { td.number.warning[own.is_taken_by(i)] { (percent(share)) } }
                    }
                } }
            } }
            (rows(3, "Other combinations", charts)?)
        }
    })
}
