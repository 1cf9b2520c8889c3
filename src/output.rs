//! Writing a file that the user has named.

use anyhow::{Context, Result};
use std::path::Path;

/// Replaces a plain file in one step. A link, a pipe or a device is written through, as other tools do.
pub fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    let cannot = || format!("cannot write `{}`", path.display());
    let existing = path.symlink_metadata().ok();
    if existing.as_ref().is_some_and(|file| !file.is_file()) {
        return std::fs::write(path, bytes).with_context(cannot);
    }
    gelato_cache::replace(&std::path::absolute(path)?, &[bytes])?;
    existing
        .into_iter()
        .try_for_each(|file| std::fs::set_permissions(path, file.permissions()))
        .with_context(cannot)
}
