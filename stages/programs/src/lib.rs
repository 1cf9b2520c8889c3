//! Users' own programs: how they are declared, what they are handed, and how they are run.

mod curves;
mod declaration;
mod dialogue;
mod foreign;
mod handover;
mod process;
mod reach;
mod scripts;

pub use curves::CurveLog;
pub use declaration::{CommandLine, Program, Sources, Table};
pub use dialogue::Dialogue;
pub use foreign::ForeignPolicy;
pub use handover::{Handover, transitions};
pub use process::{POLL, Process};
pub use reach::{FILE, Reach};
