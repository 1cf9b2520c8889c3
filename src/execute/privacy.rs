//! What of a cache may leave the machine.

use crate::pipeline::{Job, conceal};
use gelato_cache::Entry;
use gelato_stages::kinds::{KindInfo, registry};
use gelato_stages::settings::Values;

/// The roles whose outputs are only weights and statistics. Any other may hold what it read, as codes do that a model
/// decodes.
const SUMMARIES: [&str; 5] = ["model", "variance", "judge", "policy", "eval"];

fn may_copy_rows(kind: &KindInfo, settings: &Values) -> bool {
    // The centre of a cluster of one is that step's code.
    !SUMMARIES.contains(&kind.role) || settings.get("method").is_some_and(|method| method == "rbf")
}

/// Whether rows of the user's files could be read back from a job's output, given whether they could from an input.
pub fn holds_rows(job: &Job, an_input_does: bool) -> bool {
    let names_data =
        || job.program_files().is_some_and(|files| files.map_or(true, |files| files.names_data()));
    may_copy_rows(job.kind, &job.settings)
        && (an_input_does || job.kind.reads_logs(&job.settings) || names_data())
}

/// The same for each job of a pipeline.
pub fn holders(jobs: &[Job]) -> Vec<bool> {
    let mut holds = Vec::with_capacity(jobs.len());
    for job in jobs {
        holds.push(holds_rows(job, job.inputs.values().any(|&input| holds[input])));
    }
    holds
}

fn kind_of(entry: &Entry) -> Option<&'static KindInfo> {
    let kind = registry().iter().find(|kind| kind.name == entry.recipe.kind)?;
    Some(kind.making(entry.recipe.settings.get("makes")))
}

/// The same for an entry. One that does not say is taken to, if its kind could.
pub fn entry_holds_rows(entry: &Entry) -> bool {
    let could = || {
        kind_of(entry)
            .is_none_or(|kind| may_copy_rows(kind, &entry.recipe.settings.clone().into_iter().collect()))
    };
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
pub fn fit_to_send(mut entry: Entry) -> Option<Entry> {
    let kind = kind_of(&entry)?;
    entry.report.settings = stored_settings(kind, &entry.report.settings);
    (conceal(kind, entry.recipe.settings.clone()) == entry.recipe.settings).then_some(entry)
}
