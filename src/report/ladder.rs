//! The candidates of each choice, as a part of a report's page.

use super::charts::MOST;
use super::findings::Study;
use crate::verdict::Verdicts;
use gelato_base::arrays::stats::significant;
use gelato_evidence::{Candidate, Ladder, Verdict};
use gelato_stages::kinds::figure;
use itertools::Itertools;
use maud::{Markup, html};
use serde_json::Value;

/// The width of the drawing of an interval, in pixels.
const WIDTH: f64 = 240.0;

/// `None` if no choice has been made.
pub fn ladders(studies: &[Study]) -> Option<Markup> {
    let choices = studies.iter().flat_map(|study| {
        let jobs = &study.pipeline.jobs;
        let choices = study.plan.keys().filter(|&&i| jobs[i].kind.chooses());
        choices.filter_map(move |&i| Some((study, i, Verdicts::of(jobs, i, &study.plan)?)))
    });
    let choices = choices.take(MOST).collect_vec();
    let shown = html! {
        @for (study, i, verdicts) in &choices {
            @if choices.len() > 1 { h3 { (study.file) ": " (study.pipeline.jobs[*i].label()) } }
            p { (verdicts.explain(&verdicts.ladder.chosen).unwrap_or_default()) }
            (table(&verdicts.ladder, simulated(study, *i)))
        }
        p.note { "The upright line marks the logs' return. The choice never reads the simulator." }
    };
    (!choices.is_empty()).then_some(shown)
}

/// The candidates of a choice, as an `eval` with a simulator has scored them.
fn simulated<'a>(study: &'a Study, choice: usize) -> Option<&'a Vec<Value>> {
    let mut evals = study.stages().filter(|(job, _)| job.inputs.get("policy") == Some(&choice));
    evals.find_map(|(_, outcome)| {
        let candidates = outcome.entry.as_ref()?.report.metrics.get("candidates")?.as_array()?;
        candidates.first()?.get("mean_return").map(|_| candidates)
    })
}

fn table(ladder: &Ladder, simulated: Option<&Vec<Value>>) -> Markup {
    let logged = ladder.evidence.logged_return;
    let ends = ladder.candidates.iter().flat_map(|own| [own.judged_return_low, own.judged_return_high]);
    let (least, most) = ends.fold((logged, logged), |(least, most), x| (least.min(x), most.max(x)));
    let x = |value: f64| format!("{:.1}", 5.0 + (WIDTH - 10.0) * (value - least) / (most - least).max(1e-30));
    let in_simulator = |own: &Candidate| {
        simulated?.iter().find(|row| row["name"] == own.name[..]).map(|row| figure(&row["mean_return"]))
    };
    html! {
        div.wide { table.ladder {
            tr {
                th { "candidate" } th.number { "judged return" } th.number { "interval" }
                th { "against the logs' " (significant(logged)) }
                @if simulated.is_some() { th.number { "in the simulator" } }
                th { "verdict" }
            }
            @for own in &ladder.candidates { tr {
                td { @if own.name == ladder.chosen { b { (own.name) } " (chosen)" } @else { (own.name) } }
                td.number { (significant(own.judged_return)) }
                td.number { (significant(own.judged_return_low)) " to " (significant(own.judged_return_high)) }
                td {
                    @let colour = if own.verdict == Verdict::Better { "#1b7837" } else { "#888" };
                    svg width=(WIDTH) height="16" aria-hidden="true" {
                        line x1=(x(logged)) x2=(x(logged)) y1="0" y2="16" stroke="currentColor" {}
                        line x1=(x(own.judged_return_low)) x2=(x(own.judged_return_high)) y1="8" y2="8" stroke=(colour) stroke-width="2" {}
                        circle cx=(x(own.judged_return)) cy="8" r="4" fill=(colour) {}
                    }
                }
                @if simulated.is_some() { td.number { (in_simulator(own).unwrap_or_default()) } }
                td { (own.verdict) @if let Some(doubt) = own.doubt { ": " (doubt.to_string().replace('_', " ")) } }
            } }
        } }
    }
}
