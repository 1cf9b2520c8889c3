//! gelato's side of the comparisons that no stage times by itself. `speed.py` runs it with a task and
//! a file to write, followed by the folders of a model, its variance, its codes and its penalty table.

use anyhow::{Result, bail};
use gelato_base::arrays::{ArraysWriter, Matrix};
use gelato_base::monitor::Silent;
use gelato_base::sampling::Seed;
use gelato_engine::kind::{Metrics, Supplied};
use gelato_learn::geometry::{Curves, Embedding, Index, PenaltyTable, Solver};
use gelato_nn::{self as nn, Lists};
use gelato_stages::kinds::Context;
use serde_json::{Value, json};
use std::time::Instant;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const QUERIES: usize = 2500;
const CURVES: usize = 64;

/// The result of some work, and the least time that it took in several tries.
fn timed<T>(tries: usize, mut work: impl FnMut() -> T) -> (T, f64) {
    let mut once = |_| {
        let start = Instant::now();
        (work(), start.elapsed().as_secs_f64())
    };
    (0..tries).map(&mut once).min_by(|a, b| a.1.total_cmp(&b.1)).expect("there was a try")
}

/// Searches every 16th code, every fourth and all, with the default lists and probes.
fn search(context: &Context, out: &mut ArraysWriter) -> Result<Value> {
    let embedding: Embedding = context.input()?;
    let queries = embedding.held_out_sample(QUERIES);
    out.copy("queries", &[queries.rows(), queries.cols()], queries.values());
    let seconds = [16, 4, 1].map(|stride| {
        let codes = embedding.codes.select((0..embedding.codes.rows()).step_by(stride));
        let index = Lists::inverted(&codes, codes.rows().isqrt(), 4, Seed::new(0));
        let (found, seconds) = timed(5, || index.search(&queries, 20));
        out.copy(
            &format!("found.{stride}"),
            &[found.len(), 20],
            &found.concat().iter().map(|one| one.row).collect::<Vec<_>>(),
        );
        (stride.to_string(), seconds)
    });
    Ok(seconds.into_iter().collect())
}

/// Solves from held-out steps to their tenth neighbours, and to other held-out steps.
fn geodesics(context: &Context, out: &mut ArraysWriter) -> Result<Value> {
    let (immersion, embedding, table): (_, Embedding, PenaltyTable) =
        (context.immersion()?, context.input()?, context.input()?);
    let from = embedding.held_out_sample(CURVES);
    let near = embedding
        .codes
        .select(Index::exact(&embedding.codes).search(&from, 10).iter().map(|found| found[9].row as usize));
    let far: Matrix = from.select((0..CURVES).rev());
    let phi = |codes| immersion.phi(codes, table.scales.balance);
    let seconds = [("near", near), ("far", far)].map(|(name, to)| {
        let lines = Curves::straight(nn::tensor(&from, &context.device), nn::tensor(&to, &context.device));
        let (solved, seconds) = timed(3, || Solver::default().solve(&phi, &lines));
        out.copy(name, &[65, CURVES, from.cols()], &nn::values(solved.curves.points(64)));
        (
            name,
            json!({"seconds": seconds, "converged": solved.converged.iter().filter(|&&done| done).count()}),
        )
    });
    out.copy("factors", &[3], &table.scales.balance.factors);
    Ok(seconds.into_iter().collect())
}

fn main() -> Result<()> {
    gelato_base::machine::flush_denormals();
    let arguments: Vec<String> = std::env::args().skip(1).filter(|argument| argument != "--bench").collect();
    let [task, file, folders @ ..] = &arguments[..] else { return Ok(()) };
    let inputs = ["model", "variance", "embed", "penalty"]
        .map(String::from)
        .into_iter()
        .zip(folders.iter().map(|folder| Supplied { folder: folder.into(), metrics: Metrics::new() }))
        .collect();
    let (context, mut out) = (
        &Context { inputs, env: None, device: gelato_nn::host(), monitor: &Silent },
        ArraysWriter::default(),
    );
    let figures = match &task[..] {
        "search" => search(context, &mut out)?,
        "geodesics" => geodesics(context, &mut out)?,
        _ => bail!("there is no task `{task}`"),
    };
    println!("{figures}");
    out.write(file.as_ref())
}
