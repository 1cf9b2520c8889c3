//! gelato's own `dataset.safetensors`, as the `dataset` stage stores it.

use crate::arrays::Arrays;
use crate::data::{ActionCoding, Dataset, Loaded, Spec};
use crate::error::hinted;
use anyhow::{Context, Result, ensure};
use std::path::Path;

fn open(path: &Path) -> Result<(Dataset, Spec)> {
    let data = Dataset::read(&Arrays::open(path)?)
        .context(hinted("it is not a dataset that gelato stored", "save other arrays with `numpy.savez`"))?;
    let history = data.about.history;
    ensure!(data.obs_dim() > history.saturating_mul(data.logs.actions.cols() + 1), "the file is damaged");
    let spec = match &data.about.actions {
        ActionCoding::Box(bounds) | ActionCoding::Mixed { bounds, .. } => {
            let levels = data.about.actions.actuators().into_iter().map(|actuator| actuator.levels).collect();
            Spec::continuous(data.reading_dim(), bounds.cols(), Some(bounds.clone())).choosing(levels)
        }
        ActionCoding::OneHot(count) => Spec::discrete(data.reading_dim(), Some(*count)),
    };
    let spec = spec.seeing(data.about.frame);
    Ok((data, spec))
}

pub fn spec(path: &Path) -> Result<Spec> {
    Ok(open(path)?.1)
}

/// Its steps, without any history that was stacked onto them.
pub fn read(path: &Path) -> Result<Loaded> {
    let (data, spec) = open(path)?;
    ensure!(data.logs.is_sound() && data.logs.actions.cols() == spec.action_dim(), "the file is damaged");
    let reading = spec.obs_dim();
    let logs = data.logs.map_observations(reading, |stacked| stacked[..reading].to_vec());
    let mut loaded = Loaded::new(logs, spec, "gelato's own");
    if data.about.computes_rewards {
        loaded
            .notes
            .push("its rewards were computed from a formula that it does not hold, so all are 0".to_owned());
    }
    Ok(loaded)
}
