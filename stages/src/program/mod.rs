//! Users' own programs: how they are declared, what they are handed, and how they are run.

mod declaration;
mod handover;
mod penalty;
mod process;
mod reach;
mod scripts;

pub use declaration::{CommandLine, Program, Sources, Table};
pub use handover::{Handover, transitions};
pub use penalty::{OwnPenalty, PenaltyServer};
pub use process::Process;
pub use reach::{FILE, Reach};
