//! Gymnasium's spaces, as Minari describes them, and how each is laid out as a row of numbers.

use crate::{Bounds, Frame, limits, numbered_names};
use anyhow::{Context, Result, ensure};
use gelato_base::arrays::Matrix;
use serde::Deserialize;
use std::collections::BTreeMap;

#[derive(Deserialize)]
pub struct Space {
    #[serde(rename = "type")]
    kind: String,
    #[serde(default)]
    shape: Vec<usize>,
    dtype: Option<String>,
    low: Option<Nested>,
    high: Option<Nested>,
    n: Option<Nested>,
    nvec: Option<Nested>,
    start: Option<Nested>,
    subspaces: Option<Members>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Members {
    Tuple(Vec<Space>),
    Dict(BTreeMap<String, Space>),
}

/// A number or a truth value, or lists of them to any depth.
#[derive(Deserialize)]
#[serde(untagged)]
enum Nested {
    One(f64),
    Flag(bool),
    List(Vec<Nested>),
}

fn flat(nested: &Option<Nested>) -> Vec<f64> {
    fn numbers(nested: &Nested) -> Vec<f64> {
        match nested {
            Nested::One(number) => vec![*number],
            Nested::Flag(flag) => vec![u8::from(*flag).into()],
            Nested::List(items) => items.iter().flat_map(numbers).collect(),
        }
    }
    nested.iter().flat_map(numbers).collect()
}

/// One step down into a Dict or a Tuple.
#[derive(Clone, Copy)]
pub enum Key<'a> {
    Name(&'a str),
    Index(usize),
}

/// A space that is no Dict or Tuple, and the way to it.
pub struct Leaf<'a> {
    pub path: Vec<Key<'a>>,
    pub space: &'a Space,
}

impl Leaf<'_> {
    /// Its name under `root`, with `separator` before each key and `index_prefix` before a Tuple's.
    pub fn name(&self, root: &str, separator: char, index_prefix: &str) -> String {
        self.path.iter().fold(root.to_owned(), |name, key| match key {
            Key::Name(key) => format!("{name}{separator}{key}"),
            Key::Index(index) => format!("{name}{separator}{index_prefix}{index}"),
        })
    }

    /// The names of its columns in an observation: `speed`, `position_0`, or for each value of a choice `gear=2`.
    /// It must be a member of another space.
    pub fn columns(&self) -> Vec<String> {
        let (stem, size, choices) =
            (self.name("", '_', "")[1..].to_owned(), self.space.stored_size(), self.space.choices());
        let numbers = if size == 1 { vec![stem] } else { numbered_names(&stem, size) };
        if choices.is_empty() {
            return numbers;
        }
        let each = |(number, (start, count)): (String, (f64, usize))| {
            (0..count).map(move |level| format!("{number}={}", start + level as f64))
        };
        numbers.into_iter().zip(choices).flat_map(each).collect()
    }
}

impl Space {
    /// JSON5, because the bounds hold bare `Infinity`.
    pub fn parse(text: &str) -> Result<Self> {
        json5::from_str(text).context("a space in its metadata cannot be read")
    }

