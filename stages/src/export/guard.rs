//! The guard: the penalty on the centres of clusters of logged steps, with a threshold and how far it can be trusted.

use super::centres::{SMALLEST_CLUSTER, centres};
use super::vectors::{self, TEST_VECTORS};
use super::{Files, graphs};
use crate::kinds::{Context, WithGoal};
use anyhow::Result;
use gelato_base::arrays::{Matrix, stats};
use gelato_base::sampling::Seed;
use gelato_control::Dataset;
use gelato_learn::geometry::{Distance, Embedding, Index, PenaltyTable, TableConfig, TablePenalty};
use gelato_learn::policy::Policy;
use serde_json::{Value, json};
use std::collections::HashSet;

/// The threshold lies above this share of the held-out rows that it is set on.
const QUIET: f64 = 0.99;
/// The most rows in each set that is measured.
const SAMPLE: usize = 5000;
/// The most steps that are clustered, for each centre that is asked for.
const STEPS_PER_CENTRE: usize = 16;
/// The fewest centres that are asked for, and that a distance is averaged over.
const FEWEST: usize = 4;

/// Two sets of held-out rows: alternate held-out episodes or blocks, or the halves of an only one.
fn held_out_halves(data: &Dataset, seed: Seed) -> [Vec<usize>; 2] {
    let mut parts: Vec<_> = data.parts().into_iter().filter(|part| data.is_held_out(part.start)).collect();
    if let [only] = &parts[..] {
        parts = vec![only.start..only.start.midpoint(only.end), only.start.midpoint(only.end)..only.end];
    }
    [0, 1].map(|half| {
        let rows: Vec<usize> = parts.iter().skip(half).step_by(2).cloned().flatten().collect();
        seed.stream("held out", half).subset(rows.len(), SAMPLE).into_iter().map(|i| rows[i]).collect()
    })
}

/// The codes of at most `most` indexed steps, no two of which are the same. The centre of a step's copies would be
/// that step.
fn distinct_codes(data: &Dataset, embedding: &Embedding, most: usize, seed: Seed) -> Matrix {
    let (logs, mut seen) = (&data.logs, HashSet::new());
    let mut places = seed.stream("subset", 0).subset(embedding.codes.rows(), most);
    places.retain(|&place| {
        let row = embedding.rows[place] as usize;
        seen.insert([logs.observations.row(row), logs.actions.row(row)].map(bytemuck::cast_slice::<f32, u32>))
    });
    embedding.codes.select(places)
}

/// The `full` penalty with at most `rows` centres in the place of the logged steps, and those centres.
pub fn penalty_on_centres(
    modelled: &Dataset,
    embedding: Embedding,
    full: &TablePenalty,
    rows: usize,
) -> Result<Option<(TablePenalty, Matrix)>> {
    let (seed, mut config) = (Seed::new(0), full.table.scales.config);
    if config.distance == Distance::Geodesic {
        config = TableConfig { distance: Distance::Chord, ..config };
    }
    let most = rows.max(FEWEST);
    let steps = distinct_codes(modelled, &embedding, (STEPS_PER_CENTRE * most).max(SAMPLE), seed);
    let codes = centres(&steps, most);
    if codes.rows() < 2 {
        return Ok(None);
    }
    // Each centre stands for several neighbours. Centres are sparser than steps, so the scales are measured anew.
    config.k = (config.k * codes.rows() / steps.rows()).max(FEWEST).min(codes.rows() - 1);
    let (index, subset) = (Index::exact(&codes), Embedding { codes, ..embedding });
    let table = PenaltyTable::build(
        &full.immersion,
        (&subset, &index),
        config,
        full.table.noise.clone(),
        &gelato_base::monitor::Silent,
    )?;
    Ok(Some((TablePenalty::new(table, index, full.immersion.clone()), subset.codes)))
}

/// The files of a guard that searches at most `rows` centres, and its description. It takes the inputs of `policy`.
/// It is `None` where the logs have too few different steps to hide each among others.
pub fn guard(context: &Context, policy: Option<&Policy>, rows: usize) -> Result<Option<(Files, Value)>> {
    let (WithGoal(data), embedding, full): (_, Embedding, _) =
        (context.input()?, context.input()?, context.penalty()?);
    let data = match policy {
        Some(policy) => data.seen_by(policy)?,
        None => data,
    };
    let (modelled, coding) = (data.modelled(), &data.about.actions);
    let (seed, total) = (Seed::new(0), embedding.codes.rows());
    let Some((guard, centres)) = penalty_on_centres(modelled, embedding, &full, rows)? else {
        return Ok(None);
    };
    let config = guard.table.scales.config;

    let embed = |observations: Matrix, actions: Matrix| {
        let states = data.about.standardiser.apply(observations).columns(0..modelled.obs_dim());
        full.immersion.model.codes(&states, &coding.unclipped(actions), &context.device)
    };
    let observed = |rows: &[usize]| data.logs.observations.select(rows.iter().copied());
    let logged = |rows: &[usize]| embed(observed(rows), data.logs.actions.select(rows.iter().copied()));
    let [setting, testing] = held_out_halves(&data, seed);
    let (usual, strayed) =
        (logged(&testing), embed(observed(&testing), vectors::actions(&data, testing.len())));
    let threshold = stats::quantile(guard.of_codes(&logged(&setting)), QUIET);
    let alarms = |codes| {
        threshold.map(|threshold| {
            stats::mean(guard.of_codes(codes).into_iter().map(|penalty| penalty > threshold))
        })
    };
    let spread = |count: usize| (0..testing.len()).step_by(testing.len().div_ceil(count).max(1));
    let mut both = usual.select(spread(full.table.scales.config.sample() / 2));
    both.push(strayed.select(spread(full.table.scales.config.sample() / 2)).values());
    let (observations, actions) = (vectors::observations(&data), vectors::actions(&data, TEST_VECTORS));
    let penalties = guard.of_codes(&embed(observations.clone(), actions.clone()));
    let vector = |i: usize| json!({"observation": observations.row(i), "action": actions.row(i), "penalty": penalties[i]});
    let (drift_file, drift) = super::drift::drift(&full.immersion.model, &data, &context.device);
    let description = json!({
        "inputs": [graphs::OBSERVATION, graphs::ACTION],
        "output": graphs::PENALTY,
        "distance": config.distance,
        "rows": centres.rows(),
        "least_steps_per_row": SMALLEST_CLUSTER,
        "table_rows": total,
        "agreement": stats::rank_correlation(&guard.of_codes(&both), &full.of_codes(&both)),
        "threshold": threshold,
        "false_alarm_rate": alarms(&usual),
        "random_action_alarm_rate": alarms(&strayed),
        "held_out_rows": testing.len(),
        "test_vectors": (0..TEST_VECTORS).map(vector).collect::<Value>(),
        "drift": drift,
    });
    let files = vec![("guard.onnx", graphs::guard(&guard, &centres, &data)), ("drift.onnx", drift_file)];
    Ok(Some((files, description)))
}
