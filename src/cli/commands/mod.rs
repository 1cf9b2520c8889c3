//! One module for each command.

pub mod cache;
pub mod check;
pub mod export;
pub mod graph;
pub mod init;
pub mod job;
pub mod report;
pub mod round;
pub mod run;
pub mod runs;
pub mod score;
pub mod share;
pub mod status;
pub mod trial;
