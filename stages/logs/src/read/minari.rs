//! Minari's dataset folders. An episode of `T` steps has `T + 1` observations.

use super::archive::{Archive, numbered};
use super::hdf5::Hdf5;
use super::space::{Leaf, Space};
use crate::{ColumnNames, Loaded, Logs, Spec, arrow, limits, listed};
use anyhow::{Context, Result, ensure};
use gelato_base::arrays::Matrix;
use gelato_base::error::hinted;
use serde::Deserialize;
use std::collections::{HashMap, HashSet};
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
    /// The environment that policies are meant to be scored in, where that is another.
    pub eval_env_spec: Option<String>,
    /// Python packages, as pip takes them.
    pub requirements: Option<Vec<String>>,
    /// Whether pictures are stored as JPEG.
    #[serde(default)]
    jpeg_encoding: bool,
    pub ref_min_score: Option<f64>,
    pub ref_max_score: Option<f64>,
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
            "eval_env_spec",
            "ref_min_score",
            "ref_max_score",
        ];
        let attributes = names.into_iter().filter_map(|name| Some((name.to_owned(), file.attribute(name)?)));
        serde_json::from_value(attributes.collect())
            .context("`metadata.json` is missing, and `main_data.hdf5` does not stand in for it")
    }

    pub fn has_dict(&self) -> bool {
        Space::parse(&self.observation_space).is_ok_and(|space| space.has_dict())
    }

    pub fn spec(&self) -> Result<Spec> {
        self.spaces()?.spec()
    }

    fn spaces(&self) -> Result<Spaces> {
        let (observations, actions) =
            (Space::parse(&self.observation_space)?, Space::parse(&self.action_space)?);
        ensure!(
            !(self.jpeg_encoding && observations.suits_jpeg()),
            hinted("its observations are stored as JPEG", "save the dataset with `jpeg_encoding=False`")
        );
        Ok(Spaces { observations, actions })
    }

    /// The file of one episode, in a dataset that has one for each.
    pub fn episode_file(&self, episode: usize) -> Option<String> {
        self.data_format
            .as_ref()
            .filter(|format| ["arrow", "parquet"].contains(&&format[..]))
            .map(|format| format!("{episode}/part-0.{format}"))
    }
}

struct Spaces {
    observations: Space,
    actions: Space,
}

/// Gives the numbers that an episode stores under a name, such as `rewards` or `observations/position`.
type Stored<'a> = &'a dyn Fn(&str) -> Result<Matrix>;

impl Spaces {
    /// The members of an observation that are read, and those that are not: text, and pictures beside other members.
    fn members(&self) -> (Vec<Leaf<'_>>, Vec<Leaf<'_>>) {
        let is_read =
            |leaf: &Leaf| leaf.space.has_numbers() && (leaf.path.is_empty() || !leaf.space.is_picture());
        self.observations.leaves().into_iter().partition(is_read)
    }

    fn spec(&self) -> Result<Spec> {
        let obs_dim =
            self.members().0.iter().map(|leaf| leaf.space.observed_size()).fold(0, usize::saturating_add);
        ensure!(
            obs_dim > 0,
            "its observations are a `{}` space that holds no vector",
            self.observations.kind()
        );
        let actions = self.actions.leaves();
        if let Some(odd) = actions.iter().find(|leaf| !leaf.space.has_numbers()) {
            anyhow::bail!("its actions have a `{}` space, which holds no numbers", odd.space.kind());
        }
        let action_dim = actions.iter().map(|leaf| leaf.space.stored_size()).fold(0, usize::saturating_add);
        let frame = self.observations.frame().map(|(frame, _)| frame);
        limits::check_size(0, if frame.is_some() { action_dim } else { obs_dim.max(action_dim) })?;
        let spec = match (self.actions.kind(), &self.actions.choices()[..]) {
            ("Discrete", &[(0.0, count)]) => Spec::discrete(obs_dim, Some(count)),
            _ => Spec::continuous(obs_dim, action_dim, self.actions.bounds()).choosing(self.actions.levels()),
        };
        Ok(spec.seeing(frame))
    }

    /// The columns of a Dict go by its keys, unless two would then be alike.
    fn names(&self, spec: &Spec) -> Option<ColumnNames> {
        (self.observations.kind() == "Dict" && self.observations.has_dict()).then_some(())?;
        let observations: Vec<String> = self.members().0.iter().flat_map(Leaf::columns).collect();
        let names = ColumnNames { observations, ..ColumnNames::numbered(spec) };
        let mut seen = HashSet::from(["reward".to_owned(), String::new()]);
        let are_distinct =
            names.observations.iter().chain(&names.actions).all(|name| seen.insert(name.to_lowercase()));
        are_distinct.then_some(names)
    }

    fn notes(&self) -> Vec<String> {
        let unread: Vec<String> =
            self.members().1.iter().map(|leaf| leaf.name("observations", '/', "")).collect();
        let note = format!("text and pictures are left out: {}", listed(&unread, 8));
        (!unread.is_empty()).then_some(note).into_iter().collect()
    }