    /// A Tuple's members in their order, and a Dict's in that of the alphabet.
    pub fn leaves(&self) -> Vec<Leaf<'_>> {
        let members: Vec<(Key, &Self)> = match &self.subspaces {
            None => return vec![Leaf { path: Vec::new(), space: self }],
            Some(Members::Tuple(members)) => {
                members.iter().enumerate().map(|(i, member)| (Key::Index(i), member)).collect()
            }
            Some(Members::Dict(members)) => {
                members.iter().map(|(key, member)| (Key::Name(key), member)).collect()
            }
        };
        let mut leaves = Vec::new();
        for (key, member) in members {
            leaves.extend(
                member
                    .leaves()
                    .into_iter()
                    .map(|leaf| Leaf { path: [vec![key], leaf.path].concat(), ..leaf }),
            );
        }
        leaves
    }

    pub fn has_dict(&self) -> bool {
        self.leaves().iter().flat_map(|leaf| &leaf.path).any(|key| matches!(key, Key::Name(_)))
    }

    pub fn kind(&self) -> &str {
        &self.kind
    }

    /// The image that it is, and whether its channels come last.
    pub fn frame(&self) -> Option<(Frame, bool)> {
        Frame::of_shape(&self.shape).ok().filter(|_| self.dtype.as_deref() == Some("uint8"))
    }

    /// Whether it is bytes of the size of a picture.
    pub fn is_picture(&self) -> bool {
        let is_large =
            matches!(self.shape[..], [height, width] | [height, width, _] if height.min(width) >= 32);
        is_large && self.dtype.as_deref() == Some("uint8")
    }

    /// Whether Minari would store it as JPEG: a grey or RGB picture of the full range, which a mask is not.
    pub fn suits_jpeg(&self) -> bool {
        let is_all = |bounds, value| flat(bounds).iter().all(|&bound| bound == value);
        self.is_picture()
            && matches!(self.shape[..], [_, _] | [_, _, 3])
            && is_all(&self.low, 0.0)
            && is_all(&self.high, 255.0)
    }

    pub fn has_numbers(&self) -> bool {
        ["Box", "Discrete", "MultiDiscrete", "MultiBinary"].contains(&self.kind())
    }

    /// For each choice that it makes: the first of its values, and their count.
    pub fn choices(&self) -> Vec<(f64, usize)> {
        let counts = match self.kind() {
            "Discrete" => flat(&self.n),
            "MultiDiscrete" => flat(&self.nvec),
            _ => Vec::new(),
        };
        flat(&self.start)
            .into_iter()
            .chain(std::iter::repeat(0.0))
            .zip(counts.into_iter().map(|count| count as usize))
            .collect()
    }

    /// For each stored column, the values that it chooses among, or none for an amount or for too many.
    pub fn levels(&self) -> Vec<Vec<f32>> {
        let of_leaf = |Leaf { space, .. }: Leaf| match space.kind() {
            "Box" if space.dtype.as_deref() != Some("bool") => vec![Vec::new(); space.stored_size()],
            "Box" | "MultiBinary" => vec![vec![0.0, 1.0]; space.stored_size()],
            _ => {
                let levels = |(start, count): (f64, usize)| {
                    let count = if count <= limits::MAX_CHOICES { count } else { 0 };
                    (0..count).map(|level| (start + level as f64) as f32).collect()
                };
                space.choices().into_iter().map(levels).collect()
            }
        };
        self.leaves().into_iter().flat_map(of_leaf).collect()
    }

    /// The numbers that are stored for a step.
    pub fn stored_size(&self) -> usize {
        match self.kind() {
            "Box" => self.shape.iter().fold(1, |size, &side| side.saturating_mul(size)),
            "MultiBinary" => flat(&self.n).into_iter().product::<f64>() as usize,
            _ => self.choices().len(),
        }
    }

    /// Its columns in an observation, where each choice is one-hot.
    pub fn observed_size(&self) -> usize {
        self.choices()
            .into_iter()
            .map(|(_, count)| count)
            .reduce(usize::saturating_add)
            .unwrap_or(self.stored_size())
    }

    /// Stored rows as an observation has them.
    pub fn observed(&self, stored: Matrix) -> Result<Matrix> {
        let choices = self.choices();
        if choices.is_empty() {
            return Ok(stored);
        }
        limits::check_size(stored.rows(), self.observed_size())?;
        let mut values = Vec::new();
        for (&value, &(start, count)) in stored.values().iter().zip(choices.iter().cycle()) {
            let choice = f64::from(value) - start;
            ensure!(
                choice.fract() == 0.0 && (0.0..count as f64).contains(&choice),
                "{value} is not one of its {count} choices"
            );
            values.extend((0..count).map(|i| f32::from(i == choice as usize)));
        }
        Ok(Matrix::new(values, self.observed_size().max(1)))
    }

    /// The bounds of what is stored, where all of them are finite.
    pub fn bounds(&self) -> Option<Bounds> {
        let mut bounds = Bounds { low: Vec::new(), high: Vec::new() };
        for Leaf { space, .. } in self.leaves() {
            let size = Some(space.stored_size()).filter(|&size| size <= limits::MAX_COLUMNS)?;
            let (low, high) = match space.kind() {
                "Box" => (flat(&space.low), flat(&space.high)),
                "MultiBinary" => (vec![0.0; size], vec![1.0; size]),
                _ => space
                    .choices()
                    .into_iter()
                    .map(|(start, count)| (start, start + count as f64 - 1.0))
                    .unzip(),
            };
            ([low.len(), high.len()] == [size; 2]).then_some(())?;
            bounds.low.extend(low.into_iter().map(|x| x as f32));
            bounds.high.extend(high.into_iter().map(|x| x as f32));
        }
        bounds
            .low
            .iter()
            .zip(&bounds.high)
            .all(|(low, high)| low <= high && (high - low).is_finite())
            .then_some(bounds)
    }
}
