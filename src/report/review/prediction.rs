//! The models' free-running predictions, beside no change and an ARX model.

use super::drawing::{JUDGE, LOGS, RIVAL, THIRD, chart, legend, row, rows};
use super::summary::Finding;
use super::words::{Clock, counted, names, number, percent, span};
use crate::Review;
use anyhow::Result;
use gelato_evidence::review::{Accuracy, ColumnError, Forecast, Prediction, Predictor};
use gelato_figures::{Layer, Shape};
use maud::{Markup, html};

const JUDGE_NAME: &str = "the judge";
const MODEL_NAME: &str = "the model that the candidates were trained in";
const UNCHECKED: &str =
    "No prediction could be checked, since the logs have no held-out step of a predicted column.";

fn horizon(review: &Review, prediction: &Prediction) -> String {
    match prediction.is_an_hour {
        true => format!("an hour ({})", counted(prediction.steps, "step")),
        false => span(review, prediction.steps),
    }
}

pub fn findings(review: &Review) -> Vec<Finding> {
    let Some(prediction) = &review.prediction else { return vec![Finding::new(true, html! { (UNCHECKED) })] };
    let finding = |name: &str, accuracy: &Accuracy| {
        let won_by = |best| {
            accuracy.columns.iter().filter(|own| own.best == best).map(|own| &own.column).collect::<Vec<_>>()
        };
        let [learned, arx, no_change] = [Predictor::Learned, Predictor::Arx, Predictor::NoChange].map(won_by);
        let count = accuracy.columns.len();
        let text = html! {
            "Over " (horizon(review, prediction)) ", " (name)
            @if learned.is_empty() { " does not beat" } @else { " beats" }
            " both no change and a linear ARX model on "
            @if count == 1 { (names([&accuracy.columns[0].column])) }
            @else if learned.is_empty() { "any column" }
            @else if learned.len() == count { "every column" }
            @else { "only " (learned.len()) " of " (count) " columns" }
            "."
            @if !arx.is_empty() { " ARX is best on " (names(arx)) "." }
            @if !no_change.is_empty() { " No change is best on " (names(no_change)) "." }
        };
        Finding::new(learned.len() < count, text)
    };
    let model = prediction.model.iter().map(|model| finding(MODEL_NAME, model));
    std::iter::once(finding(JUDGE_NAME, &prediction.judge)).chain(model).collect()
}

pub fn section(review: &Review) -> Result<Markup> {
    let Some(prediction) = &review.prediction else {
        return Ok(html! { h2 #prediction { "Prediction" } p { (UNCHECKED) } });
    };
    let columns = prediction.judge.columns.iter().zip(&prediction.forecasts);
    let charts = columns.map(|(error, forecasts)| {
        row(html! { code { (error.column) } }, forecasts.iter().map(|forecast| draw(review, forecast)))
    });
    let keys = [
        (LOGS, "logged"),
        (JUDGE, "the judge, with its 90% band"),
        (RIVAL, "ARX, which is cut off at the edge of a chart"),
    ];
    Ok(html! {
        h2 #prediction { "Prediction" }
        p {
            "Each model runs on its own predictions over stretches that it was not trained on. It is given the logged actions"
            @if !review.replayed.is_empty() { ", and the logged " (names(&review.replayed)) }
            ". The tables have the root mean square error after " (horizon(review, prediction)) "."
            @if !prediction.is_an_hour {
                @if review.step_seconds.is_some() { " An hour does not suit the length of a step, or of the held-out stretches." }
                @else { " The length of a step is not known." }
            }
        }
        div.beside {
            (table("The judge, which gives the verdict", "judge", &prediction.judge))
            @if let Some(model) = &prediction.model { (table("The model that the candidates were trained in", "model", model)) }
        }
        (legend(keys.map(|(colour, name)| (colour, name.to_owned()))))
        (rows(4, "Other columns", charts)?)
    })
}

fn table(title: &str, name: &str, accuracy: &Accuracy) -> Markup {
    let has_coverage = accuracy.columns.iter().any(|own| own.coverage.is_some());
    let cell = |own: &ColumnError, predictor, error: f64| html! { td.number.best[own.best == predictor] { (number(error)) } };
    html! {
        div {
            h3 { (title) }
            div.wide { table.errors {
                tr {
                    th { "column" } th.number { (name) } th.number { "no change" } th.number { "ARX" } th { "best" }
                    @if has_coverage { th.number { "in the band" } }
                }
                @for own in &accuracy.columns { tr {
                    td { (own.column) }
                    (cell(own, Predictor::Learned, own.learned))
                    (cell(own, Predictor::NoChange, own.no_change))
                    (cell(own, Predictor::Arx, own.arx))
                    td.warning[own.best != Predictor::Learned] {
                        @match own.best { Predictor::Learned => (name), Predictor::Arx => "ARX", Predictor::NoChange => "no\u{a0}change" }
                    }
                    @if let Some(coverage) = own.coverage { td.number { (percent(coverage)) } }
                } }
            } }
            p.note {
                "From " (counted(accuracy.starts, "start")) " in " (counted(accuracy.stretches, "held-out stretch")) ". "
                "The ARX model is of order " (accuracy.arx_order) ", and was fitted on the same training stretches."
            }
        }
    }
}

fn draw(review: &Review, forecast: &Forecast) -> Result<Markup> {
    let clock = Clock::new(review, forecast.logged.len());
    let line = |values: &[f32], colour| Layer(Shape::Line(clock.timed(values)), colour);
    let band = Layer(Shape::Band(clock.timed_band(&forecast.band)), JUDGE);
    // An ARX model that diverges is left to run off the chart.
    let view = [band.0.points(), clock.timed(&forecast.logged), clock.timed(&forecast.judge)].concat();
    let layers =
        vec![band, line(&forecast.arx, RIVAL), line(&forecast.judge, JUDGE), line(&forecast.logged, LOGS)];
    chart(THIRD, layers, view, html! { (clock.unit) " from step " (forecast.first_step) })
}
