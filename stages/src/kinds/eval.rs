//! Scoring the final policy.

use super::artifacts::{Artifact, Evaluation};
use super::kind::{Context, EnvUse, Facts, Kind, Metrics, figure, metrics, score_clause};
use crate::agent::{Behaviour, Budget, DEFAULT_STEP_LIMIT, Policy, run_episodes};
use crate::arrays::stats;
use crate::data::Spec;
use crate::envs::Env;
use crate::sampling::Seed;
use crate::settings::Problem;
use anyhow::Result;
use serde_json::{Value, json};

crate::settings! {
    pub struct Settings {
        /// Episodes in the simulator.
        episodes: usize = 20 => within(1, 1_000_000);
        /// Whether actions are sampled, as in collection. Otherwise the policy takes its mean action.
        sampled: bool = false;
        /// Seeds the episodes.
        seed: u64 = 0 => inherited();
    }
}

pub struct Stage;

impl Kind for Stage {
    const NAME: &str = "eval";
    const ABOUT: &str = "The final policy's return in the simulator.";
    const REVISION: u32 = 1;
    type Settings = Settings;
    type Output = Evaluation;

    fn inputs(_: &Settings, _: Option<&Env>) -> Vec<&'static str> {
        vec![Policy::ROLE]
    }

    fn env_use(_: &Settings, _: &Env) -> EnvUse {
        EnvUse::Simulator
    }

    fn uses_device(_: &Settings, _: Option<&Env>) -> bool {
        false
    }

    fn check(_: &Settings, facts: Facts) -> Result<Option<Spec>, Problem> {
        facts.env.map(|_| None).ok_or_else(|| {
            Problem::new(
                "env",
                "there is no simulator to evaluate in\nhint: set `env`, or run `--until policy`",
            )
        })
    }

    fn run(s: &Settings, context: &Context) -> Result<(Evaluation, Metrics)> {
        let (env, monitor) = (context.simulated_env()?, context.monitor);
        let behaviour = if s.sampled { Behaviour::Sampled } else { Behaviour::Mean }(context.input()?);
        let mut simulator = env.open(s.episodes, monitor)?;
        if simulator.step_limit().is_none() {
            monitor.note(&format!(
                "the environment has no step limit, so episodes are cut at {DEFAULT_STEP_LIMIT} steps"
            ));
        }
        monitor.begin("episodes", 0, s.episodes);
        let seed = Seed::new(s.seed).child("eval", 0);
        let logs = run_episodes(&mut *simulator, &behaviour, Budget::Episodes(s.episodes), seed, &|done| {
            monitor.tick(done)
        })?;
        let (returns, lengths): (Vec<f64>, Vec<usize>) =
            logs.episodes().into_iter().map(|rows| (logs.total_reward(rows.clone()), rows.len())).unzip();
        let mut metrics = metrics(json!({
            "mean_return": logs.mean_return(),
            "std_return": stats::deviation(&returns),
            "episodes": s.episodes,
            "mean_length": logs.steps() as f64 / s.episodes as f64,
            "seed": s.seed,
        }));
        metrics.extend(
            env.normalised_score(logs.mean_return()).map(|score| ("normalized_score".into(), score.into())),
        );
        Ok((Evaluation(json!({"returns": returns, "lengths": lengths})), metrics))
    }

    fn summary(m: &Value) -> String {
        let [mean, std] = ["mean_return", "std_return"].map(|name| figure(&m[name]));
        format!(
            "the final policy returns {mean} ± {std}{}, over {} episodes with seed {}",
            score_clause(m),
            m["episodes"],
            m["seed"]
        )
    }
}
