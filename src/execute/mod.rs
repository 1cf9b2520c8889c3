//! Running jobs, on this machine or through Slurm.

mod build;
mod journal;
mod local;
mod monitor;
mod prepare;
mod run;
mod runtime;
mod scheduler;
mod simulators;
pub mod slurm;
mod tensorboard;

pub use run::{Executor, RunOptions};
pub use tensorboard::forget_curves;
