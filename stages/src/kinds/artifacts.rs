//! The files that each output is stored in.

use crate::pictures::Pictures;
use anyhow::{Context, Result};
use burn::tensor::Device;
use gelato_base::arrays::{Arrays, ArraysWriter};
use gelato_classical::System;
use gelato_control::Dataset;
use gelato_engine::kind::Input;
use gelato_evidence::Ladder;
use gelato_evidence::judge::Assessment;
use gelato_evidence::judge::{Judge, Judging};
use gelato_learn::geometry::{Embedding, Index, PenaltyTable};
use gelato_learn::model::{Ensemble, LatentModel, Variance};
use gelato_learn::policy::{Policy, Snapshots};
use gelato_logs::Logs;
use std::path::Path;

/// The typed output of a stage.
pub trait Artifact: Sized {
    /// What later stages ask for it by.
    const ROLE: &str;
    /// A file that may lie in its folder and that it does not read, so that its readers' keys leave it out.
    const UNREAD: Option<&str> = None;
    /// Whether it is only weights and statistics.
    const IS_A_SUMMARY: bool = false;
    /// The input that takes it.
    const INPUT: Input = Input { unread: Self::UNREAD, ..Input::of(Self::ROLE) };
    fn save(&self, folder: &Path) -> Result<()>;
    fn load(folder: &Path, device: &Device) -> Result<Self>;
}

/// Why a stage made nothing, as a clause: it does not suit the logs.
pub struct LeftOut(pub String);

const LEFT_OUT: &str = "left-out.txt";

impl LeftOut {
    pub fn of(folder: &Path) -> Result<Option<Self>> {
        let path = folder.join(LEFT_OUT);
        Ok(path.exists().then(|| std::fs::read_to_string(path)).transpose()?.map(Self))
    }

    fn refuse(folder: &Path) -> Result<()> {
        Self::of(folder)?.map_or(Ok(()), |Self(why)| anyhow::bail!("that stage was left out, since {why}"))
    }
}

impl<A: Artifact> Artifact for Result<A, LeftOut> {
    const ROLE: &str = A::ROLE;
    const IS_A_SUMMARY: bool = A::IS_A_SUMMARY;

    fn save(&self, folder: &Path) -> Result<()> {
        match self {
            Ok(made) => made.save(folder),
            Err(LeftOut(why)) => Ok(std::fs::write(folder.join(LEFT_OUT), why)?),
        }
    }

    fn load(folder: &Path, device: &Device) -> Result<Self> {
        LeftOut::of(folder)?.map_or_else(|| A::load(folder, device).map(Ok), |why| Ok(Err(why)))
    }
}

/// An artifact that is one file, named after its role. Any constants of its own follow in braces.
macro_rules! single_file {
    ($($role:literal => $type:ty: $read:expr, {$($constant:item)*})*) => {$(
        impl Artifact for $type {
            const ROLE: &str = $role;
            $($constant)*

            fn save(&self, folder: &Path) -> Result<()> {
                self.arrays().write(&folder.join(concat!($role, ".safetensors")))
            }

            fn load(folder: &Path, device: &Device) -> Result<Self> {
                LeftOut::refuse(folder)?;
                $read(&Arrays::open(&folder.join(concat!($role, ".safetensors")))?, device)
            }
        }
    )*};
}

single_file! {
    "model" => LatentModel: LatentModel::read, {}
    "ensemble" => Ensemble: Ensemble::read, {}
    "variance" => Variance: Variance::read, {}
    "embed" => Embedding: |arrays, _| Embedding::read(arrays), {}
    "judge" => Judge: Judge::read, { const IS_A_SUMMARY: bool = true; }
    "policy" => Policy: Policy::read, {
        const IS_A_SUMMARY: bool = true;
        /// A policy's metrics say how it was trained.
        const INPUT: Input = Input { has_metrics: true, ..Input::of(Self::ROLE) };
    }
}

const DATASET: &str = "dataset.safetensors";
const GOAL: &str = "goal.safetensors";

pub(super) fn holds_a_dataset(folder: &Path) -> bool {
    folder.join(DATASET).exists()
}

