//! Writes that a crash cannot leave half done.

use anyhow::{Context, Result};
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Component, Path, PathBuf};

/// Replaces a file in one step, making its folder if need be.
pub fn replace(path: &Path, parts: &[&[u8]]) -> Result<()> {
    let write = || -> io::Result<()> {
        let folder = path.parent().expect("a file lies in a folder");
        fs::create_dir_all(folder)?;
        // Made like any other file, so that a shared cache follows its users' umask.
        let mut draft = tempfile::Builder::new().make_in(folder, |path| File::create_new(path))?;
        parts.iter().try_for_each(|part| draft.write_all(part))?;
        draft.as_file().sync_data()?;
        draft.persist(path)?;
        Ok(())
    };
    write().with_context(|| format!("cannot write `{}`", path.display()))
}

/// The files at any depth in a folder, each with its path from there, written with `/`.
pub fn files_in(folder: &Path) -> io::Result<Vec<(String, PathBuf)>> {
    let mut files = Vec::new();
    for entry in walkdir::WalkDir::new(folder) {
        let path = entry?.into_path();
        let parts: Vec<_> =
            path.strip_prefix(folder).into_iter().flatten().map(|part| part.to_string_lossy()).collect();
        let name = parts.join("/");
        if path.is_file() {
            files.push((name, path));
        }
    }
    Ok(files)
}

/// A file's absolute path, with no link among its folders.
pub fn in_real_folder(file: &Path) -> io::Result<PathBuf> {
    let file = std::path::absolute(file)?;
    Ok(file.with_file_name("").canonicalize()?.join(file.file_name().unwrap_or_default()))
}

/// The way from a folder to a path. Both are absolute, and pass through no link.
pub fn path_from(folder: &Path, path: &Path) -> PathBuf {
    let common =
        folder.ancestors().enumerate().find_map(|(up, own)| Some((up, path.strip_prefix(own).ok()?)));
    let (up, down) = common.unwrap_or((0, path));
    std::iter::repeat_n(Component::ParentDir, up).chain(down.components()).collect()
}

/// Where such a way leads.
pub fn follow(folder: &Path, way: &Path) -> PathBuf {
    let mut path = folder.to_owned();
    for part in way.components() {
        match part {
            Component::ParentDir => drop(path.pop()),
            part => path.push(part),
        }
    }
    path
}

fn naming(folder: &Path, error: &io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("`{}`: {error}", folder.display()))
}

/// Removes a folder that may not exist, or a stray file in its place.
pub fn clear(folder: &Path) -> io::Result<()> {
    match fs::remove_dir_all(folder)
        .or_else(|error| if folder.is_file() { fs::remove_file(folder) } else { Err(error) })
    {
        Err(error) if ![io::ErrorKind::NotFound, io::ErrorKind::NotADirectory].contains(&error.kind()) => {
            Err(naming(folder, &error))
        }
        _ => Ok(()),
    }
}

/// What lies in a folder that may not exist.
pub fn list(folder: &Path) -> io::Result<Vec<PathBuf>> {
    match fs::read_dir(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
        items => items.map_err(|error| naming(folder, &error))?.map(|item| Ok(item?.path())).collect(),
    }
}
