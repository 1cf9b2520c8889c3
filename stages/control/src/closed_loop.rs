//! A controller acting on a plant, in many episodes abreast. Training, the judge, the review, simulators and Python all
//! take their steps here.
//!
//! A plant gives the next readings and nothing more. The loop alone replays disturbances, stacks history, derives
//! columns, computes a formula's reward, keeps a deadline and decides whose luck an ending is.

use crate::goal::{Controls, Formula, Step};
use crate::{Dataset, Deadline, Layout};
use anyhow::Result;
use gelato_base::arrays::Matrix;
use gelato_base::sampling::{Seed, Stream};
use gelato_logs::Logs;

pub trait Plant {
    /// Takes one row of `actions` in each episode.
    fn step(&mut self, now: &mut Moment, actions: &Matrix) -> Result<Outcome>;
}

pub trait Controller: Sync {
    /// How many numbers it remembers for each episode. They start at 0.
    fn memory(&self) -> usize {
        0
    }

    /// One row of actions for each episode.
    fn act(&self, now: &mut Moment) -> Matrix;

    /// The same with its own noise, if it has any.
    fn sample(&self, now: &mut Moment) -> Matrix {
        self.act(now)
    }

    /// The past steps that it sees, if they are not those of its dataset. See [`Dataset::seen_by`].
    fn own_history(&self) -> Option<usize> {
        None
    }

    /// The limits that are built into it.
    fn controls(&self) -> Option<&Controls> {
        None
    }
}

impl<F: Fn(&mut Moment) -> Matrix + Sync> Controller for F {
    fn act(&self, now: &mut Moment) -> Matrix {
        self(now)
    }
}

/// A controller with its own noise.
pub struct Sampled<'a>(pub &'a dyn Controller);

impl Controller for Sampled<'_> {
    fn memory(&self) -> usize {
        self.0.memory()
    }

    fn act(&self, now: &mut Moment) -> Matrix {
        self.0.sample(now)
    }

    fn controls(&self) -> Option<&Controls> {
        self.0.controls()
    }
}

/// What a step does to its episode.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    GoesOn,
    /// Nothing more is earned.
    Terminal,
    /// The episode has had its steps, though the task would go on.
    Cut,
    /// The step cannot be believed.
    Broken,
}

/// A plant's answer, with an item for each episode.
pub struct Outcome {
    pub readings: Matrix,
    pub rewards: Vec<f32>,
    pub ends: Vec<End>,
}

impl Outcome {
    /// That of a plant which neither pays nor ends.
    pub fn of_readings(readings: Matrix) -> Self {
        Self { rewards: vec![0.0; readings.rows()], ends: vec![End::GoesOn; readings.rows()], readings }
    }
}

/// An episode that is going.
pub struct Episode {
    /// What its caller knows it by.
    pub number: usize,
    pub observation: Vec<f32>,
    /// Where the actuators stand.
    pub last_action: Vec<f32>,
    /// The controller's.
    pub memory: Vec<f32>,
    /// The logged step whose disturbances it meets next. With none, they keep their values.
    pub row: Option<usize>,
    pub steps_left: usize,
    /// Episodes with the same name and number have the same luck, so controllers can be compared on them.
    pub luck: (&'static str, usize),
    /// A stream of its own for the controller's noise, in place of the step's.
    pub noise: Option<Stream>,
}

impl Episode {
    /// One that goes on until its plant ends it.
    pub fn new(number: usize, observation: Vec<f32>, last_action: Vec<f32>) -> Self {
        let (memory, luck) = (Vec::new(), ("trial", number));
        Self {
            number,
            observation,
            last_action,
            memory,
            row: None,
            steps_left: usize::MAX,
            luck,
            noise: None,
        }
    }

    /// One that starts at a logged step, and meets the disturbances that followed it.
    pub fn logged(number: usize, logs: &Logs, row: usize) -> Self {
        let before = row.checked_sub(1).filter(|&earlier| logs.continues(earlier)).unwrap_or(row);
        let [observation, action] =
            [logs.observations.row(row), logs.actions.row(before)].map(<[f32]>::to_vec);
        Self { row: Some(row), ..Self::new(number, observation, action) }
    }
}

/// The episodes that are about to take a step.
pub struct Moment<'a> {
    /// The steps that the loop has taken.
    pub t: usize,
    pub episodes: &'a mut [Episode],
    /// Theirs, one a row.
    pub observations: Matrix,
    pub stream: Stream,
    endings: Seed,
}

impl<'a> Moment<'a> {
    fn new(t: usize, episodes: &'a mut [Episode], controller: &dyn Controller, seed: Seed) -> Self {
        episodes.iter_mut().for_each(|episode| episode.memory.resize(controller.memory(), 0.0));
        let observations = episodes.iter().map(|episode| &episode.observation);
        let observations = Matrix::from_rows(episodes[0].observation.len(), observations);
        Self { t, episodes, observations, stream: seed.stream("step", t), endings: seed.child("endings", t) }
    }

