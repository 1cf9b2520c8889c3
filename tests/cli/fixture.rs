//! Datasets that tests write for themselves.

use crate::support::Project;
use gelato_base::sampling::Seed;
use std::collections::BTreeMap;

/// Named arrays, each with its number of columns.
#[derive(Clone)]
pub struct Table(pub BTreeMap<&'static str, (Vec<f64>, usize)>);

impl Table {
    /// Episodes of a point pushed at random, with two observations and one action. Each ends in a timeout.
    pub fn walk(episodes: usize, length: usize) -> Self {
        let mut stream = Seed::new(0).stream("walk", 0);
        let mut table = Self(BTreeMap::new());
        for _ in 0..episodes {
            let mut state = [stream.uniform(1.0), 0.0];
            for t in 1..=length {
                let action = stream.uniform(1.0);
                table.push("observations", &state);
                table.push("actions", &[action]);
                table.push("rewards", &[1.0 - state[0].abs()]);
                table.push("terminals", &[0.0]);
                table.push("timeouts", &[f32::from(t == length)]);
                state = [0.9 * state[0] + 0.1 * state[1], 0.5 * state[1] + action];
            }
        }
        table
    }

    fn push(&mut self, name: &'static str, row: &[f32]) {
        self.0.entry(name).or_insert((Vec::new(), row.len())).0.extend(row.iter().map(|&x| f64::from(x)));
    }

    pub fn values(&mut self, name: &str) -> &mut Vec<f64> {
        &mut self.0.get_mut(name).unwrap().0
    }

    /// Replaces each value of an array by `f(place, value)`.
    pub fn map(mut self, name: &str, f: impl Fn(usize, f64) -> f64) -> Self {
        self.values(name).iter_mut().enumerate().for_each(|(i, x)| *x = f(i, *x));
        self
    }

    pub fn without(mut self, name: &str) -> Self {
        self.0.remove(name);
        self
    }

    pub fn hdf5(&self) -> Vec<u8> {
        let mut file = hdf5_pure::FileBuilder::new();
        for (name, (values, cols)) in &self.0 {
            file.create_dataset(name)
                .with_f64_data(values)
                .with_shape(&[(values.len() / cols) as u64, *cols as u64]);
        }
        file.finish().unwrap()
    }

    /// A project that reads this table from `data.hdf5`.
    pub fn project(&self) -> Project {
        let project = Project::reading("data.hdf5");
        project.write("data.hdf5", self.hdf5());
        project
    }
}
