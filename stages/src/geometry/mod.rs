//! Distances on the latent model: its metric, geodesics, neighbours and the penalty table.

mod audit;
mod balance;
mod curve;
mod embedding;
mod geodesic;
mod immersion;
pub mod metric;
mod neighbours;
mod penalty;
mod roadmap;
mod table;

pub use audit::{Audit, audit};
pub use balance::Balance;
pub use curve::Curves;
pub use embedding::Embedding;
pub use geodesic::{Geodesics, Solver};
pub use immersion::{Immersion, Surface};
pub use neighbours::Index;
pub use penalty::{Penalty, Score, TablePenalty};
pub use roadmap::Roadmap;
pub use table::{Distance, PenaltyTable, Scaling, TableConfig};
