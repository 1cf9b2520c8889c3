//! Training a policy from the logs and the penalised model.

use super::Artifact;
use super::kind::{Context, Facts, Kind, Metrics, figure, metrics, vectors_only};
use crate::agent::{
    Actor, Cloning, Imitation, Offline, OfflineConfig, Policy, SacConfig, World, best_rows, explained_share,
    value_floor,
};
use crate::data::{ActionCoding, Dataset, Spec};
use crate::envs::Env;
use crate::geometry::{Index, PenaltyTable};
use crate::model::{LatentModel, Variance};
use crate::nn::{self, Schedule};
use crate::sampling::Seed;
use crate::settings::{MAX_BATCH, MAX_WIDTH, Problem};
use anyhow::{Result, bail};
use serde_json::{Value, json};

const SAC: &[&str] = &["sac"];
const DISCRETE: &str = "the data's actions are discrete, and policies are trained for continuous ones only\n\
                        hint: `--until penalty` runs the stages that can use them; if the actions are amounts, \
                        set `dataset.discrete = false`";

crate::choice! {
    pub enum Algorithm { Sac = "sac", Bc = "bc" }
}

crate::settings! {
    pub struct Settings {
        /// `sac` learns from penalised rollouts. `bc` clones the logged actions, and reads no model.
        algorithm: Algorithm = Algorithm::Sac;
        /// Updates.
        steps: usize = 30_000 => at_least(1);
        /// Rows in a batch.
        batch_size: usize = 256 => within(1, MAX_BATCH);
        /// Adam's rate. The actor's decays to zero along a cosine.
        learning_rate: f64 = 1e-3 => positive();
        /// Layer widths of the actor and of each critic.
        hidden: Vec<usize> = vec![128, 128] => within(1, MAX_WIDTH);
        /// The penalty's weight, in mean absolute rewards.
        lambda: f64 = 1.0 => at_least(0).only("algorithm", SAC);
        /// Steps in a rollout.
        horizon: usize = 5 => within(1, 1000).only("algorithm", SAC);
        /// How strongly the actor is drawn to logged actions. It is scaled down as far as those are random.
        imitation: f64 = 0.4 => at_least(0).only("algorithm", SAC);
        /// The share of episodes, best first, that is imitated.
        imitation_share: f64 = 0.4 => within(0.01, 1).only("algorithm", SAC);
        /// The discount per step.
        discount: f64 = 0.99 => between(0, 1).only("algorithm", SAC);
        /// How fast the target critics follow the critics.
        tau: f64 = 0.02 => within(0, 1).only("algorithm", SAC);
        /// The actor is updated on one step in this many.
        actor_every: usize = 2 => at_least(1).only("algorithm", SAC);
        /// The share of a batch that is logged steps.
        real_ratio: f64 = 0.5 => within(0, 1).only("algorithm", SAC);
        /// Rollouts in a round.
        rollouts: usize = 2500 => within(1, MAX_BATCH).only("algorithm", SAC);
        /// Updates between rounds.
        rollout_every: usize = 500 => at_least(1).only("algorithm", SAC);
        /// Imagined steps that are kept.
        buffer_size: usize = 50_000 => within(1, 1e9).only("algorithm", SAC);
        /// Seeds weights, batches and rollouts.
        seed: u64 = 0 => inherited();
        /// Seconds between checkpoints.
        checkpoint_seconds: f64 = 60.0 => at_least(0).inherited().run_only();
    }
}

pub struct Stage;

impl Kind for Stage {
    const NAME: &str = "policy";
    const ABOUT: &str = "The policy, by SAC on logged steps and penalised rollouts, or by cloning.";
    const REVISION: u32 = 1;
    type Settings = Settings;
    type Output = Policy;

    fn inputs(s: &Settings, _: Option<&Env>) -> Vec<&'static str> {
        match s.algorithm {
            Algorithm::Sac => {
                vec![Dataset::ROLE, LatentModel::ROLE, PenaltyTable::ROLE, Variance::ROLE, Index::ROLE]
            }
            Algorithm::Bc => vec![Dataset::ROLE],
        }
    }

    fn check(_: &Settings, facts: Facts) -> Result<Option<Spec>, Problem> {
        vectors_only(facts)?;
        if facts.spec.is_some_and(Spec::is_discrete) {
            Err(Problem::new("algorithm", DISCRETE))
        } else {
            Ok(None)
        }
    }

    fn run(s: &Settings, context: &Context) -> Result<(Policy, Metrics)> {
        let data: Dataset = context.input()?;
        let ActionCoding::Box(bounds) = &data.about.actions else { bail!(DISCRETE) };
        let (actor, mut metrics) = match s.algorithm {
            Algorithm::Sac => sac(s, &data, context)?,
            Algorithm::Bc => clone(s, &data, context)?,
        };
        metrics.extend([("updates".to_owned(), s.steps.into()), ("seed".to_owned(), s.seed.into())]);
        let policy = Policy::new(&actor, data.about.standardiser.clone(), bounds.clone());
        Ok((Policy { history: data.about.history, ..policy }, metrics))
    }

    fn summary(m: &Value) -> String {
        format!(
            "{} updates at {} a second, seed {}",
            m["updates"],
            figure(&m["updates_per_second"]),
            m["seed"]
        )
    }
}

fn clone(s: &Settings, data: &Dataset, context: &Context) -> Result<(Actor, Metrics)> {
    let schedule = Schedule { steps: s.steps, batch_size: s.batch_size, learning_rate: s.learning_rate };
    let mut learner =
        Cloning::new(data, data.rows(|_| true), &s.hidden, schedule, Seed::new(s.seed), &context.device);
    let training = nn::fit("policy", &mut learner, s.steps, context.monitor)?;
    Ok((learner.actor(), metrics(json!({"updates_per_second": training.rate()}))))
}

fn sac(s: &Settings, data: &Dataset, context: &Context) -> Result<(Actor, Metrics)> {
    let (seed, device, discount) = (Seed::new(s.seed), &context.device, s.discount as f32);
    let penalty = context.penalty()?;
    let world =
        World::new(data, &penalty.immersion.model, Some((&penalty, s.lambda as f32)), discount, device);

    let rows = best_rows(data, s.imitation_share);
    let weight = match s.imitation as f32 {
        0.0 => 0.0,
        asked => asked * explained_share(data, &rows, seed.child("imitation", 0), device, context.monitor)?,
    };
    let config = OfflineConfig {
        sac: SacConfig {
            hidden: s.hidden.clone(),
            learning_rate: s.learning_rate,
            steps: s.steps,
            tau: s.tau as f32,
            actor_every: s.actor_every,
            value_floor: Some(value_floor(data, discount)),
        },
        batch_size: s.batch_size,
        real_ratio: s.real_ratio,
        horizon: s.horizon,
        rollouts: s.rollouts,
        rollout_every: s.rollout_every,
        buffer_size: s.buffer_size,
        discount,
    };
    let mut learner =
        Offline::new(data, world, (weight > 0.0).then_some(Imitation { rows, weight }), config, seed, device);
    let training = nn::fit("policy", &mut learner, s.steps, context.monitor)?;
    let last =
        |curve: &str| training.curves.get(curve).and_then(|points| points.last()).map(|&(_, value)| value);
    let metrics = json!({"updates_per_second": training.rate(), "imitation_weight": weight, "imagined_penalty": last("penalty")});
    Ok((learner.actor(), self::metrics(metrics)))
}
