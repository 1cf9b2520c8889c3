//! Deciding which stage feeds which, and the order that follows from that.

use super::lineage::{self, Inputs};
use super::needs::{self, Need, names};
use super::stage::Declared;
use crate::Error;
use crate::kind::{Count, Input};
use gelato_control::envs::Env;
use itertools::Itertools;

pub struct Graph {
    /// Each after all that it reads, which are given by their places in this list.
    pub stages: Vec<(Declared, Inputs)>,
    pub warnings: Vec<Error>,
}

/// Connects the enabled stages that can be made. `removed` are those that are disabled.
pub fn connect(stages: Vec<Declared>, removed: &[Declared], env: Option<&Env>) -> Result<Graph, Error> {
    let mut search = Search {
        needs: needs::resolve(&stages, removed)?,
        inputs: vec![Inputs::new(); stages.len()],
        visited: vec![false; stages.len()],
        ruled_out: vec![false; stages.len()],
        guessed: vec![None; stages.len()],
        stages: &stages,
        env,
    };
    (0..stages.len()).try_for_each(|i| search.visit(i))?;
    let Search { mut needs, inputs, ruled_out, guessed, .. } = search;
    needs::refuse_cycles(&stages, |i| inputs[i].values().copied().collect())?;

    let mut order = Vec::new();
    (0..stages.len()).filter(|&i| !ruled_out[i]).for_each(|i| add_after_inputs(i, &inputs, &mut order));
    let mut warnings = Vec::new();
    for &i in &order {
        needs[i].retain(|need| !ruled_out[need.stage]);
        warnings.extend(lineage::check(&stages, &inputs, i, &needs[i], guessed[i])?);
    }

    let place = |stage: usize| order.iter().position(|&i| i == stage).expect("an input is never ruled out");
    let renumbered = |i: usize| inputs[i].iter().map(|(name, &stage)| (name.clone(), place(stage))).collect();
    let kept = stages.into_iter().enumerate().filter(|&(i, _)| !ruled_out[i]);
    let stages = kept.sorted_by_key(|&(i, _)| place(i)).map(|(i, stage)| (stage, renumbered(i))).collect();
    Ok(Graph { stages, warnings })
}

fn add_after_inputs(stage: usize, inputs: &[Inputs], order: &mut Vec<usize>) {
    if !order.contains(&stage) {
        inputs[stage].values().sorted().for_each(|&input| add_after_inputs(input, inputs, order));
        order.push(stage);
    }
}

/// Each list has an item for each stage.
struct Search<'a> {
    stages: &'a [Declared],
    env: Option<&'a Env>,
    needs: Vec<Vec<Need>>,
    inputs: Vec<Inputs>,
    visited: Vec<bool>,
    /// Whether its model leaves nothing to make it from.
    ruled_out: Vec<bool>,
    /// The stage that was taken for its subject, though nothing in `needs` leads there.
    guessed: Vec<Option<usize>>,
}

