//! Scoring the final policy in the simulator, or estimating its value without one.

use super::artifacts::{Artifact, ChosenPolicy, Evaluation, Model, TrainedPolicy, WithGoal};
use super::metrics::{figure, metrics, score_clause};
use super::{CANDIDATES, Context, EnvUse, Input, InputMetrics, Kind, Metrics, Work};
use crate::arrays::stats;
use crate::data::{Dataset, Logs};
use crate::envs::{Env, Simulator};
use crate::evaluate::{
    Behaviour, Budget, DEFAULT_STEP_LIMIT, Estimate, Excursions, Fqe, physics_mismatch, run_episodes,
};
use crate::geometry::{Index, PenaltyTable};
use crate::imagine::default_discount;
use crate::model::{LatentModel, Variance, held_out_error};
use crate::nn::{self, Schedule};
use crate::policy::Policy;
use crate::sampling::Seed;
use crate::settings::Values;
use anyhow::{Result, ensure};
use serde_json::{Value, json};

/// Replaying a logged step on the right physics errs by rounding alone, which is far below this.
const SAME_PHYSICS: f32 = 1e-3;
/// The summary shows the model's error for this many columns.
const COLUMNS_SHOWN: usize = 12;
const FORMER_DISCOUNT: f64 = 0.99;

crate::settings! {
    pub struct Settings {
        /// Episodes in the simulator.
        episodes: usize = 20 => within(1, 1_000_000);
        /// Whether actions are sampled there, as in collection. Otherwise the policy takes its mean action.
        sampled: bool = false;
        /// Whether the policy's ten snapshots are scored too. The headline stays the final policy's.
        snapshots: bool = false;
        /// Whether to estimate from the logs even though there is a simulator, and for every candidate of a choice.
        estimate: bool = false;
        /// Gradient steps of fitted Q evaluation.
        steps: usize = 5000 => at_least(1);
        /// The discount of estimated returns. By default, the one that the policy was trained with.
        discount: Option<f64> = None => between(0, 1).former_default(FORMER_DISCOUNT);
        /// Seeds the episodes and the estimates.
        seed: u64 = 0 => inherited();
        /// Seconds between checkpoints.
        checkpoint_seconds: f64 = 60.0 => at_least(0).inherited().run_only();
    }
}

const POLICY: Input = Input::one::<Policy>().subject();

pub struct Stage;

impl Kind for Stage {
    const NAME: &str = "eval";
    const ABOUT: &str = "The final policy's return in the simulator. Without one, [estimates](trust.md#estimates) from the logs.";
    const REVISION: u32 = 1;
    const INPUTS: &[Input] = &[
        POLICY,
        Input::if_any::<PenaltyTable>(),
        Input::if_any::<Index>(),
        Input::if_any::<Variance>(),
        Input::if_any::<LatentModel>(),
        Input::one::<WithGoal>(),
        CANDIDATES,
    ];
    type Settings = Settings;
    type Output = Evaluation;

    /// One discounts estimates as the policy was trained, and not at 0.99. The other samples endings.
    fn corrections(s: &Settings, inputs: &InputMetrics, env: Option<&Env>) -> u32 {
        let differs = match inputs.get(POLICY.name).and_then(|policy| trained_discount(policy)) {
            Some(discount) => discount != FORMER_DISCOUNT,
            None => inputs.get(Dataset::ROLE).is_some_and(|data| data.get("terminals") != Some(&json!(0))),
        };
        u32::from(differs && s.discount.is_none() && Self::uses_device(s, env))
            + u32::from(super::model::samples_endings(inputs))
    }

    fn inputs(s: &Settings, env: Option<&Env>) -> Vec<Input> {
        if Self::uses_device(s, env) {
            Self::INPUTS.to_vec()
        } else {
            vec![POLICY, Input::optional::<WithGoal>(), CANDIDATES]
        }
    }

    fn work(s: &Settings, env: Option<&Env>) -> Option<Work> {
        // Five networks are trained, and their targets and the policy computed.
        Self::uses_device(s, env).then(|| Work::of_networks(s.steps, 256, &[(&[64, 64], 25.0)]))
    }

    fn env_use(_: &Settings, _: &Env) -> EnvUse {
        EnvUse::Simulator
    }

    /// Only estimates do.
    fn uses_device(s: &Settings, env: Option<&Env>) -> bool {
        s.estimate || env.is_none()
    }

    fn run(s: &Settings, context: &Context) -> Result<(Evaluation, Metrics)> {
        let mut stored = Metrics::new();
        let mut all = metrics(json!({"estimated": context.env.is_none(), "seed": s.seed}));
        if let Some(env) = context.env {
            all.extend(simulate(s, env, context, &mut stored)?);
        }
        if Self::uses_device(s, context.env) {
            let estimates = estimate(s, context)?;
            stored.extend(estimates.clone());
            all.extend(estimates);
        }
        if s.snapshots {
            let scores = Value::from(snapshots(s, context)?);
            stored.insert("snapshots".into(), scores.clone());
            all.insert("snapshots".into(), scores);
        }
        let comparison = candidates(s, context)?;
        stored.extend(comparison.clone());
        all.extend(comparison);
        Ok((Evaluation(stored.into()), all))
    }

