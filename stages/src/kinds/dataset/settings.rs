//! The settings of `dataset`, and what they mean for reading.

use super::collect::Collect;
use anyhow::{Result, ensure};
use gelato_base::error::hinted;
use gelato_base::settings::{OneOrMany, Problem, Setting, Settings as _, Values};
use gelato_control::envs::{Env, EnvId, Task};
use gelato_logs::formula::Expression;
use gelato_logs::source::{Remote, Source};
use gelato_logs::table::{Columns, Decimal, Missing, TableOptions};
use gelato_logs::{Bounds, Frame, Spec, Words, read};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// The rule of a setting that matters only while `source` is given.
const GIVEN: &[&str] = &[];

gelato_base::choice! {
    pub enum Auto { Auto = "auto" }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum HistoryLength {
    Steps(usize),
    Chosen(Auto),
}

impl Setting for HistoryLength {
    fn expected() -> String {
        "`\"auto\"`, or a whole number".to_owned()
    }
}

/// Which actions are choices among levels.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Discrete {
    /// Whether the one action is a choice numbered from 0.
    Whole(bool),
    Found(Auto),
    Columns(Vec<String>),
}

impl Setting for Discrete {
    fn expected() -> String {
        "`true`, `false`, `\"auto\"`, or a list of actions".to_owned()
    }
}

/// A number or a word that stands for no reading.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Marker {
    Number(f64),
    Word(String),
}

impl Setting for Marker {
    fn expected() -> String {
        "a number or a string".to_owned()
    }
}

gelato_base::settings! {
    pub struct Settings {
        /// The data: a file, a Minari folder, a pattern such as `logs/*.csv`, `d4rl:NAME` or `minari:ID`. Several are joined. It replaces `collect`.
        source: Option<OneOrMany<Source>> = None => replaces("collect");
        /// The logs of [later rounds](operating.md#the-next-round), which follow `source`. They leave its held-out rows as they are.
        appended: Option<OneOrMany<Source>> = None => only("source", GIVEN);
        /// Behaviours to run in `env`. A `policy` is a bundled name, `random`, [`incumbent`](operating.md#rounds-in-a-simulator), [`behaviour-replay`](data.md#replay-data), or the path of a policy file.
        collect: Vec<Collect> = Vec::new() => replaces("source");
        /// Seeds collection. It does not follow the top-level seed, so that runs share their data.
        seed: u64 = 0 => only("collect", GIVEN);
        /// A built-in task to collect in, in place of `env`.
        task: Option<Task> = None => only("collect", GIVEN);
        /// Logs square [frames](data.md#images) of a built-in task, this many pixels wide, in place of its positions.
        frames: Option<usize> = None => within(*Frame::SIDES.start() as u32, *Frame::SIDES.end() as u32).only("collect", GIVEN);
        /// Past observations and actions to stack onto each observation. `"auto"` takes as many as [hidden state](trust.md#hidden-state) calls for.
        history: HistoryLength = HistoryLength::Steps(0) => within(0, 1000);
        /// The least action. By default the environment's, else the least that was logged.
        action_low: Option<OneOrMany<f64>> = None;
        /// The greatest action. By default the environment's, else the greatest that was logged.
        action_high: Option<OneOrMany<f64>> = None;
        /// The actions that are [choices among their logged values](plants.md#discrete-actions). `true` says that the one action is a choice numbered from 0. By default, or with `"auto"`, those that the environment or the file says are, and a table's columns of few whole numbers.
        discrete: Option<Discrete> = None => only("source", GIVEN).was("auto");
        /// Where episodes are cut in data that marks no timeouts. By default, at the environment's limit.
        step_limit: Option<usize> = None => at_least(1).only("source", GIVEN);
        /// Whether the task ends where every episode stops at one value of an observation that [counts its steps](data.md#episodes).
        deadline: bool = true => added_later();
        /// How many environments take turns in the rows. By default, as the file's shapes, `columns.env` or its successors show.
        environments: Option<usize> = None => within(1, 1_000_000).only("source", GIVEN);
        /// A table's own names for `obs`, [`exogenous`](plants.md#disturbances), `action`, `next_obs`, `reward`, `terminal`, `timeout`, `done`, `episode`, `env` and `time`; and a long table's for `tag` and `value`.
        columns: Columns = Columns::default() => only("source", GIVEN);
        /// A table's reward, as a formula over its columns and their `next(…)` and `prev(…)` values. One over observations and actions is [computed](plants.md#the-reward) in rollouts, and not learned.
        reward: Option<String> = None => only("source", GIVEN);
        /// The [limits](plants.md#limits) that a policy must keep, such as `temp <= 80`.
        limits: Option<OneOrMany<String>> = None;
        /// [Observations to compute](plants.md#derived-observations) for the policy, by name, such as `{ error = "level - setpoint" }`.
        derived: BTreeMap<String, String> = BTreeMap::new() => added_later();
        /// Exogenous columns whose [future is known](plants.md#known-futures), and for how many steps, such as `{ price = 48 }`.
        ahead: BTreeMap<String, usize> = BTreeMap::new() => added_later();
        /// The condition that a table's row must meet to be [kept](data.md#choosing-rows), such as `fan > 0`.
        r#where: Option<String> = None => only("source", GIVEN);
        /// The interval of a [grid](data.md#choosing-rows) to put a table's rows on, such as `5min`.
        resample: Option<String> = None => only("source", GIVEN);
        /// The condition that marks the rows of [the controller to beat](plants.md#the-baseline), such as `manual == 0`. By default, every row.
        baseline: Option<String> = None => only("source", GIVEN);
        /// Whether a blank cell is an error, or splits the log around its row.
        missing: Missing = Missing::Error => only("source", GIVEN);
        /// Numbers and words of a table that count as blanks, such as -9999.
        blanks: Option<OneOrMany<Marker>> = None => only("source", GIVEN);
        /// Columns that are logged only when they change. An empty cell in them takes the value above it.
        hold: Option<OneOrMany<String>> = None => only("source", GIVEN);
        /// Observations and actions that are [categories](data.md#categories) even where a cell reads as a number. A column of words alone is one anyway.
        categories: Option<OneOrMany<String>> = None => only("source", GIVEN);
        /// The longest interval in `time` that does not split an episode. By default 1.5 times the usual one.
        max_gap: Option<f64> = None => positive().only("source", GIVEN);
        /// How `time` is written, in `strftime` notation. By default it is found from the file.
        time_format: Option<String> = None => only("source", GIVEN);
        /// The character between a text table's cells. By default it is found from the file.
        separator: Option<String> = None => only("source", GIVEN);
        /// A text table's decimal mark. By default it is found from the file.
        decimal: Option<Decimal> = None => only("source", GIVEN);
        /// The line of a text table that names the columns, or 0 for none. By default it is found from the file.
        header_line: Option<usize> = None => only("source", GIVEN);
        /// The sheet of a workbook. By default, the one that has the most of the columns.
        sheet: Option<String> = None => only("source", GIVEN);
        /// An address that stands in for the publisher's server. By default `GELATO_MIRROR`.
        mirror: Option<String> = None => run_only();
        /// The checksum that a download must have. By default the published one, where there is one.
        sha256: Option<String> = None => run_only();
        /// Seconds between checkpoints, while it collects.
        checkpoint_seconds: f64 = 60.0 => at_least(0).inherited().run_only();
    }
}

