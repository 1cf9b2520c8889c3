//! Putting an export into a folder, whole or not at all. The folder may hold an earlier one, and the user's files.

use anyhow::{Context, Result, ensure};
use gelato_base::error::hinted;
use gelato_stages::export::is_own_graph;
use itertools::Itertools;
use serde_json::Value;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use tempfile::{NamedTempFile, TempPath};

/// The files of a policy's export and of a model's, each beginning with its description.
const EXPORTS: [&[&str]; 2] = [
    &[
        "policy.json",
        "controller.onnx",
        "supervised.onnx",
        "controller.c",
        "controller.h",
        "policy.onnx",
        "policy.safetensors",
        "guard.onnx",
        "drift.onnx",
    ],
    &["model.json", "model.onnx", "ending.onnx", "guard.onnx", "drift.onnx"],
];

type Files<'a> = &'a [(&'static str, Vec<u8>)];

/// Every file is first written in full under another name. The earlier export is then moved aside before the new
/// one is moved in, so that even a crash leaves no files of the two side by side.
pub fn write(folder: &Path, files: Files) -> Result<()> {
    let is_new = !folder.exists();
    fs::create_dir_all(folder).with_context(|| format!("cannot make the folder `{}`", folder.display()))?;
    // Two exports at once take turns, where the file system can lock a folder.
    let _lock = gelato_platform::open_folder(folder).inspect(|folder| drop(folder.lock()));
    let written = replace(folder, files);
    if written.is_err() && is_new {
        let _ = fs::remove_dir(folder);
    }
    written
}

fn replace(folder: &Path, files: Files) -> Result<()> {
    let mut leaving = outdated(folder, files);
    let mut drafts = Vec::new();
    for (name, bytes) in files {
        let path = folder.join(name);
        ensure!(
            !path.exists() || path.is_file() && (path.is_symlink() || is_exported(folder, name)),
            hinted(
                format!("`{}` is in the way, and gelato did not write it", path.display()),
                "move it, or export to another folder"
            )
        );
        // A link is written through, as other tools do.
        let target =
            path.canonicalize().or_else(|_| path.read_link().map(|to| folder.join(to))).unwrap_or(path);
        let draft = draft(&target, bytes).with_context(|| format!("cannot write `{}`", target.display()))?;
        leaving.splice(0..0, target.exists().then(|| target.clone()));
        drafts.push((draft, target));
    }
    let (mut aside, mut placed) = (Vec::new(), Vec::new());
    let swapped = swap(leaving, drafts, &mut aside, &mut placed);
    if swapped.is_err() {
        placed.iter().for_each(|path| drop(fs::remove_file(path)));
        for (earlier, path) in aside.into_iter().rev() {
            // One that cannot be put back is kept where it is.
            let _ = earlier.persist(path).map_err(|failed| failed.path.keep());
        }
    }
    swapped
}

/// Moves the `leaving` files aside, and then each draft to its path. It records each move in `aside` or `placed`.
fn swap(
    leaving: Vec<PathBuf>,
    drafts: Vec<(TempPath, PathBuf)>,
    aside: &mut Vec<(TempPath, PathBuf)>,
    placed: &mut Vec<PathBuf>,
) -> Result<()> {
    let cannot = |path: &Path| format!("cannot replace `{}`", path.display());
    for path in leaving {
        let earlier = beside(&path).with_context(|| cannot(&path))?.into_temp_path();
        fs::rename(&path, &earlier).with_context(|| cannot(&path))?;
        aside.push((earlier, path));
    }
    for (draft, path) in drafts {
        draft.persist(&path).map_err(|failed| failed.error).with_context(|| cannot(&path))?;
        placed.push(path);
    }
    Ok(())
}

/// A new file in the folder of `path`. It is made like any other, so that it follows the user's umask.
fn beside(path: &Path) -> io::Result<NamedTempFile> {
    tempfile::Builder::new()
        .make_in(path.parent().expect("a file lies in a folder"), |path| File::create_new(path))
}

fn draft(path: &Path, bytes: &[u8]) -> io::Result<TempPath> {
    let draft = beside(path)?;
    draft.as_file().write_all(bytes)?;
    if let Ok(earlier) = path.metadata() {
        draft.as_file().set_permissions(earlier.permissions())?;
    }
    draft.as_file().sync_data()?;
    Ok(draft.into_temp_path())
}

/// The files of earlier exports that no new file replaces. A policy and a model stay together if they have one guard.
fn outdated(folder: &Path, files: Files) -> Vec<PathBuf> {
    let new = |name: &str| files.iter().find(|(own, _)| *own == name).map(|(_, bytes)| bytes);
    let same_guard = new("guard.onnx").is_some() && new("guard.onnx") == read(folder, "guard.onnx").as_ref();
    let replaced = EXPORTS.into_iter().filter(|names| new(names[0]).is_some() || !same_guard);
    let names = replaced.flatten().unique();
    names
        .filter(|name| new(name).is_none() && is_exported(folder, name))
        .map(|name| folder.join(name))
        .collect()
}

fn read(folder: &Path, name: &str) -> Option<Vec<u8>> {
    fs::read(Some(folder.join(name)).filter(|path| path.is_file())?).ok()
}

/// Whether a file is there, and is a part of an export: by what it says of itself, or by its export's description.
fn is_exported(folder: &Path, name: &str) -> bool {
    let description = |name: &str| {
        let fields: Value = serde_json::from_slice(&read(folder, name)?).ok()?;
        fields["gelato"].is_string().then_some(fields)
    };
    let is_graph = |name: &str| read(folder, name).is_some_and(|bytes| is_own_graph(&bytes));
    let is_listed =
        |names: &&[&str]| description(names[0]).is_some_and(|own| own["sha256"].get(name).is_some());
    folder.join(name).is_file()
        && (EXPORTS.iter().any(is_listed)
            || match name {
                "policy.json" | "model.json" => description(name).is_some(),
                "policy.safetensors" => is_graph("policy.onnx"),
                "controller.c" | "controller.h" => is_graph("supervised.onnx"),
                _ => is_graph(name),
            })
}
