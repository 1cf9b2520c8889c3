//! `gelato check`

use crate::cli::arguments::Target;
use crate::cli::console::{self, Console};
use crate::cli::draft::{ACTION, Draft, REWARD};
use crate::{Error, Event, Pipeline, Session};
use anyhow::Result;
use gelato_logs::source::Source;
use gelato_logs::table::{Columns, TableOptions};
use std::io::Write;

#[derive(clap::Args)]
#[command(mut_arg("file", |file| file.help("The pipeline file. One that does not end in `.toml` is data, and is read as `init` would read it")))]
pub struct Check {
    #[command(flatten)]
    target: Target,
    /// A table's action columns
    #[arg(long, value_name = "COLUMNS", value_delimiter = ',')]
    action: Option<Vec<String>>,
    /// A table's observation columns [default: as `init` guesses]
    #[arg(long, value_name = "COLUMNS", value_delimiter = ',')]
    obs: Option<Vec<String>>,
    /// A table's columns that are observed, and that no action moves
    #[arg(long, value_name = "COLUMNS", value_delimiter = ',')]
    exogenous: Option<Vec<String>>,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
}

impl Check {
    pub fn execute(self) -> Result<()> {
        let is_pipeline =
            self.target.file.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("toml"));
        let found = if is_pipeline { self.of_pipeline() } else { self.of_data() }?;
        let text = if self.json { serde_json::to_string_pretty(&found)? } else { found.to_string() };
        Ok(writeln!(std::io::stdout(), "{text}")?)
    }

    fn columns(&self) -> Columns {
        let Self { obs, action, exogenous, .. } = self;
        Columns {
            obs: obs.clone(),
            action: action.clone(),
            exogenous: exogenous.clone(),
            ..Columns::default()
        }
    }

    fn of_pipeline(&self) -> Result<crate::Check> {
        if self.columns() != Columns::default() {
            Err(Error::invalid(
                "`--action`, `--obs` and `--exogenous` are for a file of data, and this is a pipeline",
            )
            .hint("set `columns` in its `[stages.dataset]`"))?;
        }
        let (session, mut pipeline) = self.target.open(None)?;
        Ok(check(&session, &mut pipeline)?)
    }

    /// The pipeline that `init` would write, and its cache, last only as long as the check.
    fn of_data(&self) -> Result<crate::Check> {
        let name = self.target.file.display().to_string();
        let source = Source::from(name.clone());
        let first = source.paths().map_err(Error::invalid)?.into_iter().next();
        let written = match source {
            Source::Local(_) => std::path::absolute(&name)?.display().to_string(),
            _ => name.clone(),
        };
        let given = TableOptions { columns: self.columns(), ..TableOptions::default() };
        let mut draft = Draft::new(&written, first.as_deref(), &given, None)?;
        if draft.to_fill_in.contains(&ACTION) {
            Err(Error::invalid(format!("no column of `{name}` has the usual name of an action"))
                .hint("name the columns that a policy would set with `--action`"))?;
        }
        if draft.to_fill_in.contains(&REWARD) {
            // A dataset needs a reward, and the check reads none.
            draft.set("reward", "0")?;
        }
        console::notes(&draft.guesses);

        let folder = tempfile::tempdir()?;
        let file = folder.path().join("check.toml");
        std::fs::write(&file, draft.text())?;
        let session = Session::new(folder.path().join("cache"), None)?;
        let mut pipeline = self.target.overrides.resolve(&session, &file)?;
        let found = check(&session, &mut pipeline).map_err(|mut error| {
            // The user never sees that file.
            error.place.take_if(|place| place.position.is_some());
            error
        });
        Ok(found?)
    }
}

/// The stage's notes are left to the findings, which repeat them.
fn check(session: &Session, pipeline: &mut Pipeline) -> Result<crate::Check, Error> {
    let console = Console::default();
    session.check(pipeline, &|event| match event {
        Event::Note { .. } | Event::Started { .. } | Event::Finished { .. } => {}
        other => console.show(other),
    })
}
