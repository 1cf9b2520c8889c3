//! Training the judge's members, each from its own weights and on its own batches.

use super::member::Member;
use super::{Description, Judge, inputs, is_predicted, outcomes, split, spread};
use anyhow::Result;
use burn::module::Module;
use burn::tensor::{Device, Tensor};
use gelato_base::arrays::{Arrays, ArraysWriter, Matrix, stats};
use gelato_base::monitor::{Monitor, Training};
use gelato_base::sampling::Seed;
use gelato_base::settings::{MAX_BATCH, MAX_WIDTH};
use gelato_control::Dataset;
use gelato_logs::{Standardiser, column_means};
use gelato_nn::{self as nn, Adam, Init, Learner, Precision, Schedule, params};
use rayon::prelude::*;

const MAX_GRADIENT_NORM: f32 = 1.0;
/// The most steps that the outcomes' scale is measured on.
const SCALED: usize = 200_000;
/// The most held-out steps that the error is measured on.
const CHECKED: usize = 4000;

gelato_base::settings! {
    pub struct JudgeSettings {
        /// With fewer logged steps than this, `steps` shrinks by the square root of their share.
        full_rows: Option<usize> = None => at_least(1);
        /// Gradient steps of each member. It keeps its weights of least held-out error, and may stop sooner.
        steps: usize = 15_000 => within(1, 1e9).replaces("full_rows");
        /// Rows in a batch.
        batch_size: usize = 256 => within(1, MAX_BATCH);
        /// Adam's rate, which decays to zero along a cosine.
        learning_rate: f64 = 2e-3 => positive();
        /// Layer widths of each member.
        hidden: Vec<usize> = vec![200; 3] => within(1, MAX_WIDTH);
        /// Networks. Their spread gives the interval of a judged return.
        members: usize = 4 => within(2, 100);
        /// Whether training multiplies its hidden layers in [bfloat16](architecture.md#networks), on a processor that is faster so.
        mixed_precision: bool = true => added_later();
        /// Seeds weights and batches, apart from those of any other stage.
        seed: u64 = 0 => inherited();
        /// Seconds between checkpoints.
        checkpoint_seconds: f64 = 60.0 => at_least(0).inherited().run_only();
    }
}

impl Judge {
    /// Its checkpoint is called `name`.
    pub fn train(
        name: &str,
        settings: &JudgeSettings,
        data: &Dataset,
        device: &Device,
        monitor: &dyn Monitor,
    ) -> Result<(Self, Training)> {
        let (rows, held_out) = split(data);
        let held_out = spread(&held_out, CHECKED);
        let followed = data.rows(|row| data.logs.successor(row).is_some());
        let mut scale = Standardiser::fit(&outcomes(data, &spread(&followed, SCALED)));
        // It is also the scale of a column's past changes, which a disturbance does have.
        data.about.exogenous.iter().for_each(|&col| scale.std[col] = data.about.standardiser.std[col]);
        let about = Description {
            hidden: settings.hidden.clone(),
            members: settings.members,
            inputs: data.obs_dim() + data.action_dim(),
            outcomes: scale,
            learns_endings: data.logs.terminals() > 0,
            errors: Vec::new(),
        };
        let seed = Seed::new(settings.seed).child("judge", 0);
        let init =
            &mut Init::new(seed, &device.clone().autodiff()).at(Precision::mixed(settings.mixed_precision));
        let members: Vec<Member> = (0..about.members).map(|_| Member::new(&about, init)).collect();
        let steps = nn::steps_for_rows(settings.steps, data.logs.steps(), settings.full_rows);
        let mut learner = JudgeLearner {
            optimisers: members.iter().map(|member| Adam::new(member).clipped(MAX_GRADIENT_NORM)).collect(),
            schedule: Schedule::new(steps, settings.batch_size, settings.learning_rate),
            device: device.clone(),
            members,
            about,
            data,
            rows,
            seed,
        };

        let errors = |judge: &Self| {
            let squares = judge.residuals(data, &held_out).map(|_, x| x * x);
            column_means(&squares).into_iter().map(f64::sqrt)
        };
        // A column that is predicted to a hundredth of its spread has no more to gain.
        let loss = |learner: &JudgeLearner| stats::mean(errors(&learner.judge()).map(|x| (x + 0.01).ln()));
        let training = nn::fit_with_early_stopping(name, &mut learner, steps, &loss, monitor)?;

        let mut judge = learner.judge();
        let in_units = errors(&judge).zip(&judge.about.outcomes.std).map(|(error, std)| error as f32 * std);
        judge.about.errors = in_units.collect();
        Ok((judge, training))
    }
}

struct JudgeLearner<'a> {
    members: Vec<Member>,
    optimisers: Vec<Adam>,
    about: Description,
    data: &'a Dataset,
    rows: Vec<u32>,
    schedule: Schedule,
    seed: Seed,
    device: Device,
}

impl JudgeLearner<'_> {
    fn judge(&self) -> Judge {
        Judge { members: self.members.valid(), about: self.about.clone(), device: self.device.clone() }
    }
}

fn loss(member: &Member, about: &Description, data: &Dataset, rows: &[usize], device: &Device) -> Tensor<1> {
    let logs = &data.logs;
    let [observations, actions] =
        [&logs.observations, &logs.actions].map(|all| all.select(rows.iter().copied()));
    let outcome = member.forward(nn::tensor(&inputs(data, &about.outcomes, &observations, &actions), device));

    let truth = about.outcomes.apply(outcomes(data, rows));
    // A terminal step with no logged successor teaches only the reward and the ending.
    let predicted: Vec<f32> = (0..truth.cols()).map(|col| f32::from(is_predicted(data, col))).collect();
    let mut known = Matrix::new(predicted.repeat(rows.len()), truth.cols());
    for (i, _) in rows.iter().enumerate().filter(|&(_, &row)| logs.successor(row).is_none()) {
        known.row_mut(i)[..truth.cols() - 1].fill(0.0);
    }
    let loss = outcome.beta_nll(nn::tensor(&truth, device), nn::tensor(&known, device));
    if !about.learns_endings {
        return loss;
    }
    loss + outcome.ending_loss(nn::column(rows.iter().map(|&row| f32::from(logs.is_terminal(row))), device))
}

impl Learner for JudgeLearner<'_> {
    fn step(&mut self, step: usize) -> Result<Vec<(&'static str, Tensor<1>)>> {
        let update = |(i, (member, adam)): (usize, (&mut Member, &mut Adam))| {
            let mut stream = self.seed.child("member", i).stream("batch", step);
            let rows = self.data.batch(&self.rows, self.schedule.batch_size, &mut stream);
            let loss = loss(member, &self.about, self.data, &rows, &self.device);
            adam.descend(member, &loss, self.schedule.rate(step));
            loss.inner()
        };
        let losses = self.members.par_iter_mut().zip(&mut self.optimisers).enumerate().map(update).collect();
        Ok(vec![("loss", Tensor::cat(losses, 0).mean())])
    }

    fn save<'a>(&'a self, out: &mut ArraysWriter<'a>) {
        params::save(&self.members, "members", out);
        for (i, adam) in self.optimisers.iter().enumerate() {
            adam.save(&format!("adam.{i}"), out);
        }
    }

    fn load(&mut self, arrays: &Arrays) -> Result<()> {
        for (i, adam) in self.optimisers.iter_mut().enumerate() {
            adam.load(&format!("adam.{i}"), arrays)?;
        }
        params::load(&mut self.members, "members", arrays)
    }
}
