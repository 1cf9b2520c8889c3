//! A trained model as users call it: on arrays in the data's units, one step at a time.

use super::plant::{Checks, ModelPlant, Taken};
use crate::geometry::{Curves, Penalised, Solver, TablePenalty};
use crate::model::Ensemble;
use anyhow::{Context, Result, ensure};
use burn::tensor::Device;
use gelato_base::arrays::Matrix;
use gelato_base::error::hinted;
use gelato_base::sampling::Seed;
use gelato_control::Dataset;
use gelato_control::{ClosedLoop, End, Episode, Moment, Rules};
use gelato_nn as nn;

/// Rows that are computed together, which bounds the memory that a call takes.
const CHUNK: usize = 4096;
/// The same for metrics and geodesics, which take a pass for each direction or each point.
const CURVES: usize = 16;

pub enum Pricing {
    Table(Box<TablePenalty>),
    Ensemble(Ensemble),
}

pub struct Simulation {
    pub data: Dataset,
    pricing: Pricing,
    checks: Checks,
    device: Device,
}

/// What the model expects of each of some steps, in the data's units.
#[non_exhaustive]
pub struct Prediction {
    /// With their history and their derived columns.
    pub next_observations: Matrix,
    pub rewards: Vec<f32>,
    /// Whether each is more likely than not to end its episode.
    pub terminals: Vec<bool>,
    /// The probability that it does.
    pub end_probabilities: Vec<f32>,
    /// Before `lambda`, in mean absolute rewards. It is infinite where the model has broken down.
    pub penalties: Vec<f32>,
    /// For each step, the limits that it breaks, by their places.
    pub broken_limits: Vec<Vec<usize>>,
}

/// The shortest curve between each pair of codes.
#[non_exhaustive]
pub struct Paths {
    pub lengths: Vec<f32>,
    /// One row for each curve, which holds its points one after another.
    pub points: Matrix,
    pub converged: Vec<bool>,
}

fn chunks(rows: usize, size: usize) -> impl Iterator<Item = std::ops::Range<usize>> {
    (0..rows).step_by(size).map(move |start| start..rows.min(start + size))
}

fn check_width(array: &Matrix, what: &str, width: usize) -> Result<()> {
    ensure!(array.cols() == width, "the {what} have {} columns, and the model takes {width}", array.cols());
    let fault = array.values().iter().position(|x| !x.is_finite());
    ensure!(fault.is_none(), "row {} of the {what} is not finite", fault.unwrap_or(0) / width);
    Ok(())
}

impl Simulation {
    pub fn new(data: Dataset, pricing: Pricing, device: &Device) -> Self {
        Self { checks: Checks::new(&data, device), data, pricing, device: device.clone() }
    }

    fn penalised(&self) -> &dyn Penalised {
        match &self.pricing {
            Pricing::Table(table) => &**table,
            Pricing::Ensemble(ensemble) => ensemble,
        }
    }

    pub fn table(&self) -> Result<&TablePenalty> {
        let table = if let Pricing::Table(table) = &self.pricing { Some(&**table) } else { None };
        table.context(hinted("an ensemble has no latent space", "set `model.method = \"latent\"`"))
    }

    fn check(&self, observations: &Matrix, actions: &Matrix) -> Result<()> {
        check_width(observations, "observations", self.data.obs_dim())?;
        check_width(actions, "actions", self.data.logs.actions.cols())?;
        let rows = [observations.rows(), actions.rows()];
        ensure!(rows[0] == rows[1], "there are {} observations and {} actions", rows[0], rows[1]);
        Ok(())
    }

