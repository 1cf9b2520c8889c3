//! Training a behaviour policy online, to collect data from.

use super::artifacts::OnlinePolicy;
use super::metrics::metrics;
use super::work::training_bytes;
use super::{Context, EnvUse, Facts, Kind, Metrics, Work};
use crate::data::Spec;
use crate::envs::Env;
use crate::error::hinted;
use crate::learn::online::{Online, Settings};
use crate::nn::{self, Learner};
use crate::settings::Problem;
use anyhow::Result;
use serde_json::{Value, json};

pub struct Stage;

impl Kind for Stage {
    const NAME: &str = "behaviour";
    const ABOUT: &str =
        "A policy trained by SAC in the simulator, to collect data from. `eval` reads it like any policy.";
    const REVISION: u32 = 2;
    type Settings = Settings;
    type Output = OnlinePolicy;

    fn env_use(_: &Settings, _: &Env) -> EnvUse {
        EnvUse::Simulator
    }

    fn work(s: &Settings, _: Option<&Env>) -> Option<Work> {
        Some(Work::of_sac(s.steps, s.batch_size, &s.hidden, s.actor_every))
    }

    fn memory(s: &Settings, columns: usize) -> f64 {
        3.0 * training_bytes(s.batch_size, columns, &s.hidden, 1)
    }

    fn check(_: &Settings, facts: Facts) -> Result<Option<Spec>, Problem> {
        facts
            .env
            .map(|_| None)
            .ok_or_else(|| Problem::new("env", hinted("training online needs a simulator", "set `env`")))
    }

    fn run(s: &Settings, context: &Context) -> Result<(OnlinePolicy, Metrics)> {
        let simulator = context.simulated_env()?.open(1, context.monitor)?;
        let mut learner = Online::new(simulator, s.clone(), &context.device)?;
        let training = nn::fit("behaviour", &mut learner, s.steps, context.monitor)?;
        if s.stop_at_return.is_some() && !learner.finished() {
            context
                .monitor
                .note("no trial reached `stop_at_return`, so this is the policy after all its steps");
        }
        let metrics = json!({"updates": training.steps, "simulated_steps": learner.simulated_steps(), "updates_per_second": training.rate()});
        Ok((OnlinePolicy { policy: learner.policy(), replay: learner.played() }, self::metrics(metrics)))
    }

    fn summary(m: &Value) -> String {
        format!("{} updates on {} simulated steps", m["updates"], m["simulated_steps"])
    }
}
