//! A running program: what it prints is passed on, and it ends when its stage is stopped.

use crate::CurveLog;
use anyhow::{Context, Result, anyhow, bail};
use gelato_base::error::hinted;
use gelato_base::monitor::{Interrupted, Monitor};
use std::collections::VecDeque;
use std::io::{BufRead, BufReader};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

/// The last lines that an error repeats.
const LINES_KEPT: usize = 20;
/// A program that never stops printing must not keep a request to stop from being seen.
const LINES_AT_ONCE: usize = 1_000_000;
pub const POLL: Duration = Duration::from_millis(20);
/// How long a program that is stopped has to save its work.
const GRACE: Duration = Duration::from_secs(10);

pub struct Process {
    pub child: Child,
    /// Takes further lines that it has printed.
    pub printer: Sender<String>,
    name: String,
    lines: Receiver<String>,
    reading: JoinHandle<()>,
    last_lines: VecDeque<String>,
}

impl Process {
    /// With `piped`, its standard input and output are left for the caller to speak through.
    pub fn start(mut command: Command, piped: bool) -> Result<Self> {
        let (reader, writer) = std::io::pipe()?;
        if piped {
            command.stdin(Stdio::piped()).stdout(Stdio::piped());
        } else {
            command.stdin(Stdio::null()).stdout(writer.try_clone()?);
        }
        let name = command.get_program().display().to_string();
        // Ctrl-C goes to gelato alone, which then stops the program and all that it has started.
        let child = gelato_platform::in_own_group(command.stderr(writer)).spawn().with_context(|| {
            hinted(
                format!("cannot start `{name}`"),
                "no shell reads `command`; its first word is a program on the `PATH`, or a path to one",
            )
        })?;
        let (sender, lines) = mpsc::channel();
        let printer = sender.clone();
        let reading = std::thread::spawn(move || {
            for line in BufReader::new(reader).split(b'\n').map_while(Result::ok) {
                // A progress bar redraws its line, of which the last state is enough.
                let line = String::from_utf8_lossy(&line);
                let _ = sender.send(line.trim_end().rsplit('\r').next().unwrap_or_default().to_owned());
            }
        });
        Ok(Self { child, printer, name, lines, reading, last_lines: VecDeque::new() })
    }

    /// Passes on what it has printed so far.
    pub fn relay(&mut self, monitor: &dyn Monitor) {
        for line in self.lines.try_iter().take(LINES_AT_ONCE) {
            monitor.info(&line);
            self.last_lines.push_back(line);
            if self.last_lines.len() > LINES_KEPT {
                self.last_lines.pop_front();
            }
        }
    }

    /// Ends all that it left running, and passes on the last that they printed.
    fn relay_the_rest(&mut self, monitor: &dyn Monitor) {
        gelato_platform::kill_group(&mut self.child);
        let start = Instant::now();
        while !self.reading.is_finished() && start.elapsed() < Duration::from_secs(1) {
            std::thread::sleep(POLL);
        }
        self.relay(monitor);
    }

    /// Its status, if it ends within some time.
    pub fn ends_within(&mut self, time: Duration) -> Option<ExitStatus> {
        let start = Instant::now();
        loop {
            match self.child.try_wait() {
                Ok(None) if start.elapsed() < time => std::thread::sleep(POLL),
                status => return status.ok().flatten(),
            }
        }
    }

    /// Waits for it to succeed, and passes on its `curves` meanwhile.
    pub fn finish(mut self, curves: &mut CurveLog, monitor: &dyn Monitor) -> Result<()> {
        loop {
            self.relay(monitor);
            curves.relay(monitor);
            if monitor.stopping() {
                gelato_platform::terminate_group(&mut self.child);
                self.ends_within(GRACE);
                bail!(Interrupted);
            }
            match self.ends_within(POLL) {
                Some(status) if status.success() => {
                    self.relay_the_rest(monitor);
                    curves.relay(monitor);
                    return Ok(());
                }
                Some(status) => return Err(self.failure(&format!("ended with {status}"), monitor)),
                None => {}
            }
        }
    }

    /// An error that says what the program did, with the last that it printed.
    pub fn failure(&mut self, what: &str, monitor: &dyn Monitor) -> anyhow::Error {
        self.relay_the_rest(monitor);
        let printed: String = self.last_lines.iter().map(|line| format!("\n{line}")).collect();
        anyhow!("`{}` {what}{printed}", self.name)
    }
}

impl Drop for Process {
    /// Nothing that it started may go on writing to an output that is being stored.
    fn drop(&mut self) {
        gelato_platform::kill_group(&mut self.child);
        let _ = self.child.wait();
    }
}
