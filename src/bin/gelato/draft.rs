//! The pipeline that `gelato init --data` writes: its guesses at the settings, and comments that show them.

use anyhow::Result;
use gelato_stages::data::read::{self, Options};
use gelato_stages::data::table::{Missing, Survey, TableOptions};
use gelato_stages::data::{Spec, listed};
use gelato_stages::error::Hinted;
use std::path::Path;

/// A comment names this many columns, and counts the rest.
const NAMED: usize = 12;

#[derive(Default)]
pub struct Draft {
    lines: Vec<String>,
    /// What was guessed or left out, each as a line.
    pub guesses: Vec<String>,
    /// The settings that only the user can fill in.
    pub to_fill_in: Vec<&'static str>,
    /// Why it would not run even so.
    pub obstacle: Option<String>,
}

impl Draft {
    /// `source` is as the pipeline will have it, and `first` is its first file, unless that is still to be downloaded.
    pub fn new(
        source: &str,
        first: Option<&Path>,
        given: &TableOptions,
        history: Option<&toml::Value>,
    ) -> Result<Self> {
        let mut draft = Self::default();
        draft.comment("`gelato settings` lists everything that can be set.");
        draft.set("extends", "auto")?;
        draft.comment(
            "The policy is chosen and judged from the logs alone. With a simulator, it is also scored there.",
        );
        draft.comment("env = \"gym:Pendulum-v1\"");
        draft.lines.push("\n[stages.dataset]".to_owned());
        draft.set("source", source)?;
        if let Some(path) = first {
            match read::survey(path, given)? {
                Some(survey) => draft.describe_table(path, survey)?,
                None => {
                    read::peek(path, &Options::default()).iter().for_each(|spec| draft.check_actions(spec))
                }
            }
        }
        draft.comment("If one observation does not show the whole state, stack some of the past onto it:");
        match history {
            Some(history) => draft.set("history", history)?,
            None => draft.comment("history = 2"),
        }
        Ok(draft)
    }

    pub fn text(&self) -> String {
        self.lines.join("\n") + "\n"
    }

    fn set(&mut self, name: &str, value: impl serde::Serialize) -> Result<()> {
        self.lines.push(format!("{name} = {}", toml::Value::try_from(value)?));
        Ok(())
    }

    /// A line break in a column's name must not end the comment.
    fn comment(&mut self, text: &str) {
        self.lines.push(format!("# {}", text.replace(char::is_control, " ")));
    }

    fn describe_table(
        &mut self,
        path: &Path,
        Survey { mut options, guesses, left_out }: Survey,
    ) -> Result<()> {
        self.guesses = guesses;
        let left_out = left_out
            .iter()
            .map(|(reason, names)| format!("not observed ({reason}): {}", listed(names, NAMED)));
        self.guesses.extend(left_out);
        self.guesses.clone().iter().for_each(|guess| self.comment(guess));
        if options.columns.action.is_none() {
            self.to_fill_in.push("`columns.action`");
            self.comment("Move the columns that the policy should set from `obs` to `action`.");
        }
        options.columns.action.get_or_insert_default();
        self.set("columns", &options.columns)?;
        match &options.reward {
            Some(formula) => self.set("reward", formula)?,
            None if options.columns.reward.is_none() => {
                self.to_fill_in.push("`reward`");
                self.comment("Say what is good, as a formula over the columns:");
                self.comment("reward = \"-abs(next(COLUMN) - 50)\"");
            }
            None => {}
        }
        options.sheet.iter().try_for_each(|sheet| self.set("sheet", sheet))?;
        for (name, list) in [("hold", &options.hold), ("blanks", &options.blanks)] {
            (!list.is_empty()).then(|| self.set(name, list)).transpose()?;
        }
        match options.missing {
            Missing::Split => {
                self.comment("The log is cut around its blank cells.");
                self.set("missing", options.missing)?;
            }
            Missing::Error => {
                self.comment("To cut the log around blank cells:");
                self.comment("missing = \"split\"");
            }
        }
        if self.to_fill_in.is_empty() {
            self.try_out(path, options);
        }
        Ok(())
    }

    /// Reads the table as the pipeline will.
    fn try_out(&mut self, path: &Path, table: TableOptions) {
        match read::read_parts(path, &Options { table, ..Options::default() }) {
            Ok(parts) => self.check_actions(&parts[0].1.spec),
            Err(error) => {
                let Hinted { message, hint } = error.into();
                self.leave_to_decide(hint.iter().fold(message, |message, hint| format!("{message}; {hint}")));
            }
        }
    }

    fn check_actions(&mut self, spec: &Spec) {
        if spec.is_discrete() {
            self.leave_to_decide(
                "the action looks like a choice, and policies are trained for amounts only; if it is an amount, set \
                 `discrete = false`"
                    .to_owned(),
            );
        }
    }

    fn leave_to_decide(&mut self, obstacle: String) {
        self.comment(&format!("Left to decide: {obstacle}"));
        self.obstacle = Some(obstacle);
    }
}
