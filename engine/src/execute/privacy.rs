//! What of a cache may leave the machine.

use crate::kind::Catalogue;
use crate::kind::KindInfo;
use crate::pipeline::{Job, conceal};
use gelato_base::settings::Field;
use gelato_base::settings::Values;
use gelato_cache::Entry;
use std::path::Path;

/// Whether rows of the user's files could be read back from a job's output, given whether they could from an input.
pub fn holds_rows(job: &Job, an_input_does: bool) -> bool {
    let names_data =
        || job.program_files().is_some_and(|files| files.map_or(true, |files| files.names_data()));
    !job.traits().is_a_summary && (an_input_does || job.traits().reads_logs || names_data())
}

/// The same for each job of a pipeline.
pub fn holders(jobs: &[Job]) -> Vec<bool> {
    let mut holds = Vec::with_capacity(jobs.len());
    for job in jobs {
        holds.push(holds_rows(job, job.inputs.values().any(|&input| holds[input])));
    }
    holds
}

fn kind_of(entry: &Entry, catalogue: &Catalogue) -> Option<&'static KindInfo> {
    let kind = catalogue.kind(&entry.recipe.kind)?;
    Some(kind.making(entry.recipe.settings.get("makes")))
}

fn with_defaults(fields: &[Field], mut values: Values) -> Values {
    for field in fields {
        values.entry(field.name).or_insert_with(|| field.default.clone());
    }
    values
}

/// The same for an entry. One that does not say is taken to, if its kind could.
pub fn entry_holds_rows(entry: &Entry, catalogue: &Catalogue) -> bool {
    let is_a_summary = |kind: &KindInfo| {
        let readable = |field: &Field| field.read(entry.recipe.settings.get(field.name)?, Path::new("")).ok();
        let values = kind.fields.iter().filter_map(|field| Some((field.name.to_owned(), readable(field)?)));
        !kind.brings_data && (kind.traits)(&with_defaults(&kind.fields, values.collect())).is_a_summary
    };
    let could = || !kind_of(entry, catalogue).is_some_and(is_a_summary);
    entry.report.private.unwrap_or_else(could)
}

/// The settings as an entry records them.
pub fn stored_settings(kind: &KindInfo, settings: &Values) -> Values {
    kind.fields
        .iter()
        .filter_map(|field| Some((field.name.to_owned(), field.stored(settings.get(field.name)?)?)))
        .collect()
}

/// An entry's record without the secrets and paths that an earlier release put there. `None` if they are in its recipe,
/// which cannot change without its key.
pub fn fit_to_send(mut entry: Entry, catalogue: &Catalogue) -> Option<Entry> {
    let kind = kind_of(&entry, catalogue)?;
    entry.report.settings = stored_settings(kind, &entry.report.settings);
    (conceal(kind, entry.recipe.settings.clone()) == entry.recipe.settings).then_some(entry)
}