    /// A row of random numbers for each episode.
    pub fn draw(&mut self, cols: usize, number: impl Fn(&mut Stream) -> f32) -> Matrix {
        let mut numbers = Vec::with_capacity(self.episodes.len() * cols);
        for episode in self.episodes.iter_mut() {
            let stream = episode.noise.as_mut().unwrap_or(&mut self.stream);
            numbers.extend((0..cols).map(|_| number(stream)));
        }
        Matrix::new(numbers, cols)
    }

    /// Whether the episode in row `i` ends, if it has this chance to.
    pub fn ends(&self, i: usize, chance: f32) -> bool {
        let (name, number) = self.episodes[i].luck;
        chance > 0.0 && self.endings.stream(name, number).happens(chance)
    }
}

/// What is known of a step without a plant.
pub struct Rules<'a> {
    pub layout: Layout,
    /// The columns of a reading that follow these logs, whatever a plant says.
    pub replayed: Option<(&'a [usize], &'a Logs)>,
    pub reward: Option<&'a Formula>,
    pub deadline: Option<Deadline>,
}

impl<'a> Rules<'a> {
    /// Those of a plant that gives every reading, reward and ending itself.
    pub fn new(layout: Layout) -> Self {
        Self { layout, replayed: None, reward: None, deadline: None }
    }

    pub fn of(data: &'a Dataset) -> Self {
        Self {
            layout: data.layout(),
            replayed: Some((data.replayed(), &data.logs)).filter(|(columns, _)| !columns.is_empty()),
            reward: data.goal.reward.as_ref(),
            deadline: data.about.deadline,
        }
    }

    /// Whether they add nothing to what a plant gives.
    pub fn are_empty(&self) -> bool {
        self.layout.width() == self.layout.reading
            && self.replayed.is_none()
            && self.reward.is_none()
            && self.deadline.is_none()
    }

    /// The next observation of an episode, given the plant's reading.
    fn complete(&self, episode: &mut Episode, action: &[f32], reading: &mut [f32]) -> Vec<f32> {
        let now = &episode.observation;
        if let Some((columns, logs)) = self.replayed {
            let given = episode.row.map_or(&now[..], |row| logs.step(row).next);
            columns.iter().for_each(|&col| reading[col] = given[col]);
            // Past the end of a logged episode, disturbances keep their last values.
            episode.row = episode.row.map(|row| row + usize::from(logs.continues(row)));
        }
        if let Some(Deadline { column, tick, .. }) = self.deadline {
            reading[column] = now[column] + tick;
        }
        self.layout.next(now, action, reading)
    }
}

/// Some steps, one a row.
#[derive(Clone, Debug, PartialEq)]
pub struct Steps {
    /// The number of each one's episode.
    pub episodes: Vec<usize>,
    pub now: Matrix,
    pub actions: Matrix,
    pub next: Matrix,
    pub rewards: Vec<f64>,
    pub ends: Vec<End>,
}

impl Steps {
    pub fn none(obs_dim: usize, action_dim: usize) -> Self {
        let [now, actions, next] = [obs_dim, action_dim, obs_dim].map(Matrix::empty);
        Self { episodes: Vec::new(), now, actions, next, rewards: Vec::new(), ends: Vec::new() }
    }

    pub fn count(&self) -> usize {
        self.episodes.len()
    }

    pub fn get(&self, i: usize) -> Step<'_> {
        Step { now: self.now.row(i), action: self.actions.row(i), next: self.next.row(i) }
    }

    pub fn iter(&self) -> impl Iterator<Item = Step<'_>> {
        (0..self.count()).map(|i| self.get(i))
    }

    /// Appends row `i` of other steps.
    pub fn push(&mut self, other: &Self, i: usize) {
        self.episodes.push(other.episodes[i]);
        self.now.push(other.now.row(i));
        self.actions.push(other.actions.row(i));
        self.next.push(other.next.row(i));
        self.rewards.push(other.rewards[i]);
        self.ends.push(other.ends[i]);
    }
}

/// A loop that is stepped by its caller, who may add episodes between steps.
pub struct ClosedLoop<'a> {
    rules: &'a Rules<'a>,
    pub going: Vec<Episode>,
    t: usize,
    seed: Seed,
}

impl<'a> ClosedLoop<'a> {
    pub fn new(rules: &'a Rules<'a>, episodes: impl IntoIterator<Item = Episode>, seed: Seed) -> Self {
        Self { rules, going: episodes.into_iter().collect(), t: 0, seed }
    }

