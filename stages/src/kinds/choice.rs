//! Handing on the best of several policies that is proven.

use super::artifacts::{Artifact, ChosenPolicy, LeftOut, TrainedPolicy, WithGoal};
use super::metrics::Figure;
use super::{Context, Kind, assessment, policy};
use anyhow::{Context as _, Result, ensure};
use gelato_base::error::hinted;
use gelato_base::settings::{self, Field, Values};
use gelato_engine::kind::{self, Implied, Input};
use gelato_evidence::judge::{Assessment, Judge};
use gelato_evidence::{Assessed, HiddenStateTest, Ladder, Rule};
use gelato_learn::policy::Policy;
use serde::{Deserialize, Serialize};
use std::fmt;

gelato_base::settings! {
    pub struct Episodes {
        /// Episodes that each candidate plays in the judge. By default 128, and up to 2,048 short ones in networks.
        episodes: Option<usize> = None => within(8, 100_000).was(128);
        /// The most steps in one. By default, as [the logs show](trust.md#episodes).
        episode_steps: Option<usize> = None => within(1, 1_000_000);
        /// Seeds the episodes.
        seed: u64 = 0 => inherited();
    }
}

/// Those of its assessments, and then the rule, an edit of which plays no episode again.
pub struct Settings(Rule);

impl settings::Settings for Settings {
    fn fields() -> Vec<Field> {
        [Episodes::fields(), Rule::fields()].concat()
    }

    fn from_values(values: &Values) -> Self {
        Self(Rule::from_values(values))
    }
}

const CLONE: Input = Policy::INPUT.another("clone");
pub const CANDIDATES: Input = Policy::INPUT.many(kind::CANDIDATES);
pub const ASSESSMENTS: Input = Assessment::INPUT.many("assessments");
/// The clone with its sampled actions, which stands for the logged behaviour.
const BEHAVIOUR: Input = Assessment::INPUT.another("behaviour");

#[derive(Serialize, Deserialize)]
pub struct Metrics {
    #[serde(flatten)]
    ladder: Ladder,
    #[serde(default)]
    replayed_columns: Vec<usize>,
    /// Those of the chosen candidate.
    #[serde(flatten)]
    trained: kind::Metrics,
}

impl fmt::Display for Metrics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Ladder { chosen, candidates, evidence, .. } = &self.ladder;
        let width = candidates.iter().map(|own| own.name.chars().count()).max().unwrap_or(0);
        write!(
            f,
            "chose `{chosen}`; judged returns, where the logs have {}:",
            Figure::from(evidence.logged_return)
        )?;
        for own in candidates {
            let [mean, low, high] =
                [own.judged_return, own.judged_return_low, own.judged_return_high].map(Figure::from);
            write!(f, "\n  {:width$}  {mean} ({low} to {high}), {}", own.name, own.verdict)?;
            if let Some(doubt) = own.doubt {
                write!(f, ": {}", doubt.to_string().replace('_', " "))?;
            }
            for limit in own.limits.iter().filter(|limit| !limit.logged.built_in) {
                let [judged, logged] = [limit.violation_rate, limit.logged.logged_violation_rate]
                    .map(|rate| Figure::from(100.0 * rate));
                write!(
                    f,
                    "\n  {:width$}    breaks `{}` on {judged}% of steps, and the logs on {logged}%",
                    "", limit.logged.limit
                )?;
            }
        }
        Ok(())
    }
}

pub struct Stage;

impl Kind for Stage {
    const NAME: &str = "choice";
    const ABOUT: &str = "The best guess among several policies, and whether it is [proven better](trust.md) than the logs. A setting of `policy` that is given here goes to every candidate.";
    const REVISION: u32 = 6;
    const INPUTS: &[Input] = &[CANDIDATES, CLONE, Judge::INPUT, WithGoal::INPUT];
    const IMPLIED: &[Implied] = &[
        Implied { kind: assessment::Stage::NAME, for_each: CANDIDATES, read_as: ASSESSMENTS, with: None },
        Implied { kind: assessment::Stage::NAME, for_each: CLONE, read_as: BEHAVIOUR, with: Some("sampled") },
    ];
    const CHOOSES_AMONG: Option<&str> = Some(policy::Stage::NAME);
    type Settings = Settings;
    type Output = ChosenPolicy;
    type Metrics = Metrics;

    fn run(Settings(rule): &Settings, context: &Context) -> Result<(ChosenPolicy, Metrics)> {
        let (WithGoal(data), mut candidates, mut assessments) = (context.input()?, Vec::new(), Vec::new());
        for (candidate, (_, judged)) in context.many(&CANDIDATES).into_iter().zip(context.many(&ASSESSMENTS))
        {
            if let Ok(assessment) = Result::<Assessment, LeftOut>::load(&judged.folder, &context.device)? {
                candidates.push(candidate);
                assessments.push(assessment);
            }
        }
        let clone_folder = &context.supplied(CLONE.name)?.folder;
        let clone = candidates.iter().position(|(_, own)| own.folder == *clone_folder).context(hinted(
            "the clone is not among the candidates",
            "set `candidate_of` in the clone's stage",
        ))?;
        let mut assessed = Vec::new();
        for (&(name, policy), assessment) in candidates.iter().zip(assessments) {
            let dropped = policy.metrics.get("dropped").is_some_and(|flag| *flag == true);
            assessed.push(Assessed { name, assessment, dropped });
        }
        ensure!(
            rule.finds_incumbent(&assessed),
            hinted(
                format!(
                    "`incumbent` is `{}`, which is not among the candidates",
                    rule.incumbent.as_deref().unwrap_or_default()
                ),
                "name a stage that has `candidate_of`"
            )
        );
        let behaviour: Assessment = context.named(BEHAVIOUR.name)?;
        // An identified plant remembers the past by itself.
        let hidden_state = match behaviour.is_replayed {
            true => HiddenStateTest::Clear,
            false => HiddenStateTest::of(&data, context.monitor)?,
        };
        let ladder = rule.decide(&assessed, clone, &behaviour, hidden_state, data.about.history);

        let (_, chosen) = candidates.iter().find(|(name, _)| *name == ladder.chosen).expect("one was chosen");
        let mut trained = chosen.metrics.clone();
        trained.retain(|name, _| {
            !["verdict", "outcome", "chosen", "best_proven", "candidates", "evidence", "replayed_columns"]
                .contains(&&name[..])
        });
        let metrics = Metrics { ladder: ladder.clone(), replayed_columns: data.replayed().to_vec(), trained };
        Ok((ChosenPolicy { trained: TrainedPolicy::load(&chosen.folder, &context.device)?, ladder }, metrics))
    }
}
