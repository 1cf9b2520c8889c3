//! What a node is given to run.

use super::ticket::Ticket;
use crate::pipeline::Request;
use anyhow::{Context, Result};
use gelato_cache::{Hash, Store};
use std::path::Path;

/// Starts the wheel's native module from the folder in the first argument. It needs nothing else of the wheel.
const START_MODULE: &str = "import signal, sys; signal.signal(signal.SIGINT, signal.SIG_DFL); \
    sys.path.insert(0, sys.argv[1]); import _native; sys.exit(_native.main(['gelato', *sys.argv[2:]], _native.__file__))";

/// Copies the program into the cache, so that the nodes can reach it and no rebuild or upgrade can change it, and
/// gives the words that start the copy. From the wheel the program is a module of the Python that is running.
pub fn freeze_program(program: &Path, store: &Store) -> Result<Vec<String>> {
    let bytes = std::fs::read(program).with_context(|| format!("cannot read `{}`", program.display()))?;
    let folder = Ticket::root(store).join(format!("program-{:.16}", Hash::of_bytes(&bytes).to_string()));
    let is_module = program.extension().is_some_and(|extension| extension == "so");
    let path = folder.join(if is_module { "_native.so" } else { "gelato" });
    if !path.exists() {
        gelato_cache::replace(&path, &[&bytes])?;
    }
    gelato_platform::make_executable(&path)?;
    let text = |path: &Path| path.to_string_lossy().into_owned();
    if !is_module {
        return Ok(vec![text(&path)]);
    }
    let python = std::env::current_exe().context("cannot find the Python that is running")?;
    Ok(vec![text(&python), "-Pc".to_owned(), START_MODULE.to_owned(), text(&folder)])
}

/// Nothing that a pipeline names enters the script, apart from `setup`, which is meant to run.
pub fn script(program: &[String], store: &Store, ticket: &Ticket, request: &Request) -> Result<String> {
    let (cache, threads) = (store.root().to_string_lossy(), request.cpus.to_string());
    let arguments = ["job", "--cache-dir", &cache, "--threads", &threads, &ticket.name];
    let command = shlex::try_join(program.iter().map(String::as_str).chain(arguments))?;
    let setup: String =
        request.setup.iter().flat_map(|lines| &lines.0).map(|line| format!("{line}\n")).collect();
    Ok(format!("#!/bin/bash\nset -e\n{setup}exec {command}\n"))
}
