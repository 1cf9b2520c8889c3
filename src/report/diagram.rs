//! A pipeline's graph as SVG, with one box for all the variants of a stage.

use super::findings::Study;
use itertools::Itertools;
use maud::{Markup, html};
use std::collections::HashMap;

const BOX: (usize, usize) = (104, 44);
const PITCH: (usize, usize) = (132, 60);
/// The characters of a name that fit in a box.
const SHOWN: usize = 13;

pub fn diagram(study: &Study) -> Markup {
    let jobs = &study.pipeline.jobs;
    let (mut depths, mut columns) = (vec![0; jobs.len()], HashMap::<&str, usize>::new());
    for (i, job) in jobs.iter().enumerate() {
        depths[i] = job.inputs.values().map(|&input| depths[input] + 1).max().unwrap_or(0);
        columns.entry(&job.name).and_modify(|depth| *depth = depths[i].max(*depth)).or_insert(depths[i]);
    }
    let (names, mut heights) =
        (jobs.iter().map(|job| &job.name[..]).unique().collect_vec(), HashMap::<usize, usize>::new());
    let corner = |&name| {
        let row = heights.entry(columns[name]).and_modify(|row| *row += 1).or_default();
        (name, (columns[name] * PITCH.0 + 2, *row * PITCH.1 + 2))
    };
    let corners: HashMap<&str, (usize, usize)> = names.iter().map(corner).collect();
    // An edge that a longer path implies is left out.
    let direct = |job: &gelato_engine::pipeline::Job, input: usize| {
        job.inputs
            .values()
            .all(|&other| other == input || !study.pipeline.with_inputs(&[other]).contains(&input))
    };
    let distinct = jobs
        .iter()
        .unique_by(|job| (&job.name, job.inputs.values().map(|&input| &jobs[input].name).collect_vec()));
    let edges = distinct.flat_map(|job| {
        job.inputs
            .values()
            .filter(move |&&input| direct(job, input))
            .map(|&input| (&jobs[input].name[..], &job.name[..]))
    });
    let path = |(from, to): (&str, &str)| {
        let ((x, y), (u, v)) = (corners[from], corners[to]);
        let (x, y, v) = (x + BOX.0, y + BOX.1 / 2, v + BOX.1 / 2);
        let bend = |from: (usize, usize), to: (usize, usize)| {
            format!("C{0} {1} {0} {3} {2} {3}", from.0.midpoint(to.0), from.1, to.0, to.1)
        };
        let gap = PITCH.0 - BOX.0;
        if u <= x + gap {
            return format!("M{x} {y}{}", bend((x, y), (u, v)));
        }
        // A longer edge runs between the rows, and so behind no box.
        let lane = y + PITCH.1 / 2;
        format!("M{x} {y}{}H{}{}", bend((x, y), (x + gap, lane)), u - gap, bend((u - gap, lane), (u, v)))
    };
    let size = corners.values().fold((0, 0), |(w, h), (x, y)| ((x + BOX.0 + 2).max(w), (y + PITCH.1).max(h)));
    html! {
        svg.graph width=(size.0) viewBox={ "0 0 " (size.0) " " (size.1) } role="img" aria-label="The graph of stages" {
            @for edge in edges.unique() { path d=(path(edge)) {} }
            @for name in names {
                @let (x, y) = corners[name];
                @let done = study.stages().filter(|(job, _)| job.name == name).map(|(_, outcome)| outcome.entry.is_some()).collect_vec();
                @let count = done.iter().filter(|&&done| done).count();
                g.done[count == done.len()] {
                    title { (name) }
                    rect x=(x) y=(y) width=(BOX.0) height=(BOX.1) rx="6" {}
                    text x=(x + BOX.0 / 2) y=(y + 19) { (name.chars().take(SHOWN).collect::<String>()) @if name.chars().count() > SHOWN { "…" } }
                    text.count x=(x + BOX.0 / 2) y=(y + 35) { (count) " of " (done.len()) " done" }
                }
            }
        }
    }
}
