//! Arrays of a vector environment, shaped `[time, environment, column]` or `[episode, time, column]`.

use super::archive::{Archive, Header, Sink};
use anyhow::{Result, ensure};
use gelato_base::arrays::{Matrix, stats};

/// An archive whose arrays have their first two axes joined into one.
pub struct Batched<'a> {
    file: &'a dyn Archive,
    axes: [usize; 2],
}

impl<'a> Batched<'a> {
    /// `None` unless the actions have three axes, or the rewards have the observations' first two.
    pub fn of(
        file: &'a dyn Archive,
        observations: &str,
        actions: &str,
        rewards: Option<&str>,
    ) -> Result<Option<Self>> {
        let [first, second, _, ..] = file.header(observations)?.shape[..] else { return Ok(None) };
        let axes = [first, second];
        let actions = file.header(actions)?.shape;
        let rewards = rewards.map(|name| file.header(name)).transpose()?.map(|header| header.shape);
        let is_batched = actions.starts_with(&axes)
            && (actions.len() == 3 || (second > 1 && rewards.is_some_and(|shape| shape.starts_with(&axes))));
        Ok(is_batched.then_some(Self { file, axes }))
    }

    /// Whether time runs along the second axis. It is the one along which the observations change far less.
    pub fn time_is_second(&self, observations: &Matrix) -> bool {
        const PROBES: usize = 2000;
        let change = |stride: usize| {
            let pairs = (0..observations.rows().saturating_sub(stride))
                .step_by(observations.rows().div_ceil(PROBES) | 1);
            let distance = |row: usize| {
                observations
                    .row(row)
                    .iter()
                    .zip(observations.row(row + stride))
                    .map(|(a, b)| (a - b).abs())
                    .sum::<f32>()
            };
            stats::quantile(pairs.map(distance), 0.5)
        };
        self.axes[1] > 1
            && change(self.axes[1]).zip(change(1)).is_none_or(|(first, second)| second < 0.8 * first)
    }

    pub fn axes(&self) -> [usize; 2] {
        self.axes
    }
}

impl Archive for Batched<'_> {
    fn names(&self) -> &[String] {
        self.file.names()
    }

    fn header(&self, name: &str) -> Result<Header> {
        let Header { shape, number } = self.file.header(name)?;
        ensure!(
            shape.is_empty() || shape.starts_with(&self.axes),
            "`{name}` has shape {shape:?}, but the observations' begins {:?}",
            self.axes
        );
        let joined = shape.get(2..).map(|rest| [&[self.axes[0] * self.axes[1]], rest].concat());
        Ok(Header { shape: joined.unwrap_or_default(), number })
    }

    fn stream(&self, name: &str, sink: Sink) -> Result<()> {
        self.file.stream(name, sink)
    }
}
