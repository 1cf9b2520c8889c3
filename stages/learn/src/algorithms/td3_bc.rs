//! TD3+BC (Fujimoto and Gu, 2021): a deterministic actor that climbs a critic while it clones the logged actions.

use super::Trained;
use super::critic::{self, Critic, least_target};
use super::logged::LoggedSteps;
use crate::imagine::Batch;
use crate::policy::{Actor, Snapshots, Trainer};
use anyhow::Result;
use burn::module::Module;
use burn::tensor::{Device, Tensor};
use gelato_base::arrays::{Arrays, ArraysWriter};
use gelato_base::monitor::Monitor;
use gelato_base::sampling::{Seed, Stream};
use gelato_base::settings::{MAX_BATCH, MAX_WIDTH};
use gelato_control::Dataset;
use gelato_nn::{self as nn, Adam, Init, Learner, Mlp, Precision, Schedule, params};
use serde_json::json;

/// The deviation of the noise on a target's action, and the most that it can be. Actions lie in `[-1, 1]`.
const TARGET_NOISE: f32 = 0.2;
const MOST_NOISE: f32 = 0.5;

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
        /// Layer widths of each network.
        hidden: Vec<usize> = vec![128, 128] => within(1, MAX_WIDTH);
        /// The discount per step. By default as for `sac`.
        discount: Option<f64> = None => between(0, 1);
        /// How fast the target networks follow the trained ones.
        tau: f64 = 0.02 => within(0, 1);
        /// The actor and the targets are updated on one step in this many.
        actor_every: usize = 2 => at_least(1);
        /// The weight of the critic against cloning, which is the paper's α. At 0 the actor is a clone.
        value_weight: f64 = 2.5 => at_least(0);
        /// Whether training multiplies its hidden layers in [bfloat16](architecture.md#networks), on a processor that is faster so.
        mixed_precision: bool = true => added_later();
        /// Seeds weights and batches.
        seed: u64 = 0 => inherited();
        /// Seconds between checkpoints.
        checkpoint_seconds: f64 = 60.0 => at_least(0).inherited().run_only();
    }
}

pub fn train(settings: &Settings, data: &Dataset, device: &Device, monitor: &dyn Monitor) -> Result<Trained> {
    let mut learner = Td3Bc::new(settings, data, device);
    let steps = learner.schedule.steps;
    let (snapshots, training) = Snapshots::fit(&mut learner, steps, monitor)?;
    Ok(Trained { snapshots, training, figures: json!({"discount": learner.logged.discount}).into() })
}

struct Td3Bc<'a> {
    actor: Actor,
    target_actor: Actor,
    actor_adam: Adam,
    critics: [Critic; 2],
    logged: LoggedSteps<'a>,
    /// The actor's. The critics learn at the rate that it starts from.
    schedule: Schedule,
    settings: &'a Settings,
}

impl<'a> Td3Bc<'a> {
    fn new(settings: &'a Settings, data: &'a Dataset, device: &Device) -> Self {
        let steps = nn::steps_for_rows(settings.steps, data.logs.steps(), settings.full_rows);
        let init = Init::new(Seed::new(settings.seed), &device.clone().autodiff());
        let init = &mut init.at(Precision::mixed(settings.mixed_precision));
        let (obs_dim, action_dim, hidden) = (data.obs_dim(), data.action_dim(), &settings.hidden);
        let actor = Actor::new(obs_dim, hidden, action_dim, init).steered_for(data);
        Self {
            critics: [(); 2].map(|()| Critic::new(Mlp::new(obs_dim + action_dim, hidden, 1, init))),
            actor_adam: Adam::new(&actor),
            target_actor: actor.valid(),
            actor,
            logged: LoggedSteps::plain(data, settings.discount, device),
            schedule: Schedule {
                decays: settings.decay,
                ..Schedule::new(steps, settings.batch_size, settings.learning_rate)
            },
            settings,
        }
    }

