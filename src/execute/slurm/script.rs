//! What a node is given to run.

use super::ticket::Ticket;
use crate::pipeline::Request;
use anyhow::{Context, Result};
use gelato_cache::{Hash, Store};
use std::path::{Path, PathBuf};

/// A copy of the program in the cache, so that the nodes can reach it and a rebuild cannot change it.
pub fn freeze_program(program: &Path, store: &Store) -> Result<PathBuf> {
    let bytes = std::fs::read(program).with_context(|| format!("cannot read `{}`", program.display()))?;
    let path = Ticket::root(store)
        .join(format!("program-{:.16}", Hash::of_bytes(&bytes).to_string()))
        .join("gelato");
    if !path.exists() {
        gelato_cache::replace(&path, &[&bytes])?;
    }
    gelato_platform::make_executable(&path)?;
    Ok(path)
}

/// Nothing that a pipeline names enters the script, apart from `setup`, which is meant to run.
pub fn script(program: &Path, store: &Store, ticket: &Ticket, request: &Request) -> Result<String> {
    let (program, cache, threads) =
        (program.to_string_lossy(), store.root().to_string_lossy(), request.cpus.to_string());
    let command =
        shlex::try_join([&program, "job", "--cache-dir", &cache, "--threads", &threads, &ticket.name])?;
    let setup: String =
        request.setup.iter().flat_map(|lines| &lines.0).map(|line| format!("{line}\n")).collect();
    Ok(format!("#!/bin/bash\nset -e\n{setup}exec {command}\n"))
}
