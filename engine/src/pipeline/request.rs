//! What a job asks Slurm for.

use gelato_base::machine::DeviceKind;
use gelato_base::settings::Setting;
use serde::{Deserialize, Serialize};

/// A value that Slurm takes either as a number or with a unit.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Amount {
    Number(u64),
    Text(String),
}

impl Setting for Amount {
    fn expected() -> String {
        "a string or a whole number".to_owned()
    }
}

impl std::fmt::Display for Amount {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Number(number) => number.fmt(f),
            Self::Text(text) => text.fmt(f),
        }
    }
}

gelato_base::settings! {
    pub struct Request {
        /// `sbatch --partition`.
        partition: Option<String> = None;
        /// `sbatch --account`.
        account: Option<String> = None;
        /// `sbatch --time`, as in `"2:00:00"`, or minutes.
        time: Option<Amount> = None;
        /// `sbatch --mem`, as in `"8G"`, or megabytes.
        memory: Option<Amount> = None;
        /// GPUs on the job's node, as in `1` or `"a100:1"`. By default, one for a stage that computes on `cuda`.
        gpus: Option<Amount> = None;
        /// Cores, and so threads.
        cpus: u64 = 1 => within(1, 4096);
        /// Shell commands that run first, such as `module load cuda`.
        setup: Option<gelato_base::settings::OneOrMany<String>> = None;
        /// More arguments of `sbatch`.
        args: Vec<String> = Vec::new();
        /// A job is submitted only while fewer than this many of the run's are queued or running.
        max_jobs: usize = 500 => at_least(1);
        /// How long the shared disk may take to show what another machine wrote. NFS takes up to 60 s by default.
        latency_seconds: f64 = 90.0 => within(0, 86_400);
    }
}

impl Request {
    pub fn refuses_gpus(&self) -> bool {
        self.gpus.as_ref().is_some_and(|gpus| gpus.to_string() == "0")
    }

    /// Whether `args` choose a cluster.
    pub fn names_clusters(&self) -> bool {
        self.args.iter().any(|argument| argument.starts_with("-M") || argument.starts_with("--cluster"))
    }

    pub fn arguments(&self, device: Option<DeviceKind>) -> Vec<String> {
        let asks_in_args = self
            .args
            .iter()
            .any(|argument| ["--gres", "--gpus", "-G"].iter().any(|option| argument.starts_with(option)));
        let default_gpus = (device.is_some_and(DeviceKind::is_gpu) && !asks_in_args).then(|| "1".to_owned());
        let amount = |amount: &Option<Amount>| amount.as_ref().map(Amount::to_string);
        let options = [
            ("--partition=", self.partition.clone()),
            ("--account=", self.account.clone()),
            ("--time=", amount(&self.time)),
            ("--mem=", amount(&self.memory)),
            ("--gres=gpu:", amount(&self.gpus).or(default_gpus).filter(|_| !self.refuses_gpus())),
            ("--cpus-per-task=", Some(self.cpus.to_string())),
        ];
        options
            .into_iter()
            .filter_map(|(option, value)| Some(option.to_owned() + &value?))
            .chain(self.args.clone())
            .collect()
    }
}
