//! Fitted Q evaluation (Le et al., 2019): a policy's value, from logged steps alone.

use crate::policy::Actor;
use anyhow::Result;
use burn::module::Module;
use burn::tensor::{Device, Tensor};
use gelato_base::arrays::{Arrays, ArraysWriter, stats};
use gelato_base::sampling::Seed;
use gelato_control::Dataset;
use gelato_nn::{self as nn, Adam, Init, Learner, Mlp, Schedule, params};

/// Each member is fitted to its own bootstrap sample of the episodes.
const MEMBERS: usize = 5;
/// Student's t at 97.5%, with `MEMBERS − 1` degrees of freedom.
const T_95: f64 = 2.776;
const HIDDEN: [usize; 2] = [64, 64];
/// Values settle in about `1 / (τ (1 − γ))` steps, so the targets must follow closely.
const TAU: f32 = 0.2;
const STARTS: usize = 2000;

/// Discounted returns from the same starting states, in the reward's units.
#[derive(Debug)]
pub struct Estimate {
    pub value: f64,
    /// It covers the luck of the logs and of fitting, and not errors that all members share.
    pub interval: [f64; 2],
    /// The logs' own, as far as each episode goes.
    pub logged: f64,
    /// The same, with an episode that was cut short going on at its mean reward, as `value` does.
    pub logged_extended: f64,
}

/// A state that values are taken at, and the scaled returns that were logged from it.
struct Start {
    row: usize,
    logged: f64,
    extended: f64,
}

/// The first states of episodes. With too few of those, states from all along the logs.
fn starts(data: &Dataset, discount: f64) -> Vec<Start> {
    let episodes = data.logs.episodes();
    let (firsts, stride) = (data.parts_are_episodes(), data.logs.steps().div_ceil(STARTS));
    let mut starts = Vec::new();
    for episode in episodes.iter().step_by(episodes.len().div_ceil(STARTS)) {
        let (mut logged, mut weight, ended) = (0.0, 0.0, data.logs.is_terminal(episode.end - 1));
        for row in episode.clone().rev() {
            (logged, weight) = (f64::from(data.reward(row)) + discount * logged, 1.0 + discount * weight);
            if if firsts { row == episode.start } else { row.is_multiple_of(stride) } {
                starts.push(Start {
                    row,
                    logged,
                    extended: if ended { logged } else { logged / weight / (1.0 - discount) },
                });
            }
        }
    }
    starts
}

pub struct Fqe<'a> {
    members: Vec<Mlp>,
    targets: Vec<Mlp>,
    adam: Adam,
    data: &'a Dataset,
    actor: &'a Actor,
    rows: Vec<u32>,
    /// The first row of each episode or block, and how often each member drew it.
    draws: Vec<(usize, [f32; MEMBERS])>,
    starts: Vec<Start>,
    /// A value is `centre + span × output`, within `range`.
    centre: f32,
    span: f32,
    range: [f32; 2],
    discount: f32,
    schedule: Schedule,
    seed: Seed,
    device: Device,
}

impl<'a> Fqe<'a> {
    pub fn new(
        data: &'a Dataset,
        actor: &'a Actor,
        discount: f64,
        schedule: Schedule,
        seed: Seed,
        device: &Device,
    ) -> Self {
        let init = &mut Init::new(seed, &device.clone().autodiff());
        let members: Vec<Mlp> = (0..MEMBERS)
            .map(|_| Mlp::normalised(data.obs_dim() + data.action_dim(), &HIDDEN, 1, init))
            .collect();
        let mut draws: Vec<_> = data.parts().into_iter().map(|part| (part.start, [0.0; MEMBERS])).collect();
        let (mut stream, count) = (seed.stream("bootstrap", 0), draws.len());
        (0..count * MEMBERS).for_each(|i| draws[stream.below(count)].1[i % MEMBERS] += 1.0);

        // An episode that ends earns nothing more, which is like a reward of zero for ever.
        let rewards = || {
            (0..data.logs.steps())
                .map(|row| data.reward(row))
                .chain((data.logs.terminals() > 0).then_some(0.0))
        };
        let range =
            [f32::min, f32::max].map(|pick| rewards().reduce(pick).unwrap_or(0.0) / (1.0 - discount as f32));
        let starts = starts(data, discount);
        let centre = stats::mean(starts.iter().map(|start| start.extended)) as f32;
        Self {
            targets: members.valid(),
            adam: Adam::new(&members),
            rows: data.rows(|row| data.logs.usable(row)),
            span: 0.1 / (1.0 - discount as f32),
            discount: discount as f32,
            device: device.clone(),
            members,
            data,
            actor,
            draws,
            starts,
            centre,
            range,
            schedule,
            seed,
        }
    }

    /// Each target network's `Q(s, π(s))`.
    fn values(&self, states: Tensor<2>) -> impl Iterator<Item = Tensor<2>> {
        let pairs = Tensor::cat(vec![states.clone(), self.actor.forward(states).mean_action()], 1);
        self.targets.iter().map(move |target| {
            (target.forward(pairs.clone()) * self.span + self.centre).clamp(self.range[0], self.range[1])
        })
    }

