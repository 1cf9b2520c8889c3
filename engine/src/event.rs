//! What a run tells its observer.

use crate::kind::{Metrics, Work};
use crate::{Error, State};

/// Something that happened during a run. A `stage` is a label, as in `penalty[penalty.k=5]`.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's line describes its fields")]
pub enum Event {
    /// The plan is made: this many `stages` may run, for roughly this many `seconds` of one core.
    Planned { stages: usize, seconds: f64 },
    /// A stage may run, with this much `work`. That is told again once the size of its data is known.
    Expected { stage: String, work: Option<Work> },
    /// A stage starts, for this `reason`.
    Started { stage: String, reason: String, work: Option<Work> },
    /// It enters a `phase` of `total` units, of which `done` were done before. The main phase has no name.
    PhaseBegan { stage: String, phase: Option<String>, done: usize, total: usize },
    /// It has done this many more `units` of its phase.
    Advanced { stage: String, units: usize },
    /// Its `curve` has this `value` at this `step`. A stage that resumes tells its earlier points again.
    Point { stage: String, curve: String, step: usize, value: f64 },
    /// Its last phase is over, whether or not it succeeded.
    PhaseEnded { stage: String },
    /// It says what is happening now.
    Message { stage: String, text: String },
    /// It says something about its result, which is kept with it.
    Note { stage: String, text: String },
    /// It has published its output.
    Finished { stage: String, seconds: f64 },
    /// It has failed.
    Failed { stage: String, error: Error },
    /// The run is done with a stage of this `kind`, which ends in this `state`. A cached one has no other event.
    Settled { stage: String, kind: &'static str, state: State, metrics: Metrics },
    /// Something is amiss that does not stop the run.
    Warning(Error),
}
