//! The penalty table, and its audit against solved geodesics.

use super::kind::vectors_only;
use super::metrics::{figure, metrics};
use super::{Context, Facts, Input, Kind, Metrics};
use crate::arrays::stats;
use crate::data::Spec;
use crate::envs::Env;
use crate::error::hinted;
use crate::geometry::{
    Distance, Embedding, Index, Optimiser, PenaltyTable, STRATUM, Scaling, Solver, TableConfig, TablePenalty,
    audit,
};
use crate::memory;
use crate::model::{LatentModel, Variance};
use crate::sampling::{Scheme, Seed};
use crate::settings::Problem;
use anyhow::{Result, ensure};
use serde_json::{Value, json};
use std::time::Instant;

/// A median gap above this is worth a warning.
const LARGE_GAP: f32 = 0.1;
/// The most held-out steps that are priced for the metrics.
const PRICED: usize = 2000;
const ON_THE_METRIC: &[&str] = &["chord", "geodesic"];
const GEODESIC: &[&str] = &["geodesic"];

crate::settings! {
    pub struct Settings {
        /// What is penalised in a step: its `chord` or its solved `geodesic` to each neighbour, their `euclidean` distance in e, or the decoder's `variance` alone.
        distance: Distance = Distance::Chord;
        /// The weight of proximity to the data. The rest goes to the model's uncertainty.
        alpha_prox: f64 = 0.5 => within(0, 1).only("distance", ON_THE_METRIC);
        /// The weight of the predicted reward's metric. The rest goes to proximity and uncertainty.
        reward_weight: f64 = 0.0 => within(0, 1).only("distance", ON_THE_METRIC);
        /// Whether each of those parts is first divided by its usual size between neighbours. The paper's are not.
        balanced: bool = true => only("distance", ON_THE_METRIC);
        /// The logged neighbours that a step's distance is averaged over.
        k: usize = 20 => within(1, 10_000);
        /// What a step's distance is compared with: its neighbours' own, the held-out median, or the held-out maximum.
        scaling: Scaling = Scaling::Local;
        /// How far a sparse region excuses a distance: with 1 wholly, and with 0 no more than under `global`.
        locality: f64 = 0.5 => within(0, 1).only("scaling", &["local"]);
        /// The most steps that the solver takes on a curve.
        geodesic_steps: usize = 20 => within(0, 10_000).only("distance", GEODESIC);
        /// The pieces that a curve is measured in.
        geodesic_segments: usize = 10 => within(2, 1000).only("distance", GEODESIC);
        /// The spline's free coefficients. By default half the segments, from 2 to 6.
        geodesic_coefficients: Option<usize> = None => within(2, 100).only("distance", GEODESIC);
        /// `sgd` is the paper's, at a rate of 0.001 with momentum 0.99.
        geodesic_optimiser: Optimiser = Optimiser::Lbfgs => only("distance", GEODESIC);
        /// The most curves that are solved for a round of rollouts. The other pairs' lengths are [estimated from those](method.md#distances). By default all are solved.
        geodesic_curves: Option<usize> = None => within(STRATUM as u32, 1_000_000).only("distance", GEODESIC);
        /// Draws of the forward model behind the expectation in Theorem 2.
        samples: usize = 8 => within(1, 1024).only("distance", ON_THE_METRIC);
        /// How those draws are [coupled](method.md#coupled-sampling).
        sampling: Scheme = Scheme::AntitheticOrthogonal => only("distance", ON_THE_METRIC);
        /// Pairs of steps whose geodesic is solved, to check the table. With 0 there is no audit.
        audit_pairs: usize = 128 => within(0, 100_000).only("distance", ON_THE_METRIC);
        /// Seeds the draws.
        seed: u64 = 0 => inherited().only("distance", ON_THE_METRIC);
    }
}

pub struct Stage;

impl Kind for Stage {
    const NAME: &str = "penalty";
    const ABOUT: &str =
        "The table that prices a step by its distance from the data, audited against solved geodesics.";
    const REVISION: u32 = 3;
    const INPUTS: &[Input] = &[
        Input::one::<Index>(),
        Input::one::<Embedding>(),
        Input::one::<Variance>(),
        Input::one::<LatentModel>(),
    ];
    type Settings = Settings;
    type Output = PenaltyTable;

