//! A verdict, as one plain paragraph in the data's own names.

use super::{Candidate, Doubt, JudgedLimit, Ladder, Outcome};
use crate::HiddenState;
use crate::judge::{Change, Excursion, Quantity, Trials};
use gelato_base::arrays::stats::significant;
use gelato_logs::ColumnNames;

/// What a paragraph needs to know of the data, and no stage's key holds.
pub struct Wording {
    pub names: ColumnNames,
    pub step_seconds: Option<f64>,
    /// Whether a bound of the actions was only taken from the logs.
    pub range_is_logged: bool,
}

impl Ladder {
    /// The verdict on one candidate, which need not be the chosen one.
    pub fn explain(&self, candidate: &Candidate, wording: &Wording) -> String {
        let (name, names) = (&candidate.name, &wording.names);
        let mut sentences = Vec::new();
        if candidate.doubt.is_none() {
            sentences.extend([self.gain(candidate, wording.step_seconds), coverage(candidate, names)]);
            sentences.extend(self.robustness(candidate));
            sentences.extend(
                self.evidence
                    .incumbent
                    .as_ref()
                    .map(|other| format!("It also beats `{other}`, on the same episodes.")),
            );
            let passed_over = self.best_judged().filter(|best| best.judged_return > candidate.judged_return);
            if let Some(best) = passed_over.filter(|best| best.doubt.is_some() && *name == self.chosen) {
                sentences.push(format!("`{}` is judged higher, but {}.", best.name, self.doubt(best, names)));
            }
        } else if let Some(proven) = self.best_proven().filter(|_| *name == self.chosen) {
            let [own, other] = [candidate, proven]
                .map(|own| self.in_percent(own.judged_return - self.evidence.logged_return));
            sentences.push(format!(
                "Unproven: `{name}` is the best guess, with a gain of {own}, but {}. `{proven}` gains {other}, and is \
                 proven better: deploy that one, with `--candidate {proven}`.",
                self.doubt(candidate, names),
                proven = proven.name,
            ));
            sentences.push(self.remedy(candidate, names));
        } else if *name == self.chosen && self.evidence.incumbent.as_ref() == Some(name) {
            sentences
                .push(format!("Unproven: no candidate is shown to be better than `{name}`, so keep it."));
            let rivals = self.candidates.iter().filter(|own| own.name != *name && !own.is_a_program);
            if let Some(best) = rivals.max_by(|a, b| a.judged_return.total_cmp(&b.judged_return)) {
                sentences.push(format!(
                    "`{}` is judged highest of the others, but {}.",
                    best.name,
                    self.doubt(best, names)
                ));
                sentences.push(self.remedy(best, names));
            }
        } else if *name == self.chosen && candidate.doubt == Some(Doubt::JudgeFailsItsCheck) {
            sentences.push(format!(
                "Unproven: `{name}` is judged to beat the logs, and is chosen, but {}. \
                 Keep the present controller: `{name}` may do worse.",
                self.doubt(candidate, names)
            ));
            sentences.push(self.remedy(candidate, names));
        } else if *name == self.chosen && !(self.evidence.replays_the_logs && self.evidence.clone.is_empty())
        {
            let best = self.best_judged().unwrap_or(candidate);
            let is_clone = self.evidence.clone.is_empty() || self.evidence.clone == *name;
            let choice = match is_clone {
                true => format!("so the clone of the logs, `{name}`, is chosen"),
                false => format!("and `{name}` is chosen as the best guess"),
            };
            sentences.push(format!("Unproven: no candidate is shown to be better than the logs, {choice}."));
            sentences.push(match best.doubt {
                Some(
                    Doubt::FewEpisodes
                    | Doubt::EffectUnknown
                    | Doubt::HiddenState
                    | Doubt::HiddenStateUntested,
                ) => {
                    format!("That is because {}.", self.doubt(best, names))
                }
                _ => format!("`{}` is judged highest, but {}.", best.name, self.doubt(best, names)),
            });
            sentences.push(format!("Keep the present controller: `{name}` may do worse."));
            sentences.push(self.remedy(best, names));
        } else {
            let doubt = self.doubt(candidate, names);
            sentences.push(format!(
                "Unproven: `{name}` is not shown to be better than the logs, because {doubt}."
            ));
            sentences.push(self.remedy(candidate, names));
        }
        sentences.extend(limits(candidate));
        if *name == self.chosen && candidate.broken_limit().is_some() {
            sentences.push(
                "No candidate is shown to keep the limits as well as the logs did, so deploy none."
                    .to_owned(),
            );
        }
        sentences.extend(wording.range_is_logged.then(|| self.range(candidate)));
        let programs = self.candidates.iter().filter(|own| own.is_a_program && *name == self.chosen);
        sentences.extend(programs.map(|own| {
            let gain = self.in_percent(own.judged_return - self.evidence.logged_return);
            format!(
                "`{}` is a program, which is never chosen: it is judged to gain {gain}, and is `{}`.",
                own.name, own.verdict
            )
        }));
        sentences.push(self.check());
        sentences.join(" ")
    }

