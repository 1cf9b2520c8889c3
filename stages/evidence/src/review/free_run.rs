//! Running a model on its own predictions. It is given the actions and the disturbances, and nothing else.

use super::columns::Columns;
use crate::judge::Judge;
use anyhow::Result;
use gelato_base::arrays::Matrix;
use gelato_base::sampling::Seed;
use gelato_classical::{LANES, Model, Record, ReplayPlant, Residuals, System, Tape};
use gelato_control::{ClosedLoop, Dataset, Episode, Moment, Outcome, Plant, Rules};

/// From observations, actions and the number of the step, to the next readings.
pub type OneStep<'a> = Box<dyn Fn(&Matrix, &Matrix, usize) -> Matrix + Send + Sync + 'a>;

/// The readings after each step, with a row for each start.
pub type Run = Vec<Matrix>;

/// A model that can run freely.
pub enum Runner<'a> {
    OneStep(OneStep<'a>),
    /// One of an identified plant's models. With a seed, each step has the noise of some logged one.
    Identified(&'a Identified<'a>, &'a Model, Option<Seed>),
}

pub struct Identified<'a> {
    system: &'a System,
    record: Record<'a>,
    residuals: Residuals,
}

impl<'a> Identified<'a> {
    /// `data` is that which models are given.
    pub fn new(system: &'a System, data: &'a Dataset) -> Self {
        let record = Record::new(data);
        Self { residuals: Residuals::new(system, &record), system, record }
    }

    pub fn members(&self, noise: Option<Seed>) -> Vec<Runner<'_>> {
        let members = self.system.members.iter().enumerate();
        members
            .map(|(i, model)| Runner::Identified(self, model, noise.map(|seed| seed.child("member", i))))
            .collect()
    }
}

pub struct Models<'a> {
    /// The mean of each of the judge's members.
    pub members: Vec<Runner<'a>>,
    /// The same, with the noise that each expects.
    pub noisy_members: Vec<Runner<'a>>,
    /// The mean of the model that the candidates were trained in.
    pub trained_in: Option<Runner<'a>>,
}

pub fn members<'a>(data: &'a Dataset, judge: &'a Judge, noise: Option<Seed>) -> Vec<Runner<'a>> {
    let of_number = |i| Runner::OneStep(member(data, judge, i, noise.map(|seed| seed.child("member", i))));
    (0..judge.about.members).map(of_number).collect()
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
pub fn free_run(columns: &Columns, model: &Runner, starts: &[usize], steps: usize, inputs: Inputs) -> Run {
    let data = columns.data.modelled();
    let (rules, mut run) =
        (Rules { deadline: None, ..Rules::of(data) }, vec![Matrix::empty(data.reading_dim()); steps]);
    let mut follow = |plant: &mut dyn Plant, first: usize, starts: &[usize]| {
        let episode = |(number, &start): (usize, &usize)| {
            let episode = Episode::logged(number, &data.logs, start);
            Episode { row: episode.row.filter(|_| matches!(inputs, Inputs::Logged)), ..episode }
        };
        let controller = |now: &mut Moment| match inputs {
            Inputs::Logged => data.logs.actions.select(starts.iter().map(|start| start + now.t)),
            Inputs::Held(actions) => actions.select(first..first + starts.len()),
        };
        let mut closed = ClosedLoop::new(&rules, starts.iter().enumerate().map(episode), Seed::new(0));
        for readings in &mut run {
            let next = closed.step(plant, &controller).expect("a model always answers").next;
            readings.push(next.columns(0..data.reading_dim()).values());
        }
    };
    match model {
        Runner::OneStep(_) if starts.is_empty() => {}
        Runner::OneStep(model) => follow(&mut Predicted(model), 0, starts),
        Runner::Identified(Identified { system, record, residuals }, model, noise) => {
            for (at, starts) in starts.chunks(LANES).enumerate() {
                let (tape, mut noise) = (Tape::default(), noise.map(|seed| seed.stream("noise", at)));
                let shock = move |equation, row| {
                    let drawn = noise
                        .as_mut()
                        .map_or(0.0, |stream| residuals.at(stream.below(data.logs.steps()), equation));
                    drawn - residuals.at(row, equation)
                };
                follow(
                    &mut ReplayPlant::new(&tape, system, model, record, starts, 1.0).shocked(shock),
                    at * LANES,
                    starts,
                );
            }
        }
    }
    run
}
