//! The judge: an ensemble that no policy is trained in, and that plays whole episodes.
//!
//! It predicts one reading, and shifts any stacked history by itself. It is trained on the data that models are
//! given, and knows nothing of the goal.

mod assessment;
mod envelope;
mod evaluator;
mod exclusions;
mod member;
mod plant;
mod race;
mod replayer;
mod stress;
mod training;
mod trials;

pub use assessment::{Assessment, Change, JudgedEpisode, Logged, Robustness, Stress};
pub use envelope::{Excursion, Quantity};
pub use evaluator::Evaluator;
pub use exclusions::UnseenPair;
pub use replayer::Replayer;
pub use training::JudgeSettings;
pub use trials::{Comparison, Trial, Trials};
pub(crate) use trials::{margin, slope};

use anyhow::Result;
use burn::tensor::Device;
use burn::tensor::activation::sigmoid;
use gelato_base::arrays::{Arrays, ArraysWriter, Matrix};
use gelato_base::sampling::Seed;
use gelato_control::Dataset;
use gelato_control::Layout;
use gelato_logs::Standardiser;
use gelato_nn::{self as nn, Init, params};
use member::Member;
use serde::{Deserialize, Serialize};

/// One part of the logs in this many is held out. They are not those that the dataset holds out.
const HOLD_OUT: usize = 10;

/// What a judge holds beside its weights. An outcome is each column's change, and then the reward.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Description {
    hidden: Vec<usize>,
    pub members: usize,
    inputs: usize,
    /// The scale of the logged outcomes.
    outcomes: Standardiser,
    learns_endings: bool,
    /// The root mean square error of each outcome on held-out steps, in the data's units.
    pub errors: Vec<f32>,
}

/// What candidates are judged in: the identified plant where there is one, and else networks.
#[expect(clippy::large_enum_variant, reason = "a stage has one")]
pub enum Judging {
    Networks(Judge),
    Identified(Box<gelato_classical::System>),
}

pub struct Judge {
    members: Vec<Member>,
    pub about: Description,
    device: Device,
}

/// One member's standardised outcomes and their deviations, and the probability that each step ends its episode.
struct Prediction {
    mean: Matrix,
    std: Matrix,
    ending: Vec<f32>,
}

impl Judge {
    /// Each member's prediction for observations and actions in the data's units.
    fn predict(&self, data: &Dataset, observations: &Matrix, actions: &Matrix) -> Vec<Prediction> {
        let inputs = nn::tensor(&inputs(data, &self.about.outcomes, observations, actions), &self.device);
        let predict = |member: &Member| {
            let outcome = member.forward(inputs.clone());
            Prediction {
                mean: nn::matrix(outcome.mean).map(|col, x| if is_predicted(data, col) { x } else { 0.0 }),
                std: nn::matrix(nn::exp(outcome.log_std)),
                ending: nn::values(sigmoid(outcome.ending) * f32::from(self.about.learns_endings)),
            }
        };
        self.members.iter().map(predict).collect()
    }

    fn predict_logged(&self, data: &Dataset, rows: &[usize]) -> Vec<Prediction> {
        let [observations, actions] =
            [&data.logs.observations, &data.logs.actions].map(|all| all.select(rows.iter().copied()));
        self.predict(data, &observations, &actions)
    }

    /// The members' mean standardised outcome, for observations and actions in the data's units.
    pub fn expected(&self, data: &Dataset, observations: &Matrix, actions: &Matrix) -> Matrix {
        mean_outcome(&self.predict(data, observations, actions))
    }

    /// One member's mean and deviation of each outcome, in the data's units.
    pub fn outcome(
        &self,
        member: usize,
        data: &Dataset,
        observations: &Matrix,
        actions: &Matrix,
    ) -> [Matrix; 2] {
        let scale = &self.about.outcomes;
        let inputs = nn::tensor(&inputs(data, scale, observations, actions), &self.device);
        let outcome = self.members[member].forward(inputs);
        [
            scale.undo(nn::matrix(outcome.mean)),
            nn::matrix(nn::exp(outcome.log_std)).map(|col, x| x * scale.std[col]),
        ]
    }

    /// What it gets wrong of logged steps' standardised outcomes.
    pub fn residuals(&self, data: &Dataset, rows: &[usize]) -> Matrix {
        let mut residuals = self.about.outcomes.apply(outcomes(data, rows));
        let predicted = mean_outcome(&self.predict_logged(data, rows));
        residuals.values_mut().iter_mut().zip(predicted.values()).for_each(|(truth, mean)| *truth -= mean);
        residuals
    }

