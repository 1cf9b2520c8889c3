//! Minari's ids, its folder and its addresses.

use super::download::{Download, hub};
use super::{Origin, Remote, home_folder};
use crate::read::minari::Metadata;
use anyhow::{Context, Result, ensure};
use gelato_base::error::hinted;
use gelato_base::monitor::Monitor;
use serde_json::Value;
use std::path::{Path, PathBuf};

const OWNER: &str = "farama-minari";

fn folder(id: &str) -> Result<PathBuf> {
    let word = |part: &str| {
        !part.is_empty()
            && !part.starts_with('.')
            && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    };
    ensure!(
        id.split('/').all(word),
        hinted(
            format!("`{id}` is not the id of a Minari dataset"),
            "an id looks like `mujoco/hopper/medium-v0`"
        )
    );
    Ok(home_folder("MINARI_DATASETS_PATH", ".minari/datasets")?.join(id))
}

/// Marks a download that has not finished. The metadata has this name until every file is in.
const PENDING: &str = "metadata.json.pending";

pub fn find(id: &str) -> Result<Option<PathBuf>> {
    let folder = folder(id)?;
    let has = |name: &str| folder.join("data").join(name).exists();
    Ok(((has("metadata.json") || has("main_data.hdf5")) && !has(PENDING)).then_some(folder))
}

pub fn fetch(id: &str, remote: &Remote, monitor: &dyn Monitor) -> Result<()> {
    let chosen = std::env::var("MINARI_REMOTE").unwrap_or_default();
    let owner = if chosen.is_empty() { Some(OWNER) } else { chosen.strip_prefix("hf://") };
    let owner = owner.with_context(|| {
        hinted(
            format!("`MINARI_REMOTE` is `{chosen}`, and only `hf://` remotes are read"),
            format!("fetch it with `minari download {id}`"),
        )
    })?;
    let (repository, within) =
        id.split_once('/').map_or((id, String::new()), |(repository, rest)| (repository, format!("{rest}/")));
    let data = folder(id)?.join("data");
    let download = |name: &str, to: &str, sha256: Option<&str>| {
        let on_the_hub = format!("datasets/{owner}/{repository}/resolve/main/{within}data/{name}");
        let addresses = remote.addresses(&hub(), &on_the_hub, &format!("{id}/data/{name}"));
        Download { addresses, file: &data.join(to), by_hand: &data.join(name), sha256 }.run(monitor)
    };

    download("metadata.json", PENDING, None)?;
    let metadata = Metadata::parse(&std::fs::read(data.join(PENDING))?)
        .inspect_err(|_| drop(std::fs::remove_file(data.join(PENDING))))?;
    if metadata.episode_file(0).is_none() {
        download("main_data.hdf5", "main_data.hdf5", remote.sha256.as_deref())?;
    }
    for episode in 0..metadata.total_episodes.unwrap_or(0.0) as usize {
        let Some(file) = metadata.episode_file(episode) else { break };
        for name in [file, format!("{episode}/metadata.json")] {
            download(&name, &name, None)?;
        }
    }
    // Another run may have finished the same download a moment ago.
    std::fs::rename(data.join(PENDING), data.join("metadata.json"))
        .or_else(|error| if data.join("metadata.json").exists() { Ok(()) } else { Err(error.into()) })
}

pub fn origin(folder: &Path) -> Option<Origin> {
    let metadata = Metadata::read(folder).ok()?;
    let unnamed = Origin { has_dict: metadata.has_dict(), ..Origin::default() };
    let spec = metadata.eval_env_spec.as_ref().or(metadata.env_spec.as_ref());
    let Some(spec) =
        spec.and_then(|spec| json5::from_str::<Value>(spec).ok()).filter(|spec| spec["id"].is_string())
    else {
        return Some(unnamed);
    };
    // Importing the package that holds an environment is what registers its id.
    let package = spec["entry_point"]
        .as_str()
        .and_then(|entry| entry.split(['.', ':']).next())
        .filter(|&package| package != "gymnasium");
    let mut options = spec["kwargs"].as_object().cloned().unwrap_or_default();
    options.shift_remove("render_mode");
    options.extend(
        spec["max_episode_steps"]
            .as_f64()
            .map(|limit| ("max_episode_steps".to_owned(), (limit as u64).into())),
    );
    if spec["additional_wrappers"].as_array().is_some_and(|wrappers| !wrappers.is_empty()) {
        options.insert("additional_wrappers".to_owned(), spec["additional_wrappers"].clone());
    }
    Some(Origin {
        env: format!(
            "gym:{}{}",
            package.map_or(String::new(), |package| format!("{package}:")),
            spec["id"].as_str()?
        ),
        reference: metadata
            .ref_min_score
            .zip(metadata.ref_max_score)
            .filter(|(min, max)| min < max)
            .map(<[f64; 2]>::from),
        options,
        requirements: metadata.requirements.unwrap_or_default(),
        is_default: true,
        ..unnamed
    })
}
