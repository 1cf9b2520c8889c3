//! Playing one policy's episodes in the judge.

use super::import::program_in;
use super::metrics::{Figure, metrics};
use super::{Artifact, Context, Kind, LeftOut, WithGoal};
use anyhow::{Result, ensure};
use gelato_base::sampling::Seed;
use gelato_control::{Controller, Dataset, Sampled};
use gelato_engine::kind::{Input, Traits};
use gelato_evidence::judge::{Assessment, Evaluator, Judge, Judging, Replayer, Trials};
use gelato_evidence::{Assessed, Rule};
use gelato_learn::policy::Policy;
use gelato_logs::Bounds;
use gelato_programs::ForeignPolicy;
use std::fmt;

gelato_base::settings! {
    pub struct Settings {
        /// Episodes in the judge. By default 128, and up to 2,048 short ones in networks.
        episodes: Option<usize> = None => within(8, 100_000).was(128);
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
        ;
        left_out: String,
    }
}

impl fmt::Display for Metrics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.left_out.is_some() {
            return f.write_str("left out");
        }
        write!(f, "a judged return of {}, where the logs have {}", self.judged_return, self.logged_return)
    }
}

/// In an identified plant, each of eight members plays this share of `episodes`, or by default this many.
const SHARE_OF_A_MEMBER: usize = 4;
const REPLAYED: usize = 32;
/// The share of the logged range that is added to see what a wider one would be worth.
const WIDER: f32 = 0.25;

/// A verdict in an identified plant does not wait for the other candidates.
fn announce(found: &Assessment, context: &Context) {
    let ladder = Rule::default()
        .decide_replays(&[Assessed { name: "", assessment: found.clone(), dropped: false }], 0);
    let own = &ladder.candidates[0];
    let [gain, low, high] = [own.judged_return, own.judged_return_low, own.judged_return_high]
        .map(|judged| ladder.in_percent(judged - found.logged.mean_return));
    let outcome = own.doubt.map_or("better than the logs".to_owned(), |doubt| {
        format!("unproven: {}", doubt.to_string().replace('_', " "))
    });
    context.monitor.info(&format!("a gain of {gain} ({low} to {high}), {outcome}"));
}

/// `wider` is the same controller with more range, if it has only the logged one.
fn assess(
    s: &Settings,
    policy: &dyn Controller,
    wider: Option<Policy>,
    data: &Dataset,
    context: &Context,
) -> Result<Assessment> {
    let seed = Seed::new(s.seed).child("choice", 0);
    Ok(match context.input()? {
        Judging::Networks(judge) => {
            let trials = match s.episodes {
                Some(count) => Trials::of(data, count, s.episode_steps),
                None => Trials::enough(data, s.episode_steps),
            };
            let evaluator = Evaluator::new(&judge, data, trials, seed);
            let mut found = evaluator.assess(policy, s.sampled);
            // The sampled clone is what the others are compared with. One that gains nothing needs no stress.
            if s.sampled {
                found.robustness.stresses = evaluator.stresses(&Sampled(policy));
            } else if found.returns.mean > found.logged.mean_return {
                found.robustness.stresses = evaluator.stresses(policy);
            }
            found
        }
        Judging::Identified(system) => {
            let count = s.episodes.map_or(REPLAYED, |all| (all / SHARE_OF_A_MEMBER).max(Trials::FEWEST));
            let trials = Trials::of(data, count, s.episode_steps);
            let replayer = Replayer::new(&system, data, trials, seed);
            let mut found = replayer.assess(policy, s.sampled);
            found.robustness.gain_past_the_range =
                wider.map(|wider| replayer.judged_return(&wider) - replayer.judged_return(policy));
            found
        }
    })
}

pub struct Stage;

impl Kind for Stage {
    const NAME: &str = "assessment";
    const ABOUT: &str = "One policy's episodes in the judge. A `choice` adds one for each of its candidates, as `CHOICE.CANDIDATE`.";
    const REVISION: u32 = 5;
    const INPUTS: &[Input] = &[Policy::INPUT.subject(), Judge::INPUT, WithGoal::INPUT];
    type Settings = Settings;
    type Output = Result<Assessment, LeftOut>;
    type Metrics = Metrics;

    fn traits(_: &Settings) -> Traits {
        Traits { is_a_summary: true, runs_first: true, ..Traits::default() }
    }

    fn run(s: &Settings, context: &Context) -> Result<(Self::Output, Metrics)> {
        let WithGoal(data) = context.input()?;
        let found = if let Some(file) = program_in(&context.supplied(Policy::ROLE)?.folder) {
            let policy = ForeignPolicy::start(&file, &data, context.monitor)?;
            let found = assess(s, &policy, None, &data, context)?;
            policy.finish()?;
            Assessment { is_a_program: true, ..found }
        } else {
            let policy = match context.input::<Result<Policy, LeftOut>>()? {
                Ok(policy) => policy,
                Err(LeftOut(why)) => {
                    return Ok((
                        Err(LeftOut(why.clone())),
                        Metrics { left_out: Some(why), ..Metrics::default() },
                    ));
                }
            };
            let data = data.seen_by(&policy)?;
            ensure!(
                policy.standardiser == data.about.standardiser
                    || (policy.regulates && policy.layout() == data.layout()),
                "the policy was not trained on the dataset that the judge was"
            );
            assess(s, &policy, policy.widened(&Bounds::of(&data.logs.actions), WIDER), &data, context)?
        };
        if found.is_replayed && !s.sampled {
            announce(&found, context);
        }
        let metrics = Metrics {
            judged_return: found.returns.mean.into(),
            logged_return: found.logged.mean_return.into(),
            stopped_share: found.stopped,
            left_out: None,
        };
        Ok((Ok(found), metrics))
    }
}
