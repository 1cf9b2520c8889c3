//! The algorithms that make a policy, each with its own settings.

use super::regulator::Method;
use gelato_base::settings::{self, Alternative, Field, Values};
use gelato_classical::{DescentSettings, TuningSettings};
use gelato_learn::algorithms::{cloning, evolution, iql, offline, td3_bc};

gelato_base::choice! {
    pub enum Algorithm { Sac = "sac", Bc = "bc", Es = "es", Iql = "iql", Td3Bc = "td3-bc", Pid = "pid", Mpc = "mpc", Descent = "descent" }
}

gelato_base::settings! {
    pub struct Selector {
        /// `sac` and `es`, evolution strategies, learn from penalised rollouts. `bc`, `iql` and `td3-bc` learn from the logs alone, and read no model. `pid`, `mpc` and `descent` are [regulators](plants.md#regulators) for an identified plant.
        algorithm: Algorithm = Algorithm::Sac;
    }
}

/// The settings of the algorithm that `algorithm` chooses.
#[expect(clippy::large_enum_variant, reason = "a stage has one")]
pub enum Settings {
    Sac(offline::Settings),
    Bc(cloning::Settings),
    Es(evolution::Settings),
    Iql(iql::Settings),
    Td3Bc(td3_bc::Settings),
    Regulator(Method, TuningSettings),
}

impl settings::Settings for Settings {
    fn fields() -> Vec<Field> {
        settings::merge(Selector::fields().remove(0), Self::alternatives())
    }

    fn from_values(values: &Values) -> Self {
        match Selector::from_values(values).algorithm {
            Algorithm::Sac => Self::Sac(offline::Settings::from_values(values)),
            Algorithm::Bc => Self::Bc(cloning::Settings::from_values(values)),
            Algorithm::Es => Self::Es(evolution::Settings::from_values(values)),
            Algorithm::Iql => Self::Iql(iql::Settings::from_values(values)),
            Algorithm::Td3Bc => Self::Td3Bc(td3_bc::Settings::from_values(values)),
            Algorithm::Pid => Self::Regulator(Method::Pid, TuningSettings::from_values(values)),
            Algorithm::Mpc => Self::Regulator(Method::Mpc, TuningSettings::from_values(values)),
            Algorithm::Descent => Self::Regulator(
                Method::Descent(DescentSettings::from_values(values)),
                TuningSettings::from_values(values),
            ),
        }
    }

    fn alternatives() -> Vec<Alternative> {
        vec![
            Alternative {
                name: "sac",
                about: "Soft actor-critic, on logged steps and rollouts.",
                fields: offline::Settings::fields(),
            },
            Alternative { name: "bc", about: "Behaviour cloning.", fields: cloning::Settings::fields() },
            Alternative {
                name: "es",
                about: "Evolution strategies, on rollouts.",
                fields: evolution::Settings::fields(),
            },
            Alternative {
                name: "iql",
                about: "Implicit Q-learning, on logged steps.",
                fields: iql::Settings::fields(),
            },
            Alternative {
                name: "td3-bc",
                about: "TD3+BC, on logged steps.",
                fields: td3_bc::Settings::fields(),
            },
            Alternative {
                name: "pid",
                about: "PID loops with feedforward.",
                fields: TuningSettings::fields(),
            },
            Alternative {
                name: "mpc",
                about: "Linear predictive control.",
                fields: TuningSettings::fields(),
            },
            Alternative {
                name: "descent",
                about: "Gradient descent of the declared cost.",
                fields: DescentSettings::fields(),
            },
        ]
    }
}

impl Settings {
    pub fn reads_model(&self) -> bool {
        match self {
            Self::Sac(sac) => sac.reads_model(),
            Self::Bc(_) | Self::Iql(_) | Self::Td3Bc(_) | Self::Regulator(..) => false,
            Self::Es(_) => true,
        }
    }

    pub fn seed(&self) -> u64 {
        match self {
            Self::Sac(sac) => sac.seed,
            Self::Bc(bc) => bc.seed,
            Self::Es(es) => es.seed,
            Self::Iql(iql) => iql.seed,
            Self::Td3Bc(td3) => td3.seed,
            Self::Regulator(_, tuning) => tuning.seed,
        }
    }
}
