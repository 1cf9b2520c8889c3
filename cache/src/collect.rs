//! Garbage collection. An entry's files go, and its record stays.

use crate::pins::{Pins, gate};
use crate::{Hash, Holding, Store, disk};
use anyhow::{Context, Result};
use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::PathBuf;
use std::time::Duration;

#[derive(Clone, Copy, Default)]
pub struct Limits {
    /// Whatever has not been used for this long goes.
    pub age: Option<Duration>,
    /// Then the least recently used go, until the rest take no more than this.
    pub bytes: Option<u64>,
}

pub struct Collection {
    pub removed: Vec<Holding>,
    pub freed_bytes: u64,
    pub kept_bytes: u64,
    /// The keys that were pinned or named, and so were spared.
    pub needed: HashSet<Hash>,
}

impl Store {
    /// Removes what lies past the limits, but for what live runs have pinned and what `keep` names.
    /// A store that is read-only says what it would remove.
    pub fn collect(
        &self,
        limits: Limits,
        keep: impl FnOnce() -> Result<HashSet<Hash>>,
    ) -> Result<Collection> {
        let real = self.stamps.writable;
        let gate = real.then(|| gate(&self.root)).transpose()?;
        gate.iter().try_for_each(fs::File::lock)?;
        let mut needed = Pins::live(&self.root, real)?;
        needed.extend(keep()?);

        let holdings = self.holdings()?;
        let (before, mut links) = (Holding::bytes(&holdings), HashMap::<u64, usize>::new());
        holdings
            .iter()
            .flat_map(|holding| &holding.sizes)
            .for_each(|(inode, _)| *links.entry(*inode).or_default() += 1);
        let (mut left, mut removed) = (before, Vec::new());
        for holding in holdings.into_iter().filter(|holding| !needed.contains(&holding.key)) {
            let old = limits.age.is_some_and(|age| holding.used.elapsed().unwrap_or_default() >= age);
            if old || limits.bytes.is_some_and(|bytes| left > bytes) {
                for (inode, size) in &holding.sizes {
                    links.entry(*inode).and_modify(|count| *count -= 1);
                    left -= if links[inode] == 0 { *size } else { 0 };
                }
                removed.push(holding);
            }
        }
        if real {
            for holding in &removed {
                self.remove(holding)
                    .with_context(|| format!("cannot remove `{}`", holding.folder.display()))?;
            }
            self.sweep_objects()?;
        }
        Ok(Collection { removed, freed_bytes: before - left, kept_bytes: left, needed })
    }

    fn remove(&self, holding: &Holding) -> Result<()> {
        if !holding.finished {
            return Ok(disk::clear(&holding.folder)?);
        }
        // Renamed first, so that the entry is never seen with some of its files gone.
        let record = self.record_folder(holding.key);
        disk::clear(&record)?;
        Ok(fs::rename(&holding.folder, record)?)
    }

    /// Removes the files of records, and then the objects that nothing links to.
    fn sweep_objects(&self) -> Result<()> {
        // Other programs leave files of their own in any folder.
        let own = |folder: &str| {
            let is_own =
                |path: &PathBuf| path.file_name().and_then(|name| Hash::parse(name.to_str()?)).is_some();
            anyhow::Ok(disk::list(&self.root.join(folder))?.into_iter().filter(is_own))
        };
        for record in own("records")? {
            disk::clear(&record.join("files"))?;
        }
        for object in own("objects")? {
            let file = object.metadata().with_context(|| format!("cannot read `{}`", object.display()))?;
            if gelato_platform::inode(&file).is_none_or(|inode| inode.links == 1) {
                self.stamps.forget(&file);
                fs::remove_file(&object).with_context(|| format!("cannot remove `{}`", object.display()))?;
            }
        }
        Ok(())
    }
}
