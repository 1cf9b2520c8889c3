//! Training a behaviour policy online, to collect data from.

use super::artifacts::OnlinePolicy;
use super::{Context, Kind};
use crate::kinds::metrics::{Figure, metrics};
use crate::kinds::work;
use anyhow::Result;
use gelato_base::error::hinted;
use gelato_base::settings::Problem;
use gelato_control::envs::Env;
use gelato_engine::kind::{EnvUse, Facts, Work};
use gelato_learn::algorithms::online::{Online, Settings};
use gelato_logs::Spec;
use gelato_nn::{self as nn, Learner};
use std::fmt;

metrics! {
    pub struct Metrics {
        updates: usize,
        simulated_steps: usize,
        updates_per_second: Figure,
    }
}

impl fmt::Display for Metrics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} updates on {} simulated steps", self.updates, self.simulated_steps)
    }
}

pub struct Stage;

impl Kind for Stage {
    const NAME: &str = "behaviour";
    const ABOUT: &str =
        "A policy trained by SAC in the simulator, to collect data from. `eval` reads it like any policy.";
    const REVISION: u32 = 2;
    type Settings = Settings;
    type Output = OnlinePolicy;
    type Metrics = Metrics;

    fn env_use(_: &Settings, _: &Env) -> EnvUse {
        EnvUse::Simulator
    }

    fn work(s: &Settings, _: Option<&Env>) -> Option<Work> {
        Some(work::of_sac(s.steps, s.batch_size, &s.hidden, s.actor_every))
    }

    fn memory(s: &Settings, columns: usize) -> f64 {
        3.0 * work::training_bytes(s.batch_size, columns, &s.hidden, 1)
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
        let metrics = Metrics {
            updates: training.steps,
            simulated_steps: learner.simulated_steps(),
            updates_per_second: training.rate().into(),
        };
        Ok((OnlinePolicy { policy: learner.policy(), replay: learner.played() }, metrics))
    }
}
