//! An identified plant: for each column that the actions move, a difference equation.

use crate::Record;
use serde::{Deserialize, Serialize};

/// The change of one column in a step, in the data's units.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Equation {
    pub column: usize,
    pub constant: f64,
    /// Some signals, each with its weight now, one step ago, and so on.
    pub taps: Vec<(usize, Vec<f64>)>,
    /// Whether it reads changes alone, so that an unmeasured drift lasts.
    pub in_differences: bool,
    pub order: usize,
    /// The weights of the first [terms](Terms), and the taps of their sum. Both are empty where it is linear.
    pub bend: Vec<f64>,
    pub bend_taps: Vec<f64>,
}

impl Equation {
    /// The past steps that its linear part reads.
    pub fn memory(&self) -> usize {
        self.taps.iter().map(|(_, taps)| taps.len() - 1).max().unwrap_or(0)
    }

    pub fn taps_of(&self, signal: usize) -> &[f64] {
        self.taps.iter().find(|(own, _)| *own == signal).map_or(&[], |(_, taps)| taps)
    }
}

/// An equation for each predicted column.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Model(pub Vec<Equation>);

impl Model {
    pub fn memory(&self) -> usize {
        self.0.iter().map(Equation::memory).max().unwrap_or(0)
    }

    /// For each equation, how far a unit step in a signal has moved its column after 0, 1, 2… steps, by the linear part.
    pub fn step_responses(&self, signal: usize, steps: usize) -> Vec<Vec<f64>> {
        let mut responses = vec![vec![0.0]; self.0.len()];
        for t in 0..steps {
            let next = |(own, equation): (usize, &Equation)| {
                let carried = self.0.iter().zip(&responses).flat_map(|(other, response)| {
                    equation
                        .taps_of(other.column)
                        .iter()
                        .zip(response.iter().rev())
                        .map(|(tap, past)| tap * past)
                });
                responses[own][t]
                    + equation.taps_of(signal).iter().take(t + 1).sum::<f64>()
                    + carried.sum::<f64>()
            };
            let next: Vec<f64> = self.0.iter().enumerate().map(next).collect();
            responses.iter_mut().zip(next).for_each(|(response, next)| response.push(next));
        }
        responses
    }
}

/// A signal as the nonlinear terms read it: `lag` steps ago, and scaled so that its logged range is `[-1, 1]`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Variable {
    pub signal: usize,
    pub lag: usize,
    pub centre: f32,
    pub radius: f32,
}

/// Products of variables, by rising degree from the second. Each variable is held within its logged range, so beyond
/// that they stop growing, and the linear part alone goes on.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Terms {
    pub variables: Vec<Variable>,
    /// Each term is a variable times an earlier factor. The factors are the variables, and then the terms.
    pub products: Vec<[usize; 2]>,
    /// How many terms there are up to each degree.
    pub counts: Vec<usize>,
}

impl Terms {
    /// Those of the whole degrees up to `degree` that are no more than `most`.
    pub fn new(variables: Vec<Variable>, degree: usize, most: usize) -> Self {
        let count = variables.len();
        let mut terms = Self { variables, ..Self::default() };
        // Each factor of the latest degree, with the last of the variables in it.
        let mut latest: Vec<[usize; 2]> = (0..count).map(|own| [own; 2]).collect();
        for _ in 2..=degree {
            let products =
                latest.iter().flat_map(|&[last, factor]| (last..count).map(move |own| [own, factor]));
            let products: Vec<[usize; 2]> = products.collect();
            if terms.products.len() + products.len() > most {
                break;
            }
            latest =
                products.iter().zip(count + terms.products.len()..).map(|(own, at)| [own[0], at]).collect();
            terms.products.extend(products);
            terms.counts.push(terms.products.len());
        }
        terms
    }

    /// The first `count` terms, given the scaled variables.
    pub fn of<N: Copy + std::ops::Mul<Output = N>>(&self, mut factors: Vec<N>, count: usize) -> Vec<N> {
        self.products[..count].iter().for_each(|&[a, b]| factors.push(factors[a] * factors[b]));
        factors.split_off(self.variables.len())
    }

    pub fn scaled(&self, record: &Record, row: usize) -> Vec<f64> {
        let scaled = |own: &Variable| (record.at(row, own.signal, own.lag) - own.centre) / own.radius;
        self.variables.iter().map(|own| scaled(own).clamp(-1.0, 1.0).into()).collect()
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct System {
    pub terms: Terms,
    /// The best estimate.
    pub fitted: Model,
    /// The best one that is linear and in differences, which predicts with no lasting offset.
    pub linear: Model,
    /// Models that the logs cannot tell from `fitted`. Regulators are tuned on these.
    pub variants: Vec<Model>,
    /// The same for the judge. They leave no disturbance out, so they disagree wherever the logs cannot tell an
    /// action's effect from that of a disturbance which the logged controller answered.
    pub members: Vec<Model>,
    /// For each equation, the root mean square error after one held-out step.
    pub errors: Vec<f32>,
    /// For each action, the steps before it has any effect.
    pub dead_times: Vec<usize>,
    /// For each equation, the least and the greatest that its column can be.
    #[serde(default)]
    pub saturations: Vec<[f32; 2]>,
    /// What the model misses of a step that similar logged steps show, as a share of what it explains.
    pub misfit: f64,
}

impl System {
    /// The columns that it predicts.
    pub fn predicted(&self) -> impl Iterator<Item = usize> + Clone {
        self.fitted.0.iter().map(|equation| equation.column)
    }

    /// The actions whose early step response the members disagree on by over half of its size.
    pub fn unknown_effects(&self, record: &Record) -> Vec<usize> {
        const STEPS: usize = 20;
        let is_unknown = |&action: &usize| {
            let standardised = |model: &Model| {
                let responses =
                    model.step_responses(record.reading + action, self.dead_times[action] + STEPS);
                let scaled = |(response, col): (Vec<f64>, usize)| {
                    response.into_iter().map(move |own| own / record.deviation(col))
                };
                Vec::from_iter(responses.into_iter().zip(self.predicted()).flat_map(scaled))
            };
            let (fitted, square) = (standardised(&self.fitted), |value: f64| value * value);
            let gap = |member| {
                standardised(member)
                    .iter()
                    .zip(&fitted)
                    .map(|(own, fitted)| square(own - fitted))
                    .sum::<f64>()
            };
            let is_known = gelato_base::arrays::stats::mean(self.members.iter().map(gap))
                <= 0.25 * fitted.iter().copied().map(square).sum::<f64>();
            !is_known
        };
        (0..self.dead_times.len()).filter(is_unknown).collect()
    }

    /// The past steps that a regulator of it sees.
    pub fn memory(&self) -> usize {
        const LEAST: usize = 8;
        self.fitted.memory().max(self.linear.memory()).max(LEAST)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_terms_are_each_monomial_once() {
        let variable = Variable { signal: 0, lag: 0, centre: 0.0, radius: 1.0 };
        let terms = Terms::new(vec![variable; 2], 5, 11);
        assert_eq!(terms.counts, [3, 7]);
        assert_eq!(terms.of(vec![2, 3], 7), [4, 6, 9, 8, 12, 18, 27]);
    }
}
