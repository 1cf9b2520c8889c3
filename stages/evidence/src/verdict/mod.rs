//! Choosing among policies from the logs alone, and saying which are proven better than the logs. It is a pure
//! rule over their assessments.

mod explanation;

pub use explanation::Wording;

use crate::judge::{Assessment, Excursion, Logged, Robustness, Stress, Trials, UnseenPair};
use crate::{HiddenState, HiddenStateTest};
use gelato_control::goal::LoggedLimit;
use serde::{Deserialize, Serialize};

/// An interval is widened by this share of the logs' absolute return, for the errors that all members share.
const SHARED_ERROR: f64 = 0.05;
/// In an identified plant, by the first of these shares of that return, and by the second of the gain.
const REPLAY_ERROR: [f64; 2] = [0.02, 0.1];
/// There is little to gain if no interval reaches this share of that return above the logs, and one comes as near from below.
const LITTLE: f64 = 0.15;
/// With another gain, a limit may be broken on this share of the steps more than the logs broke it.
const STRESSED_LIMIT: f64 = 0.002;
/// The judge passes its check if the clone's return is within this share of the logs' absolute return.
const AGREEMENT: f64 = 0.2;
/// A policy is past the envelope if more of its steps are than this, and than twice the clone's share.
const PAST_THE_ENVELOPE: f64 = 0.002;
/// A policy may open two actions that the logs never open together on this share of its steps.
const UNSEEN_PAIR: f64 = 0.01;
/// Among proven candidates, those come first that break each limit on at most this share of their steps.
const SELDOM_BROKEN: f64 = 0.01;
/// A policy is out of the judge's depth if more of its episodes are stopped than this, beyond the clone's share.
const STOPPED: f64 = 0.25;
/// A policy imitates the logs if its actions depart from the best episodes' at most this many times as far as the clone's.
const IMITATION: f64 = 1.1;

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
        Fragile = "fragile",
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

/// The first limit that is broken more often under a stress than it was in the logs.
fn broken_under<'a>(stress: &Stress, limits: &'a [JudgedLimit]) -> Option<(&'a JudgedLimit, f64)> {
    let mut rates = limits.iter().zip(stress.violation_rates.iter().copied());
    rates.find(|(limit, rate)| {
        !limit.logged.built_in && *rate > limit.logged.logged_violation_rate + STRESSED_LIMIT
    })
}

/// The first stress under which a candidate does worse than the logs did.
fn fragility<'a>(
    robustness: Option<&'a Robustness>,
    limits: &[JudgedLimit],
    logged_return: f64,
) -> Option<&'a Stress> {
    let holds =
        |stress: &Stress| stress.judged_return >= logged_return && broken_under(stress, limits).is_none();
    robustness?.stresses.iter().find(|stress| !holds(stress))
}

