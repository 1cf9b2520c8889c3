//! Running jobs, on this machine or through Slurm.

mod build;
mod journal;
mod local;
mod monitor;
mod prepare;
mod privacy;
mod puller;
mod run;
mod runtime;
mod scheduler;
mod sharing;
mod simulators;
pub mod slurm;
mod tensorboard;

pub use run::{Executor, RunOptions};
pub(crate) use runtime::StoppedStages;
pub use sharing::{Transfer, Transferred};
pub use tensorboard::forget_curves;
