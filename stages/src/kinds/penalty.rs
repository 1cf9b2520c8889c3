//! The penalty table, and its audit against solved geodesics.

use super::kind::vectors_only;
use super::{Context, Kind};
use crate::kinds::Artifact;
use crate::kinds::metrics::{Figure, metrics};
use anyhow::{Result, ensure};
use gelato_base::arrays::stats;
use gelato_base::error::hinted;
use gelato_base::memory;
use gelato_base::sampling::{Scheme, Seed};
use gelato_base::settings::Problem;
use gelato_engine::kind::{Facts, Input};
use gelato_learn::geometry::{
    Distance, Embedding, Index, Optimiser, PenaltyTable, STRATUM, Scaling, Solver, TableConfig, TablePenalty,
    audit,
};
use gelato_learn::model::{LatentModel, Variance};
use gelato_logs::Spec;
use std::fmt;
use std::time::Instant;

/// A median gap above this is worth a warning.
const LARGE_GAP: f32 = 0.1;
/// The most held-out steps that are priced for the metrics.
const PRICED: usize = 2000;
const ON_THE_METRIC: &[&str] = &["chord", "geodesic"];
const GEODESIC: &[&str] = &["geodesic"];

gelato_base::settings! {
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

metrics! {
    pub struct Metrics {
        scale: Figure,
        queries_per_second: Figure,
        held_out_penalty: Figure,
        audit_median_gap: Figure,
        audit_p95_gap: Figure,
        audit_rank_correlation: Figure,
        audit_converged: Figure,
        audit_metric_gap: Figure,
    }
}

impl fmt::Display for Metrics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "held-out steps have a mean penalty of {}", self.held_out_penalty)?;
        match self.audit_median_gap.0 {
            Some(gap) => write!(f, "; geodesics exceed chords by {:.1}% at the median", 100.0 * gap),
            None => Ok(()),
        }
    }
}

pub struct Stage;

impl Kind for Stage {
    const NAME: &str = "penalty";
    const ABOUT: &str =
        "The table that prices a step by its distance from the data, audited against solved geodesics.";
    const REVISION: u32 = 4;
    const INPUTS: &[Input] = &[Index::INPUT, Embedding::INPUT, Variance::INPUT, LatentModel::INPUT];
    type Settings = Settings;
    type Output = PenaltyTable;
    type Metrics = Metrics;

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
        let audit = audit.as_ref();
        let metrics = Metrics {
            scale: penalty.table.scales.scale.into(),
            queries_per_second: (penalties.len() as f64 / start.elapsed().as_secs_f64()).into(),
            held_out_penalty: stats::mean(penalties).into(),
            audit_median_gap: audit.map(|audit| audit.median_gap).into(),
            audit_p95_gap: audit.map(|audit| audit.p95_gap).into(),
            audit_rank_correlation: audit.map(|audit| audit.rank_correlation).into(),
            audit_converged: audit.map(|audit| audit.converged).into(),
            audit_metric_gap: audit.map(|audit| audit.metric_gap).into(),
        };
        Ok((penalty.table, metrics))
    }
}
