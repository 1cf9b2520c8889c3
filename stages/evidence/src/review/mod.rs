//! The numbers of a review: what a control engineer checks before a policy may run a plant.
//!
//! Everything is in the data's units. Where a list has an item for each policy, it follows [`Review::policies`].

mod arx;
mod columns;
mod combinations;
mod episodes;
mod free_run;
mod movement;
mod prediction;
mod record;
mod response_curves;
mod step_responses;
mod tracking;

pub use columns::Columns;
pub use combinations::{Cell, Combination, Condition, Relation};
pub use episodes::{Episode, Trace, TraceKind};
pub use free_run::{Inputs, OneStep, Runner, free_run};
pub use movement::{Movement, Travel};
pub use prediction::{Accuracy, ColumnError, Forecast, Prediction, Predictor};
pub use record::{Record, SourceRecord, TrialRecord};
pub use response_curves::{Point, ResponseCurve};
pub use step_responses::{ColumnResponse, StepResponse};
pub use tracking::Tracking;

use crate::Ladder;
use crate::judge::{Evaluator, Judging, Replayer, Trials, split, spread};
use anyhow::Result;
use free_run::{Identified, Models};
use gelato_base::arrays::Matrix;
use gelato_base::sampling::Seed;
use gelato_control::{Controller, Dataset, Schema, Steps, ask};
use gelato_logs::Words;
use rayon::prelude::*;
use serde::Serialize;

/// The episodes that each policy plays in the judge.
const EPISODES: usize = 24;
/// The most logged steps on which the policies are asked what they would have done.
const ASKED: usize = 10_000;

/// What is reviewed.
pub struct Subject<'a> {
    /// Under its goal.
    pub data: &'a Dataset,
    pub schema: &'a Schema,
    pub judge: &'a Judging,
    /// The model that the candidates were trained in, unless they are all clones.
    pub model: Option<OneStep<'a>>,
    pub ladder: &'a Ladder,
    /// Candidates of the ladder. The first is the one under review.
    pub policies: Vec<(Reviewed, Box<dyn Controller + Send>)>,
    /// The reward's formula as it was written, if it has one.
    pub reward: Option<String>,
}

/// One of the policies in a review.
#[derive(Clone, Debug, Serialize)]
pub struct Reviewed {
    /// Its name among the candidates.
    pub name: String,
    /// Its verdict, in one paragraph.
    pub explanation: String,
    /// The hash of its stage's output.
    pub output: String,
}

/// What the logs and the models show of a plant, and of the policies that would run it.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Review {
    /// Every candidate's judged return, verdict and rates of violation.
    pub ladder: Ladder,
    /// That of the policy under review.
    pub record: Record,
    /// The policy under review comes first. The others are shown beside it.
    pub policies: Vec<Reviewed>,
    /// The reward's formula, if it has one.
    pub reward: Option<String>,
    /// One for each column that the goal gives a target.
    pub tracking: Vec<Tracking>,
    /// The length of a step, where the logs' times give it.
    pub step_seconds: Option<f64>,
    /// The columns that are taken from the logs, and not predicted.
    pub replayed: Vec<String>,
    /// The words of each column of text. An action's level is a place among its words.
    pub words: Words,
    /// `None` where the logs are too short for any step to be held out.
    pub prediction: Option<Prediction>,
    pub step_responses: Vec<StepResponse>,
    pub response_curves: Vec<ResponseCurve>,
    /// A typical episode, and then the worst.
    pub episodes: Vec<Episode>,
    /// One for each action.
    pub movement: Vec<Movement>,
    /// The most frequent comes first.
    pub unseen_combinations: Vec<Combination>,
}

/// What one policy does.
struct Conduct {
    /// Its actions on some logged steps, given the logged past.
    on_logs: Matrix,
    /// Its episodes in the judge.
    episodes: Vec<Steps>,
}

impl Review {
    /// It trains no network, and gives the same numbers every time.
    pub fn new(subject: Subject) -> Result<Self> {
        let Subject { data, schema, judge, model, ladder, policies, reward } = subject;
        let seed = Seed::new(0).child("review", 0);
        let trials = |data| Trials::of(data, EPISODES, Some(ladder.evidence.episode_steps));
        let (columns, modelled) = (Columns::new(data, schema), data.modelled());
        let trained_in = model.map(Runner::OneStep);
        let responses = |members: &[Runner]| StepResponse::all(&columns, members, trained_in.as_ref());
        let (step_responses, prediction) = match judge {
            Judging::Networks(judge) => {
                let [members, noisy_members] =
                    [None, Some(seed)].map(|noise| free_run::members(modelled, judge, noise));
                (
                    responses(&members),
                    Prediction::new(&columns, &Models { members, noisy_members, trained_in }),
                )
            }
            // It was fitted to every step, so its predictions are checked on a fit to fewer.
            Judging::Identified(system) => {
                let (responses, (training, _)) =
                    (responses(&Identified::new(system, modelled).members(None)), split(modelled));
                let refitted = system.refitted(data, &|row| training.binary_search(&(row as u32)).is_ok());
                let identified = refitted.as_ref().map(|system| Identified::new(system, modelled));
                let models = identified.as_ref().map(|own| Models {
                    members: own.members(None),
                    noisy_members: own.members(Some(seed)),
                    trained_in,
                });
                (responses, models.and_then(|models| Prediction::new(&columns, &models)))
            }
        };

        let asked = spread(&data.rows(|row| data.is_baseline(row)), ASKED);
        let conduct = |(_, policy): &(Reviewed, Box<dyn Controller + Send>)| {
            let (seen, usual) = (&data.clone().seen_by(&**policy)?, data.layout());
            let trials = Trials::of(seen, EPISODES, Some(ladder.evidence.episode_steps));
            let mut episodes = match judge {
                Judging::Networks(judge) => Evaluator::new(judge, seen, trials, seed).episodes(&**policy),
                Judging::Identified(system) => Replayer::new(system, seen, trials, seed).episodes(&**policy),
            };
            // Without any history of its own, each is laid out as the dataset is.
            let kept = (0..usual.stacked()).chain(seen.layout().stacked()..seen.obs_dim());
            for steps in &mut episodes {
                (steps.now, steps.next) = (steps.now.columns(kept.clone()), steps.next.columns(kept.clone()));
            }
            Ok(Conduct { on_logs: ask(&**policy, &seen.logs, &asked), episodes })
        };
        let (conducts, trials) =
            (policies.par_iter().map(conduct).collect::<Result<Vec<_>>>()?, trials(data));
        // Episodes are picked by the first policy that is not the clone, since the clone has no surprises.
        let picker = policies.iter().position(|(own, _)| own.name != ladder.evidence.clone).unwrap_or(0);

        Ok(Self {
            ladder: ladder.clone(),
            record: Record::default(),
            reward,
            tracking: Tracking::all(&columns, &trials.each, &conducts),
            step_seconds: columns.step_seconds,
            replayed: columns.replayed.iter().map(|&col| columns.observations[col].clone()).collect(),
            words: schema.words(),
            prediction,
            step_responses,
            response_curves: ResponseCurve::all(&columns, &asked, &conducts),
            episodes: Episode::typical_and_worst(&columns, &trials, &conducts, picker),
            movement: Movement::all(&columns, &conducts),
            unseen_combinations: Combination::unseen(&columns, &conducts),
            policies: policies.into_iter().map(|(reviewed, _)| reviewed).collect(),
        })
    }
}

#[cfg(test)]
mod tests;
