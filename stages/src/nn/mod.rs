//! Layers, the optimiser and the training loop. Algorithms use these and burn's tensor operations,
//! so kernels and devices can change beneath them.

mod adam;
mod conv;
mod device;
mod early_stopping;
mod fit;
mod fold;
mod host;
pub mod kernels;
mod layers;
pub mod params;
mod recorded;
pub mod stack;

pub use adam::{Adam, Schedule};
pub use conv::{Convolutions, Deconvolutions};
pub use device::{DeviceKind, Lease, flush_denormals, full_card, on_host, processor, shards, thread_pool};
pub use early_stopping::{fit_with_early_stopping, steps_for_rows};
pub use fit::{Curves, Interrupted, Learner, Logged, Monitor, Silent, Training, fit};
pub use host::{column, indices, map_rows, matrix, number, scalar, tensor, values};
pub use kernels::{Activation, Precision, columns, exp, softplus, squared_gap, tanh, weighted_sum};
pub use layers::{Dense, Init, LayerNorm, Mlp, SkipMlp, weight_count};
pub use recorded::{Recorded, Update};
