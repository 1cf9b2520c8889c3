//! What the judge found of one controller. It is all that a verdict rests on.

use super::{Comparison, Excursion, UnseenPair};
use gelato_control::goal::LoggedLimit;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Assessment {
    pub logged: Logged,
    pub returns: Comparison,
    /// The share of its episodes that were stopped, as the members disagreed or it left the logs.
    pub stopped: f64,
    pub excursion: Option<Excursion>,
    pub unseen_pair: Option<UnseenPair>,
    /// The largest share of its steps that lie past one edge in episodes that were not stopped.
    pub unpunished_share: f64,
    /// The same in all episodes, for the edges that the logs crowd up to, as they would under a limit. Only networks
    /// tell those apart.
    pub past_a_sharp_edge: f64,
    /// How much networks disagree on its steps, as a multiple of how much they do on held-out ones. Otherwise 1.
    pub disagreement: f64,
    /// The mean square gap between its actions and those of the best logged episodes.
    pub departure: f64,
    /// For each limit, the share of its steps that break it.
    pub violation_rates: Vec<f64>,
    /// It is false for a policy from elsewhere, which can break any limit.
    pub has_built_in_limits: bool,
    /// Whether it is a program of the user's, which gelato cannot export and so never chooses.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_a_program: bool,
    pub episodes: Vec<JudgedEpisode>,
    /// Whether the judge was an identified plant.
    pub is_replayed: bool,
    pub robustness: Robustness,
}

/// How a controller does where the plant is not as it was logged, and which actuators are not known at all.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Robustness {
    pub stresses: Vec<Stress>,
    /// What it would return in addition, if it might pass the logged range of the actions.
    pub gain_past_the_range: Option<f64>,
    /// The actions whose effect the logs do not show.
    pub unknown_effects: Vec<usize>,
}

gelato_base::choice! {
    /// How a plant may differ from its logs.
    pub enum Change {
        Weaker = "weaker",
        Stronger = "stronger",
        SensorOffset = "sensor_offset",
        OutsideStart = "outside_start",
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Stress {
    pub change: Change,
    pub judged_return: f64,
    /// Half the width of its interval. An identified plant replays the logs' own luck, and has none.
    #[serde(default)]
    pub margin: f64,
    /// Empty where the change itself would break limits.
    pub violation_rates: Vec<f64>,
}

impl Stress {
    /// Whether it is not clearly below a return.
    pub fn may_reach(&self, other: f64) -> bool {
        self.judged_return + self.margin >= other
    }
}

/// What the logs did on the stretches that the episodes are drawn from.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Logged {
    pub mean_return: f64,
    pub stretches: usize,
    /// The full length of an episode.
    pub steps: usize,
    pub mean_steps: f64,
    /// The mean sum of a stretch's absolute rewards.
    pub scale: f64,
    /// The limits, and how often the logs broke each.
    pub limits: Vec<LoggedLimit>,
}

/// One episode in the judge, beside the logged stretch whose start and disturbances it shares.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct JudgedEpisode {
    /// Where that stretch starts in the dataset.
    pub first_step: usize,
    pub logged_return: f64,
    /// The member that it was played in.
    pub member: usize,
    pub judged_return: f64,
    /// The steps that it took before it ended or was stopped.
    pub steps: usize,
    pub stopped: bool,
    /// For each limit, the steps that broke it.
    pub violations: Vec<usize>,
}
