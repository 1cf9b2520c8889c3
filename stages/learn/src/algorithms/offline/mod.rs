//! SAC on logged steps mixed with penalised rollouts (Algorithm 3).

mod settings;

pub use settings::{PolicyInput, Settings};

use super::imitation::explained_share;
use super::logged::LoggedSteps;
use super::{Agent, Sac, Trained, cloning};
use crate::geometry::{Penalised, held_out_penalties};
use crate::imagine::{Batch, Costs, Replay, RolloutSettings, Round, World};
use crate::policy::{Actor, Hopeless, Snapshots, Trainer};
use anyhow::{Result, ensure};
use burn::module::Module;
use burn::tensor::{Device, Tensor};
use gelato_base::arrays::{Arrays, ArraysWriter, Matrix, stats};
use gelato_base::error::hinted;
use gelato_base::monitor::Monitor;
use gelato_base::sampling::{Seed, Stream};
use gelato_control::{Dataset, imitated_rows};
use gelato_nn::{self as nn, Learner};
use serde_json::json;

/// The most held-out steps that `doubt_quantile` is taken over.
const DOUBT_SAMPLE: usize = 5000;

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
        !rollouts.shows_latent || !data.declares_a_plant(),
        "`acts_on = \"latent\"` cannot be used with limits, disturbances, derived observations or a computed reward"
    );
    if settings.inconsistency_weight > 0.0 && settings.real_ratio < 1.0 {
        ensure!(
            penalty.is_some_and(|penalty| penalty.dynamics().ensemble().is_some()),
            hinted(
                "`inconsistency_weight` compares the members of an ensemble, and this model is not one",
                "set `model.method = \"ensemble\"`"
            )
        );
        ensure!(
            !data.declares_a_plant(),
            "`inconsistency_weight` cannot be used with limits, disturbances, derived observations or a computed reward"
        );
        ensure!(
            settings.return_steps == 1,
            "`inconsistency_weight` prices single steps, so it cannot be used with `return_steps`"
        );
    }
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
    learner.doubt_limit = settings.doubt_quantile.zip(penalty).and_then(|(quantile, penalty)| {
        let count = DOUBT_SAMPLE.min(penalty.affordable());
        stats::quantile(held_out_penalties(data, penalty, count, Seed::new(settings.seed), device)?, quantile)
    });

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
        "rollout_steps": training.last("rollout_steps"),
    });
    if !learner.logged.costs.margins().is_empty() {
        metrics["limit_margins"] = json!(learner.logged.costs.margins());
    }
    Ok(Trained { snapshots, training, figures: metrics.into() })
}

/// The logged rows whose actions the actor is drawn towards, and how strongly.
struct Imitation {
    rows: Vec<bool>,
    weight: f32,
}

struct Offline<'a> {
    agent: Agent,
    imagined: Replay,
    logged: LoggedSteps<'a>,
    /// Without one, every batch is logged steps.
    world: Option<&'a World<'a>>,
    /// The penalty past which a rollout ends.
    doubt_limit: Option<f32>,
    imitation: Option<Imitation>,
    settings: &'a Settings,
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
        let mut sac =
            Sac::new(width, data.action_dim(), settings.sac_config(data, rollouts, &costs), seed, device);
        sac.actor = sac.actor.steered_for(data);
        Self {
            agent: Agent::new(sac),
            logged: LoggedSteps::new(data, rollouts.rewards, costs, rollouts.discount, &Device::flex()),
            imagined: Replay::new(width, data.action_dim(), settings.buffer_size),
            device: device.clone(),
            doubt_limit: None,
            world,
            imitation,
            settings,
            seed,
        }
    }

    fn start_from(&mut self, actor: &Actor) {
        nn::params::replace(&mut self.agent.alone().actor, nn::params::list(actor));
    }

    /// Adds rollouts from logged states to the buffer, and says what they met.
    fn imagine(&mut self, world: &World, step: usize) -> [(&'static str, f64); 3] {
        let seed = self.seed.child("rollouts", step);
        let starts = seed.stream("starts", 0).choose(&self.logged.rows, self.settings.rollouts());
        let actor = self.agent.current().actor.valid();
        let round = world.rollout(&actor, &starts, self.settings.horizon, Some(seed));
        let round = self.doubt_limit.into_iter().fold(round, Round::until_doubt);
        self.imagined.push(round.returns(self.settings.return_steps));

        let steps = round.penalties.len() as f64;
        let (sound, broken): (Vec<f32>, Vec<f32>) =
            round.penalties.iter().partition(|penalty| penalty.is_finite());
        [
            ("penalty", if sound.is_empty() { 0.0 } else { stats::mean(sound) }),
            ("breakdowns", broken.len() as f64 / steps),
            ("rollout_steps", steps / starts.len() as f64),
        ]
    }

    /// Steps from the buffer. MOBILE's penalty follows the critics, so it is taken now.
    fn sample_imagined(&self, count: usize, stream: &mut Stream) -> Batch {
        let (batch, weight) =
            (self.imagined.sample(count, stream), self.settings.inconsistency_weight as f32);
        match self.world.and_then(|world| world.dynamics().ensemble()) {
            Some(ensemble) if weight > 0.0 => {
                let steps = batch.clone().on(&self.device);
                let next_states =
                    ensemble.next_states(steps.states(), steps.actions(), self.settings.draws, stream);
                let penalties = self.agent.current().inconsistency(next_states, count, stream) * weight;
                batch.penalised(nn::column(nn::values(penalties), &Device::flex()))
            }
            _ => batch,
        }
    }

    /// A weight for each row of a batch that begins with these logged rows.
    fn imitation_weights(&self, logged: &[usize]) -> Option<Vec<f32>> {
        let Imitation { rows, weight } = self.imitation.as_ref()?;
        let each = weight / logged.iter().filter(|&&row| rows[row]).count().max(1) as f32;
        let weights =
            logged.iter().map(|&row| if rows[row] { each } else { 0.0 }).chain(std::iter::repeat(0.0));
        Some(weights.take(self.settings.batch_size).collect())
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
            logged.extend(self.imagine(world, step).map(|(name, value)| (name, nn::number(value as f32))));
            world.check()?;
        }

        let stream = &mut self.seed.stream("batch", step);
        let rows = self.logged.data.batch(&self.logged.rows, count, stream);
        let parts = [
            (count > 0).then(|| self.logged.batch(&rows, |states| shown(self.world, states))),
            (count < size).then(|| self.sample_imagined(size - count, stream)),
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
