//! Saying where a dataset came from. Files' names are in no key, so they are filled in whenever a result is shown.

use super::settings::Settings;
use anyhow::Result;
use gelato_engine::kind::Metrics;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

/// An origin names this many parts, and counts the rest.
const NAMED: usize = 3;

/// What one part of a dataset was read from.
#[derive(Serialize, Deserialize)]
pub struct Part {
    /// Its place among the [`files`].
    pub file: usize,
    /// Its name within a zip.
    pub member: Option<String>,
    pub layout: String,
    /// That of the whole file. A folder has none.
    #[serde(default)]
    pub sha256: Option<String>,
    /// The first and the last of its times.
    #[serde(default)]
    pub period: Option<[String; 2]>,
}

/// What to call each file of the sources, and its path.
pub fn files(settings: &Settings) -> Result<Vec<(String, PathBuf)>> {
    let mut files = Vec::new();
    for source in settings.sources() {
        files.extend(source.paths()?.into_iter().map(|path| (source.label(&path), path)));
    }
    Ok(files)
}

pub fn sha256(path: &Path) -> Result<Option<String>> {
    if !path.is_file() {
        return Ok(None);
    }
    let (mut file, mut hasher) = (BufReader::with_capacity(1 << 20, File::open(path)?), Sha256::new());
    while let chunk @ [_, ..] = file.fill_buf()? {
        hasher.update(chunk);
        let count = chunk.len();
        file.consume(count);
    }
    Ok(Some(hex::encode(hasher.finalize())))
}

impl Part {
    pub fn name(&self, files: &[(String, PathBuf)]) -> String {
        self.member.iter().fold(files[self.file].0.clone(), |file, member| format!("{file}/{member}"))
    }
}

pub fn listed(names: impl ExactSizeIterator<Item = String>) -> String {
    let rest = names.len().checked_sub(NAMED).filter(|&rest| rest > 0).map(|rest| format!("{rest} more"));
    names.take(NAMED).chain(rest).collect::<Vec<_>>().join(" and ")
}

pub fn describe(parts: &[Part], files: &[(String, PathBuf)]) -> String {
    format!(
        "read from {}",
        listed(parts.iter().map(|part| format!("{} ({})", part.name(files), part.layout)))
    )
}

/// Gives stored metrics and notes the names that the files have now.
pub fn rename(settings: &Settings, metrics: &mut Metrics, notes: &mut [String]) -> Option<()> {
    let parts = Vec::<Part>::deserialize(metrics.get("read_from")?).ok().filter(|parts| !parts.is_empty())?;
    let files = files(settings).ok().filter(|files| parts.iter().all(|part| part.file < files.len()))?;
    metrics.insert("origin".into(), describe(&parts, &files).into());
    let mut renamed = Vec::new();
    for (source, part) in metrics.get_mut("sources")?.as_array_mut()?.iter_mut().zip(&parts) {
        let (old, new) = (source["name"].as_str()?.to_owned(), part.name(&files));
        source["name"] = new.clone().into();
        renamed.extend((old != new).then_some((old + ": ", new)));
    }
    for note in notes {
        if let Some((rest, new)) = renamed.iter().find_map(|(old, new)| Some((note.strip_prefix(old)?, new)))
        {
            *note = format!("{new}: {rest}");
        }
    }
    Some(())
}
