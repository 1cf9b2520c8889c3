//! Pipeline files and `--set` flags, read into layers of settings. A value of a sweep is a layer too.

use super::document::{Document, Given, Node};
use crate::{Error, Place};
use itertools::Itertools;
use serde_json::Value;
use std::path::PathBuf;

#[derive(Clone, Debug)]
pub struct StageTable {
    pub name: String,
    pub place: Place,
    pub settings: Vec<Given>,
    /// Whether it brings the stage into being, as a file's `[stages.…]` does and an override does not.
    pub declares: bool,
}

/// What one file, flag or swept value says. Later layers override earlier ones.
#[derive(Debug, Default)]
pub struct Layer {
    pub top: Vec<Given>,
    pub stages: Vec<StageTable>,
    /// Named as in `partition`, or `policy.partition` for one kind.
    pub slurm: Vec<Given>,
    pub report: Vec<Given>,
    pub axes: Vec<Axis>,
    /// The file that it was read from, as one name for all the ways to write its path.
    pub file: Option<PathBuf>,
}

impl Layer {
    /// A layer of settings with names such as `seed`, `penalty.k` and `slurm.time`.
    pub fn of(settings: impl IntoIterator<Item = Given>) -> Self {
        let mut layer = Self::default();
        for given in settings {
            let path = given.name.strip_prefix("stages.").unwrap_or(&given.name);
            let named = |name: &str| Given { name: name.to_owned(), ..given.clone() };
            match path.split_once('.') {
                None => layer.top.push(named(path)),
                Some(("slurm", name)) => layer.slurm.push(named(name)),
                Some(("report", name)) => layer.report.push(named(name)),
                Some((stage, name)) => layer.stages.push(StageTable {
                    name: stage.to_owned(),
                    place: given.place.clone(),
                    settings: vec![named(name)],
                    declares: false,
                }),
            }
        }
        layer
    }

    /// The names of the settings that it gives, as `--set` writes them.
    pub fn paths(&self) -> impl Iterator<Item = String> {
        let own = self
            .stages
            .iter()
            .flat_map(|table| table.settings.iter().map(|given| format!("{}.{}", table.name, given.name)));
        self.top.iter().map(|given| given.name.clone()).chain(own)
    }

    pub fn parse(document: &Document) -> Result<Self, Error> {
        let mut layer = Self::default();
        for node in document.parse()? {
            match &node.given.name[..] {
                "sweep" => layer.axes = axes(node.table("[sweep]")?)?,
                "slurm" => layer.slurm = flatten("", node.table("[slurm]")?),
                "report" => layer.report = flatten("", node.table("[report]")?),
                "stages" => {
                    for stage in node.table("[stages.model]")? {
                        let Given { name, place, .. } = stage.given.clone();
                        let settings =
                            stage.table("[stages.model]")?.into_iter().map(|node| node.given).collect();
                        layer.stages.push(StageTable { name, place, settings, declares: true });
                    }
                }
                _ => layer.top.push(node.given),
            }
        }
        Ok(layer)
    }
}

/// The values in nested tables, each named by its path. So `a.b = 1` and `"a.b" = 1` are alike.
fn flatten(prefix: &str, nodes: Vec<Node>) -> Vec<Given> {
    let leaves = |Node { given, entries }| match entries {
        Some(entries) => flatten(&format!("{prefix}{}.", given.name), entries),
        None => vec![Given { name: format!("{prefix}{}", given.name), ..given }],
    };
    nodes.into_iter().flat_map(leaves).collect()
}

#[derive(Debug)]
pub struct Axis {
    /// A setting, as `--set` writes it, or the user's own name for settings that move together.
    pub name: String,
    pub named: bool,
    pub place: Place,
    pub choices: Vec<Choice>,
}

/// One value of an axis.
#[derive(Debug, Default)]
pub struct Choice {
    pub label: Value,
    /// The files that it extends.
    pub bases: Vec<Layer>,
    pub own: Layer,
    /// What it sets beside one value of another axis, which is named by the entry of `with`.
    pub with: Vec<(Given, Layer)>,
}

impl Choice {
    fn named(Node { given, entries }: Node) -> Result<Self, Error> {
        const EXAMPLE: &str = "[sweep.method.mopo.with.hopper]";
        let (with, own): (Vec<_>, Vec<_>) =
            entries.into_iter().flatten().partition(|node| node.given.name == "with");
        let pair =
            |node: Node| Ok::<_, Error>((node.given.clone(), Layer::of(flatten("", node.table(EXAMPLE)?))));
        let with = with
            .into_iter()
            .map(|node| node.table(EXAMPLE))
            .flatten_ok()
            .map(|node| pair(node?))
            .try_collect()?;
        Ok(Self { label: given.name.into(), bases: Vec::new(), own: Layer::of(flatten("", own)), with })
    }
}

impl Axis {
    fn of_setting(Given { name, value, place }: Given) -> Result<Self, Error> {
        let name = name.strip_prefix("stages.").unwrap_or(&name).to_owned();
        let refuse = |what: String| Error::invalid(format!("`{name}` in `[sweep]` {what}")).at(&place);
        let values = match value {
            Value::Array(values) if !values.is_empty() => values,
            _ => {
                return Err(refuse("must be a list of one or more values".into())
                    .hint("write `\"penalty.k\" = [5, 20]`"));
            }
        };
        if let Some(twice) = values.iter().duplicates().next() {
            return Err(refuse(format!("has `{twice}` twice")));
        }
        let setting = |value: Value| Choice {
            label: value.clone(),
            own: Layer::of([Given { name: name.clone(), value, place: place.clone() }]),
            ..Choice::default()
        };
        Ok(Self { choices: values.into_iter().map(setting).collect(), named: false, name, place })
    }
}

/// The axes of a `[sweep]` table. An entry that holds only tables is a named axis.
fn axes(nodes: Vec<Node>) -> Result<Vec<Axis>, Error> {
    let mut axes = Vec::new();
    for node in nodes {
        let of_tables = node.entries.as_ref().is_some_and(|entries| {
            !entries.is_empty() && entries.iter().all(|entry| entry.entries.is_some())
        });
        if of_tables && node.given.name != "stages" {
            let choices = node.entries.into_iter().flatten().map(Choice::named).try_collect()?;
            axes.push(Axis { name: node.given.name, named: true, place: node.given.place, choices });
        } else {
            axes.extend(
                flatten("", vec![node]).into_iter().map(Axis::of_setting).collect::<Result<Vec<_>, _>>()?,
            );
        }
    }
    Ok(axes)
}