    fn refresh(_: &Values, inputs: &InputMetrics, metrics: &mut Metrics, _: &mut [String]) {
        let names = inputs.get(Dataset::ROLE).and_then(|data| data.get("obs_columns"));
        if let Some(names) = names.filter(|_| metrics.contains_key("model_error")) {
            metrics.insert("model_error_columns".into(), names.clone());
        }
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
        if let Some(verdict) = m["verdict"].as_str() {
            lines.push(format!(
                "`{}` was chosen from the logs alone: {verdict}",
                m["chosen"].as_str().unwrap_or_default()
            ));
        } else if m.get("estimated_return").is_some() {
            lines.extend(estimate_lines(m));
        }
        for candidate in m["candidates"].as_array().into_iter().flatten() {
            let name = candidate["name"].as_str().unwrap_or_default();
            if let Some(mean) = candidate.get("mean_return") {
                lines.push(format!("  `{name}` returns {}{}", figure(mean), score_clause(candidate)));
            } else if let Some(estimate) = candidate.get("estimated_return") {
                lines.push(format!("  `{name}` has an estimated return of {}", figure(estimate)));
            }
        }
        lines.join("\n")
    }
}

fn estimate_lines(m: &Value) -> Vec<String> {
    let show = |name: &str| figure(&m[name]);
    let mut lines = vec![
        format!("estimates from the logs, not measurements, with seed {}:", m["seed"]),
        format!(
            "  the final policy's discounted return: {} (95% interval {} to {})",
            show("estimated_return"),
            show("estimated_return_low"),
            show("estimated_return_high")
        ),
        format!(
            "  the behaviour policy's: {} ({} up to where their episodes are cut)",
            show("logged_return_extended"),
            show("logged_return")
        ),
    ];
    if let Some(errors) = m["model_error"].as_array() {
        let more = (errors.len() > COLUMNS_SHOWN).then(|| "…".to_owned());
        let named = |(col, error): (usize, &Value)| {
            format!("`{}` {}", m["model_error_columns"][col].as_str().unwrap_or_default(), figure(error))
        };
        let errors: Vec<String> =
            errors.iter().take(COLUMNS_SHOWN).enumerate().map(named).chain(more).collect();
        lines.extend([
            format!(
                "  share of its imagined steps that leave the data: {} (0.05 for logged steps)",
                show("off_data_share")
            ),
            format!("  the model's one-step error by column, in the data's units: {}", errors.join(", ")),
        ]);
    }
    lines
}

/// Every policy meets the same episodes.
fn play(s: &Settings, policy: Policy, simulator: &mut dyn Simulator, context: &Context) -> Result<Logs> {
    let behaviour = if s.sampled { Behaviour::Sampled } else { Behaviour::Mean }(policy);
    context.monitor.begin("episodes", 0, s.episodes);
    run_episodes(
        simulator,
        &behaviour,
        Budget::Episodes(s.episodes),
        Seed::new(s.seed).child("eval", 0),
        &|done| context.monitor.tick(done),
    )
}

/// The discount in a policy's metrics, without the rounding error of the 32-bit number that it was.
fn trained_discount(policy: &Metrics) -> Option<f64> {
    let discount = policy.get("discount")?.as_f64()?;
    Some((discount * 1e7).round() / 1e7).filter(|&rounded| 0.0 < rounded && rounded < 1.0)
}

/// A policy that was cloned has no discount of its own, and gets the one that SAC would have had.
fn discount(s: &Settings, data: &Dataset, context: &Context) -> Result<f64> {
    let trained_with = trained_discount(&context.supplied(POLICY.name)?.metrics);
    Ok(s.discount.or(trained_with).unwrap_or_else(|| default_discount(&data.logs)))
}

/// Fitted Q evaluation, whose checkpoint is called `name`.
fn value(s: &Settings, name: &str, data: &Dataset, policy: &Policy, context: &Context) -> Result<Estimate> {
    ensure!(
        policy.standardiser == data.about.standardiser,
        "estimates need a policy that was trained on the same dataset"
    );
    let schedule = Schedule::new(s.steps, 256, 1e-3);
    let mut fqe = Fqe::new(
        data,
        &policy.actor,
        discount(s, data, context)?,
        schedule,
        Seed::new(s.seed),
        &context.device,
    );
    nn::fit(name, &mut fqe, s.steps, context.monitor)?;
    Ok(fqe.estimate())
}

