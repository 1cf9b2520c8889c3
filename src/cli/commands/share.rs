//! `gelato cache push` and `gelato cache pull`

use crate::cli::arguments::Target;
use crate::cli::console::{self, Console};
use crate::{Engine, Error, Event, Transfer, Transferred};
use anyhow::{Result, ensure};
use gelato_logs::listed;
use std::io::Write;

/// The most stages that a note names.
const LISTED: usize = 12;

#[derive(clap::Args)]
pub struct Share {
    #[command(flatten)]
    target: Target,
    /// A folder, or `s3://BUCKET/PREFIX` [default: the pipeline's `remote`, else GELATO_REMOTE]
    #[arg(long, value_name = "ADDRESS")]
    remote: Option<String>,
    /// Copy every entry, and not only the pipeline's. It needs no pipeline file
    #[arg(long)]
    all: bool,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
pub struct Push {
    #[command(flatten)]
    share: Share,
    /// Send even what the remote has
    #[arg(short, long)]
    force: bool,
}

type Direction = fn(&Engine, Transfer, &(dyn Fn(Event) + Sync)) -> Result<Transferred, Error>;

impl Push {
    pub fn execute(self) -> Result<()> {
        self.share.copy(Engine::push, ["pushed", "to"], self.force)
    }
}

impl Share {
    pub fn pull(self) -> Result<()> {
        self.copy(Engine::pull, ["pulled", "from"], false)
    }

    fn copy(self, direction: Direction, [verb, towards]: [&str; 2], force: bool) -> Result<()> {
        let Target { file, overrides } = &self.target;
        let session = overrides.cache.session(None)?;
        let mut pipeline =
            (!self.all || file.exists()).then(|| overrides.resolve(&session, file)).transpose()?;
        let transfer = Transfer { pipeline: pipeline.as_mut(), all: self.all, remote: self.remote, force };
        let console = Console::default();
        let done = direction(&session, transfer, &|event| console.show(event))?;
        let Transferred { remote, copied, present, withheld, made, missing, faults, notes, .. } = &done;
        let text = match self.json {
            true => serde_json::to_string_pretty(&done)?,
            false => format!("{verb} {copied} entries {towards} {remote}; {present} were there already"),
        };
        writeln!(std::io::stdout(), "{text}")?;
        let about = |stages: &[String], say: fn(String) -> String| {
            (!stages.is_empty()).then(|| say(listed(stages, LISTED)))
        };
        let said = [
            about(withheld, |stages| {
                format!(
                    "logged rows can be read from {stages}, which stayed here; `share_logs = true` sends them too"
                )
            }),
            about(made, |stages| format!("made {stages} here, since a push keeps logged rows back")),
            about(missing, |stages| format!("there is no result for {stages}")),
        ];
        console::notes(&said.into_iter().flatten().chain(notes.iter().cloned()).collect::<Vec<_>>());
        ensure!(faults.is_empty(), "not everything could be {verb}");
        Ok(())
    }
}
