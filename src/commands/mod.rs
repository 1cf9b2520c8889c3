//! One module for each command.

pub mod cache;
pub mod export;
pub mod graph;
pub mod init;
pub mod job;
pub mod report;
mod results;
pub mod run;
pub mod score;
pub mod settings;
pub mod status;
