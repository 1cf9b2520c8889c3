//! The record that is signed.

use super::summary::paragraph;
use crate::Review;
use maud::{Markup, html};

pub fn section(Review { record, .. }: &Review) -> Markup {
    let limits = Vec::from_iter(record.limits.iter().map(String::as_str));
    html! {
        h2 #record { "Record" }
        div.wide { table {
            tr { th { "policy" } td { "SHA-256 " code { (record.policy) } ", by gelato " (record.gelato) } }
            tr { th { "reward" } td { @match &record.reward { Some(formula) => code { (formula) }, None => "as it was logged" } } }
            @for limit in &limits { tr { th { "limit" } td { code { (limit) } } } }
            @for source in &record.sources { tr { th { "source" } td {
                code { (source.name) } ", " (source.steps) " steps"
                @if let Some([first, last]) = &source.period { " from " (first) " to " (last) }
                @if let Some(hash) = &source.sha256 { br; "SHA-256 " code { (hash) } }
            } } }
        } }
        @for trial in &record.trials { (paragraph(&trial.finding, &limits)) }
        @if record.trials.is_empty() { p { "No trial of it on the plant has been read." } }
    }
}