    /// One step of every episode that is going, of which there must be one. Those that it ends leave the loop.
    pub fn step(&mut self, plant: &mut dyn Plant, controller: &dyn Controller) -> Result<Steps> {
        let rules = self.rules;
        let mut moment = Moment::new(self.t, &mut self.going, controller, self.seed);
        let actions = controller.act(&mut moment);
        let Outcome { mut readings, rewards, mut ends } = plant.step(&mut moment, &actions)?;
        let (now, mut next) = (moment.observations, Matrix::empty(rules.layout.width()));
        let mut rewards: Vec<f64> = rewards.into_iter().map(f64::from).collect();
        for (i, episode) in self.going.iter_mut().enumerate() {
            let action = actions.row(i);
            episode.observation = rules.complete(episode, action, readings.row_mut(i));
            episode.last_action.copy_from_slice(action);
            episode.steps_left -= 1;
            next.push(&episode.observation);
            let step = Step { now: now.row(i), action, next: next.row(i) };
            rewards[i] = rules.reward.map_or(rewards[i], |formula| formula.on(step));
            // A formula may have no value on a step that the plant took for sound.
            let derived = &step.next[rules.layout.stacked()..];
            if !derived.iter().all(|x| x.is_finite()) || (rules.reward.is_some() && !rewards[i].is_finite()) {
                ends[i] = End::Broken;
            } else if ends[i] == End::GoesOn && rules.deadline.is_some_and(|own| own.is_due(step.now)) {
                ends[i] = End::Terminal;
            } else if ends[i] == End::GoesOn && episode.steps_left == 0 {
                ends[i] = End::Cut;
            }
        }
        let (episodes, mut each) = (self.going.iter().map(|episode| episode.number).collect(), ends.iter());
        self.going.retain(|_| each.next() == Some(&End::GoesOn));
        self.t += 1;
        Ok(Steps { episodes, now, actions, next, rewards, ends })
    }
}

/// Plays episodes, which are numbered from 0, to their ends, and gives each one's steps.
pub fn run(
    plant: &mut dyn Plant,
    controller: &dyn Controller,
    rules: &Rules,
    episodes: impl IntoIterator<Item = Episode>,
    seed: Seed,
) -> Result<Vec<Steps>> {
    let mut closed = ClosedLoop::new(rules, episodes, seed);
    let mut traces = vec![Steps::none(rules.layout.width(), rules.layout.bounds.cols()); closed.going.len()];
    while !closed.going.is_empty() {
        let steps = closed.step(plant, controller)?;
        steps.episodes.iter().enumerate().for_each(|(i, &number)| traces[number].push(&steps, i));
    }
    Ok(traces)
}

/// What a controller would do if it took over at each of some logged steps.
pub fn ask(controller: &dyn Controller, logs: &Logs, rows: &[usize]) -> Matrix {
    let mut episodes: Vec<Episode> = rows.iter().map(|&row| Episode::logged(0, logs, row)).collect();
    controller.act(&mut Moment::new(0, &mut episodes, controller, Seed::new(0)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use gelato_logs::{ActionCoding, Bounds};

    /// It says that every column is 7.
    struct Sevens;

    impl Plant for Sevens {
        fn step(&mut self, now: &mut Moment, _: &Matrix) -> Result<Outcome> {
            Ok(Outcome::of_readings(now.observations.clone().map(|_, _| 7.0)))
        }
    }

    /// Five steps from the second row of logs whose second column rises by 10 and whose third counts.
    fn played(change: impl FnOnce(&mut Dataset)) -> Steps {
        let observations = Matrix::from_rows(3, (0..4).map(|t| [t * t, 10 * (t + 1), t].map(|x| x as f32)));
        let logs = Logs::episode(&observations, Matrix::new(vec![0.0; 3], 1), vec![0.0; 3], false);
        let mut data = Dataset::new(logs, ActionCoding::Box(Bounds::unit(1)), None).unwrap();
        change(&mut data);
        let episode = Episode { steps_left: 5, ..Episode::logged(0, &data.logs, 1) };
        let idle = |_: &mut Moment| Matrix::new(vec![0.0], 1);
        run(&mut Sevens, &idle, &Rules::of(&data), [episode], Seed::new(0)).unwrap().remove(0)
    }

    #[test]
    fn a_disturbance_follows_the_logs_whatever_the_plant_says_and_holds_past_their_end() {
        let steps = played(|data| data.about.exogenous = vec![1]);
        assert_eq!(
            steps.next.columns([0, 1]).transposed().values(),
            [[7.0; 5], [30.0, 40.0, 40.0, 40.0, 40.0]].concat()
        );
        assert_eq!(steps.ends[3..], [End::GoesOn, End::Cut]);
    }

    #[test]
    fn a_deadline_counts_by_itself_and_ends_the_task() {
        let steps = played(|data| data.about.deadline = Some(Deadline { column: 2, tick: 1.0, last: 2.0 }));
        assert_eq!(
            (steps.next.columns([2]).values(), &steps.ends[..]),
            (&[2.0, 3.0][..], &[End::GoesOn, End::Terminal][..])
        );
    }
}
