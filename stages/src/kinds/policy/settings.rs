//! The settings of `policy`.

use crate::agent::RewardScaling;
use crate::nn::Schedule;
use crate::sampling::Scheme;
use crate::settings::{MAX_BATCH, MAX_WIDTH};

const SAC: &[&str] = &["sac"];
const ES: &[&str] = &["es"];
const IN_THE_MODEL: &[&str] = &["sac", "es"];

crate::choice! {
    pub enum Algorithm { Sac = "sac", Bc = "bc", Es = "es" }
}

crate::choice! {
    pub enum Sight { State = "state", Latent = "latent" }
}

crate::settings! {
    pub struct Settings {
        /// `sac` and `es`, evolution strategies, learn from penalised rollouts. `bc` clones the logged actions, and reads no model.
        algorithm: Algorithm = Algorithm::Sac;
        /// Updates. One of `es` is a generation.
        steps: usize = 30_000 => within(1, 1e9).unless("algorithm", "es", 150);
        /// Rows in a batch.
        batch_size: usize = 256 => within(1, MAX_BATCH);
        /// Adam's rate.
        learning_rate: f64 = 1e-3 => positive();
        /// Whether the actor's decays to zero along a cosine.
        decay: bool = true;
        /// The constant rate of the critics and the temperature. By default, `learning_rate`.
        critic_learning_rate: Option<f64> = None => positive().only("algorithm", SAC);
        /// Layer widths of the actor and of each critic.
        hidden: Vec<usize> = vec![128, 128] => within(1, MAX_WIDTH).unless("algorithm", "es", [64, 64]);
        /// The penalty's weight, in mean absolute rewards. An ensemble's is in the reward's own units, as in MOPO.
        lambda: f64 = 1.0 => at_least(0).only("algorithm", IN_THE_MODEL);
        /// Steps in a rollout.
        horizon: usize = 5 => within(1, 1000).only("algorithm", IN_THE_MODEL).unless("algorithm", "es", 30);
        /// Rollouts in a round of `sac`, by default 12,500 ÷ `horizon`; or for each member of a generation, by default 8.
        rollouts: Option<usize> = None => within(1, MAX_BATCH).only("algorithm", IN_THE_MODEL);
        /// The discount per step. By default from 0.99 to 0.997: it looks as far ahead as the logged episodes that end by themselves are long.
        discount: Option<f64> = None => between(0, 1).only("algorithm", IN_THE_MODEL).unless("algorithm", "es", 0.99);
        /// Rewards are divided by their `mean` absolute value, or mapped to the `unit` range [-1, 1] as in the paper.
        reward_scaling: RewardScaling = RewardScaling::Mean => only("algorithm", IN_THE_MODEL);
        /// Whether imagined rewards are kept within the logged range.
        clip_rewards: bool = true => only("algorithm", IN_THE_MODEL);
        /// Whether the critics' target is kept above the least value that the logged rewards allow.
        clip_values: bool = true => only("algorithm", SAC);
        /// Whether rollouts sample each step from the model. Otherwise they follow its mean.
        sampled_steps: bool = false => only("algorithm", SAC);
        /// What the actor and the critics see. With `latent`, the encoder becomes the policy's first layers.
        acts_on: Sight = Sight::State => only("algorithm", SAC);
        /// Whether the critics have LayerNorm.
        layer_norm: bool = true => only("algorithm", SAC);
        /// Whether their target includes SAC's entropy bonus.
        entropy_in_target: bool = false => only("algorithm", SAC);
        /// How strongly the actor is drawn to logged actions. It is scaled down as far as those are random.
        imitation: f64 = 0.4 => at_least(0).only("algorithm", SAC);
        /// The share of the logged steps that is imitated, from the best episodes.
        imitation_share: f64 = 0.4 => within(0.01, 1).only("algorithm", &["sac", "bc"]).unless("algorithm", "bc", 1.0);
        /// How fast the target critics follow the critics.
        tau: f64 = 0.02 => within(0, 1).only("algorithm", SAC);
        /// The actor is updated on one step in this many.
        actor_every: usize = 2 => at_least(1).only("algorithm", SAC);
        /// The share of a batch that is logged steps. With 1, no model is read.
        real_ratio: f64 = 0.5 => within(0, 1).only("algorithm", SAC);
        /// Updates between rounds.
        rollout_every: usize = 500 => at_least(1).only("algorithm", SAC);
        /// Imagined steps that are kept.
        buffer_size: usize = 50_000 => within(1, 1e9).only("algorithm", SAC);
        /// Perturbed actors in a generation.
        population: usize = 32 => within(2, 4096).only("algorithm", ES);
        /// How their noise is [coupled](sampling.md).
        sampling: Scheme = Scheme::AntitheticOrthogonal => only("algorithm", ES);
        /// The standard deviation of the noise on each weight.
        sigma: f64 = 0.01 => within(1e-6, 100).only("algorithm", ES);
        /// The actor starts from a clone of this many updates; that of `sac` only where `imitation` is above 1. With 0, from a random one.
        clone_steps: usize = 30_000 => only("algorithm", IN_THE_MODEL).unless("algorithm", "es", 5000);
        /// Seeds weights, batches and rollouts.
        seed: u64 = 0 => inherited();
        /// Seconds between checkpoints.
        checkpoint_seconds: f64 = 60.0 => at_least(0).inherited().run_only();
    }
}

impl Settings {
    /// Whether it learns from rollouts, or sees the latent state.
    pub fn reads_model(&self) -> bool {
        match self.algorithm {
            Algorithm::Sac => self.real_ratio < 1.0 || self.acts_on == Sight::Latent,
            Algorithm::Bc => false,
            Algorithm::Es => true,
        }
    }

    /// The rollouts of a round, or of a member. By default a round costs the same at any horizon.
    pub fn rollouts(&self) -> usize {
        self.rollouts.unwrap_or(if self.algorithm == Algorithm::Es { 8 } else { 12_500 / self.horizon })
    }

    pub fn schedule(&self, batch_size: usize) -> Schedule {
        Schedule { decays: self.decay, ..Schedule::new(self.steps, batch_size, self.learning_rate) }
    }
}
