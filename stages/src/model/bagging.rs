//! Fitting an ensemble: each member to its own bootstrap sample, until held-out errors stop falling.

use super::ensemble::{Ensemble, EnsembleShape, Member};
use crate::arrays::{Arrays, ArraysWriter};
use crate::data::Dataset;
use crate::nn::{self, Adam, Init, Learner, Schedule, params};
use crate::sampling::Seed;
use anyhow::Result;
use burn::module::Module;
use burn::tensor::{Device, Tensor};
use rayon::prelude::*;

/// A member has improved when its held-out error falls by this share.
const GAIN: f32 = 0.01;
/// The most held-out rows that members are judged on.
const JUDGED: usize = 2000;
/// The fewest steps in an epoch, so that small data is not given up on at once.
const SHORTEST_EPOCH: usize = 100;
/// What the whole ensemble pays for each unit between the bounds on its log-variance.
const BOUND_COST: f32 = 0.01;

/// Logged steps as a member sees them.
#[derive(Clone)]
struct Examples {
    pairs: Tensor<2>,
    /// The change of state, and the reward.
    truth: Tensor<2>,
    /// 1 for each of those that was logged. A terminal step may have no successor.
    known: Tensor<2>,
    /// −1 for a terminal step, and else 1.
    goes_on: Tensor<2>,
}

impl Examples {
    fn new(data: &Dataset, rows: &[usize], device: &Device) -> Self {
        let per_row = |f: &dyn Fn(usize) -> f32| nn::column(rows.iter().map(|&row| f(row)), device);
        let [states, actions, next] =
            [data.states(rows), data.actions(rows), data.targets(rows)].map(|x| nn::tensor(&x, device));
        let followed = per_row(&|row| f32::from(data.logs.successor(row).is_some()));
        Self {
            truth: Tensor::cat(vec![next - states.clone(), per_row(&|row| data.reward(row))], 1),
            pairs: Tensor::cat(vec![states, actions], 1),
            known: Tensor::cat(vec![followed.repeat_dim(1, data.obs_dim()), per_row(&|_| 1.0)], 1),
            goes_on: per_row(&|row| if data.logs.is_terminal(row) { -1.0 } else { 1.0 }),
        }
    }
}

struct Trainee {
    member: Member,
    adam: Adam,
    sample: Vec<u32>,
    /// The member when it last improved, and its held-out error then.
    best: Member,
    error: f32,
}

impl Trainee {
    fn descend(&mut self, examples: Examples, shape: &EnsembleShape, rate: f64) -> Tensor<1> {
        let outcome = self.member.forward(examples.pairs);
        let surprise = (outcome.mean - examples.truth).square() * nn::exp(-outcome.log_variance.clone());
        let mut loss = ((surprise + outcome.log_variance) * examples.known).mean()
            + (self.member.most.val() - self.member.least.val()).sum() * (BOUND_COST / shape.members as f32);
        if shape.learns_endings {
            loss = loss + nn::softplus(outcome.ending * examples.goes_on).mean();
        }
        self.adam.descend(&mut self.member, &loss, rate);
        loss.inner()
    }

    /// Keeps the member if it has improved, and says whether it has.
    fn judge(&mut self, Examples { pairs, truth, known, .. }: Examples) -> bool {
        let member = self.member.valid();
        let error = nn::scalar(((member.forward(pairs).mean - truth).square() * known).mean());
        let improved = error < (1.0 - GAIN) * self.error;
        if improved {
            (self.best, self.error) = (member, error);
        }
        improved
    }
}

pub struct EnsembleLearner<'a> {
    trainees: Vec<Trainee>,
    /// Epochs since any member improved.
    stale: usize,
    patience: usize,
    held_out: Examples,
    data: &'a Dataset,
    shape: EnsembleShape,
    schedule: Schedule,
    seed: Seed,
    device: Device,
}

impl<'a> EnsembleLearner<'a> {
    /// It has finished after `patience` epochs in which no member improved.
    pub fn new(
        data: &'a Dataset,
        shape: EnsembleShape,
        (schedule, patience): (Schedule, usize),
        seed: Seed,
        device: &Device,
    ) -> Self {
        let [rows, held_out] =
            [false, true].map(|held| data.rows(|row| data.logs.usable(row) && data.is_held_out(row) == held));
        let init = &mut Init::new(seed, &device.clone().autodiff()).at(schedule.precision);
        let trainee = |i| {
            let (member, sample) =
                (Member::new(&shape, init), seed.stream("bootstrap", i).choose(&rows, rows.len()));
            let sample = sample.into_iter().map(|row| row as u32).collect();
            Trainee { adam: Adam::new(&member), best: member.valid(), error: f32::INFINITY, member, sample }
        };
        let judged =
            seed.stream("judged", 0).choose(if held_out.is_empty() { &rows } else { &held_out }, JUDGED);
        Self {
            trainees: (0..shape.members).map(trainee).collect(),
            held_out: Examples::new(data, &judged, device),
            stale: 0,
            device: device.clone(),
            patience,
            data,
            shape,
            schedule,
            seed,
        }
    }

