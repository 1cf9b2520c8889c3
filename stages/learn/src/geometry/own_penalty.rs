//! A penalty that a user's program computes, while the model and the algorithm stay gelato's.
//!
//! The program prints the line `gelato: ready`, and from then on its output is only replies. A request is the number of rows, and then the observations, the actions and the next observations, row by row.
//! The reply is one number for each row. All are little-endian: one `u32`, and then `f32`s.

use crate::geometry::{Penalised, Penalty};
use crate::model::{Dynamics, Imagined};
use anyhow::{Result, bail};
use burn::tensor::Tensor;
use gelato_base::arrays::Matrix;
use gelato_base::error::hinted;
use gelato_base::monitor::Monitor;
use gelato_base::settings::{Fingerprinter, Setting};
use gelato_control::Dataset;
use gelato_nn as nn;
use gelato_programs::{CommandLine, Dialogue, Handover, Program, Table};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::path::Path;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

const READY: &str = "gelato: ready";
/// How long the end of a reply is waited for, when stray text may have stood in for it.
const LAST_WORD: Duration = Duration::from_millis(250);
/// The most of such text that an error repeats.
const QUOTED: usize = 60;

/// The setting. `false` is the same as not giving it, so that a sweep can compare with gelato's penalty.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(try_from = "Value")]
pub struct OwnPenalty(pub Option<Program>);

impl TryFrom<Value> for OwnPenalty {
    type Error = serde_json::Error;

    fn try_from(written: Value) -> Result<Self, Self::Error> {
        Ok(Self(match written {
            Value::Null | Value::Bool(false) => None,
            Value::Object(_) => Some(Program::deserialize(written)?),
            _ => Some(Program {
                command: CommandLine::deserialize(written)?,
                sources: None,
                settings: Table::new(),
            }),
        }))
    }
}

impl Setting for OwnPenalty {
    const PRIVATE: bool = true;

    fn expected() -> String {
        "`false`, a command line, or a table of `command`, `sources` and `settings`".to_owned()
    }

    fn anchor(&mut self, folder: &Path) {
        if let Some(program) = &mut self.0 {
            program.command.anchor(folder);
            program.sources.anchor(folder);
        }
    }

    fn fingerprint(&self, hash: Fingerprinter) -> Result<Value> {
        let Some(Program { command, sources, settings }) = &self.0 else { return Ok(Value::Null) };
        Ok(
            json!({"command": command.fingerprint(hash)?, "sources": sources.fingerprint(hash)?, "settings": settings}),
        )
    }
}

pub struct PenaltyServer<'a> {
    /// Whose model it prices the steps of.
    ours: &'a dyn Penalised,
    data: &'a Dataset,
    monitor: &'a dyn Monitor,
    line: Mutex<Line>,
}

struct Line {
    dialogue: Dialogue,
    last_reply: Vec<u8>,
    failure: Option<anyhow::Error>,
}

impl<'a> PenaltyServer<'a> {
    pub fn start(
        (program, handover, scratch): (&Program, &Handover, &Path),
        ours: &'a dyn Penalised,
        data: &'a Dataset,
        monitor: &'a dyn Monitor,
    ) -> Result<Self> {
        let dialogue = Dialogue::start(handover.command(program, scratch)?, Some(READY))?;
        let line = Line { dialogue, last_reply: Vec::new(), failure: None };
        Ok(Self { ours, data, monitor, line: Mutex::new(line) })
    }

    /// Checks that the last reply too was no longer than it should be.
    pub fn finish(self) -> Result<()> {
        self.line.into_inner().unwrap_or_else(PoisonError::into_inner).expect_silence(LAST_WORD, self.monitor)
    }
}

impl Line {
    /// Replies have no frame, so stray text shows only as bytes beyond those that were asked for.
    fn expect_silence(&mut self, time: Duration, monitor: &dyn Monitor) -> Result<()> {
        let Ok(surplus) = self.dialogue.output.recv_timeout(time) else { return Ok(()) };
        self.last_reply.extend(surplus);
        Err(self.stray_output(monitor))
    }