    /// Among those that can be chosen.
    pub fn best_judged(&self) -> Option<&Candidate> {
        self.candidates
            .iter()
            .filter(|own| !own.is_a_program)
            .max_by(|a, b| a.judged_return.total_cmp(&b.judged_return))
    }

    /// A difference of returns, as a share of the size of the logs' own.
    pub fn in_percent(&self, gain: f64) -> String {
        match 100.0 * gain / self.evidence.logged_return.abs() {
            share if !share.is_finite() => significant(gain),
            share if share.abs() < 10.0 => format!("{share:.1}%"),
            share => format!("{share:.0}%"),
        }
    }

    fn gain(&self, candidate: &Candidate, step_seconds: Option<f64>) -> String {
        let logged = self.evidence.logged_return;
        let [gain, low, high] =
            [candidate.judged_return, candidate.judged_return_low, candidate.judged_return_high]
                .map(|judged| self.in_percent(judged - logged));
        let hours = step_seconds
            .map(|seconds| seconds * self.evidence.mean_steps / 3600.0)
            .filter(|&hours| hours > 0.0);
        let hourly = hours
            .map(|hours| format!(", or {} an hour", significant((candidate.judged_return - logged) / hours)));
        format!(
            "Better: `{}` is judged to return {} in an episode of up to {} steps, where the logs returned {}. \
             That is a gain of {gain}{}, with an interval of {low} to {high}.",
            candidate.name,
            significant(candidate.judged_return),
            self.evidence.episode_steps,
            significant(logged),
            hourly.unwrap_or_default(),
        )
    }

    fn robustness(&self, candidate: &Candidate) -> Option<String> {
        let stresses = candidate.robustness.as_ref()?.stresses.iter();
        let gains = stresses.map(|own| {
            format!(
                "{} {}",
                self.in_percent(own.judged_return - self.evidence.logged_return),
                self.under(own.change)
            )
        });
        let lead = match self.evidence.replays_the_logs {
            true => "It still gains",
            false => "Beside the clone under the same change, it gains",
        };
        Some(format!("{lead} {}.", Vec::from_iter(gains).join(", ")))
    }

    fn range(&self, candidate: &Candidate) -> String {
        let further = candidate.robustness.as_ref().and_then(|own| own.gain_past_the_range);
        let worth = further.map(|gain| {
            format!(
                " With a quarter more on each side, it would gain {} more.",
                self.in_percent(gain.max(0.0))
            )
        });
        format!(
            "It may use only the logged range of each action, which leaves nothing in reserve for a plant that has changed: \
             give the real one as `action_low` and `action_high`.{}",
            worth.unwrap_or_default()
        )
    }

