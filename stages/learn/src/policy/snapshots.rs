//! Keeping the actor as it was at even intervals of its training.

use super::Actor;
use anyhow::Result;
use burn::tensor::Tensor;
use gelato_base::arrays::{Arrays, ArraysWriter};
use gelato_base::monitor::{Monitor, Training};
use gelato_nn::{self as nn, Learner, params};

const COUNT: usize = 10;

/// A learner whose result is an actor.
pub trait Trainer: Learner {
    fn actor(&self) -> Actor;
}

/// Each with the updates that it had had. The last is the final actor.
#[derive(Default)]
pub struct Snapshots(pub Vec<(usize, Actor)>);

impl Snapshots {
    pub fn save(&self, out: &mut ArraysWriter) {
        let updates: Vec<u32> = self.0.iter().map(|(updates, _)| *updates as u32).collect();
        out.copy("snapshots", &[updates.len()], &updates);
        self.0.iter().for_each(|(updates, actor)| params::save(actor, &format!("snapshot.{updates}"), out));
    }

    /// They have the shape of `like`.
    pub fn read(arrays: &Arrays, like: &Actor) -> Result<Self> {
        let read = |&updates: &u32| {
            let mut actor = like.clone();
            params::load(&mut actor, &format!("snapshot.{updates}"), arrays)
                .map(|()| (updates as usize, actor))
        };
        arrays.buffer("snapshots")?.iter().map(read).collect::<Result<_>>().map(Self)
    }

    /// Trains for `steps` steps, and keeps ten snapshots, or one for each step if they are fewer.
    pub fn fit(trainer: &mut dyn Trainer, steps: usize, monitor: &dyn Monitor) -> Result<(Self, Training)> {
        Self::fit_unless(trainer, steps, &|_| false, monitor)
    }

    /// The same, but it gives up halfway if the actor is `hopeless` by then.
    pub fn fit_unless(
        trainer: &mut dyn Trainer,
        steps: usize,
        hopeless: Hopeless,
        monitor: &dyn Monitor,
    ) -> Result<(Self, Training)> {
        let mut writer = SnapshotWriter { trainer, steps, kept: Self::default(), hopeless, given_up: false };
        let training = nn::fit("policy", &mut writer, steps, monitor)?;
        Ok((writer.kept, training))
    }
}

/// Says whether an actor is not worth training further.
pub type Hopeless<'a> = &'a (dyn Fn(&Actor) -> bool + Sync);

struct SnapshotWriter<'a> {
    trainer: &'a mut dyn Trainer,
    steps: usize,
    kept: Snapshots,
    hopeless: Hopeless<'a>,
    given_up: bool,
}

impl SnapshotWriter<'_> {
    fn review(&mut self) {
        self.given_up = self.kept.0.len() == COUNT / 2 && (self.hopeless)(&self.kept.0[COUNT / 2 - 1].1);
    }
}

impl Learner for SnapshotWriter<'_> {
    fn step(&mut self, step: usize) -> Result<Vec<(&'static str, Tensor<1>)>> {
        let logged = self.trainer.step(step)?;
        if (step + 1) * COUNT / self.steps > step * COUNT / self.steps {
            self.kept.0.push((step + 1, self.trainer.actor()));
            self.review();
        }
        Ok(logged)
    }

    fn finished(&self) -> bool {
        self.given_up
    }

    fn log_every(&self) -> usize {
        self.trainer.log_every()
    }

    fn save<'a>(&'a self, out: &mut ArraysWriter<'a>) {
        self.trainer.save(out);
        self.kept.save(out);
    }

    fn load(&mut self, arrays: &Arrays) -> Result<()> {
        self.trainer.load(arrays)?;
        self.kept = Snapshots::read(arrays, &self.trainer.actor())?;
        self.review();
        Ok(())
    }
}
