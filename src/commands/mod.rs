//! One module for each command.

pub mod export;
pub mod graph;
pub mod init;
pub mod run;
pub mod settings;
pub mod status;
