//! gelato's own `dataset.safetensors`, as the `dataset` stage stores it.

use crate::{ActionCoding, Frame, Loaded, Logs, Spec};
use anyhow::{Context, Result, ensure};
use gelato_base::arrays::Arrays;
use gelato_base::error::hinted;
use serde::Deserialize;
use std::path::Path;

/// The part of a stored dataset's description that says how to read its steps.
#[derive(Deserialize)]
struct Description {
    actions: ActionCoding,
    history: usize,
    frame: Option<Frame>,
    #[serde(default)]
    computes_rewards: bool,
}

fn open(path: &Path) -> Result<(Logs, Description, Spec)> {
    let arrays = Arrays::open(path)?;
    let (logs, about): (Logs, Description) = Logs::load(&arrays)
        .and_then(|logs| Ok((logs, arrays.description()?)))
        .context(hinted("it is not a dataset that gelato stored", "save other arrays with `numpy.savez`"))?;
    let (width, history, actions) = (logs.observations.cols(), about.history, logs.actions.cols());
    ensure!(width > history.saturating_mul(actions + 1), "the file is damaged");
    let reading = (width - history * actions) / (history + 1);
    let spec = match &about.actions {
        ActionCoding::Box(bounds) | ActionCoding::Mixed { bounds, .. } => {
            let levels = about.actions.actuators().into_iter().map(|actuator| actuator.levels).collect();
            Spec::continuous(reading, bounds.cols(), Some(bounds.clone())).choosing(levels)
        }
        ActionCoding::OneHot(count) => Spec::discrete(reading, Some(*count)),
    };
    let spec = spec.seeing(about.frame);
    Ok((logs, about, spec))
}

pub fn spec(path: &Path) -> Result<Spec> {
    Ok(open(path)?.2)
}

/// Its steps, without any history that was stacked onto them.
pub fn read(path: &Path) -> Result<Loaded> {
    let (logs, about, spec) = open(path)?;
    ensure!(logs.is_sound() && logs.actions.cols() == spec.action_dim(), "the file is damaged");
    let reading = spec.obs_dim();
    let logs = logs.map_observations(reading, |stacked| stacked[..reading].to_vec());
    let mut loaded = Loaded::new(logs, spec, "gelato's own");
    if about.computes_rewards {
        loaded
            .notes
            .push("its rewards were computed from a formula that it does not hold, so all are 0".to_owned());
    }
    Ok(loaded)
}
