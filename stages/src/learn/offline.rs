//! SAC on logged steps mixed with penalised rollouts (Algorithm 3).

use super::imitation::explained_share;
use super::{Agent, Sac, SacConfig, Trained, cloning};
use crate::arrays::{Arrays, ArraysWriter, Matrix, stats};
use crate::data::{Dataset, imitated_rows};
use crate::geometry::Penalised;
use crate::imagine::{
    Batch, CostWeights, Costs, Known, Replay, RewardScaling, Rewards, RolloutSettings, Transition, World,
    default_discount,
};
use crate::nn::{self, Learner, Monitor, Precision, Schedule};
use crate::policy::{Actor, Hopeless, Snapshots, Trainer};
use crate::program::OwnPenalty;
use crate::sampling::Seed;
use crate::settings::{MAX_BATCH, MAX_WIDTH};
use anyhow::{Result, ensure};
use burn::module::Module;
use burn::tensor::{Device, Tensor};
use serde_json::json;

crate::choice! {
    /// What the actor and the critics see.
    pub enum PolicyInput { State = "state", Latent = "latent" }
}

crate::settings! {
    pub struct Settings {
        /// With fewer logged steps than this, `steps` shrinks by the square root of their share.
        full_rows: Option<usize> = None => at_least(1);
        /// Updates.
        steps: usize = 30_000 => within(1, 1e9).replaces("full_rows");
        /// Rows in a batch.
        batch_size: usize = 256 => within(1, MAX_BATCH);
        /// Adam's rate.
        learning_rate: f64 = 1e-3 => positive();
        /// Whether the actor's rate decays to zero along a cosine.
        decay: bool = true;
        /// Layer widths of the actor and of each critic.
        hidden: Vec<usize> = vec![128, 128] => within(1, MAX_WIDTH);
        /// The constant rate of the critics and the temperature. By default, `learning_rate`.
        critic_learning_rate: Option<f64> = None => positive();
        /// The penalty's weight, in mean absolute rewards. An ensemble's is in the reward's own units, as in MOPO.
        lambda: f64 = 1.0 => at_least(0);
        /// A [program that computes the penalty](extending.md#a-penalty), in place of gelato's.
        own_penalty: OwnPenalty = OwnPenalty(None);
        /// The cost of an imagined step at the edge of the logs' [envelope](trust.md#the-envelope), in mean absolute rewards.
        envelope_weight: f64 = 0.0 => at_least(0).added_later();
        /// The cost of a step at a [limit](plants.md#limits) that is not built in, in mean absolute rewards.
        limit_weight: f64 = CostWeights::default().limits => at_least(0).added_later();
        /// The cost of a step on which a [running sum](plants.md#derived-observations) is at its bound, in mean absolute rewards.
        sum_weight: f64 = CostWeights::default().sums => at_least(0).added_later();
        /// Steps in a rollout.
        horizon: usize = 5 => within(1, 1000);
        /// Rollouts in a round. By default 12,500 ÷ `horizon`.
        rollouts: Option<usize> = None => within(1, MAX_BATCH);
        /// The discount per step. By default from 0.99 to 0.997: it looks as far ahead as the logged episodes that end by themselves are long.
        discount: Option<f64> = None => between(0, 1);
        /// Rewards are divided by their `mean` absolute value, or mapped to the `unit` range [-1, 1] as in the paper.
        reward_scaling: RewardScaling = RewardScaling::Mean;
        /// Whether imagined rewards are kept within the logged range.
        clip_rewards: bool = true;
        /// Whether the critics' target is kept above the least value that the logged rewards allow.
        clip_values: bool = true;
        /// Whether rollouts sample each step from the model. Otherwise they follow its mean.
        sampled_steps: bool = false;
        /// What the actor and the critics see. With `latent`, the encoder becomes the policy's first layers.
        acts_on: PolicyInput = PolicyInput::State;
        /// Whether the critics have LayerNorm.
        layer_norm: bool = true;
        /// Whether their target includes SAC's entropy bonus.
        entropy_in_target: bool = false;
        /// How strongly the actor is drawn to logged actions. It is scaled down as far as those are random.
        imitation: f64 = 0.4 => at_least(0);
        /// The share of the logged steps that is imitated, from the best episodes.
        imitation_share: f64 = 0.4 => within(0.01, 1);
        /// How fast the target critics follow the critics.
        tau: f64 = 0.02 => within(0, 1);
        /// The actor is updated on one step in this many.
        actor_every: usize = 2 => at_least(1);
        /// The share of a batch that is logged steps. With 1, no model is read.
        real_ratio: f64 = 0.5 => within(0, 1);
        /// Updates between rounds of rollouts.
        rollout_every: usize = 500 => at_least(1);
        /// Imagined steps that are kept.
        buffer_size: usize = 50_000 => within(1, 1e9);
        /// Whether an actor that sees the state starts from a clone. By default it does where `imitation` is above 1 and the logged actions are not random.
        start_from_clone: Option<bool> = None;
        /// The updates of that clone.
        clone_steps: usize = 30_000;
        /// Whether training multiplies its hidden layers in [bfloat16](architecture.md#networks), on a processor that is faster so.
        mixed_precision: bool = true => added_later();
        /// Seeds weights, batches and rollouts.
        seed: u64 = 0 => inherited();
        /// Seconds between checkpoints.
        checkpoint_seconds: f64 = 60.0 => at_least(0).inherited().run_only();
    }
}

