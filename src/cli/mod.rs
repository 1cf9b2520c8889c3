//! The `gelato` command: arguments, the console, signals and exit codes, around a session.
//!
//! It is in the library so that the program and the wheel can both start it. Nothing else in the library uses it.
#![allow(missing_docs)]

mod allocator;
mod arguments;
mod commands;
mod console;
mod draft;
mod parser;
mod signals;
mod table;

pub use allocator::Allocator;
pub use draft::Draft;

use clap::Parser;
use std::ffi::OsString;
use std::io::{ErrorKind, Write};
use std::path::PathBuf;

/// Runs a command line, whose first word is the program's name, and gives the exit code. `program` is the file
/// that starts this again, on a node of a cluster.
pub fn main(arguments: impl IntoIterator<Item = OsString>, program: PathBuf) -> u8 {
    let is_broken_pipe = |error: &std::io::Error| error.kind() == ErrorKind::BrokenPipe;
    let code = match parser::Cli::parse_from(arguments).command.execute(program) {
        Ok(code) => code,
        Err(error) if error.downcast_ref().is_some_and(is_broken_pipe) => 0,
        Err(error) => {
            let error = crate::Error::from(error);
            eprintln!("{}", error.render());
            if error.kind == crate::ErrorKind::Invalid { 2 } else { 1 }
        }
    };
    // Python does not flush Rust's buffer when it ends.
    let _ = std::io::stdout().flush();
    code
}
