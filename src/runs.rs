//! Finished runs, from the cache alone: listing, comparing, naming and repeating them.

mod listing;

pub use listing::{Comparison, Run, RunListing};

use crate::{Error, Override, Pipeline, Report, Selection, Session, State};
use gelato_cache::{Lookup, RunRecord, Store};
use itertools::Itertools;
use std::path::Path;

/// The fewest digits of an id that name a run.
const SHORTEST_ID: usize = 4;
const LONGEST_NAME: usize = 64;

impl Session {
    /// Every finished run of the pipeline in `file`, which need no longer exist, or else of all pipelines. Each
    /// variant of a sweep is a run. `metrics` are as in `mean_return` or `model.one_step_error`, and by default
    /// the headline ones.
    pub fn runs(&self, file: Option<&Path>, metrics: &[String]) -> Result<RunListing, Error> {
        let store = self.read_only()?;
        let way = file.map(|file| store.way_to(file));
        let (records, faults): (Vec<_>, Vec<_>) =
            store.run_ids()?.iter().map(|id| store.run(id)).partition_result();
        let own = records.into_iter().filter(|record| way.as_ref().is_none_or(|way| *way == record.pipeline));
        let own = own.sorted_by_key(|record| record.finished).collect_vec();
        if let Some(file) = file.filter(|file| own.is_empty() && !file.exists()) {
            return Err(Error::invalid(format!(
                "there is no pipeline `{}`, and no run of one",
                file.display()
            ))
            .hint("`gelato runs` lists the runs of all pipelines"));
        }
        let notes = faults.iter().map(|fault| format!("a run is left out: {fault:#}")).collect();
        Ok(RunListing { notes, ..RunListing::new(&own, metrics, &store)? })
    }

    /// The settings and the metrics in which two runs differ. A run goes by its name, or by the start of its id.
    pub fn compare_runs(&self, runs: [&str; 2]) -> Result<Comparison, Error> {
        let store = self.read_only()?;
        Comparison::new(&[record(&store, runs[0])?, record(&store, runs[1])?], &store)
    }

    /// Names a run, so that garbage collection keeps its results, or takes its name away. It gives any notes.
    pub fn name_run(&self, run: &str, name: Option<&str>) -> Result<Vec<String>, Error> {
        let store = self.existing_cache(true)?;
        let _turn = store.take_turn("runs")?;
        let id = find(&store, run)?;
        let Some(name) = name else { return Ok(store.name_run(&id, None).map(|()| Vec::new())?) };
        check_name(name, &id, &store)?;
        let record = store.run(&id)?;
        store.name_run(&id, Some(name))?;
        let is_gone = |key| !matches!(store.lookup(key), Ok(Lookup::Sound(_)));
        let gone = record.stages.iter().filter(|(_, key)| is_gone(*key)).map(|(stage, _)| stage).join("`, `");
        let note = format!(
            "`{gone}` is no longer in the cache; `gelato runs toml {name}` says how to make it again"
        );
        Ok(Vec::from_iter((!gone.is_empty()).then_some(note)))
    }

    /// A pipeline file that repeats a run, wherever it is saved. A program's command and text settings are not
    /// recorded, so they must still be in the run's own file or in `overrides`.
    pub fn run_as_toml(&self, run: &str, overrides: &[Override]) -> Result<Report, Error> {
        let record = record(&self.read_only()?, run)?;
        let contents = format!("# It repeats run {}.\n{}", record.id(), self.repeating(&record, overrides)?);
        let note = self.departure(&contents, &record).unwrap_or_else(|error| Some(error.message));
        Ok(Report { contents, notes: Vec::from_iter(note) })
    }

    /// A run as a pipeline to [report](Self::report) on. Its results are the run's own, even if its data has changed.
    pub fn run_as_pipeline(&self, run: &str) -> Result<Pipeline, Error> {
        self.recorded(&record(&self.read_only()?, run)?)
    }

    /// Why this text would not find the run's results in the cache, if it would not.
    fn departure(&self, text: &str, record: &RunRecord) -> Result<Option<String>, Error> {
        let file = tempfile::NamedTempFile::new().map_err(anyhow::Error::from)?;
        std::fs::write(&file, text).map_err(anyhow::Error::from)?;
        let plan = self.plan(&self.resolve(&file, &[])?, &Selection::default())?;
        Ok(record.stages.iter().find_map(|(name, key)| match plan.stage(name) {
            Some(stage) if stage.key != Some(key.to_string()) => Some(format!(
                "`{name}` may give another result, since its files or gelato have changed after that run"
            )),
            Some(stage) if stage.state == State::Cached => None,
            _ => Some(format!("`{name}` is no longer in the cache, so it will run again")),
        }))
    }
}

fn record(store: &Store, run: &str) -> Result<RunRecord, Error> {
    Ok(store.run(&find(store, run)?)?)
}

/// The id of the run that has this name, or else whose id begins so.
fn find(store: &Store, run: &str) -> Result<String, Error> {
    let names = store.run_names()?;
    if let Some((id, _)) = names.iter().find(|(_, name)| *name == run) {
        return Ok(id.clone());
    }
    let ids = store.run_ids()?.into_iter().filter(|id| run.len() >= SHORTEST_ID && id.starts_with(run));
    match &ids.sorted().collect_vec()[..] {
        [only] => Ok(only.clone()),
        [] => Err(Error::invalid(format!("there is no run `{run}`")).hint(format!(
            "give a name that `gelato runs` lists, or at least {SHORTEST_ID} digits of an id"
        ))),
        several => Err(Error::invalid(format!("`{run}` could be `{}`", several.join("` or `")))),
    }
}

fn check_name(name: &str, id: &str, store: &Store) -> Result<(), Error> {
    let is_a_word = name.starts_with(char::is_alphanumeric)
        && name.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c))
        && name.chars().count() <= LONGEST_NAME;
    if !is_a_word {
        return Err(Error::invalid(format!("a run cannot be called {name:?}")).hint(format!(
            "use up to {LONGEST_NAME} letters, digits, `-`, `_` and `.`, beginning with a letter or a digit"
        )));
    }
    match find(store, name) {
        Ok(other) if other != id => Err(Error::invalid(format!("`{name}` already stands for run {other}"))
            .hint("choose another name, or free that one with `gelato runs unname`")),
        _ => Ok(()),
    }
}