impl Settings {
    /// Those of `source`, and then the appended ones.
    pub fn sources(&self) -> Vec<&Source> {
        self.source.iter().chain(&self.appended).flat_map(|sources| &sources.0).collect()
    }

    /// The `task` that is collected in, if that is how the data comes.
    pub fn own_env(&self) -> Option<Env> {
        self.task.filter(|_| self.sources().is_empty()).map(|task| Env::new(EnvId::Task(task)))
    }

    /// Settings that would silently do nothing for arrays, and whether each is given.
    pub fn for_tables_only(&self) -> [(&'static str, bool); 7] {
        [
            ("reward", self.reward.is_some()),
            ("blanks", self.blanks.is_some()),
            ("hold", self.hold.is_some()),
            ("categories", self.categories.is_some()),
            ("where", self.r#where.is_some()),
            ("resample", self.resample.is_some()),
            ("baseline", self.baseline.is_some()),
        ]
    }

    /// Whether it speaks of `obs_0`, `obs_1` and so on. The members of a Dict then go by those names.
    pub fn numbers_its_observations(&self) -> bool {
        let text =
            serde_json::json!([self.limits, self.derived, self.ahead, self.columns.exogenous]).to_string();
        let mut words = text.split(|c: char| !c.is_alphanumeric() && c != '_');
        words.any(|word| word.strip_prefix("obs_").is_some_and(|number| number.parse::<usize>().is_ok()))
    }

    pub fn remote(&self) -> Remote {
        Remote { mirror: self.mirror.clone(), sha256: self.sha256.clone() }
    }

    pub fn read_options(&self, env_limit: Option<usize>) -> Result<read::Options, Problem> {
        let separator = match self.separator.as_deref().map(str::as_bytes) {
            None => None,
            Some(b"\\t" | b"tab") => Some(b'\t'),
            Some(&[byte]) => Some(byte),
            Some(_) => {
                return Err(Problem::new(
                    "separator",
                    "`separator` must be one ASCII character, such as \";\" or \"\\t\"",
                ));
            }
        };
        for (name, text) in [("reward", &self.reward), ("where", &self.r#where), ("baseline", &self.baseline)]
        {
            text.as_deref().map(Expression::parse).transpose().map_err(|error| Problem::new(name, error))?;
        }
        let written = |marker: &Marker| match marker {
            Marker::Number(number) => number.to_string(),
            Marker::Word(word) => word.clone(),
        };
        let table = TableOptions {
            blanks: self.blanks.iter().flat_map(|markers| &markers.0).map(written).collect(),
            hold: self.hold.clone().map_or_else(Vec::new, |columns| columns.0),
            categories: self.categories.clone().map_or_else(Vec::new, |columns| columns.0),
            sheet: self.sheet.clone(),
            columns: self.columns.clone(),
            // A reward of 0 after a flag would be taken for a reset.
            reward: if self.computes_reward() { Some("1".to_owned()) } else { self.reward.clone() },
            missing: self.missing,
            decimal: self.decimal,
            header_line: self.header_line,
            time_format: self.time_format.clone(),
            max_gap: self.max_gap,
            condition: self.r#where.clone(),
            baseline: self.baseline.clone(),
            resample: self.resample.clone(),
            separator,
            words: Default::default(),
        };
        table.check()?;
        Ok(read::Options {
            step_limit: self.step_limit.or(env_limit),
            environments: self.environments,
            table,
            ..Default::default()
        })
    }

    /// A file's shapes, once the settings and the environment have had their say on discreteness.
    pub fn settle(&self, found: Spec, env: Option<&Spec>) -> Result<Spec> {
        let of_env = env.map(Spec::is_discrete).filter(|_| found.action_dim() == 1);
        let discrete = match self.discrete {
            Some(Discrete::Whole(discrete)) => discrete,
            Some(Discrete::Columns(_)) => of_env.unwrap_or(false),
            Some(Discrete::Found(_)) | None => of_env.unwrap_or(found.is_discrete()),
        };
        ensure!(
            !discrete || found.action_dim() == 1,
            "a discrete action is one column, but the data has {}",
            found.action_dim()
        );
        let frame = found.frame();
        let settled = match (discrete, found.is_discrete()) {
            (true, false) => Spec::discrete(found.obs_dim(), None),
            (false, true) => Spec::continuous(found.obs_dim(), 1, None),
            _ => found,
        };
        Ok(settled.seeing(frame))
    }

    /// The same, where each action that was logged as words is a choice among them, whichever others `discrete` names.
    pub fn with_choices(&self, spec: Spec, actions: &[String], words: &Words) -> Result<Spec> {
        let Some(worded) = actions.iter().find(|name| words.contains_key(*name)) else { return Ok(spec) };
        ensure!(
            self.discrete != Some(Discrete::Whole(false)),
            hinted(
                format!("`discrete` is false, but `{worded}` holds words"),
                "remove it, or list the choices in it"
            )
        );
        let levels = |(col, name): (usize, &String)| match words.get(name) {
            Some(own) => (0..own.len()).map(|level| level as f32).collect(),
            None => spec.levels(col).to_vec(),
        };
        let levels = actions.iter().enumerate().map(levels).collect();
        Ok(spec.choosing(levels))
    }

    /// `default`, with each side that the settings give in its place.
    pub fn bounds(&self, default: Bounds) -> Result<Bounds> {
        let dim = default.cols();
        let side = |name: &str, given: &Option<OneOrMany<f64>>, default: Vec<f32>| match given
            .as_ref()
            .map(|given| &given.0[..])
        {
            None => Ok(default),
            Some(&[all]) => Ok(vec![all as f32; dim]),
            Some(each) => {
                ensure!(each.len() == dim, "`{name}` has {} numbers, but an action has {dim}", each.len());
                Ok(each.iter().map(|&x| x as f32).collect())
            }
        };
        let bounds = Bounds {
            low: side("action_low", &self.action_low, default.low)?,
            high: side("action_high", &self.action_high, default.high)?,
        };
        ensure!(
            (0..dim).all(|col| bounds.radius(col).is_finite()),
            "`action_low` or `action_high` is too large"
        );
        ensure!(
            bounds.contains(&bounds.low),
            "`action_low` is {:?}, which lies above the `action_high` of {:?}",
            bounds.low,
            bounds.high
        );
        Ok(bounds)
    }
}

/// How to read rows that are to be scored against the dataset with these settings. They need no
/// rewards, and no episodes unless they are read `in_order`.
pub fn scoring_options(settings: &Values, in_order: bool) -> Result<read::Options> {
    let mut options = Settings::from_values(settings).read_options(None).map_err(|problem| problem.error)?;
    let table = &mut options.table;
    (table.reward, table.columns.reward) = (Some("0".to_owned()), Some(String::new()));
    (table.baseline, table.missing) = (None, Missing::Split);
    Ok(read::Options { ignore_rewards: true, ignore_episodes: !in_order, ..options })
}

/// The `ahead` of the dataset with these settings.
pub fn known_ahead(settings: &Values) -> BTreeMap<String, usize> {
    Settings::from_values(settings).ahead
}
