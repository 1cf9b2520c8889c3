//! Phase 2: the decoder's variance.

use super::{Context, Kind};
use crate::kinds::Artifact;
use crate::kinds::metrics::{Figure, metrics};
use crate::kinds::work;
use anyhow::{Result, ensure};
use gelato_base::arrays::stats;
use gelato_base::error::hinted;
use gelato_base::sampling::Seed;
use gelato_base::settings::{MAX_BATCH, MAX_WIDTH};
use gelato_control::Dataset;
use gelato_control::envs::Env;
use gelato_engine::kind::Traits;
use gelato_engine::kind::{Input, Work};
use gelato_learn::model::{LatentModel, Residuals, Site, Variance, VarianceLearner, VarianceShape};
use gelato_logs::column_means;
use gelato_nn::{self as nn, Schedule};
use std::fmt;

/// The most rows that are fitted to, and the most held-out rows that are scored.
const SAMPLE: [usize; 2] = [500_000, 10_000];
/// The most numbers in their errors, which limits frames.
const MAX_ERRORS: usize = 100_000_000;

gelato_base::choice! {
    pub enum Method { Mlp = "mlp", Rbf = "rbf" }
}

gelato_base::settings! {
    pub struct Settings {
        /// `rbf` is the radial basis network, whose variance grows away from the data.
        method: Method = Method::Mlp;
        /// Where σ is fitted: at the forward model's `predicted` state, as the penalty needs, or at the `encoded` successor.
        at: Site = Site::Predicted;
        /// Gradient steps.
        steps: usize = 5000 => at_least(1);
        /// Whether it keeps its weights of least held-out loss, and gives way to a constant that does better.
        early_stopping: bool = false => added_later();
        /// Rows in a batch.
        batch_size: usize = 256 => within(1, MAX_BATCH);
        /// Adam's rate.
        learning_rate: f64 = 3e-3 => positive();
        /// Whether it decays to zero along a cosine.
        decay: bool = true;
        /// The least σ, in standard deviations of the state.
        floor: f64 = 1e-3 => positive();
        /// Layer widths.
        hidden: Vec<usize> = vec![64, 64] => within(1, MAX_WIDTH).only("method", &["mlp"]);
        /// Basis functions, placed by k-means.
        centres: usize = 128 => within(1, MAX_WIDTH).only("method", &["rbf"]);
        /// The width of every basis function, in the units of z. By default, 1.5 times that of its cluster.
        radius: Option<f64> = None => within(1e-6, 1e6).only("method", &["rbf"]);
        /// Seeds weights, centres and batches.
        seed: u64 = 0 => inherited();
        /// Seconds between checkpoints.
        checkpoint_seconds: f64 = 60.0 => at_least(0).inherited().run_only();
    }
}

metrics! {
    pub struct Metrics {
        held_out_loss: Figure,
        constant_loss: Figure,
    }
}

impl fmt::Display for Metrics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "held-out loss {}, against {} for a constant", self.held_out_loss, self.constant_loss)
    }
}

pub struct Stage;

impl Kind for Stage {
    const NAME: &str = "variance";
    const ABOUT: &str = "Phase 2: the decoder's standard deviation, fitted to the frozen model's errors.";
    const REVISION: u32 = 1;
    const INPUTS: &[Input] = &[LatentModel::INPUT, Dataset::INPUT];
    type Settings = Settings;
    type Output = Variance;
    type Metrics = Metrics;

    /// The centre of a cluster of one is that step's code.
    fn traits(s: &Settings) -> Traits {
        Traits { is_a_summary: s.method != Method::Rbf, ..Traits::default() }
    }

    fn work(s: &Settings, _: Option<&Env>) -> Option<Work> {
        let hidden = if s.method == Method::Mlp { &s.hidden[..] } else { &[s.centres] };
        Some(work::of_networks(s.steps, s.batch_size, &[(hidden, 3.0)]))
    }

    fn memory(s: &Settings, columns: usize) -> f64 {
        let hidden = if s.method == Method::Mlp { &s.hidden[..] } else { &[s.centres] };
        work::training_bytes(s.batch_size, 1, hidden, columns)
    }

    fn run(s: &Settings, context: &Context) -> Result<(Variance, Metrics)> {
        let (data, model): (Dataset, LatentModel) = (context.input()?, context.input()?);
        let (seed, device) = (Seed::new(s.seed), &context.device);
        let [training, held_out] = [0, 1].map(|part| {
            let rows = data
                .rows(|row| usize::from(data.is_held_out(row)) == part && data.logs.successor(row).is_some());
            let sample: Vec<usize> = seed
                .stream("sample", part)
                .subset(rows.len(), SAMPLE[part].min(MAX_ERRORS / data.obs_dim()))
                .into_iter()
                .map(|i| rows[i] as usize)
                .collect();
            Residuals::of(&model, &data, &sample, s.at, device)
        });
        let shape = match s.method {
            Method::Mlp => VarianceShape::Mlp { hidden: s.hidden.clone() },
            Method::Rbf => {
                let rows = training.latents.rows();
                ensure!(
                    s.centres <= rows,
                    hinted(
                        format!("there are {} centres, but only {rows} steps to train on", s.centres),
                        "lower `centres`"
                    )
                );
                VarianceShape::Rbf { centres: s.centres, radius: s.radius.map(|radius| radius as f32) }
            }
        };
        let schedule = Schedule { decays: s.decay, ..Schedule::new(s.steps, s.batch_size, s.learning_rate) };
        let mut learner = VarianceLearner::new(&training, shape, s.floor as f32, schedule, seed, device);
        let loss_of = |variance: &Variance| {
            let Residuals { latents, errors } = &held_out;
            (errors.rows() > 0).then(|| {
                f64::from(nn::scalar(variance.loss(nn::tensor(latents, device), nn::tensor(errors, device))))
            })
        };
        if s.early_stopping {
            let loss = |learner: &VarianceLearner| loss_of(&learner.variance()).unwrap_or(f64::NAN);
            nn::fit_with_early_stopping("variance", &mut learner, s.steps, &loss, context.monitor)?;
        } else {
            nn::fit("variance", &mut learner, s.steps, context.monitor)?;
        }

        let mut variance = learner.variance();
        let squares = column_means(&held_out.errors.clone().map(|_, error| error * error));
        let constant_loss = stats::mean(squares.iter().map(|square| 0.5 * square.ln() + 0.5));
        if let Some(loss) = loss_of(&variance).filter(|&loss| loss >= constant_loss) {
            let outcome = if s.early_stopping {
                variance = variance.constant(squares.iter().map(|square| square.sqrt() as f32), device);
                "so a constant takes its place"
            } else {
                "so the penalty's term for uncertainty is noise, and `alpha_prox` only weights that"
            };
            context.monitor.note(&format!(
                "the variance is no better than a constant, {outcome}: its held-out loss was {}, against {}",
                stats::significant(loss),
                stats::significant(constant_loss)
            ));
        }
        let metrics =
            Metrics { held_out_loss: loss_of(&variance).into(), constant_loss: constant_loss.into() };
        Ok((variance, metrics))
    }
}
