//! Judging several policies, and handing on the best that is proven.

use super::artifacts::{Artifact, ChosenPolicy, TrainedPolicy, WithGoal};
use super::metrics::{figure, metrics};
use super::{Context, Input, Kind, Metrics};
use crate::error::hinted;
use crate::evaluate::judge::{Court, Judge, Trials};
use crate::evaluate::{Entrant, Ladder, test_hidden_state};
use crate::policy::Policy;
use crate::sampling::Seed;
use anyhow::{Context as _, Result, ensure};
use rayon::prelude::*;
use serde_json::Value;

crate::settings! {
    pub struct Settings {
        /// Episodes that each candidate plays in the judge.
        episodes: usize = 128 => within(8, 100_000);
        /// The most steps in one. By default, as [the logs show](trust.md#episodes).
        episode_steps: Option<usize> = None => within(1, 1_000_000);
        /// Seeds the episodes.
        seed: u64 = 0 => inherited();
    }
}

const CLONE: Input = Input::another::<Policy>("clone");
pub const CANDIDATES: Input = Input::many::<Policy>("candidates");

pub struct Stage;

impl Kind for Stage {
    const NAME: &str = "choice";
    const ABOUT: &str = "The best of several policies that is [proven better](trust.md) than the logs, or else the clone. A setting of `policy` that is given here goes to every candidate.";
    const REVISION: u32 = 2;
    const INPUTS: &[Input] = &[CANDIDATES, CLONE, Input::one::<Judge>(), Input::one::<WithGoal>()];
    type Settings = Settings;
    type Output = ChosenPolicy;

    fn run(s: &Settings, context: &Context) -> Result<(ChosenPolicy, Metrics)> {
        let (WithGoal(data), judge): (_, Judge) = (context.input()?, context.input()?);
        let candidates = context.many(&CANDIDATES);
        let clone_folder = &context.supplied(CLONE.name)?.folder;
        let clone = candidates.iter().position(|(_, own)| own.folder == *clone_folder).context(hinted(
            "the clone is not among the candidates",
            "set `candidate_of` in the clone's stage",
        ))?;
        let mut policies = Vec::new();
        for (name, supplied) in &candidates {
            let policy = Policy::load(&supplied.folder, &context.device)?;
            ensure!(
                policy.standardiser == data.about.standardiser,
                "`{name}` was not trained on the dataset that the judge was"
            );
            policies.push(policy);
        }

        let trials = Trials::of(&data, s.episodes, s.episode_steps);
        let court = Court::new(&judge, &data, trials, Seed::new(s.seed).child("choice", 0));
        context.monitor.begin("judging", 0, policies.len() + 1);
        let play = |policy: &Policy, sampled: bool| {
            let played = court.play(policy, sampled);
            context.monitor.tick(1).map(|()| played)
        };
        let behaviour = play(&policies[clone], true)?;
        let entrants = candidates.par_iter().zip(&policies).map(|((name, supplied), policy)| {
            let dropped = supplied.metrics.get("dropped").is_some_and(|flag| *flag == true);
            Ok(Entrant { name, played: play(policy, false)?, dropped })
        });
        let entrants: Vec<Entrant> = entrants.collect::<Result<_>>()?;
        let hidden_state = test_hidden_state(&judge, data.modelled());
        let ladder =
            Ladder::decide(&entrants, clone, &behaviour, &court.trials, hidden_state, data.about.history);

        let (_, chosen) = candidates.iter().find(|(name, _)| *name == ladder.chosen).expect("one was chosen");
        let mut all = chosen.metrics.clone();
        all.extend(metrics(serde_json::to_value(&ladder)?));
        all.insert("replayed_columns".into(), court.replayed.clone().into());
        Ok((ChosenPolicy { trained: TrainedPolicy::load(&chosen.folder, &context.device)?, ladder }, all))
    }

    fn summary(m: &Value) -> String {
        let text = |value: &Value| value.as_str().unwrap_or_default().replace('_', " ");
        let candidates = m["candidates"].as_array().map_or(&[][..], Vec::as_slice);
        let name = |candidate: &Value| candidate["name"].as_str().unwrap_or_default().to_owned();
        let width = candidates.iter().map(|candidate| name(candidate).chars().count()).max().unwrap_or(0);
        let mut lines = vec![format!(
            "chose `{}`; judged returns, where the logs have {}:",
            m["chosen"].as_str().unwrap_or_default(),
            figure(&m["evidence"]["logged_return"])
        )];
        for candidate in candidates {
            let [mean, low, high] = ["judged_return", "judged_return_low", "judged_return_high"]
                .map(|key| figure(&candidate[key]));
            let doubt = if candidate["doubt"].is_null() {
                String::new()
            } else {
                format!(": {}", text(&candidate["doubt"]))
            };
            lines.push(format!(
                "  {:width$}  {mean} ({low} to {high}), {}{doubt}",
                name(candidate),
                text(&candidate["verdict"])
            ));
            let limits = candidate["limits"].as_array().into_iter().flatten();
            for limit in limits.filter(|limit| limit["built_in"] == false) {
                let percent = |key: &str| figure(&(100.0 * limit[key].as_f64().unwrap_or(0.0)).into());
                lines.push(format!(
                    "  {:width$}    breaks `{}` on {}% of steps, and the logs on {}%",
                    "",
                    limit["limit"].as_str().unwrap_or_default(),
                    percent("violation_rate"),
                    percent("logged_violation_rate")
                ));
            }
        }
        lines.join("\n")
    }
}