    /// Revision 3 stored the metric's settings and draws under the distances that do not use them.
    fn revision(s: &Settings, _: Option<&Env>) -> u32 {
        if s.distance.is_on_the_metric() { Self::REVISION } else { Self::REVISION + 1 }
    }

    fn check(s: &Settings, facts: Facts) -> Result<Option<Spec>, Problem> {
        if s.distance.is_on_the_metric() {
            s.sampling.check_count("samples", s.samples).map_err(|error| Problem::new("samples", error))?;
        }
        vectors_only(facts).map(|()| None)
    }

    fn run(s: &Settings, context: &Context) -> Result<(PenaltyTable, Metrics)> {
        let embedding: Embedding = context.input()?;
        let index: Index = context.input()?;
        let immersion = context.immersion()?;
        let monitor = context.monitor;
        let rows = embedding.codes.rows();
        ensure!(
            s.k < rows,
            hinted(
                format!("`k` is {}, but only {rows} steps are indexed", s.k),
                format!("lower `k` to {} or less", rows - 1)
            )
        );
        let bytes = memory::NUMBER * (rows * 2 * immersion.model.architecture.obs_dim) as f64;
        memory::check(bytes, "a table of every step's prediction", "use fewer steps or fewer columns")?;
        let coarse = Solver::coarse(s.geodesic_segments, s.geodesic_steps);
        let config = TableConfig {
            distance: s.distance,
            alpha_prox: s.alpha_prox as f32,
            reward_weight: s.reward_weight as f32,
            balanced: s.balanced,
            k: s.k,
            scaling: s.scaling,
            locality: s.locality as f32,
            rollout_curves: s.geodesic_curves,
            solver: Solver {
                coefficients: s.geodesic_coefficients.unwrap_or(coarse.coefficients),
                optimiser: s.geodesic_optimiser,
                ..coarse
            },
        };
        let dim = immersion.model.architecture.latent_dim;
        s.sampling.check_dimension("z", dim)?;
        let noise = s.sampling.draw(s.samples, dim, &mut Seed::new(s.seed).stream("theorem 2", 0));
        let table = PenaltyTable::build(&immersion, (&embedding, &index), config, noise, monitor)?;
        let penalty = TablePenalty::new(table, index, immersion);

        let pairs = if s.distance.is_on_the_metric() { s.audit_pairs } else { 0 };
        let audit = audit(&penalty, &embedding, pairs, monitor)?;
        if let Some(gap) = audit.as_ref().map(|audit| audit.median_gap).filter(|&gap| gap > LARGE_GAP) {
            monitor.note(&format!("geodesics are {:.0}% longer than the table's chords at the median, so it understates distances", 100.0 * gap));
        }
        let (held_out, start) = (embedding.held_out_sample(PRICED.min(config.sample())), Instant::now());
        let penalties = penalty.of_codes(&held_out);
        let metrics = metrics(json!({
            "scale": penalty.table.scales.scale,
            "queries_per_second": penalties.len() as f64 / start.elapsed().as_secs_f64(),
            "held_out_penalty": stats::mean(penalties),
            "audit_median_gap": audit.as_ref().map(|audit| audit.median_gap),
            "audit_p95_gap": audit.as_ref().map(|audit| audit.p95_gap),
            "audit_rank_correlation": audit.as_ref().map(|audit| audit.rank_correlation),
            "audit_converged": audit.as_ref().map(|audit| audit.converged),
            "audit_metric_gap": audit.as_ref().map(|audit| audit.metric_gap),
        }));
        Ok((penalty.table, metrics))
    }

    fn summary(m: &Value) -> String {
        let audit = m["audit_median_gap"]
            .as_f64()
            .map(|gap| format!("; geodesics exceed chords by {:.1}% at the median", 100.0 * gap));
        format!(
            "held-out steps have a mean penalty of {}{}",
            figure(&m["held_out_penalty"]),
            audit.unwrap_or_default()
        )
    }
}
