//! Fits the verdict's numbers to tasks whose true returns are known. Its arguments are the files of cases that
//! `proving.py` and `trust.py` leave in `WORK/cases`. It starts from the defaults, and prints where they should move.

use anyhow::{Context, Result};
use gelato_base::arrays::stats;
use gelato_evidence::judge::Assessment;
use gelato_evidence::{Assessed, HiddenState, HiddenStateTest, Ladder, Rule};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use std::path::{Path, PathBuf};

type Number = fn(&mut Rule) -> &mut f64;

/// `confidence` and `little_gain` say what the user wants, so no task can decide them. `rare_steps` may only tighten:
/// too few tasks have a cliff to show what a looser envelope would cost.
const NUMBERS: [(&str, Number, &[f64]); 8] = [
    ("network_error", |rule| &mut rule.network_error, &[0.0, 0.01, 0.02, 0.03, 0.05, 0.08, 0.12]),
    ("replay_error", |rule| &mut rule.replay_error, &[0.0, 0.01, 0.02, 0.03, 0.05, 0.08, 0.12]),
    ("gain_error", |rule| &mut rule.gain_error, &[0.0, 0.05, 0.1, 0.15, 0.2, 0.3]),
    ("agreement", |rule| &mut rule.agreement, &[0.05, 0.1, 0.2, 0.4]),
    ("rare_steps", |rule| &mut rule.rare_steps, &[0.0005, 0.001, 0.002]),
    ("few_steps", |rule| &mut rule.few_steps, &[0.002, 0.005, 0.01, 0.02, 0.05]),
    ("stopped_episodes", |rule| &mut rule.stopped_episodes, &[0.05, 0.1, 0.25, 0.5, 0.75]),
    ("imitation_gap", |rule| &mut rule.imitation_gap, &[0.5, 0.8, 1.0, 1.1, 1.25, 1.5, 2.0]),
];
/// A gain of this share of the logged return should be called `better`.
const WORTHWHILE: f64 = 0.1;
/// A choice that gives up a worthwhile gain costs as much as one that leaves it unproven.
const REGRET: f64 = 1.0 / WORTHWHILE;
/// The most that an interval or a choice costs, so that one wild task does not set the numbers for all.
const WILDEST: f64 = 3.0;

#[derive(Deserialize)]
struct Entrant {
    name: String,
    assessment: PathBuf,
    dropped: bool,
    /// The true one, as a share of the size of the logged return.
    gain: f64,
}

#[derive(Deserialize)]
struct Stored {
    candidates: Vec<Entrant>,
    /// The sampled clone's assessment, unless only regulators ran. The clone is then the first candidate.
    behaviour: Option<PathBuf>,
    hidden_state: Option<HiddenState>,
}

struct Case<'a> {
    stored: &'a Stored,
    assessed: Vec<Assessed<'a>>,
    behaviour: Option<Assessment>,
}

fn read<T: DeserializeOwned>(path: impl AsRef<Path>) -> Result<T> {
    let bytes = std::fs::read(&path).with_context(|| format!("cannot read `{}`", path.as_ref().display()))?;
    Ok(serde_json::from_slice(&bytes)?)
}

impl<'a> Case<'a> {
    fn new(stored: &'a Stored) -> Result<Self> {
        let assessed = |own: &'a Entrant| {
            Ok(Assessed { name: &own.name, assessment: read(&own.assessment)?, dropped: own.dropped })
        };
        Ok(Self {
            assessed: stored.candidates.iter().map(assessed).collect::<Result<_>>()?,
            behaviour: stored.behaviour.as_ref().map(read).transpose()?,
            stored,
        })
    }

    fn decide(&self, rule: &Rule) -> Ladder {
        let hidden_state =
            self.stored.hidden_state.clone().map_or(HiddenStateTest::Clear, HiddenStateTest::Found);
        match &self.behaviour {
            Some(behaviour) => rule.decide(&self.assessed, 0, behaviour, hidden_state, 0),
            None => rule.decide_replays(&self.assessed, 0),
        }
    }

    /// A worthwhile gain that is not proven costs 1, and false verdicts the odds of `confidence`. The chosen
    /// candidate's interval costs its interval score (Gneiting and Raftery, 2007), in absolute returns.
    fn loss(&self, rule: &Rule) -> f64 {
        let (ladder, logged, doubt) =
            (self.decide(rule), &self.assessed[0].assessment.logged, 1.0 - rule.confidence);
        let both = || ladder.candidates.iter().zip(self.stored.candidates.iter().map(|own| own.gain));
        let falsely = stats::mean(both().map(|(own, gain)| own.doubt.is_none() && gain < 0.0));
        let is_missed = ladder.best_proven.is_none() && both().any(|(_, gain)| gain >= WORTHWHILE);

        let (chosen, gain) = both().find(|(own, _)| own.name == ladder.chosen).expect("one was chosen");
        let (truth, low, high) = (
            logged.mean_return + gain * logged.mean_return.abs(),
            chosen.judged_return_low,
            chosen.judged_return_high,
        );
        let interval = high - low + (truth - truth.max(low).min(high)).abs() / doubt;
        let regret = both().map(|(_, other)| other - gain).fold(0.0, f64::max) * logged.mean_return.abs();
        falsely * rule.confidence / doubt
            + f64::from(is_missed)
            + (REGRET * regret / logged.scale).min(WILDEST)
            + (interval / logged.scale).min(WILDEST)
    }
}

/// The mean change of the loss from one rule to another, and its standard error.
fn change(cases: &[Case], from: &Rule, to: &Rule) -> [f64; 2] {
    let changes = Vec::from_iter(cases.iter().map(|case| case.loss(to) - case.loss(from)));
    [stats::mean(changes.iter().copied()), stats::deviation(&changes) / (changes.len() as f64 - 1.0).sqrt()]
}

fn main() -> Result<()> {
    let files = std::env::args().skip(1).filter(|argument| argument != "--bench");
    let stored: Vec<Stored> = files.map(read).collect::<Result<_>>()?;
    let cases: Vec<Case> = stored.iter().map(Case::new).collect::<Result<_>>()?;
    let with = |rule: &Rule, number: Number, value: f64| {
        let mut moved = rule.clone();
        *number(&mut moved) = value;
        moved
    };

    // A number moves only for a gain of over one standard error.
    let mut rule = Rule::default();
    loop {
        let moves =
            NUMBERS.iter().flat_map(|&(_, number, values)| values.iter().map(move |&value| (number, value)));
        let sure_change = |(number, value)| {
            let moved = with(&rule, number, value);
            (change(&cases, &rule, &moved).iter().sum::<f64>(), moved)
        };
        match moves.map(sure_change).min_by(|a, b| a.0.total_cmp(&b.0)) {
            Some((..-1e-9, moved)) => rule = moved,
            _ => break,
        }
    }

    println!(
        "{} tasks, with a mean loss of {:.3}",
        cases.len(),
        stats::mean(cases.iter().map(|own| own.loss(&rule)))
    );
    for (name, number, values) in NUMBERS {
        let at =
            |&value: &f64| format!("{value}: {:+.3}", change(&cases, &rule, &with(&rule, number, value))[0]);
        let [default, fitted] = [Rule::default(), rule.clone()].map(|mut own| *number(&mut own));
        println!("{name} {default} -> {fitted}; {}", Vec::from_iter(values.iter().map(at)).join(", "));
    }
    Ok(())
}
