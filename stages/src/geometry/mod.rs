//! Distances on the latent model: its immersion φ, geodesics, neighbours and the penalty table.

mod audit;
mod curve;
mod embedding;
mod geodesic;
mod immersion;
mod neighbours;
mod table;

pub use audit::{Audit, audit};
pub use embedding::Embedding;
pub use geodesic::{Geodesics, Solver};
pub use immersion::{Balance, Immersion};
pub use neighbours::Index;
pub use table::{PenaltyTable, Scaling, TableConfig, TablePenalty};

use crate::model::Imagined;

/// What an imagined step pays for leaving the data.
pub trait Penalty: Sync {
    /// One number for each row, in units of the scaled reward. It is not finite where the step is not.
    fn penalty(&self, step: &Imagined) -> Vec<f32>;
}
