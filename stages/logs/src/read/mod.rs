//! Readers of users' files.

mod archive;
mod batched;
mod d3rlpy;
mod flat;
mod hdf5;
pub mod minari;
mod npz;
mod number;
mod robomimic;
mod space;
mod stored;

use crate::format::Format;
use crate::table::{self, Survey, TableOptions};
use crate::unpack::unpack;
use crate::{Flags, Loaded, Spec, names, resets};
use anyhow::{Result, bail, ensure};
use archive::Archive;
use gelato_base::error::hinted;
use hdf5::Hdf5;
use std::path::Path;

pub use crate::table::Options;

/// The shapes in a file, from its header or its first rows.
pub fn peek(path: &Path, options: &Options) -> Result<Spec> {
    let of_archive =
        |file: &dyn Archive| if d3rlpy::recognises(file) { d3rlpy::spec(file) } else { flat::spec(file) };
    let unpacked = unpack(path, Some(2 * table::SAMPLE_BYTES))?;
    unpacked.members[0].with(path, |path| match Format::of(path)? {
        Format::Minari => minari::Metadata::read(path)?.spec(),
        Format::Stored => stored::spec(path),
        Format::Npz => of_archive(&npz::Npz::open(path)?),
        Format::Hdf5 => match Hdf5::open(path)? {
            file if robomimic::recognises(&file) => robomimic::spec(&file, options),
            file => of_archive(&file),
        },
        format => Ok(table::read(path, format, options, table::SAMPLE_ROWS)?.spec),
    })
}

/// Guesses the settings that would read a table. `None` for a file of another kind.
pub fn survey(path: &Path, given: &TableOptions) -> Result<Option<Survey>> {
    unpack(path, None)?.members[0].with(path, |path| table::survey(path, given))
}

/// What a path holds: one part, or each member of a zip beside its name.
pub fn read_parts(path: &Path, options: &Options) -> Result<Vec<(Option<String>, Loaded)>> {
    read_parts_with(path, &|_| options)
}

/// The same, with the options that suit each part's unpacked file.
pub fn read_parts_with<'a>(
    path: &Path,
    options: &dyn Fn(&Path) -> &'a Options,
) -> Result<Vec<(Option<String>, Loaded)>> {
    let (unpacked, mut parts) = (unpack(path, None)?, Vec::new());
    for member in &unpacked.members {
        let part = member.with(path, |path| read_and_reconcile(path, options(path)))?;
        parts.push((member.name.clone(), part));
    }
    if !unpacked.ignored.is_empty() {
        parts[0]
            .1
            .notes
            .push(format!("files of the zip left unread: {}", names::listed(&unpacked.ignored, 8)));
    }
    Ok(parts)
}

/// The same, for a path that must hold one part.
pub fn read(path: &Path, options: &Options) -> Result<Loaded> {
    let mut parts = read_parts(path, options)?;
    ensure!(
        parts.len() == 1,
        hinted(format!("`{}` holds several files", path.display()), "unpack it, and name one")
    );
    Ok(parts.remove(0).1)
}

fn read_and_reconcile(path: &Path, options: &Options) -> Result<Loaded> {
    let mut loaded = read_as_marked(path, options)?;
    if options.ignore_episodes {
        return Ok(loaded);
    }
    if options.environments.is_none()
        && loaded.marks.is_some_and(|marks| marks.successors)
        && let Some(count) = resets::interleaving(&loaded.logs)
    {
        loaded = read_as_marked(path, &Options { environments: Some(count), ..options.clone() })?;
    }
    resets::reconcile(&mut loaded);
    // Blanks, `where` and resets cut episodes where no mark does.
    if loaded.logs.episodes().len() > 1 {
        loaded.notes.retain(|note| note != Flags::ONE_EPISODE);
    }
    Ok(loaded)
}

fn read_as_marked(path: &Path, options: &Options) -> Result<Loaded> {
    let of_archive = |file: &dyn Archive| {
        if d3rlpy::recognises(file) { d3rlpy::read(file) } else { flat::read(file, options) }
    };
    match Format::of(path)? {
        Format::Minari => minari::read(path),
        Format::Stored => stored::read(path),
        Format::Npz => of_archive(&npz::Npz::open(path)?),
        Format::Hdf5 => match Hdf5::open(path)? {
            file if robomimic::recognises(&file) => robomimic::read(&file, options),
            file if file.find(&["episode_0"]).is_some() => {
                bail!(hinted("it is part of a Minari dataset", "name the folder that holds `data`"))
            }
            file => of_archive(&file),
        },
        Format::Gzip | Format::Zip => bail!(hinted("it is packed twice over", "unpack it first")),
        format => table::read(path, format, options, table::ALL_ROWS),
    }
}
