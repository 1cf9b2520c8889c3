//! Checks on where a stage's inputs came from, once they have all been chosen.

use super::needs::{Need, names};
use super::stage::Declared;
use crate::Error;
use std::collections::BTreeMap;

/// The stage that supplies each input, as its place in the list of stages.
pub type Inputs = BTreeMap<String, usize>;

/// The stages that `edges` lead to from `start`, in any number of steps.
pub fn reachable(start: usize, edges: impl Fn(usize) -> Vec<usize>) -> Vec<usize> {
    let (mut found, mut unvisited) = (Vec::new(), edges(start));
    while let Some(next) = unvisited.pop() {
        if !found.contains(&next) {
            found.push(next);
            unvisited.extend(edges(next));
        }
    }
    found
}

/// All that a stage reads, and all that those do.
pub fn upstream(inputs: &[Inputs], stage: usize) -> Vec<usize> {
    reachable(stage, |i| inputs[i].values().copied().collect())
}

/// Refuses stage `i` if it would mix two models, say: it would run, and mean nothing. Otherwise it gives
/// a warning for each of its `needs` that it cannot use. `guessed` is its subject, if they do not lead to that.
pub fn check(
    stages: &[Declared],
    inputs: &[Inputs],
    i: usize,
    needs: &[Need],
    guessed: Option<usize>,
) -> Result<Vec<Error>, Error> {
    let stage = &stages[i];
    let complain = |message: String| Error::invalid(message).at(stage.place_of("needs"));
    let sources = sources(stages, inputs, i).map_err(|(name, both)| {
        complain(format!("stage `{}` would mix results of `{}`", stage.name, names(stages, &both, "` and `")))
            .hint(format!("everything that it reads must come from one `{name}`"))
    })?;

    let upstream = upstream(inputs, i);
    let mut warnings = Vec::new();
    for need in needs {
        let Declared { name, kind, .. } = &stages[need.stage];
        let is_read = upstream.contains(&need.stage);
        let in_its_place = sources.get(kind.role).filter(|_| !is_read).map(|&other| &stages[other].name);
        let unusable = |why: String| complain(format!("stage `{}` cannot use `{name}`{why}", stage.name));
        match (guessed.map(|subject| &stages[subject]), in_its_place) {
            (Some(subject), Some(other)) => {
                return Err(unusable(format!(
                    ": it would read `{}`, which comes from `{other}`",
                    subject.name
                ))
                .hint(format!("name a {} that comes from `{name}` in `needs`", subject.kind.role)));
            }
            (Some(subject), None) => warnings.push(
                unusable(format!(" to choose its {}, so it reads `{}`", subject.kind.role, subject.name))
                    .hint(format!("name a {} in `needs`", subject.kind.role)),
            ),
            (None, Some(other)) => warnings.push(
                unusable(format!(", since what it reads comes from `{other}`"))
                    .hint("remove it from `needs`"),
            ),
            // Other settings of the stage may read it, as SAC reads the model that cloning does not.
            (None, None) if is_read || stage.kind.all_inputs.iter().any(|input| input.role == kind.role) => {}
            (None, None) => warnings.push(
                unusable(format!(", since it reads no `{}`", kind.role)).hint("remove it from `needs`"),
            ),
        }
    }
    Ok(warnings)
}

/// The one stage behind each name of input that stage `i` rests on, or a name that has two. Inputs that
/// are read apart do not count, and an input of a stage's own role is looked through.
fn sources<'a>(
    stages: &[Declared],
    inputs: &'a [Inputs],
    i: usize,
) -> Result<BTreeMap<&'a str, usize>, (&'a str, [usize; 2])> {
    let mut sources = BTreeMap::new();
    let mut unvisited = vec![i];
    while let Some(next) = unvisited.pop() {
        let kind = stages[next].kind;
        for (name, &supplier) in &inputs[next] {
            if kind.all_inputs.iter().any(|input| input.apart && input.owns(name)) {
                continue;
            }
            if name == kind.role {
                unvisited.push(supplier);
                continue;
            }
            match sources.insert(&name[..], supplier) {
                None => unvisited.push(supplier),
                Some(other) if other == supplier => {}
                Some(other) => return Err((name, [other, supplier])),
            }
        }
    }
    Ok(sources)
}
