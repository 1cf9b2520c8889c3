//! Minari's dataset folders. An episode of `T` steps has `T + 1` observations.

use super::archive::Archive;
use super::hdf5::Hdf5;
use crate::arrays::Matrix;
use crate::data::{Bounds, Logs, Spec, limits};
use crate::data::{Loaded, arrow};
use crate::error::hinted;
use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use std::path::{Path, PathBuf};

/// The folder that holds the files, given the dataset's or that folder itself.
pub fn data_folder(path: &Path) -> PathBuf {
    if path.join("data").is_dir() { path.join("data") } else { path.to_owned() }
}

/// `metadata.json`. The spaces and `env_spec` are JSON inside strings.
#[derive(Debug, Deserialize)]
pub struct Metadata {
    pub total_episodes: Option<f64>,
    pub data_format: Option<String>,
    observation_space: String,
    action_space: String,
    pub env_spec: Option<String>,
    pub ref_min_score: Option<f64>,
    pub ref_max_score: Option<f64>,
}

#[derive(Deserialize)]
struct Space {
    #[serde(rename = "type")]
    kind: String,
    #[serde(default)]
    shape: Vec<usize>,
    low: Option<Nested<f64>>,
    high: Option<Nested<f64>>,
    n: Option<usize>,
    subspaces: Option<Nested<Box<Space>>>,
}

/// Lists and tables, to any depth.
#[derive(Deserialize)]
#[serde(untagged)]
enum Nested<T> {
    List(Vec<Nested<T>>),
    One(T),
    Table(std::collections::BTreeMap<String, Nested<T>>),
}

impl<T> Nested<T> {
    fn flat(&self) -> Vec<&T> {
        match self {
            Self::One(item) => vec![item],
            Self::List(items) => items.iter().flat_map(Self::flat).collect(),
            Self::Table(items) => items.values().flat_map(Self::flat).collect(),
        }
    }
}

impl Space {
    /// JSON5, because the bounds hold bare `Infinity`.
    fn parse(text: &str) -> Result<Self> {
        json5::from_str(text).context("a space in its metadata cannot be read")
    }

    fn dim(&self) -> Result<usize> {
        match (&self.kind[..], &self.subspaces, &self.shape[..]) {
            (_, Some(parts), _) => parts.flat().into_iter().map(|part| part.dim()).sum(),
            ("Box", _, &[dim]) => Ok(dim),
            ("Box" | "Discrete", _, []) => Ok(1),
            (kind, _, shape) => {
                bail!("it has a `{kind}` space of shape {shape:?}, and only vectors are read")
            }
        }
    }

    fn bounds(&self) -> Option<Bounds> {
        let [low, high] = [&self.low, &self.high]
            .map(|edge| Some(edge.as_ref()?.flat().into_iter().map(|&x| x as f32).collect::<Vec<_>>()));
        let (low, high) = (low?, high?);
        let sound = [low.len(), high.len()] == [self.dim().ok()?; 2]
            && low.iter().zip(&high).all(|(low, high)| low <= high && (high - low).is_finite());
        sound.then_some(Bounds { low, high })
    }
}

impl Metadata {
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        serde_json::from_slice(bytes).context("`metadata.json` is damaged")
    }

    pub fn read(path: &Path) -> Result<Self> {
        let folder = data_folder(path);
        if folder.join("metadata.json").exists() {
            return Self::parse(&std::fs::read(folder.join("metadata.json"))?);
        }
        ensure!(
            folder.join("main_data.hdf5").exists(),
            hinted(
                "it is a folder, but no Minari dataset",
                format!(
                    "to read the files in it, write a pattern such as `{}`",
                    path.join("*.csv").display()
                )
            )
        );
        // Up to Minari 0.4.3 these were attributes of the file.
        let file = Hdf5::open(&folder.join("main_data.hdf5"))?;
        let names = [
            "total_episodes",
            "observation_space",
            "action_space",
            "env_spec",
            "ref_min_score",
            "ref_max_score",
        ];
        let attributes = names.into_iter().filter_map(|name| Some((name.to_owned(), file.attribute(name)?)));
        serde_json::from_value(attributes.collect())
            .context("`metadata.json` is missing, and `main_data.hdf5` does not stand in for it")
    }

    pub fn spec(&self) -> Result<Spec> {
        let (obs_dim, actions) =
            (Space::parse(&self.observation_space)?.dim()?, Space::parse(&self.action_space)?);
        Ok(match actions.n {
            Some(count) => Spec::discrete(obs_dim, Some(count)),
            None => Spec::continuous(obs_dim, actions.dim()?, actions.bounds()),
        })
    }

    /// The file of one episode, in a dataset that has one for each.
    pub fn episode_file(&self, episode: usize) -> Option<String> {
        self.data_format
            .as_ref()
            .filter(|format| ["arrow", "parquet"].contains(&&format[..]))
            .map(|format| format!("{episode}/part-0.{format}"))
    }
}

