//! Deciding which stage feeds which.

use super::Diagnostic;
use super::stage::Declared;
use gelato_stages::envs::Env;
use gelato_stages::kinds::{Artifact, OtherDataset};
use petgraph::algo::tarjan_scc;
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::{Bfs, Walker};
use std::collections::BTreeMap;

/// The stage that supplies each role, as its place in the list of stages.
pub type Inputs = BTreeMap<&'static str, usize>;

/// The inputs of each enabled stage. `removed` names those that are disabled.
pub fn connect(
    stages: &[Declared],
    removed: &[Declared],
    env: Option<&Env>,
) -> Result<Vec<Inputs>, Diagnostic> {
    let mut graph = needs(stages, removed)?;
    let mut all: Vec<Inputs> = Vec::new();
    for (i, stage) in stages.iter().enumerate() {
        let node = NodeIndex::new(i);
        let named: Vec<usize> = graph.neighbors(node).map(NodeIndex::index).collect();
        let mut inputs = Inputs::new();
        let mut roles = (stage.kind.inputs)(&stage.settings.values, env);
        // Later stages first, since choosing one settles the choice of its ancestors.
        roles
            .sort_by_key(|role| std::cmp::Reverse(stages.iter().rposition(|other| other.kind.role == *role)));
        for role in roles {
            let ancestors: Vec<usize> = Bfs::new(&graph, node).iter(&graph).map(NodeIndex::index).collect();
            let supplies = |&j: &usize| match role {
                OtherDataset::ROLE => {
                    stages[j].kind.role == "dataset"
                        && inputs.values().all(|&input| all[input].get("dataset") != Some(&j))
                }
                _ => stages[j].kind.role == role,
            };
            let suppliers = |among: &[usize]| {
                among.iter().copied().filter(|&j| j < i).filter(supplies).collect::<Vec<_>>()
            };
            let nearest = [&named[..], &ancestors, &(0..i).collect::<Vec<_>>()]
                .map(suppliers)
                .into_iter()
                .find(|found| !found.is_empty());
            let error = |message: String| {
                Diagnostic::new(format!(
                    "stage `{}` needs an input of kind `{role}`, and {message}",
                    stage.name
                ))
                .at(stage.place_of("needs"))
            };
            match nearest.as_deref() {
                Some(&[supplier]) => {
                    inputs.insert(role, supplier);
                    graph.update_edge(node, NodeIndex::new(supplier), ());
                }
                Some(several) => {
                    return Err(error(format!("could read `{}`", names(stages, several, "` or `")))
                        .hint("name one of them in `needs`"));
                }
                None if role == OtherDataset::ROLE => {
                    return Err(error("no stage makes one".to_owned())
                        .hint("add a second stage with `kind = \"dataset\"`"));
                }
                None => {
                    return Err(error("no stage makes one".to_owned()).hint(format!(
                        "add `[stages.{role}]`, or begin the file with `extends = \"gelato\"`"
                    )));
                }
            }
        }
        for role in stage.kind.optional_inputs {
            let inherited = inputs.values().find_map(|&input| all[input].get(role).copied());
            inputs.extend(inherited.filter(|_| !inputs.contains_key(role)).map(|supplier| (*role, supplier)));
        }
        all.push(inputs);
        check_lineage(stages, &all)?;
    }
    Ok(all)
}

fn names(stages: &[Declared], chosen: &[usize], separator: &str) -> String {
    chosen.iter().map(|&i| &stages[i].name[..]).collect::<Vec<_>>().join(separator)
}

/// The graph of `needs`, with an edge from each stage to those that it names.
fn needs(stages: &[Declared], removed: &[Declared]) -> Result<DiGraph<(), ()>, Diagnostic> {
    let mut graph = DiGraph::new();
    let nodes: Vec<_> = stages.iter().map(|_| graph.add_node(())).collect();
    for (stage, &node) in stages.iter().zip(&nodes) {
        for need in stage.wiring.needs.iter().filter(|need| removed.iter().all(|stage| stage.name != **need))
        {
            let Some(other) = stages.iter().position(|other| other.name == *need) else {
                let error = Diagnostic::new(format!(
                    "stage `{}` needs `{need}`, and there is no such stage",
                    stage.name
                ));
                return Err(error
                    .at(stage.place_of("needs"))
                    .suggest(need, stages.iter().map(|other| &other.name[..])));
            };
            graph.update_edge(node, nodes[other], ());
        }
    }
    if let Some(cycle) = tarjan_scc(&graph)
        .into_iter()
        .find(|group| group.len() > 1 || graph.contains_edge(group[0], group[0]))
    {
        let mut members: Vec<usize> = cycle.into_iter().map(NodeIndex::index).collect();
        members.sort_unstable();
        let first = &stages[members[0]];
        let back = first
            .wiring
            .needs
            .iter()
            .find(|need| members.iter().any(|&i| stages[i].name == **need))
            .expect("it lies on the cycle");
        let error =
            Diagnostic::new(format!("`needs` forms a cycle through `{}`", names(stages, &members, "`, `")));
        return Err(error
            .at(first.place_of("needs"))
            .hint(format!("remove `{back}` from the `needs` of `{}`", first.name)));
    }
    Ok(graph)
}

/// Refuses the last stage if it would mix two models, say: it would run, and mean nothing.
fn check_lineage(stages: &[Declared], inputs: &[Inputs]) -> Result<(), Diagnostic> {
    let (stage, mut lineage) = (&stages[inputs.len() - 1], Inputs::new());
    let mut unvisited = vec![inputs.len() - 1];
    while let Some(next) = unvisited.pop() {
        for (&role, &supplier) in &inputs[next] {
            match lineage.insert(role, supplier) {
                None => unvisited.push(supplier),
                Some(other) if other == supplier => {}
                Some(other) => {
                    let both = names(stages, &[other, supplier], "` and `");
                    let error =
                        Diagnostic::new(format!("stage `{}` would mix results of `{both}`", stage.name));
                    return Err(error
                        .at(stage.place_of("needs"))
                        .hint(format!("everything that it reads must come from one `{role}`")));
                }
            }
        }
    }
    Ok(())
}