/// The data that models are given.
impl Artifact for Dataset {
    const ROLE: &str = "dataset";
    const UNREAD: Option<&str> = Some(GOAL);

    fn save(&self, folder: &Path) -> Result<()> {
        self.modelled().arrays().write(&folder.join(DATASET))
    }

    fn load(folder: &Path, _: &Device) -> Result<Self> {
        Self::read(&Arrays::open(&folder.join(DATASET))?)
    }
}

/// The data under its goal, which is what policies are given.
pub struct WithGoal(pub Dataset);

impl Artifact for WithGoal {
    const ROLE: &str = Dataset::ROLE;

    fn save(&self, folder: &Path) -> Result<()> {
        self.0.goal_arrays().map_or(Ok(()), |goal| goal.write(&folder.join(GOAL)))?;
        self.0.save(folder)
    }

    fn load(folder: &Path, device: &Device) -> Result<Self> {
        let (data, path) = (Dataset::load(folder, device)?, folder.join(GOAL));
        if path.exists() { data.with_stored_goal(&Arrays::open(&path)?).map(Self) } else { Ok(Self(data)) }
    }
}

pub enum Model {
    Latent(Box<LatentModel>),
    Ensemble(Ensemble),
}

impl Artifact for Model {
    const ROLE: &str = LatentModel::ROLE;

    fn save(&self, folder: &Path) -> Result<()> {
        match self {
            Self::Latent(model) => model.save(folder),
            Self::Ensemble(ensemble) => ensemble.save(folder),
        }
    }

    fn load(folder: &Path, device: &Device) -> Result<Self> {
        match folder.join("ensemble.safetensors").exists() {
            true => Ensemble::load(folder, device).map(Self::Ensemble),
            false => LatentModel::load(folder, device).map(Box::new).map(Self::Latent),
        }
    }
}

impl Artifact for Index {
    const ROLE: &str = "index";

    fn save(&self, folder: &Path) -> Result<()> {
        self.save(folder)
    }

    fn load(folder: &Path, _: &Device) -> Result<Self> {
        Self::load(folder)
    }
}

const TABLE_FILES: [&str; 2] = ["table.safetensors", "scales.safetensors"];

impl Artifact for PenaltyTable {
    const ROLE: &str = "penalty";

    fn save(&self, folder: &Path) -> Result<()> {
        self.arrays()
            .into_iter()
            .zip(TABLE_FILES)
            .try_for_each(|(arrays, name)| arrays.write(&folder.join(name)))
    }

    fn load(folder: &Path, _: &Device) -> Result<Self> {
        let [table, scales] = TABLE_FILES.map(|name| Arrays::open(&folder.join(name)));
        Self::read(&table?, &scales?)
    }
}

/// A policy, with its actor as it was on the way. One that was trained online has no snapshots.
pub struct TrainedPolicy {
    pub policy: Policy,
    pub snapshots: Snapshots,
}

const SNAPSHOTS: &str = "snapshots.safetensors";

impl Artifact for TrainedPolicy {
    const ROLE: &str = Policy::ROLE;
    const IS_A_SUMMARY: bool = true;

    fn save(&self, folder: &Path) -> Result<()> {
        let mut out = ArraysWriter::default();
        self.snapshots.save(&mut out);
        out.write(&folder.join(SNAPSHOTS)).and_then(|()| self.policy.save(folder))
    }

    fn load(folder: &Path, device: &Device) -> Result<Self> {
        let (policy, path) = (Policy::load(folder, device)?, folder.join(SNAPSHOTS));
        let snapshots =
            path.exists().then(|| Snapshots::read(&Arrays::open(&path)?, &policy.actor)).transpose()?;
        Ok(Self { snapshots: snapshots.unwrap_or_default(), policy })
    }
}

/// A policy that was trained online, with the steps that it took if they were kept.
pub struct OnlinePolicy {
    pub policy: Policy,
    pub replay: Option<Logs>,
}

const REPLAY: &str = "replay.safetensors";

