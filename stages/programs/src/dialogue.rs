//! Asking a running program for numbers, through its standard input and output.

use crate::{POLL, Process};
use anyhow::{Result, ensure};
use gelato_base::monitor::{Interrupted, Monitor};
use std::io::{BufRead, BufReader, Read, Write};
use std::process::Command;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};

/// Threads do the reading and writing, so that a program which hangs can still be stopped.
pub struct Dialogue {
    pub process: Process,
    /// All that it writes once it is ready, as it arrives.
    pub output: Receiver<Vec<u8>>,
    requests: Sender<Vec<u8>>,
}

impl Dialogue {
    /// What it writes before the line `ready`, if there is to be one, is only printed.
    pub fn start(command: Command, ready: Option<&'static str>) -> Result<Self> {
        let mut process = Process::start(command, true)?;
        let pipes = process.child.stdin.take().zip(process.child.stdout.take());
        let (mut stdin, stdout) = pipes.expect("both are pipes");
        let printed = process.printer.clone();
        let ((requests, asked), (answer, output)) = (mpsc::channel::<Vec<u8>>(), mpsc::channel());
        std::thread::spawn(move || asked.iter().try_for_each(|request| stdin.write_all(&request)));
        std::thread::spawn(move || {
            let mut stdout = BufReader::new(stdout);
            if let Some(ready) = ready {
                for line in stdout.by_ref().split(b'\n').map_while(Result::ok) {
                    match String::from_utf8_lossy(&line).trim_end() {
                        line if line == ready => break,
                        "" => {}
                        line => drop(printed.send(line.to_owned())),
                    }
                }
            }
            while let Ok(bytes @ [_, ..]) = stdout.fill_buf() {
                let count = bytes.len();
                let _ = answer.send(bytes.to_vec());
                stdout.consume(count);
            }
        });
        Ok(Self { process, output, requests })
    }

    /// The bytes of at least so many `f32`s, or `None` if the program closed its output first.
    pub fn ask(
        &mut self,
        request: Vec<u8>,
        numbers: usize,
        monitor: &dyn Monitor,
    ) -> Result<Option<Vec<u8>>> {
        // It fails only if the program has gone, which the wait for its reply finds.
        let _ = self.requests.send(request);
        let mut reply = Vec::new();
        while reply.len() < numbers * size_of::<f32>() {
            self.process.relay(monitor);
            ensure!(!monitor.stopping(), Interrupted);
            match self.output.recv_timeout(POLL) {
                Ok(bytes) => reply.extend(bytes),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return Ok(None),
            }
        }
        Ok(Some(reply))
    }
}
