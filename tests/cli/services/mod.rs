//! Outside services and formats, as their own documents describe them.

mod hub;
mod robomimic;
mod slurm;
mod spaces;
