//! Scoring the final policy in the simulator, or estimating its value without one.

mod metrics;

use super::artifacts::{Artifact, ChosenPolicy, Evaluation, LeftOut, Model, TrainedPolicy, WithGoal};
use super::{CANDIDATES, Context, Kind};
use crate::kinds::work;
use anyhow::{Result, ensure};
use gelato_base::arrays::stats;
use gelato_base::sampling::Seed;
use gelato_base::settings::Values;
use gelato_control::Dataset;
use gelato_control::envs::{Env, Simulator, physics_mismatch};
use gelato_engine::kind::{self, EnvUse, Input, InputMetrics, Work};
use gelato_learn::algorithms::{Estimate, Fqe};
use gelato_learn::geometry::{Index, PenaltyTable};
use gelato_learn::imagine::{Excursions, default_discount};
use gelato_learn::model::{LatentModel, Variance, held_out_error};
use gelato_learn::policy::{Behaviour, Budget, DEFAULT_STEP_LIMIT, Policy, run_episodes};
use gelato_logs::Logs;
use gelato_nn::{self as nn, Schedule};
use metrics::{Compared, Estimates, Findings, Metrics, Score, Simulated, Snapshot};
use serde_json::json;

/// Replaying a logged step on the right physics errs by rounding alone, which is far below this.
const SAME_PHYSICS: f32 = 1e-3;

gelato_base::settings! {
    pub struct Settings {
        /// Episodes in the simulator.
        episodes: usize = 20 => within(1, 1_000_000);
        /// Whether actions are sampled there, as in collection. Otherwise the policy takes its mean action.
        sampled: bool = false;
        /// Whether the policy's ten snapshots are scored too. The headline stays that of the policy which the stage gave.
        snapshots: bool = false;
        /// Whether to estimate from the logs even though there is a simulator, and for every candidate of a choice.
        estimate: bool = false;
        /// Gradient steps of fitted Q evaluation.
        steps: usize = 5000 => at_least(1);
        /// The discount of estimated returns. By default, the one that the policy was trained with.
        discount: Option<f64> = None => between(0, 1).was(0.99);
        /// Seeds the episodes and the estimates.
        seed: u64 = 0 => inherited();
        /// Seconds between checkpoints.
        checkpoint_seconds: f64 = 60.0 => at_least(0).inherited().run_only();
    }
}

const POLICY: Input = Policy::INPUT.subject();

pub struct Stage;

impl Kind for Stage {
    const NAME: &str = "eval";
    const ABOUT: &str = "The final policy's return in the simulator. Without one, [estimates](trust.md#estimates) from the logs.";
    const REVISION: u32 = 4;
    const INPUTS: &[Input] = &[
        POLICY,
        PenaltyTable::INPUT.if_any(),
        Index::INPUT.if_any(),
        Variance::INPUT.if_any(),
        LatentModel::INPUT.if_any(),
        WithGoal::INPUT,
        CANDIDATES,
    ];
    type Settings = Settings;
    type Output = Evaluation;
    type Metrics = Metrics;

    fn inputs(s: &Settings, env: Option<&Env>) -> Vec<Input> {
        if Self::uses_device(s, env) {
            Self::INPUTS.to_vec()
        } else {
            vec![POLICY, WithGoal::INPUT.optional(), CANDIDATES]
        }
    }

    fn work(s: &Settings, env: Option<&Env>) -> Option<Work> {
        // Five networks are trained, and their targets and the policy computed.
        Self::uses_device(s, env).then(|| work::of_networks(s.steps, 256, &[(&[64, 64], 25.0)]))
    }

    fn env_use(_: &Settings, _: &Env) -> EnvUse {
        EnvUse::Simulator
    }

    /// Only estimates do.
    fn uses_device(s: &Settings, env: Option<&Env>) -> bool {
        s.estimate || env.is_none()
    }

    fn run(s: &Settings, context: &Context) -> Result<(Evaluation, Metrics)> {
        let (simulated, logs) = context.env.map(|env| simulate(s, env, context)).transpose()?.unzip();
        let findings = Findings {
            estimates: if Self::uses_device(s, context.env) {
                estimate(s, context)?
            } else {
                Estimates::default()
            },
            snapshots: s.snapshots.then(|| snapshots(s, context)).transpose()?,
            ..candidates(s, context)?
        };
        let mut stored = json!(findings);
        if let Some(logs) = logs {
            stored["returns"] = json!(returns(&logs));
            stored["lengths"] = logs.episodes().iter().map(|rows| rows.len()).collect();
        }
        let simulated = simulated.unwrap_or_default();
        Ok((
            Evaluation(stored),
            Metrics { estimated: context.env.is_none(), seed: s.seed, simulated, findings },
        ))
    }

    fn refresh(_: &Values, inputs: &InputMetrics, metrics: &mut kind::Metrics, _: &mut [String]) {
        let names = inputs.get(Dataset::ROLE).and_then(|data| data.get("obs_columns"));
        if let Some(names) = names.filter(|_| metrics.contains_key("model_error")) {
            metrics.insert("model_error_columns".into(), names.clone());
        }
    }
}