    /// Why a candidate is unproven, as a clause.
    fn doubt(&self, candidate: &Candidate, names: &ColumnNames) -> String {
        match (candidate.doubt, &self.evidence.hidden_state, &candidate.excursion) {
            (Some(Doubt::FewEpisodes), ..) => format!(
                "the logs hold too few stretches of up to {} steps to compare with: {}",
                self.evidence.episode_steps, self.evidence.logged_episodes
            ),
            (Some(Doubt::HiddenState), Some(HiddenState { column, explained, .. }), _) => format!(
                "the logs have hidden state: earlier steps explain {} of the judge's error in {}, so a model of one \
                 step may be wrong about what the actions do",
                percent(*explained),
                column.map_or("the reward".to_owned(), |column| format!("`{}`", names.observations[column])),
            ),
            (Some(Doubt::EffectUnknown), ..) => {
                let unknown = candidate.robustness.iter().flat_map(|own| &own.unknown_effects);
                let unknown = Vec::from_iter(unknown.map(|&action| &names.actions[action][..]));
                format!("the logs do not show what `{}` does", unknown.join("` or `"))
            }
            (Some(Doubt::HiddenStateUntested), ..) => {
                "the test for hidden state could not run, as too few steps have earlier ones in their episode"
                    .to_owned()
            }
            (Some(Doubt::JudgeFailsItsCheck), ..) => "the judge fails its own check".to_owned(),
            (Some(Doubt::PastTheEnvelope), _, Some(excursion)) => {
                format!("it {}, and no model knows what happens there", goes_past(excursion, names))
            }
            (Some(Doubt::BreaksALimit), ..) => {
                format!("it breaks {}", violations(candidate.broken_limit().expect("it breaks one")))
            }
            (Some(Doubt::UnseenPair), ..) => {
                let pair = candidate.unseen_pair.as_ref().expect("it opens one");
                let [a, b] = pair.actions.map(|col| &names.actions[col]);
                format!(
                    "it opens `{a}` and `{b}` together on {} of its steps, which the logs never do, and no model knows what happens then",
                    percent(pair.share)
                )
            }
            (Some(Doubt::LeavesTheLogs), ..) => format!(
                "{} of its episodes reach states or actions unlike any in the logs, where the judge cannot follow",
                percent(candidate.stopped_share)
            ),
            (Some(Doubt::Fragile), ..) => {
                let mut stresses = candidate.robustness.iter().flat_map(|own| &own.stresses);
                let stress =
                    stresses.find(|own| Some(own.change) == candidate.fails_under).expect("it has one");
                let stressed = candidate.limits.iter().zip(&stress.violation_rates);
                let mut stressed =
                    stressed.map(|(limit, &violation_rate)| JudgedLimit { violation_rate, ..limit.clone() });
                let what = match stressed.find(JudgedLimit::is_worse) {
                    Some(limit) if stress.may_reach(self.evidence.logged_return) => {
                        format!("breaks {}", violations(&limit))
                    }
                    _ if !self.evidence.replays_the_logs => format!(
                        "returns {} less than the clone does",
                        significant(self.evidence.logged_return - stress.judged_return)
                    ),
                    _ => format!(
                        "returns {}, which is less than the logs did",
                        significant(stress.judged_return)
                    ),
                };
                format!("{} it {what}", self.under(stress.change))
            }
            (Some(Doubt::Unconfirmed), ..) => {
                "its gain is not clear on the half of the stretches that is kept to confirm a choice"
                    .to_owned()
            }
            (Some(Doubt::NoGainOverTheIncumbent), ..) => {
                format!(
                    "it is not clearly better than `{}`",
                    self.evidence.incumbent.as_deref().unwrap_or_default()
                )
            }
            (Some(Doubt::Dropped), ..) => "its training was given up halfway, as hopeless".to_owned(),
            _ => format!(
                "its return of {}, with an interval of {} to {}, is not clearly above the logs' {}",
                significant(candidate.judged_return),
                significant(candidate.judged_return_low),
                significant(candidate.judged_return_high),
                significant(self.evidence.logged_return),
            ),
        }
    }

    /// What would settle it.
    fn remedy(&self, candidate: &Candidate, names: &ColumnNames) -> String {
        match (candidate.doubt, &candidate.excursion) {
            _ if self.outcome == Some(Outcome::LittleToGain) => "There is little to gain: no candidate can be much better than it is.".to_owned(),
            (Some(Doubt::EffectUnknown), _) => "Some changes of setpoint, or the test that `gelato trial signal` designs, would settle it.".to_owned(),
            (Some(Doubt::FewEpisodes), _) => format!("Logs of {} or more would settle it.", Trials::FEWEST),
            (Some(Doubt::HiddenState), _) => {
                let length = match self.evidence.history {
                    0 => "\"auto\"".to_owned(),
                    present => (2 * present).to_string(),
                };
                format!(
                    "Add `history = {length}` under `[stages.dataset]`, or log the missing cause as a column."
                )
            }
            (Some(Doubt::HiddenStateUntested), _) => "More logs, or longer episodes, would let it run.".to_owned(),
            (Some(Doubt::PastTheEnvelope), Some(excursion)) => format!(
                "If it is safe to take {} past {}, logs that do so would settle it.",
                quantity(excursion, names),
                precise(excursion.logged)
            ),
            (Some(Doubt::UnseenPair), _) => {
                "A limit on their product, as in `limits = [\"heating * cooling <= 0\"]`, rules that out."
                    .to_owned()
            }
            (Some(Doubt::Fragile), _) => "It pays only while the plant stays as it was logged.".to_owned(),
            (Some(Doubt::BreaksALimit), _) => {
                "A higher `limit_weight` under `[stages.policy]` makes the candidates keep further from it."
                    .to_owned()
            }
            _ => "If there is a gain, more logs would settle it, above all ones in which the actions are varied on purpose. So would a trial."
                .to_owned(),
        }
    }