impl Artifact for OnlinePolicy {
    const ROLE: &str = Policy::ROLE;
    const IS_A_SUMMARY: bool = true;

    fn save(&self, folder: &Path) -> Result<()> {
        if let Some(replay) = &self.replay {
            let mut out = ArraysWriter::default();
            replay.save(&mut out);
            out.write(&folder.join(REPLAY))?;
        }
        self.policy.save(folder)
    }

    fn load(folder: &Path, device: &Device) -> Result<Self> {
        let path = folder.join(REPLAY);
        let replay = path.exists().then(|| Logs::load(&Arrays::open(&path)?)).transpose()?;
        Ok(Self { policy: Policy::load(folder, device)?, replay })
    }
}

/// The policy that was chosen among several, with the verdict on each.
pub struct ChosenPolicy {
    pub trained: TrainedPolicy,
    pub ladder: Ladder,
}

const LADDER: &str = "choice.json";

impl ChosenPolicy {
    /// The verdicts in a policy's folder, if it was chosen among several.
    pub fn ladder(folder: &Path) -> Result<Option<Ladder>> {
        let path = folder.join(LADDER);
        path.exists().then(|| Ok(serde_json::from_slice(&std::fs::read(&path)?)?)).transpose()
    }
}

impl Artifact for ChosenPolicy {
    const ROLE: &str = Policy::ROLE;
    const IS_A_SUMMARY: bool = true;

    fn save(&self, folder: &Path) -> Result<()> {
        std::fs::write(folder.join(LADDER), serde_json::to_vec_pretty(&self.ladder)?)?;
        self.trained.save(folder)
    }

    fn load(folder: &Path, device: &Device) -> Result<Self> {
        let ladder = Self::ladder(folder)?.context("the policy was not chosen among several")?;
        Ok(Self { trained: TrainedPolicy::load(folder, device)?, ladder })
    }
}

/// An artifact that is one file of JSON, named after its role.
macro_rules! json_file {
    ($($role:literal => $type:ty,)*) => {$(
        impl Artifact for $type {
            const ROLE: &str = $role;
            const IS_A_SUMMARY: bool = true;

            fn save(&self, folder: &Path) -> Result<()> {
                Ok(std::fs::write(folder.join(concat!($role, ".json")), serde_json::to_vec_pretty(self)?)?)
            }

            fn load(folder: &Path, _: &Device) -> Result<Self> {
                Ok(serde_json::from_slice(&std::fs::read(folder.join(concat!($role, ".json")))?)?)
            }
        }
    )*};
}

json_file! {
    "assessment" => Assessment,
    "system" => System,
    "eval" => Evaluation,
}

impl Artifact for Judging {
    const ROLE: &str = Judge::ROLE;
    const IS_A_SUMMARY: bool = true;

    fn save(&self, folder: &Path) -> Result<()> {
        match self {
            Self::Networks(judge) => judge.save(folder),
            Self::Identified(system) => system.save(folder),
        }
    }

    fn load(folder: &Path, device: &Device) -> Result<Self> {
        match folder.join("system.json").exists() {
            true => System::load(folder, device).map(Box::new).map(Self::Identified),
            false => Judge::load(folder, device).map(Self::Networks),
        }
    }
}

/// The figures behind an evaluation's metrics.
#[derive(serde::Serialize, serde::Deserialize)]
pub struct Evaluation(pub serde_json::Value);

impl Artifact for Pictures {
    const ROLE: &str = "pictures";

    fn save(&self, folder: &Path) -> Result<()> {
        Ok(self.0.iter().try_for_each(|(name, bytes)| std::fs::write(folder.join(name), bytes))?)
    }

    /// The PNG files in any stage's folder.
    fn load(folder: &Path, _: &Device) -> Result<Self> {
        let mut pictures = Vec::new();
        for file in std::fs::read_dir(folder)? {
            let file = file?;
            if file.path().extension().is_some_and(|extension| extension == "png") {
                pictures.push((file.file_name().to_string_lossy().into_owned(), std::fs::read(file.path())?));
            }
        }
        pictures.sort();
        Ok(Self(pictures))
    }
}
