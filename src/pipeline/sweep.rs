//! `[sweep]`: axes, and the variants that their product makes.

use super::document::{Given, Node};
use super::layer::{Layer, flatten};
use super::top::Top;
use super::{Diagnostic, Place};
use gelato_stages::settings::{Settings, Values};
use itertools::Itertools;
use serde_json::Value;
use std::collections::{HashMap, HashSet};

const MAX_VARIANTS: u128 = 10_000;

#[derive(Debug)]
pub struct Axis {
    /// A setting, as `--set` writes it, or the user's own name for settings that move together.
    name: String,
    named: bool,
    pub place: Place,
    pub choices: Vec<Choice>,
}

/// One value of an axis.
#[derive(Debug, Default)]
pub struct Choice {
    label: Value,
    /// The files that it extends.
    pub bases: Vec<Layer>,
    pub own: Layer,
    /// What it sets beside one value of another axis, which is named by the entry of `with`.
    with: Vec<(Given, Layer)>,
}

impl Choice {
    fn named(Node { given, entries }: Node) -> Result<Self, Diagnostic> {
        const EXAMPLE: &str = "[sweep.method.mopo.with.hopper]";
        let (with, own): (Vec<_>, Vec<_>) =
            entries.into_iter().flatten().partition(|node| node.given.name == "with");
        let pair = |node: Node| Ok((node.given.clone(), Layer::of(flatten("", node.table(EXAMPLE)?))));
        let with = with
            .into_iter()
            .map(|node| node.table(EXAMPLE))
            .flatten_ok()
            .map(|node| pair(node?))
            .try_collect()?;
        Ok(Self { label: given.name.into(), bases: Vec::new(), own: Layer::of(flatten("", own)), with })
    }
}

impl Axis {
    fn of_setting(Given { name, value, place }: Given) -> Result<Self, Diagnostic> {
        let name = name.strip_prefix("stages.").unwrap_or(&name).to_owned();
        let refuse = |what: String| Diagnostic::new(format!("`{name}` in `[sweep]` {what}")).at(&place);
        let values = match value {
            Value::Array(values) if !values.is_empty() => values,
            _ => {
                return Err(refuse("must be a list of one or more values".into())
                    .hint("write `\"penalty.k\" = [5, 20]`"));
            }
        };
        if let Some(twice) = values.iter().duplicates().next() {
            return Err(refuse(format!("has `{twice}` twice")));
        }
        let setting = |value: Value| Choice {
            label: value.clone(),
            own: Layer::of([Given { name: name.clone(), value, place: place.clone() }]),
            ..Choice::default()
        };
        Ok(Self { choices: values.into_iter().map(setting).collect(), named: false, name, place })
    }

    fn paths(&self) -> impl Iterator<Item = String> {
        self.choices.iter().flat_map(|choice| choice.own.paths()).unique()
    }

    fn labels(&self) -> impl Iterator<Item = &str> {
        self.choices.iter().filter(|_| self.named).filter_map(|choice| choice.label.as_str())
    }

    /// Keeps only the value of a named axis that `choice` names.
    fn pin(&mut self, choice: &Given) -> Result<(), Diagnostic> {
        let wanted = choice.value.as_str().map_or_else(|| choice.value.to_string(), str::to_owned);
        if !self.labels().contains(&wanted[..]) {
            let unknown = Diagnostic::new(format!("the axis `{}` has no value `{wanted}`", self.name));
            return Err(unknown.at(&choice.place).suggest(&wanted, self.labels()));
        }
        self.choices.retain(|own| own.label == wanted);
        Ok(())
    }
}

/// The axes of a `[sweep]` table. An entry that holds only tables is a named axis.
pub fn axes(nodes: Vec<Node>) -> Result<Vec<Axis>, Diagnostic> {
    let mut axes = Vec::new();
    for node in nodes {
        let of_tables = node.entries.as_ref().is_some_and(|entries| {
            !entries.is_empty() && entries.iter().all(|entry| entry.entries.is_some())
        });
        if of_tables && node.given.name != "stages" {
            let choices = node.entries.into_iter().flatten().map(Choice::named).try_collect()?;
            axes.push(Axis { name: node.given.name, named: true, place: node.given.place, choices });
        } else {
            axes.extend(
                flatten("", vec![node]).into_iter().map(Axis::of_setting).collect::<Result<Vec<_>, _>>()?,
            );
        }
    }
    Ok(axes)
}

