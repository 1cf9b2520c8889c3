//! D4RL's names, its folder and its addresses.

use super::download::Download;
use super::{Origin, Remote, home_folder};
use anyhow::{Context, Result};
use gelato_base::error::hinted;
use gelato_base::monitor::Monitor;
use std::path::PathBuf;

const SERVER: &str = "http://rail.eecs.berkeley.edu/datasets/offline_rl";
const CHECKSUMS: &str = include_str!("d4rl.sha256");

/// The task, and the path on the server, of a name such as `hopper-medium-expert-v2`.
fn parse(name: &str) -> Option<(&str, String)> {
    let (task, rest) = name.split_once('-')?;
    let (level, version) = rest.rsplit_once('-')?;
    let level = level.replace('-', "_");
    let path = match (task, &level[..], version) {
        ("walker2d", "medium_replay", "v0") => "gym_mujoco/walker_mixed.hdf5".to_owned(),
        (_, "medium_replay", "v0") => format!("gym_mujoco/{task}_mixed.hdf5"),
        (_, _, "v0") => format!("gym_mujoco/{task}_{level}.hdf5"),
        _ => format!("gym_mujoco_{version}/{task}_{level}-{version}.hdf5"),
    };
    checksum(&path).map(|_| (task, path))
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

fn checksum(path: &str) -> Option<&'static str> {
    CHECKSUMS
        .lines()
        .filter_map(|line| line.split_once("  "))
        .find_map(|(sum, name)| (name == file_name(path)).then_some(sum))
}

/// The path on the server, and where D4RL itself would keep the file.
fn places(name: &str) -> Result<(String, PathBuf)> {
    let (_, path) = parse(name).with_context(|| {
        hinted(format!("`{name}` is not one of D4RL's locomotion datasets"), "a name is `hopper`, `walker2d` or `halfcheetah`; then `-random`, `-medium`, \
             `-expert`, `-medium-expert`, `-medium-replay` or `-full-replay`; then `-v0`, `-v1` or `-v2`. Give any other dataset by its path")
    })?;
    let local = home_folder("D4RL_DATASET_DIR", ".d4rl/datasets")?.join(file_name(&path));
    Ok((path, local))
}

pub fn find(name: &str) -> Result<Option<PathBuf>> {
    Ok(Some(places(name)?.1).filter(|file| file.exists()))
}

pub fn fetch(name: &str, remote: &Remote, monitor: &dyn Monitor) -> Result<()> {
    let (path, local) = places(name)?;
    let addresses = remote.addresses(SERVER, &path, file_name(&path));
    Download {
        addresses,
        file: &local,
        by_hand: &local,
        sha256: remote.sha256.as_deref().or(checksum(&path)),
    }
    .run(monitor)
}

pub fn origin(name: &str) -> Option<Origin> {
    parse(name).map(|(task, _)| Origin { env: task.to_owned(), is_default: true, ..Origin::default() })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_give_the_published_paths() {
        let path = |name| parse(name).map(|(_, path)| path);
        assert_eq!(
            path("walker2d-medium-expert-v2").unwrap(),
            "gym_mujoco_v2/walker2d_medium_expert-v2.hdf5"
        );
        assert_eq!(path("walker2d-medium-replay-v0").unwrap(), "gym_mujoco/walker_mixed.hdf5");
        assert_eq!(path("hopper-medium-replay-v0").unwrap(), "gym_mujoco/hopper_mixed.hdf5");
        assert_eq!(
            ["hopper-medium-v3", "hopper-full-replay-v0", "ant-medium-v2", "hopper"].map(path),
            [None, None, None, None]
        );
    }
}
