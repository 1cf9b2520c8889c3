//! A diagnosis in plain words.

use super::{DeadTime, Diagnosis, Excitation, NAMED, StepTest, Variation};
use gelato_base::arrays::stats::significant;
use gelato_logs::listed;

/// An action's dead times take at most this many lines.
const DEAD_TIMES_SHOWN: usize = 3;

impl Diagnosis {
    /// Its findings for people: each heading, with its lines.
    pub fn sections(&self) -> Vec<(&'static str, Vec<String>)> {
        let mut sections = Vec::new();
        if self.steps_used > 0 {
            let variations = self.actions.iter().map(|action| self.variation(action));
            let dead_times = self.actions.iter().flat_map(|action| self.dead_times_of(action));
            sections.push(("How far each action varies once the state is known", variations.collect()));
            sections.push(("Dead time", dead_times.collect()));
            sections.push(("Hidden state", self.memories()));
            sections.push(("What would help", self.remedies()));
        }
        if !self.notes.is_empty() {
            sections.push(("Left out of the check", self.notes.clone()));
        }
        sections
    }

    /// Whether the logs show what the actions do, in a sentence or two.
    pub fn conclusion(&self) -> String {
        if self.steps_used == 0 {
            return "Too few steps follow one another to check this many columns. Log more, or observe fewer.".to_owned();
        }
        let to_test: Vec<&String> = self.advice.step_tests.iter().map(|test| &test.action).collect();
        if !to_test.is_empty() {
            return format!(
                "The logs do not show clearly the effect of {}. Models may get that wrong, and a test on the plant would settle it.",
                listed(&to_test, NAMED)
            );
        }
        if self.horizon == 0 {
            return "Every action varies enough, but the episodes are too short to show its effect."
                .to_owned();
        }
        "The logs show the effect of every action that was examined.".to_owned()
    }

    /// A number of steps, with the time that they take.
    fn length(&self, steps: usize) -> String {
        let count = if steps == 1 { "1 step".to_owned() } else { format!("{steps} steps") };
        match self.step_seconds {
            Some(step) => format!("{count} ({})", length_of_time(step * steps as f64)),
            None => count,
        }
    }

    fn variation(&self, excitation: &Excitation) -> String {
        let Excitation { action, deviation, share, moves, .. } = excitation;
        let amount = if excitation.discrete {
            format!("`{action}` is not what the state predicts on {} of the steps", percent(*share))
        } else {
            format!("`{action}` varies by {}, which is {} of its range", plainly(*deviation), percent(*share))
        };
        let has_no_effect = self.horizon > 0 && self.responses(action).next().is_none();
        match (excitation.variation, &excitation.tied_to) {
            (Variation::Constant, _) => format!("`{action}` never changes, so its effect cannot be learned"),
            (_, Some(other)) => {
                format!("{amount}, and always moves with `{other}`, so their effects cannot be told apart")
            }
            (Variation::Determined, _) => {
                format!("{amount}: too little, since the state and the past all but determine it")
            }
            (Variation::Scarce, _) => {
                format!("{amount}: too little in so short a log, as much as {moves:.0} test steps")
            }
            (Variation::Enough, _) if has_no_effect => format!("{amount}, but to no clear effect"),
            (Variation::Enough, _) => format!("{amount}: enough"),
        }
    }