impl Search<'_> {
    /// Chooses the inputs of a stage, after those of the stages that it names.
    fn visit(&mut self, i: usize) -> Result<(), Error> {
        if std::mem::replace(&mut self.visited[i], true) {
            return Ok(());
        }
        self.needs[i].clone().iter().try_for_each(|need| self.visit(need.stage))?;
        let stages = self.stages;
        let stage = &stages[i];
        let rules_out = |j: usize| (stages[j].kind.traits)(&stages[j].settings.values).rules_out;
        let impossible = match self.nearest(i, |j| rules_out(j).is_some())[..] {
            [only] => rules_out(only).unwrap_or_default(),
            _ => &[],
        };
        self.ruled_out[i] = impossible.contains(&stage.kind.role);
        if self.ruled_out[i] {
            return Ok(());
        }
        for input in (stage.kind.inputs)(&stage.settings.values, self.env) {
            if !impossible.contains(&input.role) {
                self.supply(i, &input)?;
            }
        }
        Ok(())
    }

    fn supply(&mut self, i: usize, input: &Input) -> Result<(), Error> {
        let is_for_it = |need: &Need| need.input.map_or(input.takes_any(), |name| name == input.name);
        let for_input = |need: &&Need| is_for_it(need) && !self.ruled_out[need.stage];
        let named = self.needs[i].iter().filter(for_input).map(|need| need.stage).unique().collect_vec();
        let found = match input.count {
            Count::Many if !named.is_empty() => {
                let slots =
                    named.iter().enumerate().map(|(place, &j)| (input.slot(place, &self.stages[j].name), j));
                self.inputs[i].extend(slots);
                return Ok(());
            }
            Count::Many if input.takes_any() => return Ok(()),
            Count::Optional | Count::Many if named.is_empty() => {
                self.inherit(i, input);
                return Ok(());
            }
            _ if named.is_empty() => self.find(i, input)?,
            _ => named,
        };
        if found.is_empty() && input.count == Count::IfAny {
            return Ok(());
        }
        let [supplier] = found[..] else {
            return Err(unsupplied(self.stages, &self.stages[i], input, &found));
        };
        self.inputs[i].insert(input.name.to_owned(), supplier);
        Ok(())
    }

    /// Takes an input from the first of the stage's other inputs that read it too.
    fn inherit(&mut self, i: usize, input: &Input) {
        let of_supplier = |&supplier: &usize| {
            let own = self.inputs[supplier].iter().filter(|(slot, _)| input.owns(slot));
            own.map(|(slot, &stage)| (slot.clone(), stage)).collect_vec()
        };
        let inherited = self.inputs[i].values().map(of_supplier).find(|found| !found.is_empty());
        self.inputs[i].extend(inherited.unwrap_or_default());
    }

    /// The stages that could supply an input which `needs` does not name outright.
    fn find(&mut self, i: usize, input: &Input) -> Result<Vec<usize>, Error> {
        let stages = self.stages;
        let own = lineage::upstream(&self.inputs, i);
        let able = |j: usize| stages[j].kind.role == input.role && !(input.apart && own.contains(&j));
        // Whether a stage is ruled out, and what its ancestors are, is known once it has been visited.
        self.nearest(i, able).into_iter().try_for_each(|j| self.visit(j))?;
        let found = self.nearest(i, able);
        if let [only] = found[..]
            && input.subject
            && !self.ancestors(i).contains(&only)
        {
            self.guessed[i] = Some(only);
        }
        Ok(found)
    }

    /// All that a stage names or reads, and all that those do.
    fn ancestors(&self, i: usize) -> Vec<usize> {
        lineage::reachable(i, |j| {
            self.needs[j].iter().map(|need| need.stage).chain(self.inputs[j].values().copied()).collect()
        })
    }

    /// The stages that pass a test: among those that stage `i` lists, else its ancestors, else the file.
    /// One that a table names for some input serves as no other, and a candidate only where it is listed.
    fn nearest(&self, i: usize, test: impl Fn(usize) -> bool) -> Vec<usize> {
        let taken = |j| self.needs[i].iter().any(|need| need.stage == j && need.input.is_some());
        let passing = |among: Vec<usize>| {
            let found = among.into_iter().filter(|&j| j != i && !self.ruled_out[j] && !taken(j) && test(j));
            Some(found.sorted().dedup().collect_vec()).filter(|found| !found.is_empty())
        };
        let stands_alone = |&j: &usize| self.stages[j].wiring.candidate_of.is_none();
        passing(self.needs[i].iter().map(|need| need.stage).collect())
            .or_else(|| passing(self.ancestors(i).into_iter().filter(stands_alone).collect()))
            .or_else(|| passing((0..self.stages.len()).filter(stands_alone).collect()))
            .unwrap_or_default()
    }
}

/// The error of an input that no stage supplies, or that all of `found` could.
fn unsupplied(stages: &[Declared], stage: &Declared, input: &Input, found: &[usize]) -> Error {
    let Input { name, role, .. } = input;
    let cause = match found {
        [] => "no stage makes one".to_owned(),
        _ => format!("could read `{}`", names(stages, found, "` or `")),
    };
    let hint = match found {
        [] if input.apart => format!("add a second stage with `kind = \"{role}\"`"),
        [] => format!("add `[stages.{role}]`, or begin the file with `extends = \"gelato\"`"),
        _ => "name one of them in `needs`".to_owned(),
    };
    Error::invalid(format!("stage `{}` needs an input of kind `{name}`, and {cause}", stage.name))
        .at(stage.place_of("needs"))
        .hint(hint)
}