    /// `r + γ min Q̄(s′, π̄(s′) + ε)`
    fn targets(&self, batch: &Batch, stream: &mut Stream) -> Tensor<2> {
        let noise = stream.normals(batch.count(), self.actor.action_dim());
        let noise = noise.map(|_, x| (x * TARGET_NOISE).clamp(-MOST_NOISE, MOST_NOISE));
        let actions = self.target_actor.forward(batch.next_states()).mean_action()
            + nn::tensor(&noise, &batch.device());
        batch.rewards()
            + batch.discounts() * least_target(&self.critics, batch.next_states(), actions.clamp(-1.0, 1.0))
    }

    /// Descends `(π(s) − a)² − α Q(s, π(s)) / mean |Q|`.
    fn update_actor(&mut self, batch: &Batch, rate: f64) -> [(&'static str, Tensor<1>); 2] {
        let actions = self.actor.forward(batch.states()).expected_action();
        let values =
            self.critics[0].network.valid().forward(Tensor::cat(vec![batch.states(), actions.clone()], 1));
        let scale = values.clone().inner().abs().mean().clamp_min(f32::EPSILON);
        let value = values.mean();
        let loss = nn::squared_gap(actions, batch.actions()).mean()
            - value.clone() / scale * self.settings.value_weight as f32;
        self.actor_adam.descend(&mut self.actor, &loss, rate);
        [("actor_loss", loss.inner()), ("value", value.inner())]
    }
}

impl Trainer for Td3Bc<'_> {
    fn actor(&self) -> Actor {
        self.actor.valid().without_noise()
    }
}

impl Learner for Td3Bc<'_> {
    fn step(&mut self, step: usize) -> Result<Vec<(&'static str, Tensor<1>)>> {
        let settings = self.settings;
        let stream = &mut Seed::new(settings.seed).stream("batch", step);
        let batch = self.logged.sample(settings.batch_size, stream);
        let targets = self.targets(&batch, stream);
        let loss = critic::regress(&mut self.critics, &batch, targets, settings.learning_rate);
        let mut figures = vec![("critic_loss", loss)];
        if step.is_multiple_of(settings.actor_every) {
            figures.extend(self.update_actor(&batch, self.schedule.rate(step)));
            params::track(&mut self.target_actor, &self.actor, settings.tau as f32);
            self.critics.iter_mut().for_each(|critic| critic.track(settings.tau as f32));
        }
        Ok(figures)
    }

    fn save<'a>(&'a self, out: &mut ArraysWriter<'a>) {
        params::save(&self.actor, "actor", out);
        params::save(&self.target_actor, "target_actor", out);
        self.actor_adam.save("adam.actor", out);
        critic::save(&self.critics, out);
    }

    fn load(&mut self, arrays: &Arrays) -> Result<()> {
        params::load(&mut self.actor, "actor", arrays)?;
        params::load(&mut self.target_actor, "target_actor", arrays)?;
        self.actor_adam.load("adam.actor", arrays)?;
        critic::load(&mut self.critics, arrays)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A linear critic finds `Q(a) = (1 + 2a) + γ Q(π)`, so `Q(π) = (1 + 2π) / (1 − γ)`. The logged actions have a mean of 0,
    /// so the actor settles where `2π = 2α / Q(π)`. With γ = ½ and α = ¾, that is at π = ¼.
    #[test]
    fn the_action_of_a_one_state_task_matches_its_closed_form() {
        let (data, device) = (crate::testing::two_actions(), gelato_nn::test_device());
        let settings = Settings {
            steps: 1200,
            hidden: Vec::new(),
            learning_rate: 2e-2,
            tau: 0.2,
            discount: Some(0.5),
            value_weight: 0.75,
            ..Settings::default()
        };
        let mut learner = Td3Bc::new(&settings, &data, &device);
        let training =
            nn::fit("policy", &mut learner, settings.steps, &gelato_base::monitor::Silent).unwrap();
        let value = training.last("value").unwrap();
        let action =
            nn::scalar(learner.actor().forward(nn::tensor(&data.states(&[0]), &device)).mean_action());
        assert!((action - 0.25).abs() < 0.02 && (value - 3.0).abs() < 0.1, "{action} is worth {value}");
    }
}