    /// One line for each of an action's shortest dead times.
    fn dead_times_of(&self, excitation: &Excitation) -> Vec<String> {
        let action = &excitation.action;
        let mut pairs: Vec<&DeadTime> = self.responses(action).collect();
        if pairs.is_empty() {
            return vec![if !excitation.is_free() {
                format!("`{action}`: unknown, since it makes no moves of its own")
            } else if self.horizon == 0 {
                format!("`{action}`: unknown, since the episodes are too short")
            } else {
                format!("`{action}`: no observation responds clearly within {}", self.length(self.horizon))
            }];
        }
        pairs.sort_by_key(|pair| pair.steps);
        let line = |pairs: &[&DeadTime]| {
            let effect = |rises: bool| {
                let own = pairs.iter().filter(|pair| pair.rises == rises);
                let names: Vec<&String> = own.map(|pair| &pair.observation).collect();
                let verb = if rises { "raises" } else { "lowers" };
                (!names.is_empty()).then(|| format!("{verb} {}", listed(&names, NAMED)))
            };
            let effects = [true, false].into_iter().filter_map(effect).collect::<Vec<_>>().join(" and ");
            match pairs[0].steps {
                0 => format!("`{action}` {effects} with no dead time"),
                steps => format!("`{action}` {effects} after a dead time of {}", self.length(steps)),
            }
        };
        let groups: Vec<_> = pairs.chunk_by(|a, b| a.steps == b.steps).collect();
        let (shown, later) = groups.split_at(groups.len().min(DEAD_TIMES_SHOWN));
        let mut lines: Vec<String> = shown.iter().map(|pairs| line(pairs)).collect();
        if !later.is_empty() {
            let names: Vec<&String> = later.iter().copied().flatten().map(|pair| &pair.observation).collect();
            lines.push(format!("`{action}` moves {} later still", listed(&names, NAMED)));
        }
        lines
    }

    fn memories(&self) -> Vec<String> {
        let Some(memories) = &self.hidden_state else {
            return vec![
                "unknown: the episodes are too short, or `history` too long, for the test".to_owned(),
            ];
        };
        let mut lines = Vec::new();
        for memory in memories.iter().take(NAMED) {
            let (name, share) = (&memory.observation, percent(memory.explained));
            lines.push(format!("`{name}`: the past explains {share} of a one-step model's error"));
        }
        match memories.len() {
            0 => lines.push("none found: the past adds little to what the observations show".to_owned()),
            count if count > NAMED => lines.push(format!("and {} more observations", count - NAMED)),
            _ => {}
        }
        lines
    }

    fn remedies(&self) -> Vec<String> {
        let mut lines: Vec<String> = self.advice.step_tests.iter().map(|test| self.step_test(test)).collect();
        if !lines.is_empty() {
            lines.push("choose the moments beforehand, or run a PRBS of that size and hold time; go only as far as is safe".to_owned());
        }
        if let Some(history) = self.advice.history {
            lines.push(format!("set `history = {history}`, so that models see the recent past"));
        }
        if let Some(names) = &self.advice.exogenous {
            let quoted: Vec<String> = names.iter().map(|name| serde_json::json!(name).to_string()).collect();
            lines.push(format!(
                "if no action can move them, set `columns.exogenous = [{}]`:",
                quoted.join(", ")
            ));
            lines.extend(self.looks_exogenous.iter().take(NAMED).map(|own| format!("  {}", own.reason())));
        }
        if lines.is_empty() {
            lines.push("nothing that this check can see".to_owned());
        }
        lines
    }

    fn step_test(&self, StepTest { action, size, hold_steps, times, .. }: &StepTest) -> String {
        let is_discrete = self.actions.iter().any(|own| own.action == *action && own.discrete);
        let how = match size {
            Some(size) => format!("step `{action}` alone up or down by {}", plainly(*size)),
            None if is_discrete => {
                format!("switch `{action}` alone to a level that the controller would not choose")
            }
            None => format!("step `{action}` alone up or down by a tenth of its travel"),
        };
        format!("{how}, hold it for {}, and do so {times} times", self.length(*hold_steps))
    }
}

/// To three significant digits, without zeros that end a fraction.
pub fn plainly(x: f64) -> String {
    let text = significant(x);
    let has_fraction = text.contains('.') && !text.contains('e');
    if has_fraction { text.trim_end_matches('0').trim_end_matches('.').to_owned() } else { text }
}

/// As in `40 s`, `15 min` or `4.25 h`.
pub fn length_of_time(seconds: f64) -> String {
    let (unit, name) = match seconds {
        ..120.0 if seconds != 60.0 => (1.0, "s"),
        ..7200.0 => (60.0, "min"),
        ..172_800.0 => (3600.0, "h"),
        _ => (86_400.0, "days"),
    };
    format!("{} {name}", plainly(seconds / unit))
}

pub fn percent(share: f64) -> String {
    format!("{:.*}%", usize::from(share < 0.1), 100.0 * share)
}
