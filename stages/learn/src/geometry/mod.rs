//! Distances on the latent model: its metric, geodesics, neighbours and the penalty table.

mod audit;
mod balance;
mod curve;
mod embedding;
mod geodesic;
mod immersion;
pub mod index;
pub mod metric;

mod own_penalty;
mod penalty;
mod roadmap;
mod table;

pub use audit::{Audit, audit};
pub use balance::Balance;
pub use curve::Curves;
pub use embedding::Embedding;
pub use geodesic::{Geodesics, Optimiser, Solver};
pub use immersion::{Immersion, Surface};
pub use index::Index;
pub use own_penalty::{OwnPenalty, PenaltyServer};
pub use penalty::{Penalised, Penalty, Score, TablePenalty, held_out_penalties};
pub use roadmap::Roadmap;
pub use table::{Distance, PenaltyTable, STRATUM, Scaling, TableConfig};
