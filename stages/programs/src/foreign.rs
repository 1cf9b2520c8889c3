//! A policy that only Python can run, as a controller.

use crate::Dialogue;
use anyhow::{Result, bail};
use gelato_base::arrays::Matrix;
use gelato_base::error::hinted;
use gelato_base::monitor::Monitor;
use gelato_control::goal::Controls;
use gelato_control::{Controller, Dataset, Moment};
use std::path::Path;
use std::process::Command;
use std::sync::{Mutex, PoisonError};

const SCRIPT: &str = include_str!("../python/gelato_policy.py");

/// Its actions are held within the dataset's bounds and levels. No other limit is built into it.
pub struct ForeignPolicy<'a> {
    bounds: Controls,
    monitor: &'a dyn Monitor,
    line: Mutex<Line>,
}

struct Line {
    dialogue: Dialogue,
    failure: Option<anyhow::Error>,
}

impl Line {
    fn ask(&mut self, request: Vec<u8>, numbers: usize, monitor: &dyn Monitor) -> Result<Vec<f32>> {
        let Some(reply) = self.dialogue.ask(request, numbers, monitor)? else {
            self.dialogue.process.ends_within(std::time::Duration::from_secs(1));
            let error = self.dialogue.process.failure("could not run the policy", monitor);
            bail!(hinted(
                error.to_string(),
                "the `python3` on the path needs `numpy`, and `onnxruntime` for ONNX"
            ));
        };
        Ok(reply.as_chunks().0.iter().copied().map(f32::from_le_bytes).collect())
    }
}

impl<'a> ForeignPolicy<'a> {
    /// `file` ends in `.onnx` or `.py`.
    pub fn start(file: &Path, data: &Dataset, monitor: &'a dyn Monitor) -> Result<Self> {
        let sizes =
            [data.reading_dim(), data.obs_dim(), data.logs.actions.cols()].map(|size| size.to_string());
        let mut command = Command::new("python3");
        // A module in the working directory would be in no key, so none is found there.
        command.args(["-P", "-c", SCRIPT]).arg(file).args(sizes);
        let line = Mutex::new(Line { dialogue: Dialogue::start(command, None)?, failure: None });
        Ok(Self { bounds: Controls::free(&data.about.actions), monitor, line })
    }

    /// It fails if the policy ever did. Its actions since then were the last ones, and mean nothing.
    pub fn finish(self) -> Result<()> {
        self.line.into_inner().unwrap_or_else(PoisonError::into_inner).failure.map_or(Ok(()), Err)
    }
}

impl Controller for ForeignPolicy<'_> {
    fn act(&self, now: &mut Moment) -> Matrix {
        let actuators = self.bounds.coding.actuators();
        let mut wanted = Matrix::from_rows(actuators.len(), now.episodes.iter().map(|own| &own.last_action));
        let rows = now
            .episodes
            .iter()
            .flat_map(|own| [&[own.number as f32][..], &own.observation, &own.last_action].concat());
        let header = [now.t, now.episodes.len()].into_iter().flat_map(|count| (count as u32).to_le_bytes());
        let mut line = self.line.lock().unwrap_or_else(PoisonError::into_inner);
        if line.failure.is_none() {
            match line.ask(
                header.chain(rows.flat_map(f32::to_le_bytes)).collect(),
                wanted.values().len(),
                self.monitor,
            ) {
                Ok(reply) => wanted = Matrix::new(reply, actuators.len()),
                Err(error) => line.failure = Some(error),
            }
        }
        let (windows, _) = self.bounds.windows(&actuators, 0.0, &|_| 0.0);
        Matrix::from_rows(
            actuators.len(),
            wanted.iter().map(|own| self.bounds.nearest(&actuators, &windows, own)),
        )
    }
}
