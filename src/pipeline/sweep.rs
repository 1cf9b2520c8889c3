//! `[sweep]`: axes, and the variants that their product makes.

use super::document::{Given, Node};
use super::layer::{Layer, flatten};
use super::top::Top;
use super::{Diagnostic, Place};
use gelato_stages::settings::{Settings, Values};
use itertools::Itertools;
use serde_json::Value;

const MAX_VARIANTS: u128 = 10_000;

#[derive(Debug)]
pub struct Axis {
    /// A setting, as `--set` writes it, or the user's own name for settings that move together.
    name: String,
    named: bool,
    place: Place,
    /// Each value as it is shown, and what it sets.
    values: Vec<(Value, Layer)>,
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
        let setting = |value: Value| {
            (value.clone(), Layer::of([Given { name: name.clone(), value, place: place.clone() }]))
        };
        Ok(Self { values: values.into_iter().map(setting).collect(), named: false, name, place })
    }

    fn paths(&self) -> impl Iterator<Item = String> {
        self.values.iter().flat_map(|(_, layer)| layer.paths()).unique()
    }

    /// Keeps only the value of a named axis that `choice` names.
    fn pin(&mut self, choice: &Given) -> Result<(), Diagnostic> {
        let wanted = choice.value.as_str().map_or_else(|| choice.value.to_string(), str::to_owned);
        if !self.values.iter().any(|(label, _)| *label == wanted) {
            let unknown = Diagnostic::new(format!("the axis `{}` has no value `{wanted}`", self.name));
            return Err(unknown
                .at(&choice.place)
                .suggest(&wanted, self.values.iter().filter_map(|(label, _)| label.as_str())));
        }
        self.values.retain(|(label, _)| *label == wanted);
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
            let value = |node: Node| {
                (node.given.name.into(), Layer::of(flatten("", node.entries.unwrap_or_default())))
            };
            let values = node.entries.into_iter().flatten().map(value).collect();
            axes.push(Axis { name: node.given.name, named: true, place: node.given.place, values });
        } else {
            axes.extend(
                flatten("", vec![node]).into_iter().map(Axis::of_setting).collect::<Result<Vec<_>, _>>()?,
            );
        }
    }
    Ok(axes)
}

/// Layers, each followed by the axes that it sweeps and that no later one has pinned or replaced.
pub struct Sweep(Vec<Layer>);

impl Sweep {
    pub fn new(layers: Vec<Layer>) -> Result<Self, Diagnostic> {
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
        let count = self.axes().fold(1u128, |count, axis| count.saturating_mul(axis.values.len() as u128));
        if let Some(largest) =
            self.axes().max_by_key(|axis| axis.values.len()).filter(|_| count > MAX_VARIANTS)
        {
            let error =
                Diagnostic::new(format!("the sweep has {count} variants, and the limit is {MAX_VARIANTS}"));
            return Err(error.at(&largest.place).hint("shorten an axis, or pin one with `--set`"));
        }
        let mut swept = std::collections::HashMap::new();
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
        self.axes().map(|axis| &axis.values).multi_cartesian_product().map(|choices| {
            let values = self
                .axes()
                .zip(&choices)
                .map(|(axis, (label, _))| (axis.name.clone(), label.clone()))
                .collect();
            let (mut layers, mut choices) = (Vec::new(), choices.into_iter());
            for layer in &self.0 {
                layers.push(layer);
                layers.extend(choices.by_ref().take(layer.axes.len()).map(|(_, chosen)| chosen));
            }
            (values, layers)
        })
    }
}
