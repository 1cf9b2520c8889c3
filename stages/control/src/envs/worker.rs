//! One Python process, which answers each line of JSON with another.

use anyhow::{Context, Result, anyhow};
use gelato_base::error::hinted;
use serde::{Serialize, de::DeserializeOwned};
use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdin, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;
use tempfile::TempDir;

const SOURCES: [(&str, &str); 2] = [
    ("gelato_worker.py", include_str!("../../python/gelato_worker.py")),
    ("gelato_physics.py", include_str!("../../python/gelato_physics.py")),
];

/// How many of a dead worker's last lines are shown.
const LAST_WORDS: usize = 15;

pub struct Worker {
    child: Child,
    requests: ChildStdin,
    replies: Receiver<String>,
    timeout: Duration,
    folder: TempDir,
}

impl Worker {
    pub fn start(python: &Path, timeout: Duration) -> Result<Self> {
        let folder = tempfile::tempdir()?;
        for (name, source) in SOURCES {
            std::fs::write(folder.path().join(name), source)?;
        }
        // Ctrl-C goes to gelato alone, which saves its work and then stops the worker.
        let mut child = gelato_platform::in_own_group(&mut Command::new(python))
            .arg(folder.path().join(SOURCES[0].0))
            .env("OMP_NUM_THREADS", "1")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(std::fs::File::create(folder.path().join("stderr"))?)
            .spawn()
            .with_context(|| format!("cannot start `{}`", python.display()))?;
        let (requests, stdout) = child.stdin.take().zip(child.stdout.take()).expect("both are pipes");
        let (sender, replies) = mpsc::channel();
        std::thread::spawn(move || {
            BufReader::new(stdout).lines().map_while(Result::ok).try_for_each(|line| sender.send(line))
        });
        Ok(Self { child, requests, replies, timeout, folder })
    }

    pub fn send(&mut self, request: &impl Serialize) -> Result<()> {
        let line = serde_json::to_string(request)? + "\n";
        self.requests.write_all(line.as_bytes()).map_err(|_| self.crashed())
    }

    pub fn receive<T: DeserializeOwned>(&mut self) -> Result<T> {
        match self.replies.recv_timeout(self.timeout) {
            Ok(line) => {
                serde_json::from_str(&line).context("the environment gave an answer of the wrong form")
            }
            Err(RecvTimeoutError::Disconnected) => Err(self.crashed()),
            Err(RecvTimeoutError::Timeout) => Err(anyhow!(hinted(
                format!(
                    "the environment gave no answer in {} s{}",
                    self.timeout.as_secs_f64(),
                    self.last_words()
                ),
                "raise `env_timeout_seconds` if it is only slow"
            ))),
        }
    }

    fn crashed(&mut self) -> anyhow::Error {
        // Its pipe closes a moment before it exits, and it may still be writing its traceback.
        let exited = (0..200).find_map(|_| {
            std::thread::sleep(Duration::from_millis(10));
            self.child.try_wait().ok().flatten()
        });
        let status = exited.map_or(String::new(), |status| format!(" ({status})"));
        anyhow!("the environment's worker stopped{status}{}", self.last_words())
    }

    fn last_words(&self) -> String {
        let bytes = std::fs::read(self.folder.path().join("stderr")).unwrap_or_default();
        let text = String::from_utf8_lossy(&bytes);
        let lines: Vec<&str> = text.lines().collect();
        lines[lines.len().saturating_sub(LAST_WORDS)..].iter().flat_map(|line| ["\n  ", line]).collect()
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        // Both fail only if it has gone already.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
