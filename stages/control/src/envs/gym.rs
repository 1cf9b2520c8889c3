//! Gymnasium environments, spread over one worker for each thread.

use super::{Env, Simulator, Step, python, worker::Worker};
use anyhow::{Context, Result};
use gelato_base::arrays::Matrix;
use gelato_base::monitor::Monitor;
use gelato_logs::{ColumnNames, Ending, Spec};
use serde_json::json;

pub struct Gym {
    workers: Vec<Worker>,
    spec: Spec,
    names: ColumnNames,
    step_limit: Option<usize>,
    unmet: Vec<String>,
}

impl Gym {
    pub fn start(env: &Env, workers: usize, monitor: &dyn Monitor) -> Result<Self> {
        let python = python::interpreter(monitor)?;
        let start = |_| {
            let mut worker = Worker::start(&python, env.timeout)?;
            worker.send(&json!({"op": "open", "env": env.id.to_string(), "options": env.options, "sorts_dicts": env.sorts_dicts, "requirements": env.requirements}))?;
            Ok(worker)
        };
        let mut workers =
            (0..workers.min(rayon::current_num_threads())).map(start).collect::<Result<Vec<_>>>()?;
        let answers = workers.iter_mut().map(Worker::receive).collect::<Result<Vec<_>>>();
        let (spec, step_limit, names, unmet) =
            answers.with_context(|| format!("cannot open `{}`", env.id))?.remove(0);
        Ok(Self { workers, spec, names, step_limit, unmet })
    }
}

impl Simulator for Gym {
    fn spec(&self) -> &Spec {
        &self.spec
    }

    fn names(&self) -> Option<&ColumnNames> {
        Some(&self.names)
    }

    fn unmet_requirements(&self) -> &[String] {
        &self.unmet
    }

    fn step_limit(&self) -> Option<usize> {
        self.step_limit
    }

    fn reset(&mut self, lane: usize, seed: u32) -> Result<Vec<f32>> {
        let owner = lane % self.workers.len();
        self.workers[owner].send(&json!({"op": "reset", "lane": lane, "seed": seed}))?;
        self.workers[owner].receive()
    }

    fn step(&mut self, lanes: &[usize], actions: &Matrix) -> Result<Vec<Step>> {
        let count = self.workers.len();
        for (owner, worker) in self.workers.iter_mut().enumerate() {
            let moves: Vec<_> =
                lanes.iter().zip(actions.iter()).filter(|(lane, _)| *lane % count == owner).collect();
            worker.send(&json!({"op": "step", "moves": moves}))?;
        }
        let receive =
            |worker: &mut Worker| worker.receive::<Vec<(Vec<f32>, f32, bool, bool)>>().map(Vec::into_iter);
        let mut answers = self.workers.iter_mut().map(receive).collect::<Result<Vec<_>>>()?;
        let step = |lane: &usize| {
            let (observation, reward, terminal, timeout) =
                answers[lane % count].next().context("a step is missing")?;
            Ok(Step { observation, reward, ending: Ending::new(terminal, timeout) })
        };
        lanes.iter().map(step).collect()
    }

    fn replay(&mut self, qpos: &[Vec<f64>], qvel: &[Vec<f64>], actions: &Matrix) -> Result<Option<Matrix>> {
        let actions: Vec<_> = actions.iter().collect();
        self.workers[0].send(&json!({"op": "replay", "qpos": qpos, "qvel": qvel, "actions": actions}))?;
        Ok(self.workers[0]
            .receive::<Option<Vec<Vec<f32>>>>()?
            .map(|rows| Matrix::from_rows(self.spec.obs_dim(), rows)))
    }
}