impl Settings {
    /// Whether it learns from rollouts, or sees the latent state.
    pub fn reads_model(&self) -> bool {
        self.real_ratio < 1.0 || self.acts_on == PolicyInput::Latent
    }

    /// The rollouts of a round. By default a round costs the same at any horizon.
    pub fn rollouts(&self) -> usize {
        self.rollouts.unwrap_or(12_500 / self.horizon)
    }

    fn rollout_settings(&self, data: &Dataset) -> RolloutSettings {
        RolloutSettings {
            lambda: self.lambda as f32,
            envelope_weight: self.envelope_weight as f32,
            costs: CostWeights { limits: self.limit_weight, sums: self.sum_weight },
            discount: self.discount.unwrap_or_else(|| default_discount(&data.logs)) as f32,
            rewards: Rewards::new(data, self.reward_scaling),
            clips_rewards: self.clip_rewards,
            draws: self.sampled_steps,
            shows_latent: self.acts_on == PolicyInput::Latent,
        }
    }

    fn sac_config(&self, rollouts: RolloutSettings, costs: &Costs) -> SacConfig {
        let schedule = Schedule::new(self.steps, self.batch_size, self.learning_rate);
        SacConfig {
            critic_rate: self.critic_learning_rate.unwrap_or(self.learning_rate),
            layer_norm: self.layer_norm,
            entropy_in_target: self.entropy_in_target,
            value_floor: self.clip_values.then(|| rollouts.value_floor(costs)),
            ..SacConfig::new(
                &self.hidden,
                Schedule {
                    decays: self.decay,
                    precision: Precision::mixed(self.mixed_precision),
                    ..schedule
                },
                self.tau,
                self.actor_every,
            )
        }
    }
}

/// Without a `penalty`, every batch is logged steps.
pub fn train(
    settings: &Settings,
    data: &Dataset,
    penalty: Option<&dyn Penalised>,
    hopeless: Hopeless,
    device: &Device,
    monitor: &dyn Monitor,
) -> Result<Trained> {
    let for_rows = |steps| nn::steps_for_rows(steps, data.logs.steps(), settings.full_rows);
    let settings = &Settings {
        steps: for_rows(settings.steps),
        clone_steps: for_rows(settings.clone_steps),
        ..settings.clone()
    };
    let rollouts = settings.rollout_settings(data);
    ensure!(
        !rollouts.shows_latent || !Known::matters(data),
        "`acts_on = \"latent\"` cannot be used with limits, disturbances, derived observations or a computed reward"
    );
    let world = penalty.map(|penalty| World::new(data, penalty.dynamics(), penalty, rollouts, device));

    let rows = imitated_rows(data, settings.imitation_share);
    let mut weight = settings.imitation as f32;
    if weight > 0.0 {
        let seed = Seed::new(settings.seed).child("imitation", 0);
        weight *= explained_share(data, &rows, seed, device, monitor)?;
    }
    let imitation = (weight > 0.0).then_some(Imitation { rows, weight });
    let costs = Costs::new(data, penalty.map(Penalised::dynamics), rollouts.costs, device);
    let mut learner = Offline::new(data, world.as_ref(), imitation, settings, rollouts, costs, device);

    // Where imitation outweighs the critics, its precision decides the score, and cloning buys that cheaply.
    let from_clone = settings.start_from_clone.unwrap_or(settings.imitation > 1.0 && weight > 0.0);
    if from_clone && !rollouts.shows_latent {
        let clone = cloning::Settings {
            steps: settings.clone_steps,
            batch_size: settings.batch_size,
            hidden: settings.hidden.clone(),
            imitation_share: settings.imitation_share,
            mixed_precision: settings.mixed_precision,
            seed: settings.seed,
            ..Default::default()
        };
        learner.start_from(&cloning::first_actor(&clone, data, device, monitor)?);
    }

    let (snapshots, training) = Snapshots::fit_unless(&mut learner, settings.steps, hopeless, monitor)?;
    let mut metrics = json!({
        "discount": rollouts.discount,
        "imitation_weight": weight,
        "dropped": training.steps < settings.steps,
        "imagined_penalty": training.last("penalty"),
    });
    if !learner.costs.margins().is_empty() {
        metrics["limit_margins"] = json!(learner.costs.margins());
    }
    Ok(Trained { snapshots, training, metrics })
}

/// The logged rows whose actions the actor is drawn towards, and how strongly.
struct Imitation {
    rows: Vec<bool>,
    weight: f32,
}

