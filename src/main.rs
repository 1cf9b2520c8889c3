//! The `gelato` command.

use std::process::ExitCode;

#[global_allocator]
static ALLOCATOR: gelato::cli::Allocator = gelato::cli::Allocator;

fn main() -> ExitCode {
    gelato::cli::main(std::env::args_os(), std::env::current_exe().unwrap_or_default()).into()
}
