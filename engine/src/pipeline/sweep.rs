//! `[sweep]`: pinning axes, and the variants that their product makes.

use super::document::Given;
use super::layer::{Axis, Layer};
use super::top::Top;
use crate::Error;
use gelato_base::settings::{Settings, Values};
use itertools::Itertools;
use std::collections::{HashMap, HashSet};

const MAX_VARIANTS: u128 = 10_000;

impl Axis {
    fn paths(&self) -> impl Iterator<Item = String> {
        self.choices.iter().flat_map(|choice| choice.own.paths()).unique()
    }

    fn labels(&self) -> impl Iterator<Item = &str> {
        self.choices.iter().filter(|_| self.named).filter_map(|choice| choice.label.as_str())
    }

    /// The value of a named axis that `choice` names.
    fn named_by(&self, choice: &Given) -> Result<String, Error> {
        let wanted = choice.value.as_str().map_or_else(|| choice.value.to_string(), str::to_owned);
        if !self.labels().contains(&wanted[..]) {
            let unknown = Error::invalid(format!("the axis `{}` has no value `{wanted}`", self.name));
            return Err(unknown.at(&choice.place).suggest(&wanted, self.labels()));
        }
        Ok(wanted)
    }
}

/// Refuses an entry of `with` that names no value of another axis.
fn check_pairs(axes: &[&Axis]) -> Result<(), Error> {
    for axis in axes {
        let others = || axes.iter().filter(|other| other.name != axis.name).flat_map(|other| other.labels());
        let mut partners = axis.choices.iter().flat_map(|choice| &choice.with).map(|(partner, _)| partner);
        if let Some(Given { name, place, .. }) =
            partners.find(|partner| !others().contains(&partner.name[..]))
        {
            return Err(Error::invalid(format!("no other named axis has a value `{name}`"))
                .at(place)
                .suggest(name, others()));
        }
    }
    Ok(())
}

/// Layers, each followed by the axes that it sweeps and that no later one has pinned or replaced.
#[derive(Default)]
pub struct Sweep(Vec<Layer>);

impl Sweep {
    pub fn new(layers: Vec<Layer>) -> Result<Self, Error> {
        check_pairs(&layers.iter().flat_map(|layer| &layer.axes).collect_vec())?;
        let mut kept: Vec<Layer> = Vec::new();
        // The last pin of an axis wins, so none is applied until all are known.
        let mut pins = HashMap::new();
        for mut layer in layers {
            layer.axes.iter().for_each(|axis| drop(pins.remove(&axis.name)));
            let given: Vec<String> = layer.paths().collect();
            for earlier in &mut kept {
                earlier.axes.retain(|axis| {
                    (axis.named || !given.contains(&axis.name))
                        && layer.axes.iter().all(|own| own.name != axis.name)
                });
                for axis in earlier.axes.iter().filter(|axis| axis.named) {
                    if let Some(at) = layer.top.iter().position(|given| given.name == axis.name) {
                        let choice = layer.top.remove(at);
                        // An axis may share its name with a setting, as `[sweep.env.…]` does.
                        match axis.named_by(&choice) {
                            Ok(label) => drop(pins.insert(axis.name.clone(), label)),
                            Err(_) if Top::fields().iter().any(|field| field.name == choice.name) => {
                                layer.top.push(choice)
                            }
                            Err(error) => return Err(error),
                        }
                    }
                }
            }
            kept.push(layer);
        }
        for axis in kept.iter_mut().flat_map(|layer| &mut layer.axes) {
            pins.get(&axis.name).into_iter().for_each(|label| axis.choices.retain(|own| own.label == *label));
        }
        let sweep = Self(kept);
        sweep.check()?;
        Ok(sweep)
    }

    fn axes(&self) -> impl Iterator<Item = &Axis> + Clone {
        self.0.iter().flat_map(|layer| &layer.axes)
    }

    pub fn named_axes(&self) -> impl Iterator<Item = &str> {
        self.axes().filter(|axis| axis.named).map(|axis| &axis.name[..])
    }

    fn check(&self) -> Result<(), Error> {
        let count = self.axes().fold(1u128, |count, axis| count.saturating_mul(axis.choices.len() as u128));
        if let Some(largest) =
            self.axes().max_by_key(|axis| axis.choices.len()).filter(|_| count > MAX_VARIANTS)
        {
            let error =
                Error::invalid(format!("the sweep has {count} variants, and the limit is {MAX_VARIANTS}"));
            return Err(error.at(&largest.place).hint("shorten an axis, or pin one with `--set`"));
        }
        let mut swept = HashMap::new();
        for (path, axis) in self.axes().flat_map(|axis| axis.paths().map(move |path| (path, axis))) {
            if let Some(other) = swept.insert(path.clone(), &axis.name) {
                return Err(Error::invalid(format!(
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
