//! Offline reinforcement learning with a geometric penalty, run like a build system.
//!
//! A [`Session`] holds a cache, some threads and a stop flag. It [resolves](Session::resolve) a pipeline
//! file into a [`Pipeline`] of jobs, [plans](Session::plan) them against the cache, and
//! [runs](Session::run) those that are stale, telling an observer of each [`Event`]. It prints nothing,
//! catches no signal and starts no global thread pool, so several sessions can live in one process.
//!
//! ```no_run
//! use gelato::{Event, RunOptions, Session};
//!
//! let session = Session::new(".gelato", None)?;
//! let mut pipeline = session.resolve("pipelines/demo.toml", &[gelato::Override::set("penalty.k=10")])?;
//! let status = session.run(&mut pipeline, &RunOptions::default(), &|event| {
//!     if let Event::Finished { stage, seconds } = event {
//!         println!("{stage} took {seconds:.1} s");
//!     }
//! })?;
//! println!("{}", status.stage("eval").unwrap().metrics["mean_return"]);
//! # Ok::<(), gelato::Error>(())
//! ```
//!
//! Training is about twice as fast with `mimalloc` as the program's global allocator as with glibc's.

#![warn(missing_docs)]

mod check;
#[doc(hidden)]
pub mod cli;
mod error;
mod event;
mod execute;
mod fits;
mod output;
mod pipeline;
mod plan;
mod reference;
mod report;
mod results;
mod review;
mod session;
mod status;
pub mod time;
mod trained;
mod upkeep;
mod verdict;

pub use check::{Check, DatasetCheck};
pub use error::{Error, ErrorKind, Place};
pub use event::Event;
pub use execute::{Executor, RunOptions, Transfer, Transferred};
pub use fits::FitFiles;
pub use gelato_stages::arrays::Matrix;
pub use gelato_stages::diagnose::{
    Advice, DeadTime, Diagnosis, Excitation, Exogenous, Memory, Sign, StepTest, Variation,
};
pub use gelato_stages::geometry::Score;
pub use gelato_stages::imagine::{Paths, Prediction};
pub use gelato_stages::kinds::Work;
pub use gelato_stages::review::Review;
pub use gelato_stages::score::{Scored, Shadow};
pub use pipeline::{Override, Pipeline, ResolvedSetting, StageNode, bundled};
pub use plan::{Selection, State};
pub use reference::settings_reference;
pub use report::{CurveFormat, CurveReport, Report, ReportFormat, ReportOptions, Statistic};
pub use results::{Export, ExportOptions, ScoreOptions, Scores};
pub use review::ReviewOptions;
pub use session::Session;
pub use status::{Checkpoint, StageStatus, Status};
pub use trained::{TrainedModel, TrainedPolicy};
pub use upkeep::{CacheListing, CacheUse, Collected, GcOptions, Removed, Verified};
