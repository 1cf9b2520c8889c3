//! Windows. `unix.rs` describes each item.

use crate::Inode;
use std::fs::{File, Metadata};
use std::io;
use std::os::windows::fs::OpenOptionsExt;
use std::os::windows::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command};

const CREATE_NEW_PROCESS_GROUP: u32 = 0x200;
const FILE_FLAG_BACKUP_SEMANTICS: u32 = 0x0200_0000;
const FILE_WRITE_ATTRIBUTES: u32 = 0x100;

pub const PYTHON: &str = "python";
pub const VENV_PYTHON: &str = r"Scripts\python.exe";
pub const STANDARD_INPUT: Option<&str> = None;

pub fn inode(_: &Metadata) -> Option<Inode> {
    None
}

/// NTFS journals a folder's names by itself.
pub fn sync(path: &Path) -> io::Result<()> {
    if path.is_dir() { Ok(()) } else { File::options().write(true).open(path)?.sync_all() }
}

pub fn open_folder(folder: &Path) -> io::Result<File> {
    File::options().access_mode(FILE_WRITE_ATTRIBUTES).custom_flags(FILE_FLAG_BACKUP_SEMANTICS).open(folder)
}

pub fn is_executable(_: &Metadata) -> bool {
    false
}

pub fn make_executable(_: &Path) -> io::Result<()> {
    Ok(())
}

pub fn in_own_group(command: &mut Command) -> &mut Command {
    command.creation_flags(CREATE_NEW_PROCESS_GROUP)
}

/// Windows has no request to end, so this does not wait either.
pub fn terminate_group(child: &mut Child) {
    kill_group(child);
}

/// What the program itself started is left running.
pub fn kill_group(child: &mut Child) {
    let _ = child.kill();
}

pub fn memory_limits() -> Vec<u64> {
    Vec::new()
}