/// Each policy's return in the simulator if there is one, and its estimate if `estimates` are wanted. Each
/// comes with the name of its checkpoint.
fn scores(
    s: &Settings,
    policies: Vec<(String, Policy)>,
    estimates: bool,
    context: &Context,
) -> Result<Vec<Metrics>> {
    let env = context.env.filter(|_| !policies.is_empty());
    let mut simulator = env.map(|env| env.open(s.episodes, context.monitor)).transpose()?;
    let score = |(name, policy): (String, Policy)| {
        let mut score = Metrics::new();
        if estimates {
            let estimate = value(s, &name, &context.input::<WithGoal>()?.0, &policy, context)?;
            score.insert("estimated_return".into(), estimate.value.into());
        }
        if let Some((env, simulator)) = env.zip(simulator.as_mut()) {
            let mean = play(s, policy, &mut **simulator, context)?.mean_return();
            score.extend(metrics(
                json!({"mean_return": mean, "normalized_score": env.normalised_score(mean)}),
            ));
        }
        Ok(score)
    };
    policies.into_iter().map(score).collect()
}

/// A table that begins with one field, and goes on with `rest`.
fn headed(name: &str, value: impl Into<Value>, rest: Metrics) -> Value {
    [(name.to_owned(), value.into())].into_iter().chain(rest).collect()
}

fn snapshots(s: &Settings, context: &Context) -> Result<Vec<Value>> {
    let TrainedPolicy { policy, snapshots } = context.input()?;
    if snapshots.0.is_empty() {
        context.monitor.note("a policy that was trained online keeps no snapshots");
    }
    let policies = snapshots.0.iter().map(|(updates, actor)| {
        (format!("fqe-{updates}"), Policy { actor: actor.clone(), ..policy.clone() })
    });
    let scores = scores(s, policies.collect(), context.env.is_none(), context)?;
    Ok(snapshots
        .0
        .iter()
        .zip(scores)
        .map(|((updates, _), score)| headed("updates", *updates, score))
        .collect())
}

/// The scores of any other policies, with the verdicts that the policy was chosen by.
fn candidates(s: &Settings, context: &Context) -> Result<Metrics> {
    let ladder = ChosenPolicy::ladder(&context.supplied(POLICY.name)?.folder)?;
    let candidates = context.many(&CANDIDATES);
    let mut policies = Vec::new();
    for (place, (_, supplied)) in candidates.iter().enumerate() {
        policies.push((format!("fqe-candidate-{place}"), Policy::load(&supplied.folder, &context.device)?));
    }
    let estimates = s.estimate || (context.env.is_none() && ladder.is_none());
    let mut rows = Vec::new();
    for ((name, _), score) in candidates.iter().zip(scores(s, policies, estimates, context)?) {
        let judged = ladder.as_ref().and_then(|ladder| ladder.candidate(name));
        let mut row = judged.map_or_else(Metrics::new, |judged| metrics(json!(judged)));
        row.extend(score);
        rows.push(headed("name", *name, row));
    }
    let mut all = ladder.map_or_else(Metrics::new, |ladder| metrics(json!(ladder)));
    if !rows.is_empty() {
        all.insert("candidates".into(), rows.into());
    }
    Ok(all)
}

fn simulate(s: &Settings, env: &Env, context: &Context, stored: &mut Metrics) -> Result<Metrics> {
    let monitor = context.monitor;

    let mut simulator = env.open(s.episodes, monitor)?;
    simulator.unmet_requirements().iter().for_each(|unmet| monitor.note(unmet));
    if simulator.step_limit().is_none() {
        monitor.note(&format!(
            "the environment has no step limit, so episodes are cut at {DEFAULT_STEP_LIMIT} steps"
        ));
    }
    let logs = play(s, context.input()?, &mut *simulator, context)?;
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
    let WithGoal(data) = context.input()?;
    let policy: Policy = context.input()?;
    let estimate = value(s, "fqe", &data, &policy, context)?;
    let mut all = metrics(json!({
        "estimated_return": estimate.value,
        "estimated_return_low": estimate.interval[0],
        "estimated_return_high": estimate.interval[1],
        "logged_return": estimate.logged,
        "logged_return_extended": estimate.logged_extended,
        "discount": discount(s, &data, context)?,
    }));
    let has_ensemble = context.has::<Model>() && matches!(context.input()?, Model::Ensemble(_));
    if has_ensemble || context.has::<PenaltyTable>() {
        let (penalty, device) = (context.penalised()?, &context.device);
        let errors = held_out_error(penalty.dynamics(), data.modelled(), 1, device).unwrap_or_default();
        let in_units =
            errors.iter().zip(&data.about.standardiser.std).map(|(error, &std)| error * f64::from(std));
        let excursions = Excursions::measure(&data, &policy.actor, &*penalty, Seed::new(s.seed), device);
        all.extend(metrics(json!({
            "off_data_share": excursions.map(|excursions| excursions.off_data_share()),
            "model_error": in_units.collect::<Vec<_>>(),
        })));
    }
    Ok(all)
}