fn returns(logs: &Logs) -> Vec<f64> {
    logs.episodes().into_iter().map(|rows| logs.total_reward(rows)).collect()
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
fn trained_discount(policy: &kind::Metrics) -> Option<f64> {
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
) -> Result<Vec<Score>> {
    let env = context.env.filter(|_| !policies.is_empty());
    let mut simulator = env.map(|env| env.open(s.episodes, context.monitor)).transpose()?;
    let score = |(name, policy): (String, Policy)| {
        let mut score = Score::default();
        if estimates && !policy.regulates {
            let estimate = value(s, &name, &context.input::<WithGoal>()?.0, &policy, context)?;
            score.estimated_return = Some(estimate.value.into());
        }
        if let Some((env, simulator)) = env.zip(simulator.as_mut()) {
            let mean = play(s, policy, &mut **simulator, context)?.mean_return();
            (score.mean_return, score.normalized_score) = (Some(mean.into()), env.normalised_score(mean));
        }
        Ok(score)
    };
    policies.into_iter().map(score).collect()
}

fn snapshots(s: &Settings, context: &Context) -> Result<Vec<Snapshot>> {
    let TrainedPolicy { policy, snapshots } = context.input()?;
    if snapshots.0.is_empty() {
        context.monitor.note("a policy that was trained online keeps no snapshots, and nor does a regulator");
    }
    let policies = snapshots.0.iter().map(|(updates, actor)| {
        (format!("fqe-{updates}"), Policy { actor: actor.clone(), ..policy.clone() })
    });
    let scores = scores(s, policies.collect(), context.env.is_none(), context)?;
    Ok(snapshots.0.iter().zip(scores).map(|(&(updates, _), score)| Snapshot { updates, score }).collect())
}

/// The scores of any other policies, with the verdicts that the policy was chosen by.
fn candidates(s: &Settings, context: &Context) -> Result<Findings> {
    let ladder = ChosenPolicy::ladder(&context.supplied(POLICY.name)?.folder)?;
    let (mut candidates, mut policies) = (Vec::new(), Vec::new());
    for (place, (name, supplied)) in context.many(&CANDIDATES).into_iter().enumerate() {
        if let Ok(policy) = Result::<Policy, LeftOut>::load(&supplied.folder, &context.device)? {
            candidates.push(name);
            policies.push((format!("fqe-candidate-{place}"), policy));
        }
    }
    let estimates = s.estimate || (context.env.is_none() && ladder.is_none());
    let compared = |(&name, score): (&&str, _)| {
        let judged = ladder.as_ref().and_then(|ladder| ladder.candidate(name)).cloned();
        Compared { name: name.to_owned(), judged, score }
    };
    let rows: Vec<Compared> =
        candidates.iter().zip(scores(s, policies, estimates, context)?).map(compared).collect();
    Ok(Findings {
        candidates: (!rows.is_empty()).then_some(rows),
        verdict: ladder.as_ref().map(|ladder| ladder.verdict),
        outcome: ladder.as_ref().and_then(|ladder| ladder.outcome),
        chosen: ladder.as_ref().map(|ladder| ladder.chosen.clone()),
        best_proven: ladder.as_ref().and_then(|ladder| ladder.best_proven.clone()),
        evidence: ladder.map(|ladder| ladder.evidence),
        ..Findings::default()
    })
}

fn simulate(s: &Settings, env: &Env, context: &Context) -> Result<(Simulated, Logs)> {
    let monitor = context.monitor;

    let mut simulator = env.open(s.episodes, monitor)?;
    simulator.unmet_requirements().iter().for_each(|unmet| monitor.note(unmet));
    if simulator.step_limit().is_none() {
        monitor.note(&format!(
            "the environment has no step limit, so episodes are cut at {DEFAULT_STEP_LIMIT} steps"
        ));
    }
    let logs = play(s, context.input()?, &mut *simulator, context)?;
    let mut all = Simulated {
        mean_return: Some(logs.mean_return().into()),
        std_return: Some(stats::deviation(&returns(&logs)).into()),
        episodes: Some(s.episodes),
        mean_length: Some(logs.steps() as f64 / s.episodes as f64),
        normalized_score: env.normalised_score(logs.mean_return()),
        physics_mismatch: None,
    };
    if context.has::<Dataset>()
        && let Some(mismatch) = physics_mismatch(&context.input()?, &mut *simulator)?
    {
        all.physics_mismatch = Some(mismatch);
        if mismatch > SAME_PHYSICS {
            monitor.note(&format!(
                "the data came from other physics than `{}`, or its logged states are wrong: a replayed step is off by {mismatch:.1e} at the median",
                env.id
            ));
        }
    }
    Ok((all, logs))
}

fn estimate(s: &Settings, context: &Context) -> Result<Estimates> {
    let WithGoal(data) = context.input()?;
    let policy: Policy = context.input()?;
    // Fitted Q evaluation takes no policy that has a memory of its own.
    if policy.regulates {
        return Ok(Estimates::default());
    }
    let estimate = value(s, "fqe", &data, &policy, context)?;
    let mut all = Estimates {
        estimated_return: Some(estimate.value.into()),
        estimated_return_low: Some(estimate.interval[0].into()),
        estimated_return_high: Some(estimate.interval[1].into()),
        logged_return: Some(estimate.logged.into()),
        logged_return_extended: Some(estimate.logged_extended.into()),
        discount: Some(discount(s, &data, context)?),
        ..Estimates::default()
    };
    let has_ensemble = context.has::<Model>() && matches!(context.input()?, Model::Ensemble(_));
    if has_ensemble || context.has::<PenaltyTable>() {
        let (penalty, device) = (context.penalised()?, &context.device);
        let errors = held_out_error(penalty.dynamics(), data.modelled(), 1, device).unwrap_or_default();
        let in_units =
            errors.iter().zip(&data.about.standardiser.std).map(|(error, &std)| error * f64::from(std));
        let excursions = Excursions::measure(&data, &policy.actor, &*penalty, Seed::new(s.seed), device);
        all.off_data_share = Some(excursions.map(|excursions| excursions.off_data_share()).into());
        all.model_error = Some(in_units.map(Into::into).collect());
    }
    Ok(all)
}
