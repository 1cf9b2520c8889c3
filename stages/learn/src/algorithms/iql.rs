//! Implicit Q-learning (Kostrikov et al., 2022), which values only the actions that were logged.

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
use gelato_base::sampling::Seed;
use gelato_base::settings::{MAX_BATCH, MAX_WIDTH};
use gelato_control::Dataset;
use gelato_nn::{self as nn, Adam, Init, Learner, Mlp, Precision, Schedule, params};
use serde_json::json;

/// The most that one step can weigh in the actor's loss.
const MOST_WEIGHT: f32 = 100.0;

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
        /// The expectile of the logged actions' values that a state is worth. At 0.5 it is their mean, and near 1 their best.
        expectile: f64 = 0.7 => between(0, 1);
        /// A logged action weighs exp(this × its advantage) in the actor's loss. Advantages are in mean absolute rewards.
        inverse_temperature: f64 = 3.0 => at_least(0);
        /// Whether training multiplies its hidden layers in [bfloat16](architecture.md#networks), on a processor that is faster so.
        mixed_precision: bool = true => added_later();
        /// Seeds weights and batches.
        seed: u64 = 0 => inherited();
        /// Seconds between checkpoints.
        checkpoint_seconds: f64 = 60.0 => at_least(0).inherited().run_only();
    }
}

pub fn train(settings: &Settings, data: &Dataset, device: &Device, monitor: &dyn Monitor) -> Result<Trained> {
    let mut learner = Iql::new(settings, data, device);
    let steps = learner.schedule.steps;
    let (snapshots, training) = Snapshots::fit(&mut learner, steps, monitor)?;
    Ok(Trained { snapshots, training, figures: json!({"discount": learner.logged.discount}).into() })
}

struct Iql<'a> {
    actor: Actor,
    actor_adam: Adam,
    critics: [Critic; 2],
    value: Mlp,
    value_adam: Adam,
    logged: LoggedSteps<'a>,
    /// The actor's. The others learn at the rate that it starts from.
    schedule: Schedule,
    settings: &'a Settings,
}

impl<'a> Iql<'a> {
    fn new(settings: &'a Settings, data: &'a Dataset, device: &Device) -> Self {
        let steps = nn::steps_for_rows(settings.steps, data.logs.steps(), settings.full_rows);
        let init = Init::new(Seed::new(settings.seed), &device.clone().autodiff());
        let init = &mut init.at(Precision::mixed(settings.mixed_precision));
        let (obs_dim, action_dim, hidden) = (data.obs_dim(), data.action_dim(), &settings.hidden);
        let actor = Actor::new(obs_dim, hidden, action_dim, init).steered_for(data);
        let value = Mlp::new(obs_dim, hidden, 1, init);
        Self {
            critics: [(); 2].map(|()| Critic::new(Mlp::new(obs_dim + action_dim, hidden, 1, init))),
            actor_adam: Adam::new(&actor),
            value_adam: Adam::new(&value),
            value,
            actor,
            logged: LoggedSteps::plain(data, settings.discount, device),
            schedule: Schedule {
                decays: settings.decay,
                ..Schedule::new(steps, settings.batch_size, settings.learning_rate)
            },
            settings,
        }
    }

    /// Descends `|τ − 1(u < 0)| u²`, where the advantage `u` is `min Q̄(s, a) − V(s)`. Gives the loss and the advantages.
    fn update_value(&mut self, batch: &Batch) -> (Tensor<1>, Tensor<2>) {
        let expectile = self.settings.expectile as f32;
        let targets = least_target(&self.critics, batch.states(), batch.actions());
        let values = self.value.forward(batch.states());
        let advantages = targets.clone() - values.clone().inner();
        let weights = (advantages.clone().lower_elem(0.0).float() - expectile).abs();
        let loss = (nn::squared_gap(values, targets) * weights).mean();
        self.value_adam.descend(&mut self.value, &loss, self.settings.learning_rate);
        (loss.inner(), advantages)
    }

    /// Clones the logged actions, each weighted by `exp(β u)`.
    fn update_actor(&mut self, batch: &Batch, advantages: Tensor<2>, rate: f64) -> Tensor<1> {
        let weights =
            nn::exp((advantages * self.settings.inverse_temperature as f32).clamp_max(MOST_WEIGHT.ln()));
        let gaps = nn::squared_gap(self.actor.forward(batch.states()).expected_action(), batch.actions());
        let loss = (gaps.sum_dim(1) * weights).mean();
        self.actor_adam.descend(&mut self.actor, &loss, rate);
        loss.inner()
    }
}

impl Trainer for Iql<'_> {
    fn actor(&self) -> Actor {
        self.actor.valid().without_noise()
    }
}

impl Learner for Iql<'_> {
    fn step(&mut self, step: usize) -> Result<Vec<(&'static str, Tensor<1>)>> {
        let settings = self.settings;
        let batch =
            self.logged.sample(settings.batch_size, &mut Seed::new(settings.seed).stream("batch", step));
        let (value_loss, advantages) = self.update_value(&batch);
        let actor_loss = self.update_actor(&batch, advantages, self.schedule.rate(step));

        let next_values = self.value.valid().forward(batch.next_states());
        let targets = batch.rewards() + batch.discounts() * next_values.clone();
        let critic_loss = critic::regress(&mut self.critics, &batch, targets, settings.learning_rate);
        self.critics.iter_mut().for_each(|critic| critic.track(settings.tau as f32));
        Ok(vec![
            ("critic_loss", critic_loss),
            ("value_loss", value_loss),
            ("actor_loss", actor_loss),
            ("value", next_values.mean()),
        ])
    }

    fn save<'a>(&'a self, out: &mut ArraysWriter<'a>) {
        params::save(&self.actor, "actor", out);
        params::save(&self.value, "value", out);
        self.actor_adam.save("adam.actor", out);
        self.value_adam.save("adam.value", out);
        critic::save(&self.critics, out);
    }

    fn load(&mut self, arrays: &Arrays) -> Result<()> {
        params::load(&mut self.actor, "actor", arrays)?;
        params::load(&mut self.value, "value", arrays)?;
        self.actor_adam.load("adam.actor", arrays)?;
        self.value_adam.load("adam.value", arrays)?;
        critic::load(&mut self.critics, arrays)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Half of the steps pay 0 and half 2, so the expectile τ of the rewards is 2τ, and a state is worth 2τ / (1 − γ).
    /// The two actions' advantages differ by 2, so their weighted mean is ½ tanh β.
    #[test]
    fn the_value_and_the_action_of_a_one_state_task_match_their_closed_forms() {
        let (data, device) = (crate::testing::two_actions(), gelato_nn::test_device());
        let settings = Settings {
            steps: 600,
            hidden: vec![16],
            learning_rate: 1e-2,
            tau: 0.2,
            discount: Some(0.5),
            expectile: 0.8,
            inverse_temperature: 0.5,
            ..Settings::default()
        };
        let mut learner = Iql::new(&settings, &data, &device);
        let training =
            nn::fit("policy", &mut learner, settings.steps, &gelato_base::monitor::Silent).unwrap();
        let value = training.last("value").unwrap();
        assert!((value - 3.2).abs() < 0.06, "{value}");
        let action =
            nn::scalar(learner.actor().forward(nn::tensor(&data.states(&[0]), &device)).mean_action());
        assert!((action - 0.5 * 0.5f32.tanh()).abs() < 0.02, "{action}");
    }
}
