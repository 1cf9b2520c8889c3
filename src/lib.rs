//! Offline reinforcement learning with a geometric penalty, run like a build system.
//!
//! A [`Session`] holds a cache, some threads and a stop flag. It [resolves](Engine::resolve) a pipeline
//! file into a [`Pipeline`] of jobs, [plans](Engine::plan) them against the cache, and
//! [runs](Engine::run) those that are stale, telling an observer of each [`Event`]. It prints nothing,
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

pub mod bundled;
mod check;
#[doc(hidden)]
pub mod cli;
mod fits;
mod operation;
mod output;
mod progress;
mod reference;
mod report;
mod results;
mod review;
mod runs;
mod saved;
mod session;
pub mod time;
mod trained;
mod upkeep;
mod verdict;

pub use check::{Check, DatasetCheck};
pub use fits::FitFiles;
pub use gelato_base::arrays::Matrix;
pub use gelato_control::exogenous::{Exogenous, Sign};
pub use gelato_engine::kind::Work;
pub use gelato_engine::{
    Checkpoint, Engine, Error, ErrorKind, Event, Executor, Override, Pipeline, Place, ResolvedSetting,
    RunOptions, Selection, StageNode, StageStatus, State, Status, Transfer, Transferred,
};
pub use gelato_evidence::diagnose::{Advice, DeadTime, Diagnosis, Excitation, Memory, StepTest, Variation};
pub use gelato_evidence::review::Review;
pub use gelato_learn::geometry::Score;
pub use gelato_learn::imagine::{Paths, Prediction};
pub use gelato_stages::score::{Scored, Shadow};
pub use operation::{RoundOptions, SignalOptions, TrialOptions, TrialReport};
pub use progress::Progress;
pub use reference::settings_reference;
pub use report::{CurveFormat, CurveReport, Report, ReportFormat, ReportOptions, SharedAxes, Statistic};
pub use results::{Export, ExportOptions, ScoreOptions, Scores};
pub use review::ReviewOptions;
pub use runs::{Comparison, Run, RunListing};
pub use saved::{SavedResult, SavedSummary};
pub use session::Session;
pub use trained::{TrainedModel, TrainedPolicy};
pub use upkeep::{CacheListing, CacheUse, Collected, GcOptions, Removed, Verified};
