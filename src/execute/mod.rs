//! Running jobs: what every executor shares, and the one for this machine.

mod build;
mod console;
mod events;
mod journal;
mod local;
mod monitor;
mod prepare;
mod signals;

pub use build::{Build, Built};
pub use console::Console;
pub use events::forget_events;
pub use journal::Journal;
pub use prepare::{prepare, prepare_python, simulator_specs};
pub use signals::Signals;

use crate::plan::Planner;
use anyhow::Result;
use gelato_stages::nn::flush_denormals;

/// Starts the threads that all computing shares: by default, one for each core.
pub fn start_threads(count: Option<u16>) -> Result<()> {
    flush_denormals();
    let pool = rayon::ThreadPoolBuilder::new().num_threads(count.map_or(0, usize::from));
    Ok(pool.start_handler(|_| flush_denormals()).build_global()?)
}

pub struct Executor<'a> {
    pub planner: Planner<'a>,
    pub journal: Journal<'a>,
    pub keep_going: bool,
    pub console: &'a Console,
    pub signals: &'a Signals,
}
