//! The colours, legends and frames of the review's charts.

use crate::Review;
use anyhow::Result;
use gelato_figures::{Layer, Sketch};
use maud::{Markup, PreEscaped, html};

pub const LOGS: u32 = 0x3a424b;
pub const JUDGE: u32 = 0x1f6fb4;
pub const RIVAL: u32 = 0xe8710a;
pub const LIMIT: u32 = 0xd1343a;
pub const TARGET: u32 = 0xb9a11c;
pub const MANUAL: u32 = 0xc3cad1;
pub const ZERO: u32 = 0xb8c0c8;
const POLICIES: [u32; 3] = [0x1f6fb4, 0xe8710a, 0x8a5cc2];

/// The sizes of charts that stand three and two in a row.
pub const THIRD: (u32, u32) = (336, 180);
pub const HALF: (u32, u32) = (510, 170);

/// The most rows of charts in a section. Its tables have everything.
const MOST_ROWS: usize = 30;

pub fn policy_colour(policy: usize) -> u32 {
    POLICIES[policy % POLICIES.len()]
}

/// A chart, with a line of text under it.
pub fn chart(size: (u32, u32), layers: Vec<Layer>, view: Vec<(f64, f64)>, under: Markup) -> Result<Markup> {
    let svg = Sketch { size, layers, view }.svg()?;
    Ok(html! { figure { (PreEscaped(svg)) figcaption { (under) } } })
}

/// Charts side by side, under a title.
pub fn row(title: Markup, charts: impl IntoIterator<Item = Result<Markup>>) -> Result<Markup> {
    Ok(html! { div.row { h3 { (title) } div.charts { @for chart in charts { (chart?) } } } })
}

/// The first `open` rows, and the others behind a click. Only those that are shown are drawn.
pub fn rows(
    open: usize,
    rest: &str,
    mut all: impl ExactSizeIterator<Item = Result<Markup>>,
) -> Result<Markup> {
    let count = all.len();
    let open = if count == open + 1 { count } else { open.min(MOST_ROWS) };
    Ok(html! {
        @for row in all.by_ref().take(open) { (row?) }
        @if count > open { details {
            summary { (rest) " (" (count - open) ")" }
            @for row in all.take(MOST_ROWS.saturating_sub(open)) { (row?) }
            @if count > MOST_ROWS { p.note { (count - MOST_ROWS) " more are not drawn." } }
        } }
    })
}

pub fn legend(keys: impl IntoIterator<Item = (u32, String)>) -> Markup {
    html! {
        ul.legend { @for (colour, name) in keys { li { span style=(format!("color:#{colour:06x}")) { "■ " } (name) } } }
    }
}

/// The keys of the logs and of each policy.
pub fn policy_keys(review: &Review) -> Vec<(u32, String)> {
    let policies = review.policies.iter().enumerate().map(|(i, own)| (policy_colour(i), own.name.clone()));
    std::iter::once((LOGS, "the logs".to_owned())).chain(policies).collect()
}
