//! Running a model on its own predictions. It is given the actions and the disturbances, and nothing else.

use super::plant::Plant;
use crate::arrays::Matrix;
use crate::data::Dataset;
use crate::evaluate::judge::Judge;
use crate::model::Dynamics;
use crate::nn;
use crate::sampling::Seed;
use burn::tensor::Device;

/// From observations, actions and the number of the step, to the next readings.
pub type OneStep<'a> = Box<dyn Fn(&Matrix, &Matrix, usize) -> Matrix + Sync + 'a>;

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
    pub fn new(
        data: &'a Dataset,
        judge: &'a Judge,
        model: Option<&'a dyn Dynamics>,
        device: &'a Device,
        seed: Seed,
    ) -> Self {
        let numbers = || 0..judge.about.members;
        Self {
            members: numbers().map(|i| member(data, judge, i, None)).collect(),
            noisy_members: numbers().map(|i| member(data, judge, i, Some(seed.child("member", i)))).collect(),
            trained_in: model.map(|model| dynamics(data, model, device)),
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

fn dynamics<'a>(data: &'a Dataset, model: &'a dyn Dynamics, device: &'a Device) -> OneStep<'a> {
    Box::new(move |observations, actions, _| {
        let scale = &data.about.standardiser;
        let states = nn::tensor(&scale.apply(observations.clone()), device);
        let actions = data.about.actions.unclipped(actions.clone()).map(|_, x| x.clamp(-1.0, 1.0));
        let next = model.step(model.start(states), nn::tensor(&actions, device)).state;
        scale.undo(nn::matrix(next)).columns(0..data.reading_dim())
    })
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
pub fn free_run(plant: &Plant, model: &OneStep, starts: &[usize], steps: usize, inputs: Inputs) -> Run {
    let (data, mut run) = (plant.data.modelled(), Run::new());
    let mut observations = data.logs.observations.select(starts.iter().copied());
    for t in 0..steps {
        let actions = match inputs {
            Inputs::Logged => data.logs.actions.select(starts.iter().map(|start| start + t)),
            Inputs::Held(actions) => actions.clone(),
        };
        let mut readings = model(&observations, &actions, t);
        for (i, &start) in starts.iter().enumerate() {
            let given = match inputs {
                Inputs::Logged => data.logs.step(start + t).next,
                Inputs::Held(_) => data.logs.observations.row(start),
            };
            plant.replayed.iter().for_each(|&col| readings.row_mut(i)[col] = given[col]);
        }
        let next = |i| data.next_observation(observations.row(i), actions.row(i), readings.row(i).to_vec());
        observations = Matrix::from_rows(data.obs_dim(), (0..starts.len()).map(next));
        run.push(readings);
    }
    run
}
