//! The `gelato` command: arguments, the console, signals and exit codes, around the library's session.

mod allocator;
mod arguments;
mod cli;
mod commands;
mod console;
mod draft;
mod signals;
mod table;

use clap::Parser;
use std::io::ErrorKind;
use std::process::ExitCode;

fn main() -> ExitCode {
    match cli::Cli::parse().command.execute() {
        Ok(code) => code,
        Err(error)
            if error
                .downcast_ref::<std::io::Error>()
                .is_some_and(|error| error.kind() == ErrorKind::BrokenPipe) =>
        {
            ExitCode::SUCCESS
        }
        Err(error) => {
            let error = gelato::Error::from(error);
            eprintln!("{}", error.render());
            ExitCode::from(if error.kind == gelato::ErrorKind::Invalid { 2 } else { 1 })
        }
    }
}
