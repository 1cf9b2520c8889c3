//! All that gelato does differently on Unix and on Windows. No other module knows which it runs on.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod system;

pub use system::*;

/// What the file system records of a file, beside its contents.
#[derive(Clone, Copy)]
pub struct Inode {
    pub device: u64,
    pub number: u64,
    /// How many names it has.
    pub links: u64,
    /// Its mtime, in seconds and nanoseconds.
    pub modified: (i64, i64),
    /// Its ctime, which no program can set back.
    pub changed: (i64, i64),
}
