//! Runs a pipeline through the library, follows its events, stops it halfway through the model's
//! training, and then resumes it.
//!
//!     cargo run --release --example follow_and_stop [PIPELINE] [CACHE]

use gelato::{Error, Event, RunOptions, Selection, Session};
use std::sync::Mutex;
use std::sync::atomic::Ordering;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> Result<(), Error> {
    let file = std::env::args().nth(1).unwrap_or_else(|| "pipelines/demo.toml".to_owned());
    let cache = std::env::args().nth(2).unwrap_or_else(|| ".gelato".to_owned());
    let session = Session::new(cache, None)?;
    let mut pipeline = session.resolve(file, &[])?;

    // The model is forced, so that there is something to stop even if it is cached.
    let selection = Selection { force: vec!["model".to_owned()], ..Selection::default() };
    let options = RunOptions { selection, ..RunOptions::default() };
    let stop = session.stop_flag();
    let steps_to_halfway = Mutex::new(0);
    session.run(&mut pipeline, &options, &|event| match event {
        Event::PhaseBegan { stage, total, .. } if stage == "model" => {
            *steps_to_halfway.lock().unwrap() = total / 2
        }
        Event::Advanced { stage, units } if stage == "model" => {
            let mut left = steps_to_halfway.lock().unwrap();
            *left = left.saturating_sub(units);
            stop.store(*left == 0, Ordering::Relaxed);
        }
        other => show(other),
    })?;

    stop.store(false, Ordering::Relaxed);
    let status = session.run(&mut pipeline, &options, &show)?;
    for stage in &status.stages {
        println!("{} ({}): {}", stage.label, stage.state, stage.summary().unwrap_or_default());
    }
    Ok(())
}

fn show(event: Event) {
    match event {
        Event::Started { stage, reason, .. } => println!("{stage} starts: {reason}"),
        Event::Message { stage, text } => println!("{stage} says: {text}"),
        Event::Finished { stage, seconds } => println!("{stage} took {seconds:.1} s"),
        Event::Failed { error, .. } => println!("{}", error.render()),
        _ => {}
    }
}
