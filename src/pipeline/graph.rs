//! Deciding which stage feeds which.

use super::Diagnostic;
use super::stage::Declared;
use gelato_stages::envs::Env;
use gelato_stages::kinds::{Artifact, Model, OtherDataset};
use petgraph::algo::tarjan_scc;
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::{Bfs, Walker};
use std::collections::BTreeMap;

/// The stage that supplies each role, as its place in the list of stages.
pub type Inputs = BTreeMap<&'static str, usize>;

/// The enabled stages that can be made, each with its inputs. `removed` names those that are disabled.
pub fn connect(
    stages: Vec<Declared>,
    removed: &[Declared],
    env: Option<&Env>,
) -> Result<Vec<(Declared, Inputs)>, Diagnostic> {
    let mut circuit =
        Circuit { graph: needs(&stages, removed)?, stages: &stages, inputs: Vec::new(), kept: Vec::new() };
    for i in 0..stages.len() {
        let inputs = circuit.inputs_of(i, env)?;
        circuit.kept.extend(inputs.is_some().then_some(i));
        circuit.inputs.push(inputs.unwrap_or_default());
        check_lineage(&stages, &circuit.inputs)?;
    }
    let Circuit { inputs, kept, .. } = circuit;
    let renumbered = |inputs: Inputs| {
        inputs.into_iter().map(|(role, j)| (role, kept.partition_point(|&i| i < j))).collect()
    };
    let all = stages.into_iter().zip(inputs).enumerate().filter(|(i, _)| kept.contains(i));
    Ok(all.map(|(_, (stage, inputs))| (stage, renumbered(inputs))).collect())
}

/// The stages that have been connected so far.
struct Circuit<'a> {
    stages: &'a [Declared],
    /// An edge leads from a stage to each that it names or reads.
    graph: DiGraph<(), ()>,
    inputs: Vec<Inputs>,
    /// Those that their model does not rule out.
    kept: Vec<usize>,
}

impl Circuit<'_> {
    /// The stages that pass a test: among those `named`, else the ancestors of `stage`, else the file.
    fn nearest(&self, stage: usize, named: &[usize], test: impl Fn(usize) -> bool) -> Vec<usize> {
        let ancestors: Vec<usize> =
            Bfs::new(&self.graph, NodeIndex::new(stage)).iter(&self.graph).map(NodeIndex::index).collect();
        let passing = |among: &[usize]| {
            among.iter().copied().filter(|j| self.kept.contains(j) && test(*j)).collect::<Vec<_>>()
        };
        [named, &ancestors, &self.kept]
            .map(passing)
            .into_iter()
            .find(|found| !found.is_empty())
            .unwrap_or_default()
    }

    /// `None` for a stage that its model rules out.
    fn inputs_of(&mut self, i: usize, env: Option<&Env>) -> Result<Option<Inputs>, Diagnostic> {
        let (stages, stage, node) = (self.stages, &self.stages[i], NodeIndex::new(i));
        let named: Vec<usize> = self.graph.neighbors(node).map(NodeIndex::index).collect();
        let ruled_out = match self.nearest(i, &named, |j| stages[j].kind.role == Model::ROLE)[..] {
            [model] => (stages[model].kind.rules_out)(&stages[model].settings.values),
            _ => &[],
        };
        if ruled_out.contains(&stage.kind.role) {
            return Ok(None);
        }
        let (mut inputs, mut roles) = (Inputs::new(), (stage.kind.inputs)(&stage.settings.values, env));
        roles.retain(|role| !ruled_out.contains(role));
        // Later stages first, since choosing one settles the choice of its ancestors.
        roles
            .sort_by_key(|role| std::cmp::Reverse(stages.iter().rposition(|other| other.kind.role == *role)));
        for role in roles {
            let found = self.nearest(i, &named, |j| match role {
                OtherDataset::ROLE => {
                    stages[j].kind.role == "dataset"
                        && inputs.values().all(|&input| self.inputs[input].get("dataset") != Some(&j))
                }
                _ => stages[j].kind.role == role,
            });
            let [supplier] = found[..] else { return Err(unsupplied(stages, stage, role, &found)) };
            inputs.insert(role, supplier);
            self.graph.update_edge(node, NodeIndex::new(supplier), ());
        }
        for role in stage.kind.optional_inputs {
            let inherited = inputs.values().find_map(|&input| self.inputs[input].get(role).copied());
            inputs.extend(inherited.filter(|_| !inputs.contains_key(role)).map(|supplier| (*role, supplier)));
        }
        Ok(Some(inputs))
    }
}

/// The error of a role that no stage supplies, or that all of `found` could.
fn unsupplied(stages: &[Declared], stage: &Declared, role: &str, found: &[usize]) -> Diagnostic {
    let none = || "no stage makes one".to_owned();
    let (cause, hint) = match found {
        [] if role == OtherDataset::ROLE => {
            (none(), "add a second stage with `kind = \"dataset\"`".to_owned())
        }
        [] => (none(), format!("add `[stages.{role}]`, or begin the file with `extends = \"gelato\"`")),
        _ => (
            format!("could read `{}`", names(stages, found, "` or `")),
            "name one of them in `needs`".to_owned(),
        ),
    };
    Diagnostic::new(format!("stage `{}` needs an input of kind `{role}`, and {cause}", stage.name))
        .at(stage.place_of("needs"))
        .hint(hint)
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
