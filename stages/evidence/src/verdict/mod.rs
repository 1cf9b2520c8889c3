//! Choosing among policies from the logs alone, and saying which are proven better than the logs. It is a pure
//! rule over their assessments.

mod decision;
mod explanation;
mod rule;

pub use explanation::Wording;
pub use rule::Rule;

use crate::HiddenState;
use crate::judge::{Assessment, Change, Excursion, Robustness, UnseenPair};
use gelato_control::goal::LoggedLimit;
use serde::{Deserialize, Serialize};

gelato_base::choice! {
    pub enum Verdict { Better = "better", Unproven = "unproven" }
}

gelato_base::choice! {
    /// What to do next: deploy, keep the present controller, or get logs that tell more.
    pub enum Outcome { Better = "better", LittleToGain = "little_to_gain", CannotTell = "cannot_tell" }
}

gelato_base::choice! {
    /// Why a candidate is unproven. Where several hold, it is the first.
    pub enum Doubt {
        FewEpisodes = "few_episodes",
        EffectUnknown = "effect_unknown",
        HiddenState = "hidden_state",
        HiddenStateUntested = "hidden_state_untested",
        BreaksALimit = "breaks_a_limit",
        PastTheEnvelope = "past_the_envelope",
        UnseenPair = "unseen_pair",
        LeavesTheLogs = "leaves_the_logs",
        Dropped = "dropped",
        NoClearGain = "no_clear_gain",
        Unconfirmed = "unconfirmed",
        Fragile = "fragile",
        NoGainOverTheIncumbent = "no_gain_over_the_incumbent",
        JudgeFailsItsCheck = "judge_fails_its_check",
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Candidate {
    pub name: String,
    pub judged_return: f64,
    pub judged_return_low: f64,
    pub judged_return_high: f64,
    pub verdict: Verdict,
    pub doubt: Option<Doubt>,
    /// Whether it acts as the best logged episodes did. Otherwise it may have learned to exploit a model.
    pub imitates: bool,
    /// The share of its episodes that the judge stopped.
    pub stopped_share: f64,
    pub excursion: Option<Excursion>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unseen_pair: Option<UnseenPair>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub limits: Vec<JudgedLimit>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub robustness: Option<Robustness>,
    /// The first stress under which it does worse than the logs did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fails_under: Option<Change>,
    /// Whether it is a program of the user's, which gelato cannot export and so never chooses.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_a_program: bool,
}

/// How often a candidate breaks a limit in the judge, beside how often the logs did.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct JudgedLimit {
    #[serde(flatten)]
    pub logged: LoggedLimit,
    pub violation_rate: f64,
}

impl JudgedLimit {
    /// One that is built in is broken only on the way from a logged action that left no way to keep it.
    pub fn is_worse(&self) -> bool {
        !self.logged.built_in && self.violation_rate > self.logged.logged_violation_rate
    }
}

impl Candidate {
    fn can_be_deployed(&self) -> bool {
        self.doubt.is_none() && !self.is_a_program
    }

    /// The first limit that it breaks more often than the logs did.
    pub fn broken_limit(&self) -> Option<&JudgedLimit> {
        self.limits.iter().find(|limit| limit.is_worse())
    }
}

/// What the logs earned, and what the judge makes of them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Evidence {
    /// The mean return of the logged stretches, of which there are `logged_episodes`.
    pub logged_return: f64,
    pub logged_episodes: usize,
    /// The most steps in one.
    pub episode_steps: usize,
    /// The mean steps in one. It is 0 where an earlier release stored it.
    #[serde(default)]
    pub mean_steps: f64,
    /// Whether the judge is an identified plant, in which the logged actions give back the logs.
    #[serde(default)]
    pub replays_the_logs: bool,
    /// The judged return of the clone with sampled actions, which stands for the logged behaviour.
    pub clone_return: f64,
    /// Whether that is not far above `logged_return`.
    pub judge_agrees: bool,
    pub hidden_state: Option<HiddenState>,
    /// The dataset's `history`.
    pub history: usize,
    /// The name of the clone.
    #[serde(default)]
    pub clone: String,
    /// The name of the candidate that is deployed now.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub incumbent: Option<String>,
}

/// The candidates, and the choice among them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Ladder {
    /// That of the chosen candidate.
    pub verdict: Verdict,
    /// It is `None` where an earlier release stored it.
    #[serde(default)]
    pub outcome: Option<Outcome>,
    pub chosen: String,
    /// The one to deploy, among the candidates that are `better` and can be exported.
    #[serde(default)]
    pub best_proven: Option<String>,
    pub candidates: Vec<Candidate>,
    pub evidence: Evidence,
}

/// A candidate as it comes from the judge.
pub struct Assessed<'a> {
    pub name: &'a str,
    pub assessment: Assessment,
    /// Whether its training was given up.
    pub dropped: bool,
}

impl Ladder {
    pub fn best_proven(&self) -> Option<&Candidate> {
        self.candidate(self.best_proven.as_ref()?)
    }

    pub fn candidate(&self, name: &str) -> Option<&Candidate> {
        self.candidates.iter().find(|candidate| candidate.name == name)
    }
}

#[cfg(test)]
mod tests;