    pub fn ensemble(mut self) -> Ensemble {
        self.trainees.sort_by(|a, b| a.error.total_cmp(&b.error));
        Ensemble { members: self.trainees.into_iter().map(|own| own.best).collect(), shape: self.shape }
    }
}

impl Learner for EnsembleLearner<'_> {
    fn step(&mut self, step: usize) -> Result<Vec<(&'static str, Tensor<1>)>> {
        let Self { data, ref shape, schedule, seed, ref device, .. } = *self;
        let descend = |(i, own): (usize, &mut Trainee)| {
            let rows = seed.child("member", i).stream("batch", step).choose(&own.sample, schedule.batch_size);
            own.descend(Examples::new(data, &rows, device), shape, schedule.rate(step))
        };
        let losses = self.trainees.par_iter_mut().enumerate().map(descend).collect();
        let mut logged = vec![("likelihood", Tensor::cat(losses, 0).mean())];

        let epoch = (self.trainees[0].sample.len() / schedule.batch_size).max(SHORTEST_EPOCH);
        if (step + 1).is_multiple_of(epoch) || step + 1 == schedule.steps {
            let improved = self.trainees.par_iter_mut().map(|own| own.judge(self.held_out.clone()));
            self.stale = if improved.collect::<Vec<_>>().contains(&true) { 0 } else { self.stale + 1 };
            let errors = nn::column(self.trainees.iter().map(|own| own.error), &self.device);
            logged.push(("held_out_error", errors.mean()));
        }
        Ok(logged)
    }

    fn save<'a>(&'a self, out: &mut ArraysWriter<'a>) {
        out.copy("stale", &[1], &[self.stale as u32]);
        for (i, own) in self.trainees.iter().enumerate() {
            params::save(&own.member, &format!("member.{i}"), out);
            params::save(&own.best, &format!("best.{i}"), out);
            own.adam.save(&format!("adam.{i}"), out);
            out.copy(&format!("error.{i}"), &[1], &[own.error]);
        }
    }

    fn load(&mut self, arrays: &Arrays) -> Result<()> {
        self.stale = arrays.buffer::<u32>("stale")?[0] as usize;
        for (i, own) in self.trainees.iter_mut().enumerate() {
            params::load(&mut own.member, &format!("member.{i}"), arrays)?;
            params::load(&mut own.best, &format!("best.{i}"), arrays)?;
            own.adam.load(&format!("adam.{i}"), arrays)?;
            own.error = arrays.buffer(&format!("error.{i}"))?[0];
        }
        Ok(())
    }

    fn finished(&self) -> bool {
        self.stale >= self.patience
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::arrays::{Matrix, stats};
    use crate::data::{ActionCoding, Bounds, Logs};
    use crate::model::Dynamics;

    /// `s′ = s / 2 + a + 0.3 ε` and `r = 2 + s + 0.4 ε`, so the norm of the noise's σ is 0.5.
    #[test]
    fn it_recovers_a_linear_gaussian_system_and_stops_by_itself() {
        let (device, mut stream) = (crate::testing::device(), Seed::new(0).stream("logs", 0));
        let actions: Vec<f32> = (0..6000).map(|_| stream.uniform(1.0)).collect();
        let mut states = vec![0.0];
        actions.iter().for_each(|a| states.push(states[states.len() - 1] / 2.0 + a + 0.3 * stream.normal()));
        let rewards = states[..6000].iter().map(|s| 2.0 + s + 0.4 * stream.normal()).collect();
        let logs = Logs::episode(&Matrix::new(states, 1), Matrix::new(actions, 1), rewards, false);
        let data = Dataset::new(logs, ActionCoding::Box(Bounds::unit(1)), None).unwrap();
        let (scaler, scale) = (&data.about.standardiser, data.about.reward_scale);

        let shape = EnsembleShape {
            action_dim: 1,
            hidden: vec![16],
            members: 3,
            elites: 2,
            learns_endings: false,
            units: vec![scaler.std[0], scale],
        };
        let schedule = Schedule { decays: false, ..Schedule::new(100_000, 128, 1e-2) };
        let mut learner = EnsembleLearner::new(&data, shape, (schedule, 3), Seed::new(0), &device);
        assert!(nn::fit("model", &mut learner, schedule.steps, &nn::Silent).unwrap().steps < 5000);

        let starts = nn::tensor(&scaler.apply(Matrix::new(vec![-0.5, 0.6], 1)), &device);
        let step = learner.ensemble().step(starts, nn::column([0.5, -0.8], &device));
        let close = |found: &[f32], expected: [f32; 2]| {
            assert!(stats::mean(found.iter().zip(expected).map(|(a, b)| (a - b).abs())) < 0.07, "{found:?}");
        };
        close(scaler.undo(nn::matrix(step.state)).values(), [0.25, -0.5]);
        close(&nn::values(step.reward * scale), [1.5, 2.6]);
        close(&nn::values(step.spread.unwrap() * scale), [0.5, 0.5]);
    }
}
