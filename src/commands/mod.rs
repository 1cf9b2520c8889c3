//! One module for each command.

pub mod export;
pub mod graph;
pub mod init;
mod results;
pub mod run;
pub mod score;
pub mod settings;
pub mod status;
