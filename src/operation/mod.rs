//! What follows an export: trials on the plant, the record of them, and the next round.

mod record;
mod round;
mod trial;
mod trial_file;

pub(crate) use record::record;
pub use round::RoundOptions;
pub use trial::{SignalOptions, TrialOptions, TrialReport};