    pub fn estimate(&self) -> Estimate {
        let scale = f64::from(self.data.about.reward_scale);
        let rows: Vec<usize> = self.starts.iter().map(|start| start.row).collect();
        let values = nn::matrix(Tensor::cat(
            self.values(nn::tensor(&self.data.states(&rows), &self.device)).collect(),
            1,
        ));
        let by_member = gelato_logs::column_means(&values);
        let by_start: Vec<f64> = values.iter().map(|row| stats::mean(row.iter().copied())).collect();
        let variance = stats::deviation(&by_member).powi(2) * MEMBERS as f64 / (MEMBERS - 1) as f64
            + stats::deviation(&by_start).powi(2) / rows.len() as f64;
        let (value, margin) = (scale * stats::mean(by_member), scale * T_95 * variance.sqrt());
        Estimate {
            value,
            interval: [value - margin, value + margin],
            logged: scale * stats::mean(self.starts.iter().map(|start| start.logged)),
            logged_extended: scale * stats::mean(self.starts.iter().map(|start| start.extended)),
        }
    }
}

impl Learner for Fqe<'_> {
    /// Regresses each member's `Q(s, a)` on `r + γ Q̄(s′, π(s′))`.
    fn step(&mut self, step: usize) -> Result<Vec<(&'static str, Tensor<1>)>> {
        let (data, device) = (self.data, &self.device);
        let rows = self.seed.stream("batch", step).choose(&self.rows, self.schedule.batch_size);
        let per_row = |f: &dyn Fn(usize) -> f32| nn::column(rows.iter().map(|&row| f(row)), device);
        let pairs = Tensor::cat(
            vec![nn::tensor(&data.states(&rows), device), nn::tensor(&data.actions(&rows), device)],
            1,
        );
        let (rewards, discounts) = (
            per_row(&|row| data.reward(row)),
            per_row(&|row| if data.logs.is_terminal(row) { 0.0 } else { self.discount }),
        );
        let draws: Vec<_> = rows
            .iter()
            .map(|&row| self.draws[self.draws.partition_point(|(start, _)| *start <= row) - 1].1)
            .collect();

        let next_values = Tensor::cat(self.values(nn::tensor(&data.next_states(&rows), device)).collect(), 1);
        let targets = (rewards + discounts * next_values - self.centre) / self.span;
        let outputs =
            Tensor::cat(self.members.iter().map(|member| member.forward(pairs.clone())).collect(), 1);
        let loss = ((outputs - targets).square()
            * nn::tensor(&gelato_base::arrays::Matrix::from_rows(MEMBERS, draws), device))
        .mean();
        self.adam.descend(&mut self.members, &loss, self.schedule.rate(step));
        params::track(&mut self.targets, &self.members, TAU);
        Ok(vec![("fqe_loss", loss)])
    }

    fn save<'a>(&'a self, out: &mut ArraysWriter<'a>) {
        params::save(&self.members, "members", out);
        params::save(&self.targets, "targets", out);
        self.adam.save("adam", out);
    }

    fn load(&mut self, arrays: &Arrays) -> Result<()> {
        params::load(&mut self.members, "members", arrays)?;
        params::load(&mut self.targets, "targets", arrays)?;
        self.adam.load("adam", arrays)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use gelato_base::arrays::Matrix;
    use gelato_logs::{ActionCoding, Bounds, Logs};

    /// The next state is the action, the reward is `10 + 5 s`, and episodes start at 0. Always
    /// taking `a` is worth `10 + γ (10 + 5a) / (1 − γ)`; the logs' random actions are worth `a = 0`'s.
    #[test]
    fn the_estimate_matches_a_closed_form_off_the_logged_policy() {
        let (device, mut stream) = (gelato_nn::test_device(), Seed::new(0).stream("logs", 0));
        let episode = |_| {
            let states: Vec<f32> = (0..=10).map(|t| if t == 0 { 0.0 } else { stream.uniform(1.0) }).collect();
            let rewards = states[..10].iter().map(|s| 10.0 + 5.0 * s).collect();
            Logs::episode(
                &Matrix::new(states.clone(), 1),
                Matrix::new(states[1..].to_vec(), 1),
                rewards,
                false,
            )
        };
        let data = Dataset::new(
            Logs::join((0..400).map(episode).collect()),
            ActionCoding::Box(Bounds::unit(1)),
            None,
        )
        .unwrap();
        let init = &mut Init::new(Seed::new(0), &device);
        let mut actor = Actor::new(1, &[], 1, init);
        (actor.mean.weight, actor.mean.bias) = (init.constant(1, 0.0), init.constant(1, 0.6f32.atanh()));

        let schedule = Schedule::new(1500, 128, 1e-3);
        let mut fqe = Fqe::new(&data, &actor, 0.9, schedule, Seed::new(0), &device);
        nn::fit("fqe", &mut fqe, schedule.steps, &gelato_base::monitor::Silent).unwrap();
        let estimate = fqe.estimate();
        assert!((estimate.value - 127.0).abs() < 1.5, "{estimate:?}");
        assert!(estimate.interval[0] < estimate.value && estimate.interval[1] - estimate.interval[0] < 10.0);
        assert!(
            (estimate.logged_extended - 100.0).abs() < 1.5
                && (estimate.logged - 100.0 * (1.0 - 0.9f64.powi(10))).abs() < 1.0
        );
    }
}
