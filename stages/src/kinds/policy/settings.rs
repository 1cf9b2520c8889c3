//! The settings of `policy`.

use crate::sampling::Scheme;
use crate::settings::{MAX_BATCH, MAX_WIDTH};

const SAC: &[&str] = &["sac"];
const ES: &[&str] = &["es"];
const IN_THE_MODEL: &[&str] = &["sac", "es"];

crate::choice! {
    pub enum Algorithm { Sac = "sac", Bc = "bc", Es = "es" }
}

crate::settings! {
    pub struct Settings {
        /// `sac` and `es`, evolution strategies, learn from penalised rollouts. `bc` clones the logged actions, and reads no model.
        algorithm: Algorithm = Algorithm::Sac;
        /// Updates. One of `es` is a generation.
        steps: usize = 30_000 => within(1, 1e9).unless("algorithm", "es", 150);
        /// Rows in a batch.
        batch_size: usize = 256 => within(1, MAX_BATCH);
        /// Adam's rate. The actor's decays to zero along a cosine.
        learning_rate: f64 = 1e-3 => positive();
        /// Layer widths of the actor and of each critic.
        hidden: Vec<usize> = vec![128, 128] => within(1, MAX_WIDTH).unless("algorithm", "es", [64, 64]);
        /// The penalty's weight, in mean absolute rewards.
        lambda: f64 = 1.0 => at_least(0).only("algorithm", IN_THE_MODEL);
        /// Steps in a rollout.
        horizon: usize = 5 => within(1, 1000).only("algorithm", IN_THE_MODEL).unless("algorithm", "es", 30);
        /// Rollouts in a round of `sac`, or for each member of a generation.
        rollouts: usize = 2500 => within(1, MAX_BATCH).only("algorithm", IN_THE_MODEL).unless("algorithm", "es", 8);
        /// The discount per step.
        discount: f64 = 0.99 => between(0, 1).only("algorithm", IN_THE_MODEL);
        /// How strongly the actor is drawn to logged actions. It is scaled down as far as those are random.
        imitation: f64 = 0.4 => at_least(0).only("algorithm", SAC);
        /// The share of episodes, best first, that is imitated.
        imitation_share: f64 = 0.4 => within(0.01, 1).only("algorithm", SAC);
        /// How fast the target critics follow the critics.
        tau: f64 = 0.02 => within(0, 1).only("algorithm", SAC);
        /// The actor is updated on one step in this many.
        actor_every: usize = 2 => at_least(1).only("algorithm", SAC);
        /// The share of a batch that is logged steps.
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
        /// Evolution starts from the actor that `bc` gives after this many updates. With 0, from a random one.
        clone_steps: usize = 5000 => only("algorithm", ES);
        /// Seeds weights, batches and rollouts.
        seed: u64 = 0 => inherited();
        /// Seconds between checkpoints.
        checkpoint_seconds: f64 = 60.0 => at_least(0).inherited().run_only();
    }
}
