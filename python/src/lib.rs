//! `gelato._native`: the library, for the Python package around it. Structured values cross as JSON, and
//! arrays as buffers. The interpreter's lock is released during any work.

mod convert;
mod engine;
mod events;
mod files;
mod runs;
mod saved;
mod trained;

use pyo3::prelude::*;
use std::ffi::OsString;
use std::path::PathBuf;

#[global_allocator]
static ALLOCATOR: gelato::cli::Allocator = gelato::cli::Allocator;

/// Runs the `gelato` command, and gives its exit code. `program` is this module's file.
#[pyfunction]
fn main(py: Python, arguments: Vec<OsString>, program: PathBuf) -> u8 {
    py.detach(|| gelato::cli::main(arguments, program))
}

#[pyfunction]
fn default_cache() -> PyResult<PathBuf> {
    gelato::Session::default_cache().map_err(convert::raise)
}

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::engine::Engine;
    #[pymodule_export]
    use super::files::{FitFiles, draft, number, policy_file, toml_text};
    #[pymodule_export]
    use super::runs::Runs;
    #[pymodule_export]
    use super::saved::Saved;
    #[pymodule_export]
    use super::trained::{Model, Policy};
    #[pymodule_export]
    use super::{default_cache, main};
}