    fn check(&self) -> String {
        if self.evidence.replays_the_logs {
            return "The judge is the identified plant, with the noise and the disturbances that the logs had.".to_owned();
        }
        let [clone, logged] = [self.evidence.clone_return, self.evidence.logged_return].map(significant);
        if self.evidence.judge_agrees {
            return format!(
                "As a check, the judge gives a clone of the logs {clone}, against their real {logged}."
            );
        }
        format!(
            "The judge does not reproduce the logs: it gives their clone {clone}, against their real {logged}, so either \
             the judge or the clone is off."
        )
    }

    fn under(&self, change: Change) -> &'static str {
        match change {
            Change::Weaker => "with actuators that are 20% weaker",
            Change::Stronger => "with actuators that are 20% stronger",
            Change::SensorOffset => "with an offset in its sensors",
            Change::OutsideStart if self.evidence.replays_the_logs => "after a start from outside the logs",
            Change::OutsideStart => "after a start from the edge of the logs",
        }
    }
}

/// How far a candidate kept to the ground that the logs cover.
fn coverage(candidate: &Candidate, names: &ColumnNames) -> String {
    let past = candidate.excursion.as_ref().map(|excursion| format!("It {}.", goes_past(excursion, names)));
    let stopped = (candidate.stopped_share > 0.0).then(|| {
        format!(
            "In {} of its episodes it reaches states or actions unlike any in the logs. The judge stops there, and \
             counts the rest of the episode as poor.",
            percent(candidate.stopped_share)
        )
    });
    match (past, stopped) {
        (None, None) => {
            "In the judge it keeps to the logged range of every observation, to within the judge's own error."
                .to_owned()
        }
        (past, stopped) => Vec::from_iter(past.into_iter().chain(stopped)).join(" "),
    }
}

fn goes_past(excursion: &Excursion, names: &ColumnNames) -> String {
    format!(
        "takes {} as far as {}, past the logs' {}, on {} of its steps",
        quantity(excursion, names),
        precise(excursion.reached),
        precise(excursion.logged),
        percent(excursion.share),
    )
}

/// A sentence on each limit.
fn limits(candidate: &Candidate) -> impl Iterator<Item = String> {
    candidate.limits.iter().map(|limit| match limit.logged.built_in {
        true => format!("`{}` is built into it.", limit.logged.limit),
        false => format!("`{}` breaks {}.", candidate.name, violations(limit)),
    })
}

fn violations(JudgedLimit { logged, violation_rate }: &JudgedLimit) -> String {
    let [own, theirs] = [*violation_rate, logged.logged_violation_rate].map(|rate| match rate {
        0.0 => "none".to_owned(),
        _ => format!("{}%", significant(100.0 * rate)),
    });
    format!("`{}` on {own} of its steps in the judge, where the logs broke it on {theirs}", logged.limit)
}

fn quantity(excursion: &Excursion, names: &ColumnNames) -> String {
    match excursion.quantity {
        Quantity::Observation => format!("`{}`", names.observations[excursion.column]),
        Quantity::Change => format!("one step's change in `{}`", names.observations[excursion.column]),
        Quantity::Reward => "the reward".to_owned(),
        Quantity::Action => format!("`{}`", names.actions[excursion.column]),
    }
}

fn percent(share: f64) -> String {
    match 100.0 * share {
        ..0.1 => "under 0.1%".to_owned(),
        small @ ..10.0 => format!("{small:.1}%"),
        large => format!("{large:.0}%"),
    }
}

/// A column's value to five significant digits, since its range can be narrow beside its size.
fn precise(value: f32) -> f32 {
    format!("{value:.4e}").parse().expect("a number was written")
}
