//! Layers, the optimiser and the training loop. Algorithms use these and burn's tensor operations,
//! so kernels and devices can change beneath them.

mod adam;
pub mod clusters;
mod conv;
mod device;
mod early_stopping;
mod fit;
mod fold;
pub mod kernels;
mod layers;
mod lists;
pub mod params;
mod recorded;
pub mod stack;
mod transfer;

pub use adam::{Adam, Schedule};
pub use conv::{Convolutions, Deconvolutions};
pub use device::{Lease, host, on_host, shards, test_device};
pub use early_stopping::{fit_with_early_stopping, steps_for_rows};
pub use fit::{Learner, Logged, fit};
pub use kernels::{Activation, Precision, columns, exp, softplus, squared_gap, tanh, weighted_sum};
pub use layers::{Dense, Init, LayerNorm, Mlp, SkipMlp, weight_count};
pub use lists::Lists;
pub use recorded::{Recorded, Update};
pub use transfer::{column, indices, map_rows, matrix, number, scalar, tensor, values};
