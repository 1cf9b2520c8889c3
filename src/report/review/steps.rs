//! How the plant responds to a step in each action.

use super::drawing::{JUDGE, RIVAL, THIRD, ZERO, chart, legend, row, rows};
use super::summary::Finding;
use super::words::{Clock, names, number, setting, span};
use crate::Review;
use anyhow::Result;
use gelato_evidence::review::{ColumnResponse, StepResponse};
use gelato_figures::{Layer, Shape};
use itertools::Itertools;
use maud::{Markup, html};

/// The columns that are drawn for each action.
const DRAWN: usize = 3;

/// The columns, with the one that it moves most first.
fn by_strength(response: &StepResponse) -> impl Iterator<Item = &ColumnResponse> {
    response.columns.iter().sorted_by(|a, b| b.strength.total_cmp(&a.strength))
}

pub fn findings(review: &Review) -> Vec<Finding> {
    let is_unsure =
        |response: &&StepResponse| by_strength(response).next().is_some_and(|own| !own.sign_is_agreed());
    let unsure = review.step_responses.iter().filter(is_unsure).map(|own| &own.action).unique().collect_vec();
    let count = unsure.len();
    let text = html! {
        "The models disagree on the direction of the strongest effect of " @if count > 1 { "each of " } (names(unsure)) "."
    };
    Vec::from_iter((count > 0).then(|| Finding::new(true, text)))
}

fn step_name(review: &Review, response: &StepResponse) -> Markup {
    html! {
        code { (response.action) }
        @match response.levels {
            Some([from, to]) => { " from " (setting(review, &response.action, from)) " to " (setting(review, &response.action, to)) }
            None => { " up by " (response.size) }
        }
    }
}

pub fn section(review: &Review) -> Result<Markup> {
    let all = &review.step_responses;
    let Some(first) = all.first().and_then(|response| response.columns.first()) else {
        return Ok(html! { h2 #steps { "Step responses" } p { "No action can move a predicted column." } });
    };
    let length = first.judge.len() - 1;
    let clock = Clock::new(review, length);
    let draw = |own: &ColumnResponse| {
        let mut layers =
            vec![Layer(Shape::Level(0.0), ZERO), Layer(Shape::Band(clock.timed_band(&own.band)), JUDGE)];
        layers.extend(own.model.iter().map(|model| Layer(Shape::Line(clock.timed(model)), RIVAL)));
        layers.push(Layer(Shape::Line(clock.timed(&own.judge)), JUDGE));
        chart(
            THIRD,
            layers,
            Vec::new(),
            html! { "change in " code { (own.column) } ", against " (clock.unit) },
        )
    };
    let charts = all
        .iter()
        .map(|response| row(step_name(review, response), by_strength(response).take(DRAWN).map(draw)));
    let model =
        first.model.as_ref().map(|_| (RIVAL, "the model that the candidates were trained in".to_owned()));
    Ok(html! {
        h2 #steps { "Step responses" }
        p {
            "One action is stepped, while the others and the disturbances are held. Compare each direction and size with what "
            "you know of the plant: from a controller's logs, a model can mistake the controller's reaction for the action's effect. "
            "The table has the judge's change in each column after " (span(review, length)) ". "
            "A question mark means that the models disagree on its direction."
        }
        div.wide { table #gains {
            tr { th { "column" } @for response in all { th.figure { (step_name(review, response)) } } }
            @for (col, own) in all[0].columns.iter().enumerate() { tr {
                td { (own.column) }
                @for own in all.iter().map(|response| &response.columns[col]) {
                    td.number.unsure[!own.sign_is_agreed()] { (number(own.judge[length])) @if !own.sign_is_agreed() { " ?" } }
                }
            } }
        } }
        (legend([(JUDGE, "the judge, with the range of its members".to_owned())].into_iter().chain(model)))
        (rows(4, "Other actions", charts)?)
    })
}
