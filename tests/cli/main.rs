//! End-to-end tests: each runs the real binary in a folder of its own.

mod cache;
mod commands;
mod crashes;
mod data;
mod keys;
mod learning;
mod pipeline_errors;
mod simulators;
mod support;
mod table;
