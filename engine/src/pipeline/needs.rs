//! What each stage's `needs` names, checked before any input is chosen.

use super::stage::Declared;
use crate::Error;
use crate::kind::CANDIDATES;
use itertools::Itertools;
use petgraph::algo::tarjan_scc;
use petgraph::graph::{DiGraph, NodeIndex};

/// A stage that another names.
#[derive(Clone, Copy)]
pub struct Need {
    /// The input that a table names it for.
    pub input: Option<&'static str>,
    /// Its place in the list of stages.
    pub stage: usize,
}

/// The needs of each stage. Those that name one of the `removed` stages are left out.
pub fn resolve(stages: &[Declared], removed: &[Declared]) -> Result<Vec<Vec<Need>>, Error> {
    let of_stage = |stage: &Declared| {
        let named = stage.wiring.needs.each().into_iter();
        named
            .filter(|(_, name)| removed.iter().all(|other| other.name != *name))
            .map(|(input, name)| {
                need(stages, stage, input, name).map_err(|error| error.at(stage.place_of("needs")))
            })
            .collect()
    };
    let mut needs: Vec<Vec<Need>> = stages.iter().map(of_stage).try_collect()?;
    for candidate in stages {
        let Some(name) = &candidate.wiring.candidate_of else { continue };
        let place = candidate.place_of("candidate_of");
        if let Some(chooser) = stages.iter().position(|other| other.name == *name) {
            let need = need(stages, &stages[chooser], Some(CANDIDATES), &candidate.name);
            needs[chooser].push(need.map_err(|error| error.at(place))?);
        } else if removed.iter().all(|other| other.name != *name) {
            let message =
                format!("stage `{}` is a candidate of `{name}`, and there is no such stage", candidate.name);
            return Err(Error::invalid(message)
                .at(place)
                .suggest(name, stages.iter().map(|other| &other.name[..])));
        }
    }
    refuse_cycles(stages, |i| needs[i].iter().map(|need| need.stage).collect())?;
    Ok(needs)
}

fn need(stages: &[Declared], owner: &Declared, input: Option<&str>, name: &str) -> Result<Need, Error> {
    let Some(stage) = stages.iter().position(|other| other.name == name) else {
        let error =
            Error::invalid(format!("stage `{}` needs `{name}`, and there is no such stage", owner.name));
        return Err(error.suggest(name, stages.iter().map(|other| &other.name[..])));
    };
    let Some(input) = input else { return Ok(Need { input: None, stage }) };
    let Some(declared) = owner.kind.all_inputs.iter().find(|declared| declared.name == input) else {
        let error = Error::invalid(format!("stage `{}` has no input `{input}`", owner.name));
        return Err(error.suggest(input, owner.kind.all_inputs.iter().map(|declared| declared.name)));
    };
    let made = stages[stage].kind.role;
    if !declared.takes(made) {
        return Err(Error::invalid(format!(
            "the input `{input}` of stage `{}` takes a `{}`, and `{name}` makes a `{made}`",
            owner.name, declared.role
        )));
    }
    Ok(Need { input: Some(declared.name), stage })
}

pub fn names(stages: &[Declared], chosen: &[usize], separator: &str) -> String {
    chosen.iter().map(|&i| &stages[i].name).join(separator)
}

/// `edges` gives the stages that a stage depends on.
pub fn refuse_cycles(stages: &[Declared], edges: impl Fn(usize) -> Vec<usize>) -> Result<(), Error> {
    let all =
        (0..stages.len()).flat_map(|from| edges(from).into_iter().map(move |to| (from as u32, to as u32)));
    let graph = DiGraph::<(), ()>::from_edges(all);
    let is_cycle = |group: &Vec<NodeIndex>| group.len() > 1 || graph.contains_edge(group[0], group[0]);
    let Some(cycle) = tarjan_scc(&graph).into_iter().find(is_cycle) else { return Ok(()) };
    let members = cycle.into_iter().map(NodeIndex::index).sorted().collect_vec();
    let first = &stages[members[0]];
    let back =
        edges(members[0]).into_iter().find(|other| members.contains(other)).expect("it lies on the cycle");
    Err(Error::invalid(format!("`needs` forms a cycle through `{}`", names(stages, &members, "`, `")))
        .at(first.place_of("needs"))
        .hint(format!("remove `{}` from the `needs` of `{}`", stages[back].name, first.name)))
}
