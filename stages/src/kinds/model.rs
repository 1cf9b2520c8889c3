//! Phase 1: the latent model.

use super::Artifact;
use super::kind::{Context, Facts, Kind, Metrics, figure, metrics};
use crate::data::{Dataset, Spec};
use crate::envs::Env;
use crate::model::{Architecture, LatentModel, ModelConfig, ModelLearner, held_out_error, root_mean_square};
use crate::nn::{self, Schedule};
use crate::sampling::{Scheme, Seed};
use crate::settings::{MAX_BATCH, MAX_WIDTH, Problem};
use anyhow::Result;
use serde_json::{Value, json};

/// The horizons that the error is measured at.
const HORIZONS: [usize; 6] = [1, 2, 3, 5, 10, 20];

crate::settings! {
    pub struct Settings {
        /// Gradient steps.
        steps: usize = 30_000 => at_least(1);
        /// Rows in a batch.
        batch_size: usize = 128 => within(2, MAX_BATCH);
        /// Adam's rate, which decays to zero along a cosine.
        learning_rate: f64 = 1e-3 => positive();
        /// The size of the latent state z.
        latent_dim: usize = 32 => within(1, MAX_WIDTH);
        /// Layer widths of the encoder, the couplings, the decoder and the heads.
        hidden: Vec<usize> = vec![64, 64] => within(1, MAX_WIDTH);
        /// Layer widths of the forward model.
        forward_hidden: Vec<usize> = vec![256, 256] => within(1, MAX_WIDTH);
        /// The weight of KL(encoder ‖ N(0, I)).
        prior_weight: f64 = 0.1 => at_least(0);
        /// How fast the momentum encoder follows the encoder.
        tau: f64 = 0.01 => within(0, 1);
        /// Draws of z for each row of a batch.
        samples: usize = 1 => within(1, 1024);
        /// How a row's draws are [coupled](sampling.md).
        sampling: Scheme = Scheme::Orthogonal;
        /// Seeds weights, batches and noise.
        seed: u64 = 0 => inherited();
        /// Seconds between checkpoints.
        checkpoint_seconds: f64 = 60.0 => at_least(0).inherited().run_only();
    }
}

pub struct Stage;

impl Kind for Stage {
    const NAME: &str = "model";
    const ABOUT: &str =
        "Phase 1: the latent dynamics model, with a calibrated decoder and a momentum encoder.";
    const REVISION: u32 = 1;
    type Settings = Settings;
    type Output = LatentModel;

    fn inputs(_: &Settings, _: Option<&Env>) -> Vec<&'static str> {
        vec![Dataset::ROLE]
    }

    fn check(s: &Settings, _: Facts) -> Result<Option<Spec>, Problem> {
        s.sampling.check_count("samples", s.samples).map_err(|message| Problem::new("samples", message))?;
        s.sampling.check_dimension("z", s.latent_dim).map_err(|message| Problem::new("sampling", message))?;
        Ok(None)
    }

    fn run(s: &Settings, context: &Context) -> Result<(LatentModel, Metrics)> {
        let data: Dataset = context.input()?;
        let architecture = Architecture {
            obs_dim: data.obs_dim(),
            frame: data.about.frame,
            action_dim: data.action_dim(),
            latent_dim: s.latent_dim,
            hidden: s.hidden.clone(),
            forward_hidden: s.forward_hidden.clone(),
            learns_endings: data.about.rule.is_none() && data.logs.terminals() > 0,
        };
        if architecture.learns_endings {
            context.monitor.note(
                "no termination rule is known, so a termination head is learned from the data's terminals",
            );
        }
        let schedule = Schedule { steps: s.steps, batch_size: s.batch_size, learning_rate: s.learning_rate };
        let config = ModelConfig {
            schedule,
            prior_weight: s.prior_weight as f32,
            tau: s.tau as f32,
            samples: s.samples,
            sampling: s.sampling,
        };
        let mut learner = ModelLearner::new(&data, architecture, config, Seed::new(s.seed), &context.device);
        let training = nn::fit("model", &mut learner, s.steps, context.monitor)?;
        let model = learner.model();
        let error = |horizon| {
            held_out_error(&model, &data, horizon, &context.device).map(|columns| root_mean_square(&columns))
        };
        let errors: Vec<(usize, f64)> =
            HORIZONS.into_iter().filter_map(|horizon| Some((horizon, error(horizon)?))).collect();
        let error = |horizon| errors.iter().find_map(|&(own, error)| (own == horizon).then_some(error));
        let metrics = metrics(json!({
            "one_step_error": error(1),
            "five_step_error": error(5),
            "error_by_horizon": errors,
            "learned_termination": model.architecture.learns_endings,
            "updates_per_second": training.rate(),
        }));
        Ok((model, metrics))
    }

    fn summary(m: &Value) -> String {
        format!(
            "held-out error {} after one step, {} after five",
            figure(&m["one_step_error"]),
            figure(&m["five_step_error"])
        )
    }
}
