//! Where data comes from: a path, a pattern of paths, or a dataset's published name.

mod d4rl;
mod download;
mod minari;

pub use download::Remote;

use crate::unpack::is_hidden;
use anyhow::{Context, Result, ensure};
use gelato_base::error::hinted;
use gelato_base::monitor::Monitor;
use gelato_base::settings::{Fingerprinter, Setting};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::path::{Path, PathBuf};

/// The environment that a dataset names.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Origin {
    /// As the `env` setting would have it.
    pub env: String,
    /// Arguments for `gymnasium.make`, and any `additional_wrappers`.
    pub options: serde_json::Map<String, Value>,
    pub reference: Option<[f64; 2]>,
    /// The Python packages that it needs, as pip takes them.
    pub requirements: Vec<String>,
    /// Whether observations have a Dict, whose members the data has in alphabetical order.
    pub has_dict: bool,
    /// Whether it is the pipeline's environment unless another is named. That of a local folder is not.
    pub is_default: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub enum Source {
    D4rl(String),
    Minari(String),
    /// A path, or a pattern with `*`, `?` or `[…]`.
    Local(String),
}

impl From<String> for Source {
    fn from(text: String) -> Self {
        match text.split_once(':') {
            Some((scheme, name)) if scheme.eq_ignore_ascii_case("d4rl") => {
                Self::D4rl(name.trim().to_lowercase())
            }
            Some((scheme, id)) if scheme.eq_ignore_ascii_case("minari") => Self::Minari(id.trim().to_owned()),
            _ => Self::Local(text),
        }
    }
}

impl From<Source> for String {
    fn from(source: Source) -> Self {
        match source {
            Source::D4rl(name) => format!("d4rl:{name}"),
            Source::Minari(id) => format!("minari:{id}"),
            Source::Local(path) => path,
        }
    }
}

impl Source {
    /// Its files or Minari folders, in order. There are none while a download is still to come.
    pub fn paths(&self) -> Result<Vec<PathBuf>> {
        match self {
            Self::D4rl(name) => Ok(Vec::from_iter(d4rl::find(name)?)),
            Self::Minari(id) => Ok(Vec::from_iter(minari::find(id)?)),
            Self::Local(path) if Path::new(path).exists() => {
                ensure!(
                    Path::new(path).is_file() || Path::new(path).is_dir(),
                    hinted(
                        format!("`{path}` is a pipe or a device, which later runs could not read again"),
                        "save it to a file"
                    )
                );
                Ok(vec![path.into()])
            }
            Self::Local(pattern) => {
                let mut paths = glob::glob(pattern).into_iter().flatten().collect::<Result<Vec<_>, _>>()?;
                let wants_hidden = is_hidden(pattern.as_ref());
                paths.retain(|path| wants_hidden || !is_hidden(path));
                ensure!(!paths.is_empty(), "there is no file `{pattern}`");
                // `day2` comes before `day10`.
                alphanumeric_sort::sort_path_slice(&mut paths);
                Ok(paths)
            }
        }
    }

    /// Downloads it, unless it is here already.
    pub fn fetch(&self, remote: &Remote, monitor: &dyn Monitor) -> Result<()> {
        match self {
            Self::D4rl(name) if self.paths()?.is_empty() => d4rl::fetch(name, remote, monitor),
            Self::Minari(id) if self.paths()?.is_empty() => minari::fetch(id, remote, monitor),
            _ => Ok(()),
        }
    }

    pub fn origin(&self) -> Option<Origin> {
        match self {
            Self::D4rl(name) => d4rl::origin(name),
            Self::Minari(id) => minari::origin(&minari::find(id).ok()??),
            Self::Local(path) if Path::new(path).is_dir() => {
                Some(Origin { is_default: false, ..minari::origin(path.as_ref())? })
            }
            Self::Local(_) => None,
        }
    }

    /// What to call one of its paths in the output.
    pub fn label(&self, path: &Path) -> String {
        match self {
            Self::Local(_) => path.file_name().unwrap_or_default().display().to_string(),
            named => named.clone().into(),
        }
    }
}

/// A file's hash, or for a Minari folder one hash of all the files that are read.
fn content(path: &Path, hash: Fingerprinter) -> Result<String> {
    if !path.is_dir() {
        return hash(path);
    }
    let folder = glob::Pattern::escape(&super::read::minari::data_folder(path).to_string_lossy());
    let mut all = blake3::Hasher::new();
    for pattern in ["metadata.json", "main_data.hdf5", "*/part-0.*"] {
        for file in glob::glob(&format!("{folder}/{pattern}"))? {
            all.update(hash(&file?)?.as_bytes());
        }
    }
    Ok(all.finalize().to_string())
}

fn home_folder(variable: &str, default: &str) -> Result<PathBuf> {
    let chosen = std::env::var_os(variable).filter(|folder| !folder.is_empty()).map(PathBuf::from);
    chosen
        .or_else(|| Some(dirs::home_dir()?.join(default)))
        .with_context(|| hinted("there is no home folder", format!("set `{variable}`")))
}

impl Setting for Source {
    fn expected() -> String {
        "a path or a dataset's name".to_owned()
    }

    fn anchor(&mut self, folder: &Path) {
        let Self::Local(text) = self else { return };
        let (folder, rest) = match (text.strip_prefix("~/"), dirs::home_dir()) {
            (Some(rest), Some(home)) => (home, rest),
            _ => (folder.to_owned(), &text[..]),
        };
        // In a pattern, brackets in the folder's own name must not act as part of it.
        let literal = folder.join(rest).exists() || !rest.contains(['*', '?', '[']);
        let folder = if literal { folder } else { glob::Pattern::escape(&folder.to_string_lossy()).into() };
        *text = folder.join(rest).display().to_string();
    }

    fn fingerprint(&self, hash: Fingerprinter) -> Result<Value> {
        match &self.paths()?[..] {
            [] => Ok(String::from(self.clone()).into()),
            paths => paths.iter().map(|path| content(path, hash)).collect(),
        }
    }
}
