//! The penalty table, and its audit against solved geodesics.

use super::Artifact;
use super::kind::{Context, Kind, Metrics, figure, metrics};
use crate::arrays::stats;
use crate::envs::Env;
use crate::geometry::{Embedding, Immersion, Index, PenaltyTable, Scaling, TableConfig, audit};
use crate::model::{LatentModel, Variance};
use anyhow::{Result, ensure};
use serde_json::{Value, json};

/// A median gap above this is worth a warning.
const LARGE_GAP: f32 = 0.1;

crate::settings! {
    pub struct Settings {
        /// The weight of proximity to the data. The rest goes to the model's uncertainty.
        alpha_prox: f64 = 0.5 => within(0, 1);
        /// The logged neighbours that a step's distance is averaged over.
        k: usize = 20 => within(1, 10_000);
        /// What a step's distance is compared with: its neighbours' own, the held-out median, or the held-out maximum.
        scaling: Scaling = Scaling::Local;
        /// Pairs of steps whose geodesic is solved, to check the table. With 0 there is no audit.
        audit_pairs: usize = 128 => within(0, 100_000);
    }
}

pub struct Stage;

impl Kind for Stage {
    const NAME: &str = "penalty";
    const ABOUT: &str =
        "The table that prices a step by its distance from the data, audited against solved geodesics.";
    const REVISION: u32 = 1;
    type Settings = Settings;
    type Output = PenaltyTable;

    fn inputs(_: &Settings, _: Option<&Env>) -> Vec<&'static str> {
        vec![LatentModel::ROLE, Variance::ROLE, Embedding::ROLE, Index::ROLE]
    }

    fn run(s: &Settings, context: &Context) -> Result<(PenaltyTable, Metrics)> {
        let (embedding, index): (Embedding, Index) = (context.input()?, context.input()?);
        let rows = embedding.codes.rows();
        ensure!(
            s.k < rows,
            "`k` is {}, but only {rows} steps are indexed\nhint: lower `k` to {} or less",
            s.k,
            rows - 1
        );
        let immersion = Immersion { model: &context.input()?, variance: &context.input()? };
        let unscaled = |codes: &_| immersion.tabulate(codes, &context.device);
        let config = TableConfig { alpha_prox: s.alpha_prox as f32, k: s.k, scaling: s.scaling };
        let table = PenaltyTable::build(&unscaled, &embedding, &index, config, context.monitor)?;

        let audit = audit(
            (immersion, table.scales.balance),
            (&embedding, &index),
            s.k,
            s.audit_pairs,
            &context.device,
            context.monitor,
        )?;
        if let Some(gap) = audit.as_ref().map(|audit| audit.median_gap).filter(|&gap| gap > LARGE_GAP) {
            context.monitor.note(&format!("geodesics are {:.0}% longer than the table's chords at the median, so it understates distances", 100.0 * gap));
        }
        let held_out = embedding.held_out_sample(2000);
        let metrics = metrics(json!({
            "scale": table.scales.scale,
            "held_out_penalty": stats::mean(table.penalties(&index, &held_out, &unscaled(&held_out))),
            "audit_median_gap": audit.as_ref().map(|audit| audit.median_gap),
            "audit_p95_gap": audit.as_ref().map(|audit| audit.p95_gap),
            "audit_rank_correlation": audit.as_ref().map(|audit| audit.rank_correlation),
            "audit_converged": audit.as_ref().map(|audit| audit.converged),
        }));
        Ok((table, metrics))
    }

    fn summary(m: &Value) -> String {
        let audit = m["audit_median_gap"]
            .as_f64()
            .map(|gap| format!("; geodesics exceed chords by {:.1}% at the median", 100.0 * gap));
        format!("held-out steps pay {}{}", figure(&m["held_out_penalty"]), audit.unwrap_or_default())
    }
}