pub fn read(path: &Path) -> Result<Loaded> {
    let (folder, metadata) = (data_folder(path), Metadata::read(path)?);
    let spec = metadata.spec()?;
    let (episodes, layout) = if metadata.episode_file(0).is_some() {
        let names = std::fs::read_dir(&folder)?
            .map(|item| Ok(item?.file_name().to_string_lossy().into_owned()))
            .collect::<Result<Vec<_>>>()?;
        let episode = |(i, _)| {
            let name = metadata.episode_file(i).expect("there is one for each episode");
            from_arrow(&folder.join(&name)).with_context(|| format!("`{name}`"))
        };
        (
            numbered(&names, "").into_iter().map(episode).collect::<Result<Vec<_>>>()?,
            "Minari, Arrow or Parquet",
        )
    } else {
        let file = Hdf5::open(&folder.join("main_data.hdf5"))?;
        let episode = |(_, name)| {
            file.group(name).and_then(|group| from_hdf5(&group)).with_context(|| format!("`{name}`"))
        };
        (numbered(file.names(), "episode_").into_iter().map(episode).collect::<Result<_>>()?, "Minari, HDF5")
    };
    if let Some(claimed) = metadata.total_episodes {
        ensure!(
            episodes.len() as f64 >= claimed,
            hinted(
                format!("its metadata claims {claimed} episodes, but it holds {}", episodes.len()),
                "copy or download it again"
            )
        );
    }
    let logs = Logs::join_checked(episodes, "episode")?;
    let sizes = [logs.observations.cols(), logs.actions.cols()];
    ensure!(
        sizes == [spec.obs_dim(), spec.action_dim()],
        "its metadata claims {spec}, but their sizes are {} and {}",
        sizes[0],
        sizes[1]
    );
    Ok(Loaded::new(logs, spec, layout))
}

/// The names that are `prefix` and a number, in the numbers' order.
fn numbered<'a>(names: &'a [String], prefix: &str) -> Vec<(usize, &'a str)> {
    let mut found: Vec<_> =
        names.iter().filter_map(|name| Some((name.strip_prefix(prefix)?.parse().ok()?, &name[..]))).collect();
    found.sort_unstable();
    found
}

fn episode(observations: &Matrix, actions: Matrix, rewards: Vec<f32>, terminations: &[bool]) -> Result<Logs> {
    let steps = actions.rows();
    ensure!(
        observations.rows() == steps + 1,
        "`actions` has {steps} rows, so `observations` should have {}, not {}",
        steps + 1,
        observations.rows()
    );
    for (name, rows) in [("rewards", rewards.len()), ("terminations", terminations.len())] {
        ensure!(rows == steps, "`actions` has {steps} rows, but `{name}` has {rows}");
    }
    Ok(match terminations.last() {
        Some(&terminal) => Logs::episode(observations, actions, rewards, terminal),
        None => Logs::empty(observations.cols(), actions.cols()),
    })
}

fn from_hdf5(group: &Hdf5) -> Result<Logs> {
    episode(
        &flattened(group, "observations", 0)?,
        flattened(group, "actions", 0)?,
        group.column("rewards")?,
        &group.flags("terminations")?,
    )
}

/// An array, or the members of a Dict or Tuple space side by side, in Gymnasium's order.
fn flattened(group: &Hdf5, name: &str, depth: usize) -> Result<Matrix> {
    let Some(inner) = group.group(name).ok().filter(|_| depth < 8) else { return group.matrix(name) };
    let mut members: Vec<&str> = inner.names().iter().map(String::as_str).collect();
    members.sort_by_key(|member| {
        (member.strip_prefix("_index_").and_then(|i| i.parse::<usize>().ok()), *member)
    });
    let parts =
        members.into_iter().map(|member| flattened(&inner, member, depth + 1)).collect::<Result<Vec<_>>>()?;
    ensure!(
        parts.first().is_some_and(|first| parts.iter().all(|part| part.rows() == first.rows())),
        "the parts of `{name}` differ in length"
    );
    let rows = (0..parts[0].rows())
        .map(|row| parts.iter().flat_map(|part| part.row(row)).copied().collect::<Vec<_>>());
    Ok(Matrix::from_rows(parts.iter().map(Matrix::cols).sum(), rows))
}

/// Every column has `T + 1` rows. In the last, all but the observation is padding.
fn from_arrow(path: &Path) -> Result<Logs> {
    const NAMES: [&str; 4] = ["observations", "actions", "rewards", "terminations"];
    let mut arrays: [Vec<Vec<f64>>; 4] = Default::default();
    for batch in arrow::open(path)? {
        let leaves = arrow::leaves(&batch?)?;
        for (name, columns) in NAMES.into_iter().zip(&mut arrays) {
            for (col, leaf) in leaves.iter().filter(|leaf| leaf.name.starts_with(name)).enumerate() {
                columns.resize(columns.len().max(col + 1), Vec::new());
                columns[col].extend(leaf.numbers()?);
            }
        }
    }
    let matrix = |i: usize, padding: usize| {
        let (name, columns) = (NAMES[i], &arrays[i]);
        let rows = columns
            .iter()
            .map(Vec::len)
            .min()
            .with_context(|| format!("there is no column `{name}`"))?
            .saturating_sub(padding);
        let cells = (0..rows).flat_map(|row| (0..columns.len()).map(move |col| (row, col)));
        let check = |(row, col): (usize, usize)| {
            limits::check_value(columns[col][row])
                .with_context(|| format!("`{name}`, row {row}, column {col}"))
        };
        anyhow::Ok(Matrix::new(cells.map(check).collect::<Result<Vec<_>>>()?, columns.len()))
    };
    let terminations: Vec<bool> = matrix(3, 1)?.values().iter().map(|&flag| flag != 0.0).collect();
    episode(&matrix(0, 0)?, matrix(1, 1)?, matrix(2, 1)?.values().to_vec(), &terminations)
}
