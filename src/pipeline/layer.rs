//! Pipeline files and `--set` flags, read into layers of settings.

use super::document::{Document, Given, Node, json};
use super::sweep::{self, Axis};
use super::{Diagnostic, Place};
use std::path::PathBuf;

#[derive(Debug)]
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

    pub fn parse(document: &Document) -> Result<Self, Diagnostic> {
        let mut layer = Self::default();
        for node in document.parse()? {
            match &node.given.name[..] {
                "sweep" => layer.axes = sweep::axes(node.table("[sweep]")?)?,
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
pub fn flatten(prefix: &str, nodes: Vec<Node>) -> Vec<Given> {
    let leaves = |Node { given, entries }| match entries {
        Some(entries) => flatten(&format!("{prefix}{}.", given.name), entries),
        None => vec![Given { name: format!("{prefix}{}", given.name), ..given }],
    };
    nodes.into_iter().flat_map(leaves).collect()
}

/// The layer of one `--set stage.key=value`. The value is TOML, or else a bare string.
pub fn from_flag(flag: &str, setting: &str) -> Result<Layer, Diagnostic> {
    let place = Place {
        origin: flag.to_owned(),
        text: setting.to_owned(),
        folder: std::env::current_dir().unwrap_or_default(),
    };
    let malformed = || {
        Diagnostic::new("an override needs a key and a value")
            .at(&place)
            .hint("write `--set penalty.k=10` or `--set seed=1`")
    };
    let (key, text) =
        setting.split_once('=').map(|(key, text)| (key.trim(), text.trim())).ok_or_else(malformed)?;
    Ok(Layer::of([Given {
        name: key.to_owned(),
        value: text.parse().map_or_else(|_| text.into(), json),
        place,
    }]))
}
