//! The build system: from a pipeline file to jobs, from jobs to a plan, and running that plan over a cache.
//!
//! It knows no kind of stage. A [`Catalogue`](kind::Catalogue) tells it of those.

mod engine;
mod error;
mod event;
pub mod execute;
pub mod kind;
pub mod pipeline;
pub mod plan;
mod status;

pub use engine::Engine;
pub use error::{Error, ErrorKind, Place};
pub use event::Event;
pub use execute::{Executor, RunOptions, Transfer, Transferred};
pub use pipeline::{Override, Pipeline, ResolvedSetting, StageNode};
pub use plan::{Selection, State};
pub use status::{Checkpoint, StageStatus, Status};
