//! The settings of SAC on logged and imagined steps.

use crate::algorithms::{Conservatism, SacConfig};
use crate::geometry::OwnPenalty;
use crate::imagine::{CostWeights, Costs, RewardScaling, Rewards, RolloutSettings, default_discount};
use gelato_base::settings::{MAX_BATCH, MAX_WIDTH};
use gelato_control::Dataset;
use gelato_nn::{Precision, Schedule};

gelato_base::choice! {
    /// What the actor and the critics see.
    pub enum PolicyInput { State = "state", Latent = "latent" }
}

gelato_base::settings! {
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
        /// The temperature's own rate, in place of the critics'.
        temperature_learning_rate: Option<f64> = None => positive();
        /// Where SAC's temperature starts, in the reward's own units. It never rises past that. By default it starts at a tenth of the mean absolute reward, and is free.
        temperature: Option<f64> = None => positive();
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
        /// Whether it is left out where its `judge` is an [identified plant](plants.md#the-identified-plant).
        unless_identified: bool = false;
        /// The weight of [MOBILE's penalty](baselines.md#mobile) on imagined steps. It needs an ensemble.
        inconsistency_weight: f64 = 0.0 => at_least(0).added_later();
        /// The weight of [CQL's term](baselines.md#cql) in the critics' loss, for values in the reward's own units.
        conservative_weight: f64 = 0.0 => at_least(0).added_later();
        /// Draws for each row: of next states from each elite for MOBILE, and of actions from each distribution for CQL.
        draws: usize = 10 => within(1, 100).added_later();
        /// Steps in a rollout.
        horizon: usize = 5 => within(1, 1000);
        /// A rollout [ends early](method.md#long-rollouts) at a step whose penalty passes this quantile of held-out steps' penalties.
        doubt_quantile: Option<f64> = None => within(0, 1).added_later();
        /// The steps of a rollout whose rewards go into one target of the critics.
        return_steps: usize = 1 => within(1, 1000).added_later();
        /// Rollouts in a round. By default 12,500 ÷ `horizon`.
        rollouts: Option<usize> = None => within(1, MAX_BATCH);
        /// The discount per step. By default from 0.99 to 0.997: it looks as far ahead as the logged episodes that end by themselves are long.
        discount: Option<f64> = None => between(0, 1);
        /// Rewards are divided by their `mean` absolute value, or by their `max` as in the paper. `unit` shifts them too, to fill [-1, 1].
        reward_scaling: RewardScaling = RewardScaling::Mean;
        /// Whether imagined rewards are kept within the logged range.
        clip_rewards: bool = true;
        /// Whether the critics' target is kept above the least value that the logged rewards allow.
        clip_values: bool = true;
        /// The least value of the critics' target in the reward's own units, in place of that of `clip_values`.
        least_value: Option<f64> = None;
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

    pub(super) fn rollout_settings(&self, data: &Dataset) -> RolloutSettings {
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

    pub(super) fn sac_config(&self, data: &Dataset, rollouts: RolloutSettings, costs: &Costs) -> SacConfig {
        let schedule = Schedule::new(self.steps, self.batch_size, self.learning_rate);
        let critic_rate = self.critic_learning_rate.unwrap_or(self.learning_rate);
        // One unit of the rewards that the critics see, in the reward's own.
        let unit = data.about.reward_scale * rollouts.rewards.radius;
        let least_value = self.least_value.map(|value| value as f32 / unit);
        SacConfig {
            critic_rate,
            temperature_rate: self.temperature_learning_rate.unwrap_or(critic_rate),
            greatest_temperature: self.temperature.map(|temperature| temperature as f32 / unit),
            layer_norm: self.layer_norm,
            entropy_in_target: self.entropy_in_target,
            value_floor: least_value.or(self.clip_values.then(|| rollouts.value_floor(costs))),
            conservatism: (self.conservative_weight > 0.0).then_some(Conservatism {
                weight: self.conservative_weight as f32,
                unit,
                draws: self.draws,
            }),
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
