//! The alarm on the actuators' gain. With `g` times the gain, the linear model's error is `g − 1` times what it expects of
//! the moves. A CUSUM with forgetting gathers the log-likelihood for that, upwards and downwards.

use crate::export::onnx::{Graph, Value};
use crate::export::program::Program;
use gelato_base::arrays::Matrix;
use gelato_classical::System;
use gelato_control::Steps;
use gelato_logs::formula::Number;

/// Evidence gathers where the gain has come this share of the way to a harmful one, or has fallen by this share.
const TOLERATED: [f32; 2] = [0.35, 0.6];
/// A threshold is this many times the most evidence that a healthy loop showed, and then this much more.
const HEADROOM: [f32; 2] = [1.5, 15.0];

pub struct Monitor {
    /// From the latest changes of each signal, to each equation's error and then to the moves' part of its change. Both are
    /// in deviations of the error.
    weights: Matrix,
    signals: usize,
    predicted: Vec<usize>,
    kept: f32,
    tolerated_rise: f32,
    /// For each equation, upwards and then downwards.
    pub thresholds: Vec<f32>,
}

impl Monitor {
    /// `healthy` are the controller's own episodes, whose observations begin with `readings` columns.
    pub fn new(
        system: &System,
        readings: usize,
        settling_steps: usize,
        harmful_gain: f32,
        healthy: &[Steps],
    ) -> Self {
        let (signals, count) = (readings + system.dead_times.len(), system.linear.0.len());
        let mut weights =
            Matrix::new(vec![0.0; (system.linear.memory() + 1) * signals * 2 * count], 2 * count);
        for (own, (equation, error)) in system.linear.0.iter().zip(&system.errors).enumerate() {
            let unit = error.max(f32::EPSILON).recip();
            weights.row_mut(equation.column)[own] = unit;
            for (signal, taps) in &equation.taps {
                let (is_action, mut sum) = (*signal >= readings, 0.0);
                for (lag, tap) in taps[..taps.len() - 1].iter().enumerate() {
                    sum += tap;
                    // The latest move comes with the reading that it led to.
                    let row = weights.row_mut((lag + usize::from(!is_action)) * signals + signal);
                    row[own] -= sum as f32 * unit;
                    row[count + own] = if is_action { sum as f32 * unit } else { 0.0 };
                }
            }
        }
        let kept = 1.0 - 1.0 / settling_steps as f32;
        let monitor = Self {
            weights,
            signals,
            predicted: system.predicted().collect(),
            kept,
            tolerated_rise: TOLERATED[0] * (harmful_gain - 1.0),
            thresholds: Vec::new(),
        };
        let most = monitor.most_evidence(readings, healthy);
        Self {
            thresholds: most.into_iter().map(|most| HEADROOM[0] * most + HEADROOM[1]).collect(),
            ..monitor
        }
    }

    /// The steps that it must have seen before it gathers evidence.
    pub fn memory(&self) -> usize {
        self.weights.rows() / self.signals
    }

    /// Its state is the steps that it has seen, the evidence, and the latest changes.
    pub fn state_size(&self) -> usize {
        1 + self.weights.cols() + self.weights.rows()
    }

    /// The reading that each column of the evidence is about.
    pub fn columns(&self) -> Vec<usize> {
        self.predicted.repeat(2)
    }

    /// The next state and the evidence, given each signal's latest change and whether that is known.
    pub fn step<'g>(
        &self,
        state: Value<'g>,
        changes: Value<'g>,
        is_known: Value<'g>,
    ) -> (Value<'g>, Value<'g>) {
        let (graph, count, zero) = (state.graph, self.predicted.len(), state.constant(0.0));
        let (memory, first_change) = (state.constant(self.memory() as f64), 1 + 2 * count);
        let seen = is_known.choose((state.column(0) + 1.0).at_most(memory), zero);
        let window = graph.join(&[changes, state.columns(first_change..self.state_size() - self.signals)]);
        let both = window.then("Gemm", &[graph.matrix(&self.weights), graph.row(&vec![0.0; 2 * count])]);
        let (error, expected) = (both.columns(0..count), both.columns(count..2 * count));
        let latest = graph.join(&[
            expected * (error - expected * self.tolerated_rise),
            expected * (expected * -TOLERATED[1] - error),
        ]);
        let latest = (memory.is_at_most(seen) & latest.is_within(1e12)).choose(latest, zero);
        let evidence = (state.columns(1..first_change) * self.kept + latest).then("Relu", &[]);
        (graph.join(&[seen, evidence, window]), evidence)
    }

    fn most_evidence(&self, readings: usize, episodes: &[Steps]) -> Vec<f32> {
        let (graph, size) = (&Graph::default(), self.state_size());
        let [state, changes] =
            [("state", size), ("changes", self.signals)].map(|(name, cols)| graph.input(name, cols));
        let (next_state, evidence) = self.step(state, changes, state.column(0).is_finite());
        let program = Program::of(&graph.finish(
            "gain",
            &[(next_state, "next_state", size), (evidence, "evidence", self.weights.cols())],
        ));
        let mut most = vec![0.0f32; self.weights.cols()];
        for steps in episodes {
            let mut state = vec![0.0; size];
            for (before, step) in steps.iter().zip(steps.iter().skip(1)) {
                let pairs =
                    step.next[..readings].iter().zip(step.now).chain(step.action.iter().zip(before.action));
                let mut outputs = program.run(&[&state, &Vec::from_iter(pairs.map(|(new, old)| new - old))]);
                most.iter_mut().zip(&outputs[1]).for_each(|(most, own)| *most = most.max(*own));
                state = outputs.swap_remove(0);
            }
        }
        most
    }
}
