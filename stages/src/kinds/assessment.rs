//! Playing one policy's episodes in the judge.

use super::metrics::{Figure, metrics};
use super::{Artifact, Context, Kind, WithGoal};
use anyhow::{Result, ensure};
use gelato_base::sampling::Seed;
use gelato_engine::kind::Input;
use gelato_evidence::judge::{Assessment, Evaluator, Judge, Trials};
use gelato_learn::policy::Policy;
use std::fmt;

gelato_base::settings! {
    pub struct Settings {
        /// Episodes in the judge.
        episodes: usize = 128 => within(8, 100_000);
        /// The most steps in one. By default, as [the logs show](trust.md#episodes).
        episode_steps: Option<usize> = None => within(1, 1_000_000);
        /// Whether actions are sampled. Otherwise the policy takes its mean action.
        sampled: bool = false;
        /// Seeds the episodes.
        seed: u64 = 0 => inherited();
    }
}

metrics! {
    pub struct Metrics {
        judged_return: Figure,
        logged_return: Figure,
        stopped_share: f64,
    }
}

impl fmt::Display for Metrics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a judged return of {}, where the logs have {}", self.judged_return, self.logged_return)
    }
}

pub struct Stage;

impl Kind for Stage {
    const NAME: &str = "assessment";
    const ABOUT: &str = "One policy's episodes in the judge. A `choice` adds one for each of its candidates, as `CHOICE.CANDIDATE`.";
    const REVISION: u32 = 1;
    const INPUTS: &[Input] = &[Policy::INPUT.subject(), Judge::INPUT, WithGoal::INPUT];
    type Settings = Settings;
    type Output = Assessment;
    type Metrics = Metrics;

    fn run(s: &Settings, context: &Context) -> Result<(Assessment, Metrics)> {
        let (WithGoal(data), judge, policy): (_, Judge, Policy) =
            (context.input()?, context.input()?, context.input()?);
        ensure!(
            policy.standardiser == data.about.standardiser,
            "the policy was not trained on the dataset that the judge was"
        );
        let trials = Trials::of(&data, s.episodes, s.episode_steps);
        let found = Evaluator::new(&judge, &data, trials, Seed::new(s.seed).child("choice", 0))
            .assess(&policy, s.sampled);
        let metrics = Metrics {
            judged_return: found.returns.mean.into(),
            logged_return: found.logged.mean_return.into(),
            stopped_share: found.stopped,
        };
        Ok((found, metrics))
    }
}
