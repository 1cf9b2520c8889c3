//! The pipeline that `gelato init --data` writes: its guesses at the settings, and comments that show them.

use anyhow::{Result, ensure};
use gelato_base::error::Hinted;
use gelato_control::exogenous::find_exogenous;
use gelato_control::goal::find_name;
use gelato_evidence::diagnose::plainly;
use gelato_logs::read::{self, Options};
use gelato_logs::source::{Origin, Source};
use gelato_logs::table::{Columns, Expression, Missing, Survey, TableOptions, in_a_formula};
use gelato_logs::{Bounds, ColumnNames, Loaded, listed};
use itertools::Itertools;
use std::path::Path;

/// A comment names this many columns, and counts the rest.
const NAMED: usize = 12;
/// An action with more values than this is an amount, whose rate can be limited.
const FEW_LEVELS: usize = 10;

/// What [`Draft::to_fill_in`] may hold.
pub const ACTION: &str = "`columns.action`";
pub const REWARD: &str = "`reward`";

#[derive(Default)]
pub struct Draft {
    lines: Vec<String>,
    /// What was guessed or left out, each as a line.
    pub guesses: Vec<String>,
    /// What its comments suggest for these logs, each as a line.
    pub suggestions: Vec<String>,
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
        draft.suggest_env(source, first)?;
        draft.lines.push("\n[stages.dataset]".to_owned());
        draft.set("source", source)?;
        if let Some(path) = first {
            match read::survey(path, given)? {
                Some(survey) => draft.describe_table(path, survey)?,
                None => draft.set_exogenous(given)?,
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

    pub fn set(&mut self, name: &str, value: impl serde::Serialize) -> Result<()> {
        self.lines.push(format!("{name} = {}", toml::Value::try_from(value)?));
        Ok(())
    }

    /// A setting that takes effect once its `#` is removed.
    fn suggest(&mut self, name: &str, value: impl serde::Serialize) -> Result<()> {
        self.comment(&format!("{name} = {}", toml::Value::try_from(value)?));
        Ok(())
    }

    /// A line break in a column's name must not end the comment.
    fn comment(&mut self, text: &str) {
        self.lines.push(format!("# {}", text.replace(char::is_control, " ")));
    }

    /// A published dataset brings its simulator. That of a folder is only suggested, since it runs the code that the
    /// folder names.
    fn suggest_env(&mut self, source: &str, first: Option<&Path>) -> Result<()> {
        let source = match (Source::from(source.to_owned()), first) {
            (Source::Local(_), Some(path)) => Source::Local(path.display().to_string()),
            (source, _) => source,
        };
        match source.origin().filter(|origin| !origin.env.is_empty()) {
            Some(Origin { env, is_default: true, .. }) => {
                self.comment(&format!("The data names its own, `{env}`. To do without it:"));
                self.suggestions
                    .push(format!("the policy will also be scored in `{env}`, which the data names"));
                self.suggest("env", false)
            }
            Some(Origin { env, .. }) => {
                self.comment("The data names its own:");
                self.suggestions
                    .push(format!("to score the policy in `{env}`, which the data names, uncomment `env`"));
                self.suggest("env", env)
            }
            None if matches!(source, Source::Minari(_)) => {
                self.comment("It is the one that the data names, if any. To do without it:");
                self.suggest("env", false)
            }
            None => self.suggest("env", "gym:Pendulum-v1"),
        }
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
            self.to_fill_in.push(ACTION);
            self.comment("Move the columns that the policy should set from `obs` to `action`.");
        }
        options.columns.action.get_or_insert_default();
        self.set_columns(&options.columns)?;
        let trial = (!self.to_fill_in.contains(&ACTION)).then(|| try_out(path, &options));
        let loaded = trial.as_ref().and_then(|trial| trial.as_ref().ok());
        let read = loaded.and_then(|loaded| Some((loaded, loaded.names.as_ref()?)));
        let exogenous = self.suggest_exogenous(&options.columns, read)?;
        match &options.reward {
            Some(formula) => self.set("reward", formula)?,
            None if options.columns.reward.is_none() => {
                self.to_fill_in.push(REWARD);
                self.comment("Say what is good, as a formula over the columns:");
                self.comment("reward = \"-abs(next(COLUMN) - 50)\"");
            }
            None => {}
        }
        read.into_iter().for_each(|(loaded, names)| self.ask_for_ranges(loaded, names));
        self.comment("What a policy must never do:");
        self.suggest("limits", example_limits(read, &exogenous, options.reward.as_deref()))?;
        self.comment("The rows of the controller to beat, if the log has manual moves too:");
        match &options.baseline {
            Some(condition) => self.set("baseline", condition)?,
            None => self.suggest("baseline", "COLUMN == 0")?,
        }
        options.sheet.iter().try_for_each(|sheet| self.set("sheet", sheet))?;
        for (name, list) in
            [("categories", &options.categories), ("hold", &options.hold), ("blanks", &options.blanks)]
        {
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
        if let Some(Err(error)) = trial {
            let Hinted { message, hint } = error.into();
            let obstacle = hint.iter().fold(message, |message, hint| format!("{message}; {hint}"));
            self.comment(&format!("Left to decide: {obstacle}"));
            self.obstacle = Some(obstacle);
        }
        Ok(())
    }

    /// Only the user knows them, and a controller that is held to the logged ones has nothing in reserve.
    fn ask_for_ranges(&mut self, loaded: &Loaded, names: &ColumnNames) {
        if (0..names.actions.len()).any(|col| is_amount(loaded, names, col)) {
            let Bounds { low, high } = Bounds::of(&loaded.logs.actions);
            self.comment("How far can each actuator really go? These are only the logged extremes:");
            for (name, edges) in [("action_low", low), ("action_high", high)] {
                self.comment(&format!(
                    "{name} = [{}]",
                    edges.iter().map(|edge| format!("{edge:?}")).join(", ")
                ));
            }
            self.suggestions
                .push("give the real range of each actuator, as `action_low` and `action_high`".to_owned());
        }
    }

    /// Each part has a line of its own, so that another can be added.
    fn set_columns(&mut self, columns: &Columns) -> Result<()> {
        let parts = toml::Table::try_from(columns)?;
        parts.iter().try_for_each(|(part, names)| self.set(&format!("columns.{part}"), names))
    }

    /// Of the columns of a file that is no table, only these can be named.
    fn set_exogenous(&mut self, given: &TableOptions) -> Result<()> {
        given.columns.exogenous.iter().try_for_each(|names| self.set("columns.exogenous", names))
    }

    /// It is only suggested, since a wrong guess would hide an action's effect. It gives all that are
    /// exogenous or look so.
    fn suggest_exogenous(
        &mut self,
        columns: &Columns,
        read: Option<(&Loaded, &ColumnNames)>,
    ) -> Result<Vec<String>> {
        if let Some(given) = &columns.exogenous {
            return Ok(given.clone());
        }
        let (mut found, mut names) = (Vec::new(), Vec::new());
        if let Some((loaded, own)) = read {
            found = find_exogenous(&loaded.logs, &own.observations);
            names = found.iter().map(|own| column_of(loaded, &own.observation).to_owned()).unique().collect();
        }
        self.comment("What the policy sees and cannot move, such as weather and setpoints:");
        if names.is_empty() {
            self.suggest("columns.exogenous", ["COLUMN"])?;
        } else {
            found.iter().take(NAMED).for_each(|own| self.comment(&format!("  {}", own.reason())));
            self.suggest("columns.exogenous", &names)?;
            self.suggestions
                .push(format!("if no action moves {}, uncomment `columns.exogenous`", listed(&names, NAMED)));
        }
        Ok(names)
    }
}

/// The table's column that an observation is from, which for `segment=business` is `segment`.
fn column_of<'a>(loaded: &'a Loaded, observation: &'a str) -> &'a str {
    let is_its =
        |column: &&String| observation.strip_prefix(*column).is_some_and(|rest| rest.starts_with('='));
    loaded.words.keys().find(is_its).map_or(observation, String::as_str)
}

/// Reads the table as the pipeline will. A reward that is still to be filled in stands in no one's way.
fn try_out(path: &Path, options: &TableOptions) -> Result<Loaded> {
    let mut table = options.clone();
    if table.columns.reward.is_none() {
        table.reward.get_or_insert_with(|| "1".to_owned());
    }
    let (_, loaded) = read::read_parts(path, &Options { table, ..Options::default() })?.remove(0);
    let exogenous = options.columns.exogenous.as_deref().unwrap_or_default();
    ensure!(
        loaded.names.iter().flat_map(|names| &names.observations).any(|name| find_name(
            exogenous,
            column_of(&loaded, name)
        )
        .is_none()),
        "every observation is exogenous, so the actions move nothing; list what they move in `columns.obs`"
    );
    Ok(loaded)
}

fn is_amount(loaded: &Loaded, names: &ColumnNames, col: usize) -> bool {
    !loaded.words.contains_key(&names.actions[col])
        && loaded.logs.actions.iter().map(|action| action[col].to_bits()).unique().nth(FEW_LEVELS).is_some()
}

/// A limit on an observation and one on an action's rate, each about as far as the logs go. The observation is one
/// that the reward mentions, if any is.
fn example_limits(
    read: Option<(&Loaded, &ColumnNames)>,
    exogenous: &[String],
    reward: Option<&str>,
) -> Vec<String> {
    let Some((loaded @ Loaded { logs, .. }, names)) = read else { return vec!["COLUMN <= 80".to_owned()] };
    let mut limits = Vec::new();
    let formula = reward.and_then(|text| Expression::parse(text).ok());
    let mentions = formula.iter().flat_map(Expression::mentions);
    let rewarded = mentions.filter_map(|mention| find_name(&names.observations, mention.column()?));
    let is_moved = |&col: &usize| {
        let name = &names.observations[col];
        column_of(loaded, name) == name && find_name(exogenous, name).is_none()
    };
    if let Some(col) = rewarded.chain(0..names.observations.len()).find(is_moved) {
        let greatest = Bounds::of(&logs.observations).high[col];
        limits.push(format!("{} <= {}", in_a_formula(&names.observations[col]), plainly(greatest.into())));
    }
    if let Some(col) = (0..names.actions.len()).find(|&col| is_amount(loaded, names, col)) {
        let size = |row: usize| (logs.actions.row(row + 1)[col] - logs.actions.row(row)[col]).abs();
        let largest = (0..logs.steps()).filter(|&row| logs.continues(row)).map(size).fold(0.0, f32::max);
        let name = in_a_formula(&names.actions[col]);
        limits.push(format!("abs({name} - prev({name})) <= {}", plainly(largest.into())));
    }
    limits
}
