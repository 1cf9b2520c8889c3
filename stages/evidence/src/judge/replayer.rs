//! Judging in an identified plant. A controller plays each logged stretch again, with the noise and the disturbances
//! that the stretch had, so it is compared with the real controller and no clone is needed.

use super::assessment::Robustness;
use super::envelope::Envelope;
use super::evaluator::{believed_steps, departure, poor_reward, violation_rates};
use super::exclusions::Exclusions;
use super::trials::margin;
use super::{Assessment, Comparison, JudgedEpisode, Trial, Trials};
use gelato_base::arrays::stats;
use gelato_base::sampling::Seed;
use gelato_classical::{LANES, Model, Record, ReplayPlant, System, Tape};
use gelato_control::{Controller, Dataset, Episode, Rules, Sampled, Steps, run};

/// How episodes differ from their logged stretches.
#[derive(Clone, Copy)]
pub(super) struct Conditions {
    /// What each actuator's gain is multiplied by.
    pub gain: f32,
    /// What is added to each moved reading, or taken from it, in its standard deviations.
    pub offset: f32,
    /// How many times as long they last.
    pub length: usize,
}

pub(super) const AS_LOGGED: Conditions = Conditions { gain: 1.0, offset: 0.0, length: 1 };

pub struct Replayer<'a> {
    pub(super) system: &'a System,
    pub(super) data: &'a Dataset,
    pub(super) record: Record<'a>,
    pub trials: Trials,
    pub(super) poor_reward: f64,
    seed: Seed,
}

impl<'a> Replayer<'a> {
    pub fn new(system: &'a System, data: &'a Dataset, trials: Trials, seed: Seed) -> Self {
        Self { record: Record::new(data), poor_reward: poor_reward(data), system, data, trials, seed }
    }

    pub(super) fn play(
        &self,
        model: &Model,
        conditions: Conditions,
        controller: &dyn Controller,
    ) -> Vec<Steps> {
        let abreast = |trials: &[Trial]| {
            let (tape, starts) =
                (Tape::default(), Vec::from_iter(trials.iter().map(|trial| trial.rows.start)));
            let mut plant =
                ReplayPlant::new(&tape, self.system, model, &self.record, &starts, conditions.gain)
                    .offset(conditions.offset);
            let episode = |(number, trial): (usize, &Trial)| Episode {
                steps_left: conditions.length * trial.steps,
                ..Episode::logged(number, &self.data.logs, trial.rows.start)
            };
            let episodes = trials.iter().enumerate().map(episode);
            run(&mut plant, controller, &Rules::of(self.data), episodes, self.seed)
                .expect("a model always answers")
        };
        self.trials.each.chunks(LANES).flat_map(abreast).collect()
    }

    pub(super) fn sum_up(&self, member: usize, played: &[Steps]) -> Vec<JudgedEpisode> {
        let episode = |(trial, steps)| JudgedEpisode::new(trial, member, steps, self.data, self.poor_reward);
        self.trials.each.iter().zip(played).map(episode).collect()
    }

    pub(super) fn compare(&self, episodes: &[JudgedEpisode]) -> Comparison {
        self.trials.compare(&Vec::from_iter(episodes.iter().map(|own| own.judged_return)), 1)
    }

    /// The steps of each trial in the fitted model.
    pub fn episodes(&self, controller: &dyn Controller) -> Vec<Steps> {
        self.play(&self.system.fitted, AS_LOGGED, controller).iter().map(believed_steps).collect()
    }

    /// The same in each of the plants that the logs cannot tell apart.
    pub fn episodes_in_members(&self, controller: &dyn Controller) -> Vec<Steps> {
        let played = self.system.members.iter().flat_map(|model| self.play(model, AS_LOGGED, controller));
        played.map(|steps| believed_steps(&steps)).collect()
    }

    /// In the fitted model.
    pub fn judged_return(&self, controller: &dyn Controller) -> f64 {
        self.compare(&self.sum_up(0, &self.play(&self.system.fitted, AS_LOGGED, controller))).mean
    }

    /// Every member plays every trial. With `sampled`, the controller acts with its own noise.
    pub fn assess(&self, controller: &dyn Controller, sampled: bool) -> Assessment {
        let (data, noisy, members) = (self.data, Sampled(controller), &self.system.members);
        let acting: &dyn Controller = if sampled { &noisy } else { controller };
        // The model is linear beyond the logs, so only the levels are bounded, with the widest slack.
        let envelope = Envelope::new(data.modelled(), &vec![f32::INFINITY; self.record.reading + 1]);
        let exclusions = Exclusions::of(&data.logs.actions);
        let (mut tally, mut pairs, mut episodes) = (envelope.tally(), exclusions.tally(), Vec::new());
        for (member, model) in members.iter().enumerate() {
            let played = self.play(model, AS_LOGGED, acting);
            for step in played.iter().flat_map(Steps::iter) {
                envelope.count(&step.next[..self.record.reading], &mut tally);
                exclusions.count(step.action, &mut pairs);
            }
            episodes.extend(self.sum_up(member, &played));
        }
        let count = self.trials.each.len();
        let of_trial = |trial: usize| {
            stats::mean(episodes.iter().skip(trial).step_by(count).map(|own| own.judged_return))
        };
        let mut returns = self.trials.compare_given_the_logs(&Vec::from_iter((0..count).map(of_trial)), 1).0;
        // The plant is one more draw like the members, so their spread counts, and not only that of their mean.
        let by_member: Vec<f64> = episodes.chunks(count).map(|own| self.compare(own).mean).collect();
        returns.margin =
            returns.margin.hypot(margin(&by_member, members.len()) * (members.len() as f64).sqrt());

        let taken: usize = episodes.iter().map(|own| own.steps).sum();
        let excursion = envelope.worst(&tally, taken, 0.0);
        Assessment {
            logged: self.trials.logged.clone(),
            stopped: stats::mean(episodes.iter().map(|own| own.stopped)),
            unpunished_share: excursion.as_ref().map_or(0.0, |own| own.share),
            past_a_sharp_edge: 0.0,
            unseen_pair: exclusions.worst(&pairs, taken as u32),
            disagreement: 1.0,
            departure: departure(controller, data),
            violation_rates: violation_rates(&episodes),
            has_built_in_limits: data.is_limited_by(controller.controls()),
            is_replayed: true,
            robustness: Robustness {
                stresses: self.stresses(acting, returns.mean),
                gain_past_the_range: None,
                unknown_effects: self.system.unknown_effects(&self.record),
            },
            is_a_program: false,
            returns,
            excursion,
            episodes,
        }
    }
}
