//! Training a policy from the logs and the penalised model.

mod settings;

use super::artifacts::{Artifact, TrainedPolicy};
use super::kind::{Context, Facts, Kind, Metrics, figure, metrics, vectors_only};
use crate::agent::{
    Actor, Cloning, Evolution, EvolutionConfig, Excursions, Imitation, Offline, OfflineConfig, Policy,
    Rewards, Rules, SacConfig, Snapshots, Trainer, World, best_rows, default_discount, evolving_weights,
    explained_share,
};
use crate::data::{ActionCoding, Dataset, Spec};
use crate::envs::Env;
use crate::geometry::{Index, PenaltyTable};
use crate::model::{LatentModel, Variance};
use crate::nn::{self, Schedule, Training};
use crate::sampling::Seed;
use crate::settings::Problem;
use anyhow::{Error, Result, bail};
use serde_json::{Value, json};
use settings::{Algorithm, Settings, Sight};

const DISCRETE: &str = "the data's actions are discrete, and policies are trained for continuous ones only\n\
    hint: `--until penalty` runs the stages that can use them; if the actions are amounts, \
    set `dataset.discrete = false`";

pub struct Stage;

impl Kind for Stage {
    const NAME: &str = "policy";
    const ABOUT: &str =
        "The policy: by SAC or by evolution strategies in the penalised model, or by cloning.";
    const REVISION: u32 = 4;
    type Settings = Settings;
    type Output = TrainedPolicy;

    fn inputs(s: &Settings, _: Option<&Env>) -> Vec<&'static str> {
        match s.reads_model() {
            false => vec![Dataset::ROLE],
            true => vec![Dataset::ROLE, LatentModel::ROLE, PenaltyTable::ROLE, Variance::ROLE, Index::ROLE],
        }
    }

    fn check(s: &Settings, facts: Facts) -> Result<Option<Spec>, Problem> {
        vectors_only(facts)?;
        if facts.spec.is_some_and(Spec::is_discrete) {
            return Err(Problem::new("algorithm", DISCRETE));
        }
        if s.algorithm == Algorithm::Es {
            s.sampling
                .check_count("population", s.population)
                .map_err(|message| Problem::new("population", message))?;
            // Where the shapes are not known yet, the actor is at least as large as with one of each.
            let (inputs, outputs) = facts.spec.map_or((1, 1), |spec| (spec.obs_dim(), spec.action_dim()));
            check_weights(s, inputs, outputs).map_err(|message| Problem::new("sampling", message))?;
        }
        Ok(None)
    }

    fn run(s: &Settings, context: &Context) -> Result<(TrainedPolicy, Metrics)> {
        let (data, seed): (Dataset, _) = (context.input()?, Seed::new(s.seed));
        let ActionCoding::Box(bounds) = &data.about.actions else { bail!(DISCRETE) };
        let (penalty, rules) = (s.reads_model().then(|| context.penalised()).transpose()?, rules(s, &data));
        let world = penalty
            .as_deref()
            .map(|penalty| World::new(&data, penalty.dynamics(), penalty, rules, &context.device));
        let ((snapshots, training), mut all) = match (s.algorithm, &world) {
            (Algorithm::Sac, world) => sac(s, &data, (world.as_ref(), rules), context)?,
            (_, Some(world)) => evolve(s, &data, world, context)?,
            (_, None) => {
                let mut learner = cloning(s, &data, s.schedule(s.batch_size), context);
                (Snapshots::fit(&mut learner, s.steps, context.monitor)?, Metrics::new())
            }
        };
        all.extend(metrics(
            json!({"updates": s.steps, "updates_per_second": training.rate(), "seed": s.seed}),
        ));
        let (_, actor) = snapshots.0.last().expect("there was a step");
        if let Some(excursions) = penalty
            .as_deref()
            .and_then(|penalty| Excursions::measure(&data, actor, penalty, seed, &context.device))
        {
            let (width, [logged, imagined]) = excursions.histogram();
            all.insert(
                "penalty_histogram".into(),
                json!({"bin_width": width, "logged": logged, "imagined": imagined}),
            );
        }
        let policy = Policy {
            history: data.about.history,
            ..Policy::new(actor, data.about.standardiser.clone(), bounds.clone())
        };
        Ok((TrainedPolicy { policy, snapshots }, all))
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

type Trained = ((Snapshots, Training), Metrics);

fn rules(s: &Settings, data: &Dataset) -> Rules {
    Rules {
        lambda: s.lambda as f32,
        discount: s.discount.unwrap_or_else(|| default_discount(&data.logs)) as f32,
        rewards: Rewards::new(data, s.reward_scaling),
        clips_rewards: s.clip_rewards,
        draws: s.sampled_steps,
        shows_latent: s.algorithm == Algorithm::Sac && s.acts_on == Sight::Latent,
    }
}

fn cloning<'a>(s: &Settings, data: &'a Dataset, schedule: Schedule, context: &Context) -> Cloning<'a> {
    let best = best_rows(data, if s.algorithm == Algorithm::Es { 1.0 } else { s.imitation_share });
    Cloning::new(data, data.rows(|row| best[row]), &s.hidden, schedule, Seed::new(s.seed), &context.device)
}