    fn stray_output(&mut self, monitor: &dyn Monitor) -> anyhow::Error {
        let texts = self.last_reply.split(|byte| !(b' '..=b'~').contains(byte));
        let longest = String::from_utf8_lossy(texts.max_by_key(|text| text.len()).unwrap_or_default());
        // A few bytes of any number can be letters.
        let quote = if longest.len() > 4 { format!(", such as `{longest:.QUOTED$}`") } else { String::new() };
        let what = format!("wrote more to its standard output than one `f32` for each row{quote}");
        let hint = format!("after `{READY}`, print only to the standard error");
        hinted(self.dialogue.process.failure(&what, monitor).to_string(), hint).into()
    }

    fn ask(&mut self, parts: [&Matrix; 3], monitor: &dyn Monitor) -> Result<Vec<f32>> {
        self.expect_silence(Duration::ZERO, monitor)?;
        let rows = parts[0].rows();
        let numbers = parts.iter().flat_map(|part| part.values()).flat_map(|x| x.to_le_bytes());
        let request = (rows as u32).to_le_bytes().into_iter().chain(numbers).collect();
        let Some(reply) = self.dialogue.ask(request, rows, monitor)? else {
            let status = self.dialogue.process.ends_within(Duration::from_secs(1));
            let how = status.map_or("closed its output".to_owned(), |status| format!("ended with {status}"));
            let error =
                self.dialogue.process.failure(&format!("{how} before it gave the penalties"), monitor);
            bail!(hinted(error.to_string(), "a Python program answers with `gelato.stage.serve_penalty`"));
        };
        self.last_reply = reply;
        if self.last_reply.len() > rows * size_of::<f32>() {
            return Err(self.stray_output(monitor));
        }
        Ok(self.last_reply.as_chunks().0.iter().copied().map(f32::from_le_bytes).collect())
    }
}

impl Penalty for PenaltyServer<'_> {
    /// Statistics that know only a step's code get gelato's penalty.
    fn penalty(&self, step: &Imagined) -> Tensor<2> {
        self.ours.penalty(step)
    }

    fn price(&self, step: &Imagined, [states, actions, next_states]: [Tensor<2>; 3]) -> Tensor<2> {
        let about = &self.data.about;
        let [now, next] = [states, next_states].map(|states| about.standardiser.undo(nn::matrix(states)));
        let actions = about.actions.to_raw(nn::matrix(actions));
        // A step on which the model has broken down is not the program's to price.
        let is_sound =
            |&row: &usize| [&now, &next].iter().all(|part| part.row(row).iter().all(|x| x.is_finite()));
        let sound: Vec<usize> = (0..now.rows()).filter(is_sound).collect();
        let mut penalties = vec![f32::INFINITY; now.rows()];
        let mut line = self.line.lock().unwrap_or_else(PoisonError::into_inner);
        if line.failure.is_none() && !sound.is_empty() {
            let parts = [&now, &actions, &next].map(|part| part.select(sound.iter().copied()));
            match line.ask(parts.each_ref(), self.monitor) {
                Ok(own) if own.iter().any(|x| x.is_nan()) => {
                    line.failure = Some(
                        line.dialogue.process.failure("gave a penalty that is not a number", self.monitor),
                    );
                }
                Ok(own) => sound.iter().zip(own).for_each(|(&row, penalty)| penalties[row] = penalty),
                Err(error) => line.failure = Some(error),
            }
        }
        nn::column(penalties, &step.reward.device())
    }

    fn check(&self) -> Result<()> {
        self.line.lock().unwrap_or_else(PoisonError::into_inner).failure.take().map_or(Ok(()), Err)
    }
}

impl Penalised for PenaltyServer<'_> {
    fn dynamics(&self) -> &dyn Dynamics {
        self.ours.dynamics()
    }
}