    fn plant(&self) -> ModelPlant<'_> {
        ModelPlant::new(&self.data, self.penalised().dynamics(), &self.checks)
    }

    /// The model's mean outcome. Disturbances keep their values, unless `replayed` gives each row a logged step
    /// to take their next ones from.
    pub fn predict(
        &self,
        observations: &Matrix,
        actions: &Matrix,
        replayed: Option<&[usize]>,
    ) -> Result<Prediction> {
        self.check(observations, actions)?;
        let data = &self.data;
        ensure!(
            replayed.is_none_or(
                |rows| rows.len() == actions.rows() && rows.iter().all(|&row| row < data.logs.steps())
            ),
            "each row needs one of the {} logged steps",
            data.logs.steps()
        );
        let mut all = Prediction {
            next_observations: Matrix::empty(data.obs_dim()),
            rewards: Vec::new(),
            terminals: Vec::new(),
            end_probabilities: Vec::new(),
            penalties: Vec::new(),
            broken_limits: Vec::new(),
        };
        let (rules, mut plant) = (Rules::of(data), self.plant());
        for rows in chunks(actions.rows(), CHUNK) {
            let episodes = rows.clone().map(|row| Episode {
                row: replayed.map(|logged| logged[row]),
                ..Episode::new(row, observations.row(row).to_vec(), actions.row(row).to_vec())
            });
            let as_given = |_: &mut Moment| actions.select(rows.clone());
            let steps = ClosedLoop::new(&rules, episodes, Seed::new(0)).step(&mut plant, &as_given)?;
            let Taken { step, chances, .. } = plant.taken.take().expect("it took a step");
            let penalties = nn::values(self.penalised().penalty(&step));
            for (i, step) in steps.iter().enumerate() {
                let chance =
                    if rules.deadline.is_some_and(|own| own.is_due(step.now)) { 1.0 } else { chances[i] };
                let is_sound = steps.ends[i] != End::Broken && !penalties[i].is_nan();
                let limits = data.goal.limits.iter().enumerate();
                all.rewards.push(steps.rewards[i] as f32);
                all.terminals.push(chance > 0.5);
                all.end_probabilities.push(chance);
                all.penalties.push(if is_sound { penalties[i] } else { f32::INFINITY });
                all.broken_limits
                    .push(limits.filter(|(_, own)| own.is_broken(step)).map(|(at, _)| at).collect());
            }
            all.next_observations.push(steps.next.values());
        }
        Ok(all)
    }

    /// `e = E(z, a)`, the point of each step in the latent space.
    pub fn codes(&self, observations: &Matrix, actions: &Matrix) -> Result<Matrix> {
        self.check(observations, actions)?;
        let mut codes = Matrix::empty(self.table()?.immersion.model.code_dim());
        for rows in chunks(actions.rows(), CHUNK) {
            let [latent, actions] =
                self.plant().encode(&observations.select(rows.clone()), &actions.select(rows));
            codes.push(&nn::values(self.table()?.immersion.model.embed(latent, actions)));
        }
        Ok(codes)
    }

    /// The metric of Theorem 2 at each code, as the penalty weights it. Each row holds one square matrix.
    pub fn metric(&self, codes: &Matrix) -> Result<Matrix> {
        let TablePenalty { table, immersion, .. } = self.table()?;
        self.check_metric(codes)?;
        let mut metrics = Matrix::empty(codes.cols().pow(2));
        for rows in chunks(codes.rows(), CURVES) {
            let codes = nn::tensor(&codes.select(rows), &self.device);
            metrics.push(&nn::values(immersion.metric(codes, table.scales.balance, &table.noise)));
        }
        Ok(metrics)
    }

    fn check_metric(&self, codes: &Matrix) -> Result<()> {
        let TablePenalty { table, immersion, .. } = self.table()?;
        let distance = table.scales.config.distance;
        ensure!(
            distance.is_on_the_metric(),
            hinted(format!("the distance `{distance}` has no metric"), "set `penalty.distance = \"chord\"`")
        );
        check_width(codes, "codes", immersion.model.code_dim())
    }

    /// Algorithm 2 from each row of `from` to that of `to`, with each curve given as `segments + 1` points.
    pub fn geodesics(&self, from: &Matrix, to: &Matrix, segments: usize) -> Result<Paths> {
        let TablePenalty { table, immersion, .. } = self.table()?;
        [from, to].into_iter().try_for_each(|codes| self.check_metric(codes))?;
        ensure!(from.rows() == to.rows(), "there are {} starts and {} ends", from.rows(), to.rows());
        ensure!((1..=10_000).contains(&segments), "`segments` must be from 1 to 10,000");
        let (balance, solver) = (table.scales.balance, Solver::default());
        let mut paths = Paths {
            lengths: Vec::new(),
            points: Matrix::empty((segments + 1) * from.cols()),
            converged: Vec::new(),
        };
        for rows in chunks(from.rows(), CURVES) {
            let [from, to] = [from, to].map(|codes| nn::tensor(&codes.select(rows.clone()), &self.device));
            let solved = solver.solve(&|codes| immersion.phi(codes, balance), &Curves::straight(from, to));
            let expected = |codes| immersion.expected_phi(codes, balance, &table.noise);
            paths.lengths.extend(nn::values(solved.curves.lengths(&expected, 4 * solver.segments)));
            paths.converged.extend(solved.converged);
            let points = nn::matrix(solved.curves.points(segments));
            for curve in 0..rows.len() {
                paths.points.push(points.select((curve..points.rows()).step_by(rows.len())).values());
            }
        }
        Ok(paths)
    }
}
