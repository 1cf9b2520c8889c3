//! How each action responds to the plant, under the logged controller and under each policy.

use super::drawing::{LOGS, THIRD, chart, legend, policy_colour, policy_keys, row, rows};
use super::summary::{Finding, contenders};
use super::words::{number, percent, setting};
use crate::Review;
use anyhow::Result;
use gelato_evidence::review::{Point, ResponseCurve, Reviewed};
use gelato_figures::{Layer, Shape};
use itertools::Itertools;
use maud::{Markup, html};

/// A policy is pointed out if its curve lies this share of the action's span from the logged one.
const FAR: f64 = 0.5;

/// For each policy, the point where it acts least like the logged controller, if that is far.
pub fn findings(review: &Review) -> Vec<Finding> {
    let of_policy = |(i, policy): (usize, &Reviewed)| {
        let points = review
            .response_curves
            .iter()
            .flat_map(|curve| curve.points.iter().map(move |point| (curve, point)));
        let gaps = points.map(|(curve, point)| {
            ((point.policies[i] - point.logged).abs() / f64::from(curve.span), curve, point)
        });
        let (_, curve, point) = gaps.filter(|(gap, ..)| *gap >= FAR).max_by(|a, b| a.0.total_cmp(&b.0))?;
        let (own, logged) = (point.policies[i], point.logged);
        let text = html! {
            "Where " code { (curve.input) } " is about " (number(point.input)) ", " code { (policy.name) }
            @if let Some(level) = curve.level {
                " has " code { (curve.action) } " at " (setting(review, &curve.action, level)) " on " (percent(own)) " of the steps, and the logged controller on " (percent(logged)) "."
            } @else {
                @let (verb, by) = if curve.is_move { (" moves ", " by ") } else { (" sets ", " to ") };
                (verb) code { (curve.action) } (by) (number(own)) " on average, and the logged controller" (by) (number(logged)) "."
            }
        };
        Some(Finding::new(true, text))
    };
    contenders(review).iter().enumerate().filter_map(of_policy).collect()
}

fn draw(curve: &ResponseCurve) -> Result<Markup> {
    let line = |value: &dyn Fn(&Point) -> f64| {
        Shape::Curve(curve.points.iter().map(|point| (point.input, value(point))).collect())
    };
    let band = curve.points.iter().map(|point| (point.input, point.logged_band.map(f64::from)));
    let mut layers = Vec::from_iter(curve.level.is_none().then(|| Layer(Shape::Band(band.collect()), LOGS)));
    layers.push(Layer(line(&|point| point.logged), LOGS));
    let policies = (0..curve.points[0].policies.len()).rev();
    layers.extend(policies.map(|i| Layer(line(&|point| point.policies[i]), policy_colour(i))));
    chart(THIRD, layers, Vec::new(), html! { "against " code { (curve.input) } })
}

pub fn section(review: &Review) -> Result<Markup> {
    let groups =
        review.response_curves.chunk_by(|a, b| a.action == b.action && a.level == b.level).collect_vec();
    let charts = groups.into_iter().map(|curves| {
        let title = html! {
            code { (curves[0].action) }
            @if let Some(level) = curves[0].level { ": the share of steps at " (setting(review, &curves[0].action, level)) }
            @if curves[0].is_move { ": its move in one step" }
        };
        row(title, curves.iter().map(draw))
    });
    Ok(html! {
        h2 #curves { "Response curves" }
        p {
            "What the logged controller did, and what each policy would have done on the same logged steps. Each point is a mean over "
            "steps with about that input, and the band holds 80% of the logged actions there."
        }
        (legend(policy_keys(review)))
        (rows(4, "Other actions", charts)?)
    })
}