struct Offline<'a> {
    agent: Agent,
    imagined: Replay,
    data: &'a Dataset,
    rows: Vec<u32>,
    /// Without one, every batch is logged steps.
    world: Option<&'a World<'a>>,
    imitation: Option<Imitation>,
    settings: &'a Settings,
    rollouts: RolloutSettings,
    /// Logged steps pay them too.
    costs: Costs<'a>,
    seed: Seed,
    device: Device,
}

/// What the policy sees of standardised states.
fn shown(world: Option<&World>, states: Matrix) -> Matrix {
    match world {
        Some(world) => world.show(states),
        None => states,
    }
}

impl<'a> Offline<'a> {
    fn new(
        data: &'a Dataset,
        world: Option<&'a World>,
        imitation: Option<Imitation>,
        settings: &'a Settings,
        rollouts: RolloutSettings,
        costs: Costs<'a>,
        device: &Device,
    ) -> Self {
        let seed = Seed::new(settings.seed);
        let width = shown(world, data.states(&[0])).cols();
        let mut sac = Sac::new(width, data.action_dim(), settings.sac_config(rollouts, &costs), seed, device);
        sac.actor = sac.actor.steered_for(data);
        Self {
            agent: Agent::new(sac),
            costs,
            imagined: Replay::new(width, data.action_dim(), settings.buffer_size, device),
            rows: data.rows(|row| data.logs.usable(row)),
            device: device.clone(),
            data,
            world,
            imitation,
            settings,
            rollouts,
            seed,
        }
    }

    fn start_from(&mut self, actor: &Actor) {
        nn::params::replace(&mut self.agent.alone().actor, nn::params::list(actor));
    }

    /// Adds rollouts from logged states to the buffer, and says what they met.
    fn imagine(&mut self, world: &World, step: usize) -> [(&'static str, f64); 2] {
        let seed = self.seed.child("rollouts", step);
        let starts = seed.stream("starts", 0).choose(&self.rows, self.settings.rollouts());
        let actor = self.agent.current().actor.valid();
        let penalties = world.rollout(&actor, &starts, self.settings.horizon, Some(seed), &mut |_, steps| {
            self.imagined.push(&steps)
        });
        let (sound, broken): (Vec<f32>, Vec<f32>) = penalties.iter().partition(|penalty| penalty.is_finite());
        [
            ("penalty", if sound.is_empty() { 0.0 } else { stats::mean(sound) }),
            ("breakdowns", broken.len() as f64 / penalties.len() as f64),
        ]
    }

    /// A weight for each row of a batch that begins with these logged rows.
    fn imitation_weights(&self, logged: &[usize]) -> Option<Tensor<2>> {
        let Imitation { rows, weight } = self.imitation.as_ref()?;
        let each = weight / logged.iter().filter(|&&row| rows[row]).count().max(1) as f32;
        let weights =
            logged.iter().map(|&row| if rows[row] { each } else { 0.0 }).chain(std::iter::repeat(0.0));
        Some(nn::column(weights.take(self.settings.batch_size), &self.device))
    }
}

impl Trainer for Offline<'_> {
    fn actor(&self) -> Actor {
        let actor = self.agent.current().actor.valid();
        match self.world {
            Some(world) => world.on_states(actor),
            None => actor,
        }
    }
}

impl Learner for Offline<'_> {
    fn step(&mut self, step: usize) -> Result<Vec<(&'static str, Tensor<1>)>> {
        let size = self.settings.batch_size;
        let count = (self.settings.real_ratio * size as f64).round() as usize;
        let mut logged = Vec::new();
        if let Some(world) = self.world
            && count < size
            && step.is_multiple_of(self.settings.rollout_every)
        {
            logged.extend(
                self.imagine(world, step).map(|(name, value)| (name, nn::number(value as f32, &self.device))),
            );
            world.check()?;
        }

        let (data, stream) = (self.data, &mut self.seed.stream("batch", step));
        let rows = data.batch(&self.rows, count, stream);
        let [states, next_states] = [data.states(&rows), data.next_states(&rows)]
            .map(|states| shown(self.world.filter(|_| count > 0), states));
        let actions = data.actions(&rows);
        let real = rows.iter().enumerate().map(|(i, &row)| Transition {
            state: states.row(i),
            action: actions.row(i),
            reward: self.rollouts.rewards.logged(data, row) - self.costs.of(data.logs.step(row)),
            next_state: next_states.row(i),
            discount: if data.logs.is_terminal(row) { 0.0 } else { self.rollouts.discount },
        });
        let rest = size - count;
        let parts = [
            (count > 0).then(|| Batch::new(real, &self.device)),
            (rest > 0).then(|| self.imagined.sample(rest, stream)),
        ];
        let batch = Batch::join(parts.into_iter().flatten().collect());
        let weights = self.imitation_weights(&rows);
        logged.extend(self.agent.update(step, batch, weights));
        Ok(logged)
    }

    fn save<'a>(&'a self, out: &mut ArraysWriter<'a>) {
        self.agent.current().save(out);
        self.imagined.save(out);
    }

    fn load(&mut self, arrays: &Arrays) -> Result<()> {
        self.agent.alone().load(arrays)?;
        self.imagined.load(arrays)
    }
}
