//! Fitting an ensemble: each member to its own bootstrap sample, until held-out errors stop falling.

use super::ensemble::{Ensemble, EnsembleShape, Member};
use anyhow::Result;
use burn::module::Module;
use burn::tensor::{Device, Tensor};
use gelato_base::arrays::{Arrays, ArraysWriter, Matrix, stats};
use gelato_base::sampling::Seed;
use gelato_control::Dataset;
use gelato_nn::{self as nn, Adam, Init, Learner, Logged, Recorded, Schedule, Update, params};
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
    /// The states, the actions, the next states, and each row's reward, whether it has a successor and its `goes_on`.
    fn gather(data: &Dataset, rows: &[usize]) -> [Matrix; 4] {
        let facts = rows.iter().map(|&row| {
            let goes_on = if data.logs.is_terminal(row) { -1.0 } else { 1.0 };
            [data.reward(row), f32::from(data.logs.successor(row).is_some()), goes_on]
        });
        [data.states(rows), data.actions(rows), data.targets(rows), Matrix::from_rows(3, facts)]
    }

    fn new([states, actions, next, facts]: [Tensor<2>; 4]) -> Self {
        let [reward, followed, goes_on] = [0, 1, 2].map(|col| nn::columns(facts.clone(), col, 1));
        Self {
            known: Tensor::cat(vec![followed.repeat_dim(1, states.dims()[1]), reward.ones_like()], 1),
            truth: Tensor::cat(vec![next - states.clone(), reward], 1),
            pairs: Tensor::cat(vec![states, actions], 1),
            goes_on,
        }
    }
}

#[derive(Clone)]
struct Trainees {
    members: Vec<(Member, Adam)>,
    learns_endings: bool,
}

impl Update for Trainees {
    fn map(&mut self, change: &mut dyn FnMut(Tensor<2>) -> Tensor<2>) {
        for (member, adam) in &mut self.members {
            params::map(member, change);
            adam.map(change);
        }
    }

    /// The inputs are each member's examples and its pace.
    fn update(&mut self, inputs: Vec<Tensor<2>>) -> Logged {
        let (count, learns_endings) = (self.members.len(), self.learns_endings);
        let descend = |((member, adam), inputs): (&mut (Member, Adam), &[Tensor<2>])| {
            let examples = Examples::new(std::array::from_fn(|i| inputs[i].clone()));
            let outcome = member.forward(examples.pairs);
            let surprise = (outcome.mean - examples.truth).square() * nn::exp(-outcome.log_variance.clone());
            let mut loss = ((surprise + outcome.log_variance) * examples.known).mean()
                + (member.most.val() - member.least.val()).sum() * (BOUND_COST / count as f32);
            if learns_endings {
                loss = loss + nn::softplus(outcome.ending * examples.goes_on).mean();
            }
            let gradient = params::gradients(member, loss.clone());
            adam.follow_at(member, gradient, inputs[4].clone());
            loss.inner()
        };
        let losses = self.members.par_iter_mut().zip(inputs.par_chunks(5)).map(descend).collect();
        vec![("likelihood", Tensor::cat(losses, 0).mean())]
    }
}

/// A member when it last improved, and its held-out error then.
struct Best {
    member: Member,
    error: f32,
}

impl Best {
    /// Takes this member if it is an improvement, and says whether it is.
    fn challenge(&mut self, member: Member, Examples { pairs, truth, known, .. }: Examples) -> bool {
        let error = nn::scalar(((member.forward(pairs).mean - truth).square() * known).mean());
        let improved = error < (1.0 - GAIN) * self.error;
        if improved {
            *self = Self { member, error };
        }
        improved
    }
}