/// Refuses an entry of `with` that names no value of another axis.
fn check_pairs(axes: &[&Axis]) -> Result<(), Diagnostic> {
    for axis in axes {
        let others = || axes.iter().filter(|other| other.name != axis.name).flat_map(|other| other.labels());
        let mut partners = axis.choices.iter().flat_map(|choice| &choice.with).map(|(partner, _)| partner);
        if let Some(Given { name, place, .. }) =
            partners.find(|partner| !others().contains(&partner.name[..]))
        {
            return Err(Diagnostic::new(format!("no other named axis has a value `{name}`"))
                .at(place)
                .suggest(name, others()));
        }
    }
    Ok(())
}

/// Layers, each followed by the axes that it sweeps and that no later one has pinned or replaced.
pub struct Sweep(Vec<Layer>);

impl Sweep {
    pub fn new(layers: Vec<Layer>) -> Result<Self, Diagnostic> {
        check_pairs(&layers.iter().flat_map(|layer| &layer.axes).collect_vec())?;
        let mut kept: Vec<Layer> = Vec::new();
        for mut layer in layers {
            let given: Vec<String> = layer.paths().collect();
            for earlier in &mut kept {
                earlier.axes.retain(|axis| {
                    (axis.named || !given.contains(&axis.name))
                        && layer.axes.iter().all(|own| own.name != axis.name)
                });
                for axis in earlier.axes.iter_mut().filter(|axis| axis.named) {
                    if let Some(at) = layer.top.iter().position(|given| given.name == axis.name) {
                        let choice = layer.top.remove(at);
                        // An axis may share its name with a setting, as `[sweep.env.…]` does.
                        if let Err(error) = axis.pin(&choice) {
                            Top::fields().iter().find(|field| field.name == choice.name).ok_or(error)?;
                            layer.top.push(choice);
                        }
                    }
                }
            }
            kept.push(layer);
        }
        let sweep = Self(kept);
        sweep.check()?;
        Ok(sweep)
    }

    fn axes(&self) -> impl Iterator<Item = &Axis> + Clone {
        self.0.iter().flat_map(|layer| &layer.axes)
    }

    fn check(&self) -> Result<(), Diagnostic> {
        let count = self.axes().fold(1u128, |count, axis| count.saturating_mul(axis.choices.len() as u128));
        if let Some(largest) =
            self.axes().max_by_key(|axis| axis.choices.len()).filter(|_| count > MAX_VARIANTS)
        {
            let error =
                Diagnostic::new(format!("the sweep has {count} variants, and the limit is {MAX_VARIANTS}"));
            return Err(error.at(&largest.place).hint("shorten an axis, or pin one with `--set`"));
        }
        let mut swept = HashMap::new();
        for (path, axis) in self.axes().flat_map(|axis| axis.paths().map(move |path| (path, axis))) {
            if let Some(other) = swept.insert(path.clone(), &axis.name) {
                return Err(Diagnostic::new(format!(
                    "the axes `{other}` and `{}` both set `{path}`",
                    axis.name
                ))
                .at(&axis.place));
            }
        }
        Ok(())
    }

    /// Each variant's value on every axis, and its layers. With no axes there is one.
    pub fn variants(&self) -> impl Iterator<Item = (Values, Vec<&Layer>)> {
        self.axes().map(|axis| &axis.choices).multi_cartesian_product().map(|choices| {
            let values: Values = self
                .axes()
                .zip(&choices)
                .map(|(axis, choice)| (axis.name.clone(), choice.label.clone()))
                .collect();
            let (mut layers, mut rest) = (Vec::new(), &choices[..]);
            for layer in &self.0 {
                let own = rest.split_off(..layer.axes.len()).expect("each axis has a choice");
                let pairs = own.iter().flat_map(|choice| &choice.with);
                layers.extend(own.iter().flat_map(|choice| &choice.bases).chain([layer]));
                layers.extend(own.iter().map(|choice| &choice.own));
                layers.extend(
                    pairs
                        .filter(|(partner, _)| values.values().any(|label| *label == partner.name))
                        .map(|(_, set)| set),
                );
            }
            let mut files = HashSet::new();
            layers.retain(|layer| layer.file.as_ref().is_none_or(|file| files.insert(file)));
            (values, layers)
        })
    }
}
