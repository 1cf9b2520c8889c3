//! What each column of a dataset is. It is stored beside the dataset, and goes into the export.

use crate::Dataset;
use gelato_logs::{Bounds, ColumnNames, numbered_names};
use gelato_logs::{Category, Words};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use std::collections::BTreeMap;

gelato_base::choice! {
    pub enum Role { Observation = "observation", Action = "action", Derived = "derived", Reward = "reward" }
}

gelato_base::choice! {
    pub enum ColumnKind { Continuous = "continuous", Discrete = "discrete" }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Column {
    pub name: String,
    pub role: Role,
    pub kind: ColumnKind,
    /// The least and the greatest value: those that an action may take, or else those that were logged.
    pub bounds: [f32; 2],
    /// The values that a discrete action chooses among.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub levels: Vec<f32>,
    /// Whether it is an observation that no action moves.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub exogenous: bool,
    /// Set for an observation that is 1 where a column of text holds one word, and else 0.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub category: Option<Category>,
    /// The word of each level, for an action that was logged as text. Its levels are 0, 1, 2 and so on.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub labels: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Schema {
    /// The observations before any history is stacked onto them, the actions, the derived observations, and
    /// the reward. An image's pixels are left out.
    pub columns: Vec<Column>,
    /// Whether the names came with the data. Otherwise the columns are only numbered.
    pub named: bool,
    /// The usual interval between rows: in seconds, or in the units of a time column of plain numbers.
    pub time_step: Option<f64>,
    /// The seconds in one unit of `time_step`, where the time column shows that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub time_unit: Option<f64>,
}

impl Schema {
    pub fn new(data: &Dataset, names: Option<ColumnNames>, time_step: Option<f64>) -> Self {
        let action_bounds = data.about.actions.bounds(&data.logs);
        let obs_dim = if data.about.frame.is_some() { 0 } else { data.reading_dim() };
        let named = names.is_some();
        let names = names.unwrap_or_else(|| ColumnNames {
            observations: numbered_names("obs", obs_dim),
            actions: numbered_names("action", action_bounds.cols()),
        });

        let column = |name: String, role, bounds: &Bounds, col: usize| Column {
            name,
            role,
            kind: ColumnKind::Continuous,
            bounds: [bounds.low[col], bounds.high[col]],
            levels: Vec::new(),
            exogenous: role == Role::Observation && data.about.exogenous.contains(&col),
            category: None,
            labels: Vec::new(),
        };
        let logged = Bounds::of(&data.logs.observations);
        let mut columns = Vec::new();
        for (col, name) in names.observations.into_iter().enumerate() {
            columns.push(column(name, Role::Observation, &logged, col));
        }
        for (col, (name, actuator)) in
            names.actions.into_iter().zip(data.about.actions.actuators()).enumerate()
        {
            let kind = if actuator.is_discrete() { ColumnKind::Discrete } else { ColumnKind::Continuous };
            columns.push(Column {
                kind,
                levels: actuator.levels,
                ..column(name, Role::Action, &action_bounds, col)
            });
        }
        for (col, derived) in (data.layout().stacked()..).zip(&data.goal.derived.0) {
            columns.push(column(derived.name.clone(), Role::Derived, &logged, col));
        }
        columns.push(column("reward".to_owned(), Role::Reward, &data.logs.reward_bounds(), 0));
        Self { columns, named, time_step, time_unit: None }
    }

    /// The same, with the columns that stand for these words marked.
    pub fn with_words(mut self, words: &Words) -> Self {
        for (text, words) in words {
            let categories = words.iter().map(|word| Category { column: text.clone(), word: word.clone() });
            let mut categories: BTreeMap<_, _> = categories.map(|own| (own.name(), own)).collect();
            for column in &mut self.columns {
                if column.role == Role::Action && column.name == *text {
                    column.labels = words.clone();
                } else if column.role == Role::Observation && column.category.is_none() {
                    column.category = categories.remove(&column.name);
                }
            }
        }
        self
    }

    /// The words that other data is coded with.
    pub fn words(&self) -> Words {
        let mut words = Words::new();
        for column in &self.columns {
            if let Some(Category { column, word }) = &column.category {
                words.entry(column.clone()).or_default().push(word.clone());
            } else if !column.labels.is_empty() {
                words.insert(column.name.clone(), column.labels.clone());
            }
        }
        words
    }

    /// The schema in a dataset's metrics. Those of the first release hold only the names.
    pub fn stored(data: &Dataset, metrics: &Map<String, Value>) -> Self {
        if let Some(Ok(schema)) = metrics.get("schema").map(Self::deserialize) {
            return schema;
        }
        let list = |name| {
            metrics.get(name).and_then(|names| Vec::<String>::deserialize(names).ok()).unwrap_or_default()
        };
        let actions = list("action_columns");
        let mut observations = list("obs_columns");
        let past = data.about.history;
        observations.truncate(observations.len().saturating_sub(past * actions.len()) / (past + 1));
        let from_table =
            metrics.get("origin").and_then(Value::as_str).is_some_and(|origin| origin.contains("table)"));
        Self::new(data, from_table.then_some(ColumnNames { observations, actions }), None)
    }

    /// The length of a step, where the times tell it.
    pub fn step_seconds(&self) -> Option<f64> {
        Some(self.time_step? * self.time_unit?)
    }

    pub fn names_of(&self, role: Role) -> Vec<String> {
        self.columns.iter().filter(|column| column.role == role).map(|column| column.name.clone()).collect()
    }

    /// The names that other data is matched by. Numbered columns have none.
    pub fn names(&self) -> ColumnNames {
        if !self.named {
            return ColumnNames::default();
        }
        ColumnNames { observations: self.names_of(Role::Observation), actions: self.names_of(Role::Action) }
    }

    /// The names of a policy's inputs, which are the observations, `history` past steps, and the derived ones.
    pub fn policy_inputs(&self, history: usize) -> Vec<String> {
        let mut inputs = self.names_of(Role::Observation);
        let step = [inputs.clone(), self.names_of(Role::Action)].concat();
        for lag in 1..=history {
            inputs.extend(step.iter().map(|name| format!("{name}[t-{lag}]")));
        }
        inputs.extend(self.names_of(Role::Derived));
        inputs
    }
}