pub struct EnsembleLearner<'a> {
    trainees: Recorded<Trainees>,
    /// Each member's bootstrap sample of the rows.
    samples: Vec<Vec<u32>>,
    best: Vec<Best>,
    /// Epochs since any member improved.
    stale: usize,
    patience: usize,
    held_out: Examples,
    data: &'a Dataset,
    shape: EnsembleShape,
    schedule: Schedule,
    seed: Seed,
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
        let members: Vec<Member> = (0..shape.members).map(|_| Member::new(&shape, init)).collect();
        let best = members.iter().map(|own| Best { member: own.valid(), error: f32::INFINITY }).collect();
        let members = members.into_iter().map(|own| (own.clone(), Adam::new(&own))).collect();
        let sample =
            |i| seed.stream("bootstrap", i).choose(&rows, rows.len()).into_iter().map(|row| row as u32);
        let judged =
            seed.stream("judged", 0).choose(if held_out.is_empty() { &rows } else { &held_out }, JUDGED);
        Self {
            trainees: Recorded::new(Trainees { members, learns_endings: shape.learns_endings }, device),
            samples: (0..shape.members).map(|i| sample(i).collect()).collect(),
            held_out: Examples::new(Examples::gather(data, &judged).map(|part| nn::tensor(&part, device))),
            stale: 0,
            best,
            patience,
            data,
            shape,
            schedule,
            seed,
        }
    }

    pub fn ensemble(mut self) -> Ensemble {
        self.best.sort_by(|a, b| a.error.total_cmp(&b.error));
        Ensemble { members: self.best.into_iter().map(|own| own.member).collect(), shape: self.shape }
    }
}

impl Learner for EnsembleLearner<'_> {
    fn step(&mut self, step: usize) -> Result<Logged> {
        let Self { data, ref samples, schedule, seed, .. } = *self;
        let inputs = |(i, (_, adam)): (usize, &mut (Member, Adam))| {
            let rows = seed.child("member", i).stream("batch", step).choose(&samples[i], schedule.batch_size);
            Examples::gather(data, &rows).into_iter().chain([adam.pace([schedule.rate(step)])])
        };
        let mut logged =
            self.trainees.update(|own| own.members.iter_mut().enumerate().flat_map(inputs).collect());

        let epoch = (samples[0].len() / schedule.batch_size).max(SHORTEST_EPOCH);
        if (step + 1).is_multiple_of(epoch) || step + 1 == schedule.steps {
            let pairs = self.best.par_iter_mut().zip(&self.trainees.current().members);
            let improved =
                pairs.map(|(best, (member, _))| best.challenge(member.valid(), self.held_out.clone()));
            self.stale = if improved.collect::<Vec<_>>().contains(&true) { 0 } else { self.stale + 1 };
            let error = stats::mean(self.best.iter().map(|own| own.error));
            logged.push(("held_out_error", nn::number(error as f32)));
        }
        Ok(logged)
    }

    fn save<'a>(&'a self, out: &mut ArraysWriter<'a>) {
        out.copy("stale", &[1], &[self.stale as u32]);
        for (i, ((member, adam), best)) in self.trainees.current().members.iter().zip(&self.best).enumerate()
        {
            params::save(member, &format!("member.{i}"), out);
            params::save(&best.member, &format!("best.{i}"), out);
            adam.save(&format!("adam.{i}"), out);
            out.copy(&format!("error.{i}"), &[1], &[best.error]);
        }
    }

    fn load(&mut self, arrays: &Arrays) -> Result<()> {
        self.stale = arrays.buffer::<u32>("stale")?[0] as usize;
        let members = self.trainees.current_mut().members.iter_mut();
        for (i, ((member, adam), best)) in members.zip(&mut self.best).enumerate() {
            params::load(member, &format!("member.{i}"), arrays)?;
            params::load(&mut best.member, &format!("best.{i}"), arrays)?;
            adam.load(&format!("adam.{i}"), arrays)?;
            best.error = arrays.buffer(&format!("error.{i}"))?[0];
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
    use crate::model::Dynamics;
    use gelato_logs::{ActionCoding, Bounds, Logs};

    /// `s′ = s / 2 + a + 0.3 ε` and `r = 2 + s + 0.4 ε`, so the norm of the noise's σ is 0.5.
    #[test]
    fn it_recovers_a_linear_gaussian_system_and_stops_by_itself() {
        let (device, mut stream) = (gelato_nn::test_device(), Seed::new(0).stream("logs", 0));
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
        assert!(
            nn::fit("model", &mut learner, schedule.steps, &gelato_base::monitor::Silent).unwrap().steps
                < 5000
        );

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
