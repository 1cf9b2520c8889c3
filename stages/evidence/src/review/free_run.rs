//! Running a model on its own predictions. It is given the actions and the disturbances, and nothing else.

use super::columns::Columns;
use crate::judge::Judge;
use anyhow::Result;
use gelato_base::arrays::Matrix;
use gelato_base::sampling::Seed;
use gelato_control::{ClosedLoop, Dataset, Episode, Moment, Outcome, Plant, Rules};

/// From observations, actions and the number of the step, to the next readings.
pub type OneStep<'a> = Box<dyn Fn(&Matrix, &Matrix, usize) -> Matrix + Send + Sync + 'a>;

/// The readings after each step, with a row for each start.
pub type Run = Vec<Matrix>;

pub struct Models<'a> {
    /// The mean of each of the judge's members.
    pub members: Vec<OneStep<'a>>,
    /// The same, with the noise that each expects.
    pub noisy_members: Vec<OneStep<'a>>,
    /// The mean of the model that the candidates were trained in.
    pub trained_in: Option<OneStep<'a>>,
}

impl<'a> Models<'a> {
    /// `data` is that which models are given.
    pub fn new(data: &'a Dataset, judge: &'a Judge, trained_in: Option<OneStep<'a>>, seed: Seed) -> Self {
        let numbers = || 0..judge.about.members;
        Self {
            members: numbers().map(|i| member(data, judge, i, None)).collect(),
            noisy_members: numbers().map(|i| member(data, judge, i, Some(seed.child("member", i)))).collect(),
            trained_in,
        }
    }
}

fn member<'a>(data: &'a Dataset, judge: &'a Judge, number: usize, noise: Option<Seed>) -> OneStep<'a> {
    Box::new(move |observations, actions, t| {
        let [change, deviation] = judge.outcome(number, data, observations, actions);
        let mut noise = noise.map(|seed| seed.stream("noise", t));
        let mut next = observations.columns(0..data.reading_dim());
        for row in 0..next.rows() {
            for (col, value) in next.row_mut(row).iter_mut().enumerate() {
                let draw = noise.as_mut().map_or(0.0, |stream| stream.normal());
                *value += change.row(row)[col] + deviation.row(row)[col] * draw;
            }
        }
        next
    })
}

/// A model of readings, as a plant that never ends.
struct Predicted<'a>(&'a OneStep<'a>);

impl Plant for Predicted<'_> {
    fn step(&mut self, now: &mut Moment, actions: &Matrix) -> Result<Outcome> {
        Ok(Outcome::of_readings(self.0(&now.observations, actions, now.t)))
    }
}

/// What drives a run.
#[derive(Clone, Copy)]
pub enum Inputs<'a> {
    /// The logged actions and disturbances, which must go on for as long as the run does.
    Logged,
    /// These actions, one for each start, while the disturbances stay as they were.
    Held(&'a Matrix),
}

/// `starts` are steps of the data that models are given.
pub fn free_run(columns: &Columns, model: &OneStep, starts: &[usize], steps: usize, inputs: Inputs) -> Run {
    let data = columns.data.modelled();
    if starts.is_empty() {
        return vec![Matrix::empty(data.reading_dim()); steps];
    }
    let rules = Rules { deadline: None, ..Rules::of(data) };
    let episode = |&start: &usize| {
        let episode = Episode::logged(0, &data.logs, start);
        Episode { row: episode.row.filter(|_| matches!(inputs, Inputs::Logged)), ..episode }
    };
    let controller = |now: &mut Moment| match inputs {
        Inputs::Logged => data.logs.actions.select(starts.iter().map(|start| start + now.t)),
        Inputs::Held(actions) => actions.clone(),
    };
    let mut closed = ClosedLoop::new(&rules, starts.iter().map(episode), Seed::new(0));
    let mut step = || closed.step(&mut Predicted(model), &controller).expect("a model always answers");
    (0..steps).map(|_| step().next.columns(0..data.reading_dim())).collect()
}
