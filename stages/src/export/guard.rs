//! The guard: the penalty on a subset of the table, with a threshold and how far it can be trusted.

use super::{Files, TEST_VECTORS, graphs};
use crate::arrays::{Matrix, stats};
use crate::data::Dataset;
use crate::geometry::{Distance, Embedding, Index, PenaltyTable, TableConfig, TablePenalty};
use crate::kinds::{Context, WithGoal};
use crate::nn;
use crate::sampling::Seed;
use anyhow::Result;
use serde_json::{Value, json};

/// The threshold lies above this share of the held-out rows that it is set on.
const QUIET: f64 = 0.99;
/// The most rows in each set that is measured.
const SAMPLE: usize = 5000;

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

/// The files of a guard that searches at most `rows` logged steps, and its description.
pub fn guard(context: &Context, rows: usize) -> Result<(Files, Value)> {
    let (WithGoal(data), embedding, full): (_, Embedding, _) =
        (context.input()?, context.input()?, context.penalty()?);
    let (modelled, coding) = (data.modelled(), &data.about.actions);
    let (seed, total, mut config) = (Seed::new(0), embedding.codes.rows(), full.table.scales.config);
    if config.distance == Distance::Geodesic {
        config = TableConfig { distance: Distance::Chord, ..config };
    }
    // A subset is sparser than the whole, so its scales are measured anew.
    let codes = embedding.codes.select(seed.stream("subset", 0).subset(total, rows.max(config.k + 1)));
    let (index, subset) = (Index::exact(&codes), Embedding { codes, ..embedding });
    let table = PenaltyTable::build(
        &full.immersion,
        (&subset, &index),
        config,
        full.table.noise.clone(),
        &nn::Silent,
    )?;
    let guard = TablePenalty::new(table, index, full.immersion.clone());

    let embed = |rows: &[usize], actions: &Matrix| {
        full.immersion.model.codes(
            &data.states(rows).columns(0..modelled.obs_dim()),
            actions,
            &context.device,
        )
    };
    let [setting, testing] = held_out_halves(&data, seed);
    let mut stream = seed.stream("actions", 0);
    let random = (0..testing.len() * coding.width()).map(|_| stream.uniform(1.0)).collect::<Vec<_>>();
    let mut random = Matrix::new(random, coding.width());
    if coding.has_choices() {
        random = coding.unclipped(coding.to_raw(random));
    }
    let (usual, strayed) = (embed(&testing, &data.actions(&testing)), embed(&testing, &random));
    let threshold = stats::quantile(guard.of_codes(&embed(&setting, &data.actions(&setting))), QUIET);
    let alarms = |codes| {
        threshold.map(|threshold| {
            stats::mean(guard.of_codes(codes).into_iter().map(|penalty| penalty > threshold))
        })
    };
    let spread = |count: usize| (0..testing.len()).step_by(testing.len().div_ceil(count).max(1));
    let mut both = usual.select(spread(full.table.scales.config.sample() / 2));
    both.push(strayed.select(spread(full.table.scales.config.sample() / 2)).values());
    let vector = |i: usize| {
        json!({
            "observation": data.logs.observations.row(testing[i]),
            "action": coding.to_raw(random.select([i])).values(),
            "penalty": guard.of_codes(&strayed.select([i]))[0],
        })
    };
    let (drift_file, drift) = super::drift::drift(&full.immersion.model, &data, &context.device);
    let description = json!({
        "inputs": [graphs::OBSERVATION, graphs::ACTION],
        "output": graphs::PENALTY,
        "distance": config.distance,
        "rows": subset.codes.rows(),
        "table_rows": total,
        "agreement": stats::rank_correlation(&guard.of_codes(&both), &full.of_codes(&both)),
        "threshold": threshold,
        "false_alarm_rate": alarms(&usual),
        "random_action_alarm_rate": alarms(&strayed),
        "held_out_rows": testing.len(),
        "test_vectors": spread(TEST_VECTORS).map(vector).collect::<Value>(),
        "drift": drift,
    });
    let files = vec![("guard.onnx", graphs::guard(&guard, &subset.codes, &data)), ("drift.onnx", drift_file)];
    Ok((files, description))
}
