//! The `gelato` command: pipeline file → graph → plan → execution → report.

mod cli;
mod commands;
mod execute;
mod job;
mod outcome;
mod pipeline;
mod plan;
mod report;
mod slurm;

use clap::Parser;
use std::io::ErrorKind;
use std::process::ExitCode;

// With glibc's allocator, which keeps handing memory back, a training step takes twice as long.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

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
            eprintln!("error: {error:#}");
            ExitCode::from(if error.is::<pipeline::Diagnostic>() { 2 } else { 1 })
        }
    }
}
