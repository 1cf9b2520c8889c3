//! Linux and macOS.

use crate::Inode;
use std::fs::{self, File, Metadata};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command};

/// The system's Python, and that of a virtual environment from its folder.
pub const PYTHON: &str = "python3";
pub const VENV_PYTHON: &str = "bin/python";
/// A path that reads the standard input, where there is one.
pub const STANDARD_INPUT: Option<&str> = Some("/dev/stdin");

/// `None` where the system keeps no such record. The cache then reads every file afresh, and links none.
pub fn inode(file: &Metadata) -> Option<Inode> {
    Some(Inode {
        device: file.dev(),
        number: file.ino(),
        links: file.nlink(),
        modified: (file.mtime(), file.mtime_nsec()),
        changed: (file.ctime(), file.ctime_nsec()),
    })
}

/// Waits until a file, or a folder's list of names, is on the disk.
pub fn sync(path: &Path) -> io::Result<()> {
    File::open(path)?.sync_all()
}

/// Opens a folder, so that its times can be set.
pub fn open_folder(folder: &Path) -> io::Result<File> {
    File::open(folder)
}

pub fn is_executable(file: &Metadata) -> bool {
    file.mode() & 0o111 != 0
}

/// Lets all who may read a file run it.
pub fn make_executable(path: &Path) -> io::Result<()> {
    let file = path.metadata()?;
    if is_executable(&file) {
        return Ok(());
    }
    fs::set_permissions(path, PermissionsExt::from_mode(file.mode() | (file.mode() & 0o444) >> 2))
}

/// Starts a program in a group of its own, which the terminal's Ctrl-C does not reach.
pub fn in_own_group(command: &mut Command) -> &mut Command {
    command.process_group(0)
}

/// Asks such a program, and all that it started, to end.
pub fn terminate_group(child: &mut Child) {
    signal_group(child, libc::SIGTERM);
}

/// Ends them at once.
pub fn kill_group(child: &mut Child) {
    signal_group(child, libc::SIGKILL);
}

fn signal_group(child: &Child, signal: libc::c_int) {
    // SAFETY: it takes two numbers, and fails harmlessly if the group has ended.
    unsafe { libc::killpg(child.id() as libc::pid_t, signal) };
}

/// The limits that `ulimit` puts on this process's memory, in bytes.
pub fn memory_limits() -> Vec<u64> {
    [rlimit::Resource::AS, rlimit::Resource::DATA].iter().filter_map(|limit| limit.get_soft().ok()).collect()
}
