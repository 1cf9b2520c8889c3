//! Training a behaviour policy online, to collect data from.

use super::kind::{Context, EnvUse, Facts, Kind, Metrics, metrics};
use crate::agent::{Online, OnlineConfig, Policy, SacConfig};
use crate::data::Spec;
use crate::envs::Env;
use crate::nn::{self, Learner, Schedule};
use crate::sampling::Seed;
use crate::settings::{MAX_BATCH, MAX_WIDTH, Problem};
use anyhow::Result;
use serde_json::{Value, json};

crate::settings! {
    pub struct Settings {
        /// Updates, unless `stop_at_return` ends training sooner.
        steps: usize = 500_000 => at_least(1);
        /// Training ends at the first trial in which sampled actions reach this mean return.
        stop_at_return: Option<f64> = None;
        /// Simulator steps for each update.
        steps_per_update: f64 = 2.0 => within(0.01, 1000);
        /// Random steps before the first update.
        warmup_steps: usize = 10_000 => within(1, 1e8);
        /// Whether observations are standardised as those steps were. Turn it off where a good policy goes far beyond them.
        standardise: bool = true;
        /// Rewards summed in a target before it bootstraps.
        n_step: usize = 3 => within(1, 1000);
        /// Rows in a batch.
        batch_size: usize = 256 => within(1, MAX_BATCH);
        /// Adam's rate. The actor's decays to zero along a cosine.
        learning_rate: f64 = 7e-4 => positive();
        /// Layer widths of the actor and of each critic.
        hidden: Vec<usize> = vec![128, 128] => within(1, MAX_WIDTH);
        /// The discount per step.
        discount: f64 = 0.99 => between(0, 1);
        /// How fast the target critics follow the critics.
        tau: f64 = 0.01 => within(0, 1);
        /// The actor is updated on one step in this many.
        actor_every: usize = 2 => at_least(1);
        /// Whether the critics' target includes SAC's entropy bonus.
        entropy_in_target: bool = false;
        /// Seeds weights, batches and episodes.
        seed: u64 = 0 => inherited();
        /// Seconds between checkpoints.
        checkpoint_seconds: f64 = 60.0 => at_least(0).inherited().run_only();
    }
}

pub struct Stage;

impl Kind for Stage {
    const NAME: &str = "behaviour";
    const ABOUT: &str =
        "A policy trained by SAC in the simulator, to collect data from. `eval` reads it like any policy.";
    const REVISION: u32 = 2;
    type Settings = Settings;
    type Output = Policy;

    fn env_use(_: &Settings, _: &Env) -> EnvUse {
        EnvUse::Simulator
    }

    fn check(_: &Settings, facts: Facts) -> Result<Option<Spec>, Problem> {
        facts
            .env
            .map(|_| None)
            .ok_or_else(|| Problem::new("env", "training online needs a simulator\nhint: set `env`"))
    }

    fn run(s: &Settings, context: &Context) -> Result<(Policy, Metrics)> {
        let config = OnlineConfig {
            sac: SacConfig {
                entropy_in_target: s.entropy_in_target,
                ..SacConfig::new(
                    &s.hidden,
                    Schedule::new(s.steps, s.batch_size, s.learning_rate),
                    s.tau,
                    s.actor_every,
                )
            },
            discount: s.discount as f32,
            n_step: s.n_step,
            warmup_steps: s.warmup_steps,
            standardises: s.standardise,
            steps_per_update: s.steps_per_update,
            stop_at_return: s.stop_at_return,
        };
        let simulator = context.simulated_env()?.open(1, context.monitor)?;
        let mut learner = Online::new(simulator, config, Seed::new(s.seed), &context.device)?;
        let training = nn::fit("behaviour", &mut learner, s.steps, context.monitor)?;
        if s.stop_at_return.is_some() && !learner.finished() {
            context
                .monitor
                .note("no trial reached `stop_at_return`, so this is the policy after all its steps");
        }
        let metrics = json!({"updates": training.steps, "simulated_steps": learner.simulated_steps(), "updates_per_second": training.rate()});
        Ok((learner.policy(), self::metrics(metrics)))
    }

    fn summary(m: &Value) -> String {
        format!("{} updates on {} simulated steps", m["updates"], m["simulated_steps"])
    }
}