    /// Its held-out error as a share of that of always predicting the mean outcome, over all columns.
    pub fn relative_error(&self) -> f64 {
        let shares = self.about.errors.iter().zip(&self.about.outcomes.std).map(|(error, std)| error / std);
        gelato_base::arrays::stats::mean(shares.filter(|&share| share > 0.0).map(|share| share * share))
            .sqrt()
    }

    pub fn arrays(&self) -> ArraysWriter<'_> {
        let mut out = ArraysWriter::default();
        params::save(&self.members, "members", out.describe(&self.about));
        out
    }

    pub fn read(arrays: &Arrays, device: &Device) -> Result<Self> {
        let about: Description = arrays.description()?;
        let init = &mut Init::new(Seed::new(0), device);
        let mut members: Vec<Member> = (0..about.members).map(|_| Member::new(&about, init)).collect();
        params::load(&mut members, "members", arrays)?;
        Ok(Self { members, about, device: device.clone() })
    }
}

/// Disturbances and a computed reward are not. Their outcome is always 0.
fn is_predicted(data: &Dataset, outcome: usize) -> bool {
    if outcome == data.reading_dim() {
        !data.about.computes_rewards
    } else {
        !data.about.exogenous.contains(&outcome)
    }
}

fn mean_outcome(predictions: &[Prediction]) -> Matrix {
    let mut mean = predictions[0].mean.clone().map(|_, _| 0.0);
    for prediction in predictions {
        for (sum, own) in mean.values_mut().iter_mut().zip(prediction.mean.values()) {
            *sum += own / predictions.len() as f32;
        }
    }
    mean
}

/// What a member sees: the standardised observation and the action. A past reading is given as the mean
/// change since then, which is what it adds, and is small beside the reading itself.
fn inputs(data: &Dataset, outcomes: &Standardiser, observations: &Matrix, actions: &Matrix) -> Matrix {
    let layout = Layout::new(data.reading_dim(), data.about.history, data.about.actions.range());
    let states = data.about.standardiser.apply(observations.columns(0..data.obs_dim()));
    let actions = data.about.actions.unclipped(actions.clone()).map(|_, x| x.clamp(-1.0, 1.0));
    let mut inputs = Matrix::side_by_side(&[states, actions]).expect("each observation has an action");
    for (row, raw) in observations.iter().enumerate() {
        for lag in 1..=data.about.history {
            let past = layout.past(lag).start;
            for (col, input) in inputs.row_mut(row)[past..][..layout.reading].iter_mut().enumerate() {
                *input = (raw[col] - raw[past + col]) / (lag as f32 * outcomes.std[col]);
            }
        }
    }
    inputs
}

/// The outcomes of logged steps, in the data's units. A step with no successor has no change.
fn outcomes(data: &Dataset, rows: &[usize]) -> Matrix {
    let predicted: Vec<bool> = (0..data.reading_dim()).map(|col| is_predicted(data, col)).collect();
    let mut values = Vec::with_capacity(rows.len() * (predicted.len() + 1));
    for &row in rows {
        let now = data.logs.observations.row(row);
        let changes = data.logs.successor(row).unwrap_or(now).iter().zip(now).zip(&predicted);
        values
            .extend(changes.map(|((next, now), &is_predicted)| if is_predicted { next - now } else { 0.0 }));
        values.push(data.logs.rewards[row]);
    }
    Matrix::new(values, predicted.len() + 1)
}

/// The steps that the judge trains on, and those with a successor that it is checked on. Logs too short
/// to spare any are checked on what was trained on.
pub fn split(data: &Dataset) -> (Vec<u32>, Vec<u32>) {
    let held_out = data.other_held_out(HOLD_OUT / 3, HOLD_OUT);
    let followed = |row| data.logs.successor(row).is_some();
    // Where some steps end their episodes, one at which the log was only cut shows that it did not.
    let has_endings = data.logs.terminals() > 0;
    let training = data.rows(|row| !held_out[row] && (has_endings || data.logs.usable(row)));
    let checked = data.rows(|row| held_out[row] && followed(row));
    if training.is_empty() || checked.is_empty() {
        return (data.rows(|row| data.logs.usable(row)), data.rows(followed));
    }
    (training, checked)
}

/// At most `count` of `rows`, evenly spread.
pub fn spread(rows: &[u32], count: usize) -> Vec<usize> {
    let count = count.min(rows.len());
    (0..count).map(|i| rows[i * rows.len() / count] as usize).collect()
}

#[cfg(test)]
mod tests;