impl Candidate {
    fn keeps_limits(&self) -> bool {
        self.limits.iter().all(|limit| limit.logged.built_in || limit.violation_rate <= SELDOM_BROKEN)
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
    /// Whether that is about `logged_return`.
    pub judge_agrees: bool,
    pub hidden_state: Option<HiddenState>,
    /// The dataset's `history`.
    pub history: usize,
    /// The name of the clone.
    #[serde(default)]
    pub clone: String,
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

/// The candidate to take when none is proven: the clone, unless it breaks a limit more often than the logs did.
/// Then it is the one that acts most like the logs among those that do not, and that the judge could follow.
fn fallback(assessed: &[Assessed], candidates: &[Candidate], clone: usize) -> usize {
    let keeps_limits = |i: &usize| candidates[*i].broken_limit().is_none();
    if keeps_limits(&clone) {
        return clone;
    }
    let is_followed = |&i: &usize| !assessed[i].dropped && assessed[i].assessment.stopped <= STOPPED;
    let departure = |&i: &usize| assessed[i].assessment.departure;
    let able = (0..candidates.len()).filter(keeps_limits).filter(is_followed);
    able.min_by(|a, b| departure(a).total_cmp(&departure(b))).unwrap_or(clone)
}

impl Ladder {
    /// `clone` is the place among the `assessed` of the one to fall back on, and `behaviour` is how it
    /// did with sampled actions.
    pub fn decide(
        assessed: &[Assessed],
        clone: usize,
        behaviour: &Assessment,
        hidden_state: HiddenStateTest,
        history: usize,
    ) -> Self {
        match behaviour.replayed {
            Some(_) => Self::rule(assessed, Some(clone), None, HiddenStateTest::Clear, history),
            None => Self::rule(assessed, Some(clone), Some(behaviour), hidden_state, history),
        }
    }

    /// The same among some candidates that were judged in an identified plant, where each verdict stands alone.
    pub fn of_replays(assessed: &[Assessed], history: usize) -> Self {
        Self::rule(assessed, None, None, HiddenStateTest::Clear, history)
    }

    fn rule(
        assessed: &[Assessed],
        clone: Option<usize>,
        behaviour: Option<&Assessment>,
        hidden_state: HiddenStateTest,
        history: usize,
    ) -> Self {
        let Logged { mean_return: logged_return, stretches, steps, mean_steps, scale, ref limits } =
            behaviour.unwrap_or(&assessed[0].assessment).logged;
        let clone_return = behaviour.map_or(logged_return, |own| own.returns.mean);
        let optimism = clone_return - logged_return;
        let evidence = Evidence {
            logged_episodes: stretches,
            episode_steps: steps,
            replays_the_logs: behaviour.is_none(),
            judge_agrees: optimism.abs() <= AGREEMENT * scale,
            hidden_state: if let HiddenStateTest::Found(found) = &hidden_state {
                Some(found.clone())
            } else {
                None
            },
            clone: clone.map_or_else(String::new, |clone| assessed[clone].name.to_owned()),
            mean_steps,
            clone_return,
            logged_return,
            history,
        };
        let outside = |own: &Assessment| own.excursion.as_ref().map_or(0.0, |excursion| excursion.share);
        let assess = |Assessed { name, assessment: own, dropped }: &Assessed| {
            let judged_return = own.returns.mean;
            let shared_error = match behaviour {
                Some(_) => SHARED_ERROR * scale,
                None => REPLAY_ERROR[0] * scale + REPLAY_ERROR[1] * (judged_return - logged_return).abs(),
            };
            let margin = own.returns.margin + shared_error;
            // Whatever the judge gets wrong of the logged behaviour, it may get wrong of any policy.
            // A judge that fails its check may also share the errors that a policy has learned to exploit.
            let imitates =
                behaviour.is_some_and(|behaviour| own.departure <= IMITATION * behaviour.departure);
            let bias = if imitates || evidence.judge_agrees { optimism.max(0.0) } else { optimism.abs() };
            let low = judged_return - margin - bias;
            let high = judged_return + margin - optimism.min(0.0);
            // The judge's own noise makes an imitator stumble, and an episode that is stopped has paid for that.
            let strays = if imitates { own.unpunished_share } else { outside(own) };
            let judged = |(logged, &violation_rate): (&LoggedLimit, &f64)| JudgedLimit {
                logged: LoggedLimit {
                    built_in: logged.built_in && own.has_built_in_limits,
                    ..logged.clone()
                },
                violation_rate,
            };
            let limits: Vec<JudgedLimit> = limits.iter().zip(&own.violation_rates).map(judged).collect();
            let doubts = [
                (Doubt::FewEpisodes, stretches < Trials::FEWEST),
                (Doubt::HiddenState, evidence.hidden_state.is_some()),
                (Doubt::HiddenStateUntested, hidden_state == HiddenStateTest::CouldNotRun),
                (Doubt::BreaksALimit, limits.iter().any(JudgedLimit::is_worse)),
                (
                    Doubt::PastTheEnvelope,
                    strays > PAST_THE_ENVELOPE.max(2.0 * behaviour.map_or(0.0, outside)),
                ),
                (Doubt::UnseenPair, own.unseen_pair.as_ref().is_some_and(|pair| pair.share > UNSEEN_PAIR)),
                (Doubt::LeavesTheLogs, own.stopped > STOPPED + behaviour.map_or(0.0, |own| own.stopped)),
                (Doubt::Dropped, *dropped),
                (Doubt::NoClearGain, low.partial_cmp(&logged_return).is_none_or(|order| order.is_le())),
                (Doubt::Fragile, fragility(own.replayed.as_ref(), &limits, logged_return).is_some()),
                (Doubt::JudgeFailsItsCheck, !evidence.judge_agrees),
            ];
            let doubt = doubts.into_iter().find_map(|(doubt, holds)| holds.then_some(doubt));
            // An action that does nothing has no known effect either, so that alone withholds no verdict.
            let is_blind = own.replayed.as_ref().is_some_and(|own| !own.unknown_effects.is_empty());
            let doubt =
                doubt.map(
                    |doubt| {
                        if is_blind && doubt != Doubt::FewEpisodes { Doubt::EffectUnknown } else { doubt }
                    },
                );
            Candidate {
                name: (*name).to_owned(),
                judged_return,
                judged_return_low: low,
                judged_return_high: high,
                verdict: if doubt.is_none() { Verdict::Better } else { Verdict::Unproven },
                doubt,
                imitates,
                stopped_share: own.stopped,
                excursion: own.excursion.clone(),
                unseen_pair: own.unseen_pair.clone(),
                robustness: own.replayed.clone(),
                limits,
            }
        };
        let candidates: Vec<Candidate> = assessed.iter().map(assess).collect();
        // One that only the judge's failed check holds back is unproven, but a better guess than the clone.
        let ahead =
            candidates.iter().filter(|own| matches!(own.doubt, None | Some(Doubt::JudgeFailsItsCheck)));
        // Breaking a limit often pays, so a return alone would favour a candidate that does.
        let best = ahead.max_by(|a, b| {
            a.keeps_limits().cmp(&b.keeps_limits()).then(a.judged_return.total_cmp(&b.judged_return))
        });
        let chosen = best.or(clone.map(|clone| &candidates[fallback(assessed, &candidates, clone)]));
        let highest = || candidates.iter().max_by(|a, b| a.judged_return.total_cmp(&b.judged_return));
        let chosen = chosen.or_else(highest).expect("there is a candidate");
        // Only an identified plant's regulators are near the best that can be done.
        let is_near = |own: &Candidate| {
            own.doubt != Some(Doubt::EffectUnknown) && own.judged_return_low >= logged_return - LITTLE * scale
        };
        let is_little = evidence.replays_the_logs
            && stretches >= Trials::FEWEST
            && candidates.iter().any(is_near)
            && candidates.iter().all(|own| own.judged_return_high <= logged_return + LITTLE * scale);
        let outcome = match chosen.verdict {
            Verdict::Better => Outcome::Better,
            Verdict::Unproven if is_little => Outcome::LittleToGain,
            Verdict::Unproven => Outcome::CannotTell,
        };
        Self {
            verdict: chosen.verdict,
            outcome: Some(outcome),
            chosen: chosen.name.clone(),
            candidates,
            evidence,
        }
    }

    pub fn candidate(&self, name: &str) -> Option<&Candidate> {
        self.candidates.iter().find(|candidate| candidate.name == name)
    }
}

#[cfg(test)]
mod tests;