/// The clone that `es` or `sac` starts from.
fn first_actor(s: &Settings, data: &Dataset, context: &Context) -> Result<Actor> {
    let schedule = Schedule::new(s.clone_steps, s.batch_size, Settings::default().learning_rate);
    let mut learner = cloning(s, data, schedule, context);
    nn::fit("cloning", &mut learner, s.clone_steps, context.monitor)?;
    Ok(learner.actor())
}

fn check_weights(s: &Settings, inputs: usize, outputs: usize) -> Result<(), String> {
    s.sampling
        .check_dimension("the actor", evolving_weights(&[&[inputs], &s.hidden[..], &[outputs]].concat()))
}

fn evolve(s: &Settings, data: &Dataset, world: &World, context: &Context) -> Result<Trained> {
    check_weights(s, data.obs_dim(), data.action_dim()).map_err(Error::msg)?;
    let config = EvolutionConfig {
        schedule: s.schedule(s.rollouts()),
        population: s.population,
        sampling: s.sampling,
        sigma: s.sigma as f32,
        horizon: s.horizon,
    };
    let mut learner = Evolution::new(
        first_actor(s, data, context)?,
        data,
        world,
        config,
        Seed::new(s.seed),
        &context.device,
    );
    let fitted = Snapshots::fit(&mut learner, s.steps, context.monitor)?;
    let metrics = json!({"imagined_return": fitted.1.last("imagined_return"), "sampling_cost": learner.seconds[0] / learner.seconds[1]});
    Ok((fitted, self::metrics(metrics)))
}

fn sac(
    s: &Settings,
    data: &Dataset,
    (world, rules): (Option<&World>, Rules),
    context: &Context,
) -> Result<Trained> {
    let (seed, device, Rules { discount, rewards, .. }) = (Seed::new(s.seed), &context.device, rules);
    let rows = best_rows(data, s.imitation_share);
    let weight = match s.imitation as f32 {
        0.0 => 0.0,
        asked => asked * explained_share(data, &rows, seed.child("imitation", 0), device, context.monitor)?,
    };
    let config = OfflineConfig {
        sac: SacConfig {
            critic_rate: s.critic_learning_rate.unwrap_or(s.learning_rate),
            layer_norm: s.layer_norm,
            entropy_in_target: s.entropy_in_target,
            value_floor: s.clip_values.then(|| rewards.value_floor(discount)),
            ..SacConfig::new(&s.hidden, s.schedule(s.batch_size), s.tau, s.actor_every)
        },
        rewards,
        real_ratio: s.real_ratio,
        horizon: s.horizon,
        rollouts: s.rollouts(),
        rollout_every: s.rollout_every,
        buffer_size: s.buffer_size,
        discount,
    };
    let mut learner =
        Offline::new(data, world, (weight > 0.0).then_some(Imitation { rows, weight }), config, seed, device);
    // Where imitation outweighs the critics, its precision decides the score, and cloning buys that cheaply.
    if s.imitation > 1.0 && weight > 0.0 && !rules.shows_latent {
        learner.start_from(&first_actor(s, data, context)?);
    }
    let fitted = Snapshots::fit(&mut learner, s.steps, context.monitor)?;
    let metrics = json!({"discount": discount, "imitation_weight": weight, "imagined_penalty": fitted.1.last("penalty")});
    Ok((fitted, self::metrics(metrics)))
}
