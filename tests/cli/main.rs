//! End-to-end tests: each runs the real binary in a folder of its own.

mod baselines;
mod cache;
mod commands;
mod crashes;
mod data;
mod deployment;
mod devices;
mod downloads;
mod fixture;
mod formats;
mod geometry;
mod images;
mod inheritance;
mod keys;
mod learning;
mod pipeline_errors;
mod python;
mod reports;
mod sampling;
mod simulators;
mod slurm;
mod support;
mod sweeps;
mod tables;
mod upkeep;
