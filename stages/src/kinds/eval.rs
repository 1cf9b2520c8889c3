//! Scoring the final policy in the simulator, or estimating its value without one.

use super::artifacts::{Artifact, Evaluation};
use super::kind::{Context, EnvUse, Kind, Metrics, figure, metrics, score_clause};
use crate::agent::{
    Behaviour, Budget, DEFAULT_STEP_LIMIT, Fqe, Policy, off_data_share, physics_mismatch, run_episodes,
};
use crate::arrays::stats;
use crate::data::Dataset;
use crate::envs::Env;
use crate::geometry::{Index, PenaltyTable};
use crate::model::{LatentModel, Variance, held_out_error};
use crate::nn::{self, Schedule};
use crate::sampling::Seed;
use anyhow::{Result, ensure};
use serde_json::{Value, json};

/// Replaying a logged step on the right physics errs by rounding alone, which is far below this.
const SAME_PHYSICS: f32 = 1e-3;
/// The summary shows the model's error for this many columns.
const COLUMNS_SHOWN: usize = 12;

crate::settings! {
    pub struct Settings {
        /// Episodes in the simulator.
        episodes: usize = 20 => within(1, 1_000_000);
        /// Whether actions are sampled there, as in collection. Otherwise the policy takes its mean action.
        sampled: bool = false;
        /// Whether to estimate from the logs even though there is a simulator.
        estimate: bool = false;
        /// Gradient steps of fitted Q evaluation.
        steps: usize = 5000 => at_least(1);
        /// The discount of estimated returns.
        discount: f64 = 0.99 => between(0, 1);
        /// Seeds the episodes and the estimates.
        seed: u64 = 0 => inherited();
        /// Seconds between checkpoints.
        checkpoint_seconds: f64 = 60.0 => at_least(0).inherited().run_only();
    }
}

pub struct Stage;

impl Kind for Stage {
    const NAME: &str = "eval";
    const ABOUT: &str =
        "The final policy's return in the simulator. Without one, [estimates](estimates.md) from the logs.";
    const REVISION: u32 = 1;
    const OPTIONAL_INPUTS: &[&str] = &[Dataset::ROLE];
    type Settings = Settings;
    type Output = Evaluation;

    fn inputs(s: &Settings, env: Option<&Env>) -> Vec<&'static str> {
        match Self::uses_device(s, env) {
            true => vec![
                Policy::ROLE,
                Dataset::ROLE,
                LatentModel::ROLE,
                PenaltyTable::ROLE,
                Variance::ROLE,
                Index::ROLE,
            ],
            false => vec![Policy::ROLE],
        }
    }

    fn env_use(_: &Settings, _: &Env) -> EnvUse {
        EnvUse::Simulator
    }

    /// Only estimates do.
    fn uses_device(s: &Settings, env: Option<&Env>) -> bool {
        s.estimate || env.is_none()
    }

    fn run(s: &Settings, context: &Context) -> Result<(Evaluation, Metrics)> {
        let (mut stored, mut all) =
            (Metrics::new(), metrics(json!({"estimated": context.env.is_none(), "seed": s.seed})));
        if let Some(env) = context.env {
            all.extend(simulate(s, env, context, &mut stored)?);
        }
        if Self::uses_device(s, context.env) {
            let estimates = estimate(s, context)?;
            stored.extend(estimates.clone());
            all.extend(estimates);
        }
        Ok((Evaluation(stored.into()), all))
    }

    fn summary(m: &Value) -> String {
        let show = |name: &str| figure(&m[name]);
        let mut lines = Vec::new();
        if m["estimated"] != true {
            let (mean, std) = (show("mean_return"), show("std_return"));
            lines.push(format!(
                "the final policy returns {mean} ± {std}{}, over {} episodes with seed {}",
                score_clause(m),
                m["episodes"],
                m["seed"]
            ));
        }
        if let Some(errors) = m["model_error"].as_array() {
            let more = (errors.len() > COLUMNS_SHOWN).then(|| "…".to_owned());
            let errors: Vec<String> = errors.iter().take(COLUMNS_SHOWN).map(figure).chain(more).collect();
            lines.extend([
                format!("estimates from the logs, not measurements, with seed {}:", m["seed"]),
                format!(
                    "  the final policy's discounted return: {} (95% interval {} to {})",
                    show("estimated_return"),
                    show("estimated_return_low"),
                    show("estimated_return_high")
                ),
                format!(
                    "  the logs' own: {} ({} up to where their episodes are cut)",
                    show("logged_return_extended"),
                    show("logged_return")
                ),
                format!(
                    "  share of its imagined steps that leave the data: {} (0.05 for logged steps)",
                    show("off_data_share")
                ),
                format!("  the model's one-step error by column, in the data's units: {}", errors.join(", ")),
            ]);
        }
        lines.join("\n")
    }
}

fn simulate(s: &Settings, env: &Env, context: &Context, stored: &mut Metrics) -> Result<Metrics> {
    let monitor = context.monitor;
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
    let mut all = metrics(json!({
        "mean_return": logs.mean_return(),
        "std_return": stats::deviation(&returns),
        "episodes": s.episodes,
        "mean_length": logs.steps() as f64 / s.episodes as f64,
    }));
    all.extend(
        env.normalised_score(logs.mean_return()).map(|score| ("normalized_score".into(), score.into())),
    );
    stored.extend(metrics(json!({"returns": returns, "lengths": lengths})));

    if context.has::<Dataset>()
        && let Some(mismatch) = physics_mismatch(&context.input()?, &mut *simulator)?
    {
        all.insert("physics_mismatch".into(), mismatch.into());
        if mismatch > SAME_PHYSICS {
            monitor.note(&format!(
                "the data came from other physics than `{}`, or its logged states are wrong: a replayed step is off by {mismatch:.1e} at the median",
                env.id
            ));
        }
    }
    Ok(all)
}

fn estimate(s: &Settings, context: &Context) -> Result<Metrics> {
    let (data, model, policy): (Dataset, LatentModel, Policy) =
        (context.input()?, context.input()?, context.input()?);
    let same_units = policy.standardiser == data.about.standardiser;
    ensure!(same_units, "estimates need a policy that was trained on the same dataset");
    let (seed, device) = (Seed::new(s.seed), &context.device);
    let schedule = Schedule { steps: s.steps, batch_size: 256, learning_rate: 1e-3 };
    let mut fqe = Fqe::new(&data, &policy.actor, s.discount, schedule, seed, device);
    nn::fit("fqe", &mut fqe, s.steps, context.monitor)?;
    let estimate = fqe.estimate();

    let penalty = context.penalty()?;
    let errors = held_out_error(&model, &data, 1, device).unwrap_or_default();
    Ok(metrics(json!({
        "estimated_return": estimate.value,
        "estimated_return_low": estimate.interval[0],
        "estimated_return_high": estimate.interval[1],
        "logged_return": estimate.logged,
        "logged_return_extended": estimate.logged_extended,
        "discount": s.discount,
        "off_data_share": off_data_share(&data, &policy.actor, &model, &penalty, seed, device),
        "model_error": errors.iter().zip(&data.about.standardiser.std).map(|(error, &std)| error * f64::from(std)).collect::<Vec<_>>(),
    })))
}