    /// `index_prefix` stands before the number of a Tuple's member. With `padded`, every array has a row for the
    /// final observation.
    fn episode(&self, stored: Stored, index_prefix: &str, padded: bool) -> Result<Logs> {
        let side_by_side = |root: &str,
                            leaves: Vec<Leaf>,
                            convert: &dyn Fn(&Space, Matrix) -> Result<Matrix>| {
            let member = |leaf: &Leaf| {
                let name = leaf.name(root, '/', index_prefix);
                let (values, size) = (stored(&name)?, leaf.space.stored_size());
                ensure!(
                    values.cols() == size,
                    "its metadata claims {size} numbers for `{name}`, which has {}",
                    values.cols()
                );
                convert(leaf.space, values).with_context(|| format!("`{name}`"))
            };
            let members = leaves.iter().map(member).collect::<Result<Vec<_>>>()?;
            Matrix::side_by_side(&members).with_context(|| format!("the parts of `{root}` differ in length"))
        };
        let unpadded = |rows: Matrix| rows.select(0..rows.rows().saturating_sub(padded.into()));
        let mut observations = side_by_side("observations", self.members().0, &Space::observed)?;
        if let Some((frame, true)) = self.observations.frame() {
            let interleaved = observations.clone();
            for (row, pixels) in interleaved.iter().enumerate() {
                pixels
                    .iter()
                    .enumerate()
                    .for_each(|(i, &value)| observations.row_mut(row)[frame.place(i)] = value);
            }
        }
        let actions = unpadded(side_by_side("actions", self.actions.leaves(), &|_, values| Ok(values))?);
        let (rewards, terminations) = (unpadded(stored("rewards")?), unpadded(stored("terminations")?));

        let steps = actions.rows();
        ensure!(
            observations.rows() == steps + 1,
            "`actions` has {steps} rows, so `observations` should have {}, not {}",
            steps + 1,
            observations.rows()
        );
        for (name, rows) in
            [("rewards", rewards.values().len()), ("terminations", terminations.values().len())]
        {
            ensure!(rows == steps, "`actions` has {steps} rows, but `{name}` has {rows}");
        }
        Ok(match terminations.values().last() {
            Some(&terminal) => {
                Logs::episode(&observations, actions, rewards.values().to_vec(), terminal != 0.0)
            }
            None => Logs::empty(observations.cols(), actions.cols()),
        })
    }
}

pub fn read(path: &Path) -> Result<Loaded> {
    let (folder, metadata) = (data_folder(path), Metadata::read(path)?);
    let spaces = metadata.spaces()?;
    let spec = spaces.spec()?;
    let (episodes, layout) = if metadata.episode_file(0).is_some() {
        let names = std::fs::read_dir(&folder)?
            .map(|item| Ok(item?.file_name().to_string_lossy().into_owned()))
            .collect::<Result<Vec<_>>>()?;
        let episode = |(i, _)| {
            let name = metadata.episode_file(i).expect("there is one for each episode");
            from_arrow(&folder.join(&name), &spaces).with_context(|| format!("`{name}`"))
        };
        (
            numbered(&names, "").into_iter().map(episode).collect::<Result<Vec<_>>>()?,
            "Minari, Arrow or Parquet",
        )
    } else {
        let file = Hdf5::open(&folder.join("main_data.hdf5"))?;
        let episode = |(_, name)| {
            file.group(name).and_then(|group| from_hdf5(&group, &spaces)).with_context(|| format!("`{name}`"))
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
    Ok(Loaded {
        notes: spaces.notes(),
        names: spaces.names(&spec),
        ..Loaded::new(Logs::join_checked(episodes, "episode")?, spec, layout)
    })
}

/// `values`, row by row, once each is known to be usable.
fn checked(name: &str, values: impl Iterator<Item = f64>, cols: usize) -> Result<Matrix> {
    let check = |(at, value)| {
        limits::check_value(value)
            .with_context(|| format!("`{name}`, row {}, column {}", at / cols, at % cols))
    };
    let values = values.enumerate().map(check).collect::<Result<Vec<_>>>()?;
    ensure!(values.len().is_multiple_of(cols), "`{name}` is damaged");
    Ok(Matrix::new(values, cols))
}

fn from_hdf5(group: &Hdf5, spaces: &Spaces) -> Result<Logs> {
    let stored = |name: &str| {
        let mut values = Vec::new();
        group.stream(name, &mut |block| {
            values.extend_from_slice(block);
            Ok(())
        })?;
        checked(name, values.into_iter(), group.extent(name)?.1)
    };
    spaces.episode(&stored, "_index_", false)
}

/// Every column has `T + 1` rows. In the last, all but the observation is padding.
fn from_arrow(path: &Path, spaces: &Spaces) -> Result<Logs> {
    let mut fields = HashMap::<String, Vec<Vec<f64>>>::new();
    for batch in arrow::open(path)? {
        let leaves = arrow::leaves(&batch?)?;
        for field in leaves.chunk_by(|a, b| a.field == b.field).filter(|field| field[0].is_numeric()) {
            let columns = fields.entry(field[0].field.clone()).or_default();
            columns.resize(field.len(), Vec::new());
            for (column, leaf) in columns.iter_mut().zip(field) {
                column.extend(leaf.numbers()?);
            }
        }
    }
    let stored = |name: &str| {
        let columns = fields.get(name).with_context(|| format!("there is no column of numbers `{name}`"))?;
        let rows = columns.iter().map(Vec::len).min().unwrap_or(0);
        let is_padding = |row: usize| row + 1 == rows && !name.starts_with("observations");
        let values = (0..rows).flat_map(|row| {
            columns.iter().map(move |column| if is_padding(row) { 0.0 } else { column[row] })
        });
        checked(name, values, columns.len())
    };
    spaces.episode(&stored, "", true)
}
