//! The policies that are tuned on an identified plant.

use crate::kinds::metrics::{Figure, metrics};
use crate::kinds::{Context, LeftOut};
use anyhow::Result;
use gelato_base::arrays::stats::significant;
use gelato_classical::{DescentSettings, Designer, Loop, System, TuningSettings};
use gelato_control::{Dataset, Role, Schema};
use gelato_learn::policy::Policy;
use std::fmt;

pub enum Method {
    Pid,
    Mpc,
    Descent(DescentSettings),
}

metrics! {
    pub struct Tuning {
        /// In mean absolute logged rewards a step, with the costs of limits and over a spread of plants.
        cost: Figure,
        history: usize,
        ;
        loops: Vec<Loop>,
        /// The loops in the data's names.
        gains: String,
        horizon: usize,
        started_from: String,
    }
}

impl fmt::Display for Tuning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.loops, self.horizon, &self.started_from) {
            (Some(_), ..) => f.write_str(self.gains.as_deref().unwrap_or("tuned")),
            (_, Some(horizon), _) => {
                write!(f, "it plans {horizon} steps ahead, from the last {}", self.history)
            }
            (.., start) => write!(
                f,
                "it descended from {}, and sees the last {} steps",
                start.as_deref().unwrap_or_default(),
                self.history
            ),
        }
    }
}

/// A line for each loop, to be typed into a controller of the ideal (ISA) form.
pub fn gains(loops: &[Loop], schema: &Schema) -> String {
    let (observations, actions) = (schema.names_of(Role::Observation), schema.names_of(Role::Action));
    let time = |steps: f64| match schema.step_seconds() {
        Some(seconds) => format!("{} s", significant(steps * seconds)),
        None => format!("{} steps", significant(steps)),
    };
    let line = |own: &Loop| {
        let (action, column) = (&actions[own.action], &observations[own.column]);
        let [integral, derivative] = [own.integral_steps, own.derivative_steps].map(time);
        let mut line = format!(
            "`{action}` holds `{column}`: Kc {}, Ti {integral}, Td {derivative}",
            significant(own.gain)
        );
        line.extend(
            (own.tracking_steps > 0.0).then(|| format!(", tracking time {}", time(own.tracking_steps))),
        );
        line.extend((own.offset != 0.0).then(|| format!(", setpoint offset {}", significant(own.offset))));
        let feedforward = |(col, gain): &(usize, f64)| {
            format!(", feedforward {} × `{}`", significant(*gain), observations[*col])
        };
        line.extend(own.feedforward.iter().map(feedforward));
        line
    };
    Vec::from_iter(loops.iter().map(line)).join("\n")
}

pub fn design(
    method: &Method,
    settings: &TuningSettings,
    data: &Dataset,
    context: &Context,
) -> Result<Result<(Policy, Tuning), LeftOut>> {
    let absent = || Ok(Err(LeftOut("the pipeline has no `system` stage".to_owned())));
    let system: System = match if context.has::<System>() { context.input() } else { absent() }? {
        Ok(system) => system,
        Err(why) => return Ok(Err(why)),
    };
    let plain = data.remembering(0)?;
    let (designer, none) = (Designer::new(&plain, &system, settings, context.monitor), Tuning::default());
    let made = match method {
        Method::Pid => designer.pid()?.map(|(design, loops)| (design, Tuning { loops: Some(loops), ..none })),
        Method::Mpc => {
            designer.mpc()?.map(|(design, horizon)| (design, Tuning { horizon: Some(horizon), ..none }))
        }
        Method::Descent(settings) => {
            let (design, start) = designer.descent(settings)?;
            Some((design, Tuning { started_from: Some(start.to_owned()), ..none }))
        }
    };
    let Some((design, tuning)) = made else {
        return Ok(Err(LeftOut(
            "the reward sets no target, as `temp - setpoint` or `temp - 65` would".to_owned(),
        )));
    };
    let policy = Policy::regulator(&design.layers, design.scale, &data.remembering(design.history)?);
    Ok(Ok((policy, Tuning { cost: design.cost.into(), history: design.history, ..tuning })))
}
