//! Keeping the actor as it was at even intervals of its training.

use super::Actor;
use anyhow::Result;
use burn::tensor::Tensor;
use gelato_base::arrays::{Arrays, ArraysWriter};
use gelato_base::monitor::{Monitor, Training};
use gelato_nn::{self as nn, Learner, params};

const COUNT: usize = 10;
/// The last snapshots that are versions of the policy, and how many of them each mean is over.
const LATER: usize = 8;
const AVERAGED: [usize; 3] = [2, 4, 6];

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

    /// The versions of the actor that may be its best, the final one first: each of the later snapshots, and the mean
    /// weights of the last few. Each has the updates of its first snapshot and of its last.
    pub fn versions(&self) -> Vec<([usize; 2], Actor)> {
        let mean = |of: &[(usize, Actor)]| {
            let sums = params::sum(of.iter().map(|(_, actor)| params::list(actor)).collect());
            let mut actor = of[0].1.clone();
            params::replace(&mut actor, sums.into_iter().map(|sum| sum / of.len() as f32).collect());
            ([of[0].0, of[of.len() - 1].0], actor)
        };
        let later = &self.0[self.0.len().saturating_sub(LATER)..];
        let spans = AVERAGED.into_iter().filter_map(|count| later.rchunks_exact(count).next());
        later.rchunks(1).chain(spans).map(mean).collect()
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

#[cfg(test)]
mod tests {
    use super::*;
    use gelato_base::sampling::Seed;

    #[test]
    fn versions_are_the_later_snapshots_and_the_means_of_the_last_ones() {
        let filled = |updates: usize| {
            let mut actor = Actor::new(3, &[4], 2, &mut nn::Init::new(Seed::new(0), &nn::test_device()));
            params::map(&mut actor, &mut |weights| weights * 0.0 + updates as f32);
            (updates, actor)
        };
        let versions = Snapshots((1..=10).map(filled).collect()).versions();
        assert_eq!(
            (versions.len(), versions[0].0, versions[7].0, versions[10].0),
            (11, [10, 10], [3, 3], [5, 10])
        );
        for ([first, last], actor) in versions {
            let weights = params::list(&actor).into_iter().flat_map(nn::values);
            assert!(weights.into_iter().all(|weight| weight == (first + last) as f32 / 2.0));
        }
        assert_eq!(Snapshots(vec![filled(1)]).versions().len(), 1);
    }
}
