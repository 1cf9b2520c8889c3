//! A command whose output is whatever files it writes.

use super::Reported;
use super::{INPUTS, Settings};
use crate::kinds::{Artifact, Context, Kind};
use anyhow::{Result, ensure};
use burn::tensor::Device;
use gelato_base::error::hinted;
use gelato_base::settings::Problem;
use gelato_control::envs::Env;
use gelato_engine::kind::{Facts, Input};
use gelato_logs::Spec;
use std::fs;
use std::path::{Path, PathBuf};
use tempfile::TempDir;

pub struct Files {
    folder: PathBuf,
    /// Keeps a folder that a program has just written.
    _scratch: Option<TempDir>,
}

impl Artifact for Files {
    const ROLE: &str = "files";

    /// Copies, since a file that is a link could change after it is stored.
    fn save(&self, folder: &Path) -> Result<()> {
        for entry in walkdir::WalkDir::new(&self.folder).follow_links(true) {
            let entry = entry?;
            let name = entry.path().strip_prefix(&self.folder)?;
            if entry.file_type().is_dir() {
                continue;
            }
            ensure!(
                entry.file_type().is_file() && name.to_str().is_some_and(|name| !name.contains([':', '\0'])),
                hinted(
                    format!("the program wrote `{}`, which cannot be stored", name.display()),
                    "an output holds plain files, with names in UTF-8 that have no colon"
                )
            );
            fs::create_dir_all(folder.join(name).with_file_name(""))?;
            fs::copy(entry.path(), folder.join(name))?;
        }
        Ok(())
    }

    fn load(folder: &Path, _: &Device) -> Result<Self> {
        Ok(Self { folder: folder.to_owned(), _scratch: None })
    }
}

pub struct Stage;

impl Kind for Stage {
    const NAME: &str = super::NAME;
    const ABOUT: &str = super::ABOUT;
    const REVISION: u32 = 2;
    const INPUTS: &[Input] = &[INPUTS];
    type Settings = Settings;
    type Output = Files;
    type Metrics = Reported;

    fn uses_device(_: &Settings, _: Option<&Env>) -> bool {
        false
    }

    fn check(s: &Settings, _: Facts) -> Result<Option<Spec>, Problem> {
        s.check().map(|()| None)
    }

    fn run(s: &Settings, context: &Context) -> Result<(Files, Reported)> {
        let made = s.run(context)?;
        Ok((Files { folder: made.output(), _scratch: Some(made.scratch) }, Reported(made.metrics)))
    }
}
