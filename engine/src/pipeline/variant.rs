//! One variant of a sweep: layers, resolved into stages that know their inputs.

use super::graph::{self, Graph};
use super::layer::Layer;
use super::request::Request;
use super::resolve::{Resolved, resolve};
use super::stage::{self, Declared};
use super::top::{Labels, Layout, Top};
use crate::Error;
use crate::kind::Catalogue;
use crate::kind::{KindInfo, Traits};
use gelato_base::machine::DeviceKind;
use gelato_base::settings::{Field, Problem, Settings, Values};
use gelato_control::envs::Env;
use std::collections::BTreeMap;
use std::sync::LazyLock;

/// What a variant's stages share.
pub struct Shared {
    pub top: Resolved,
    pub env: Option<Env>,
    pub device: DeviceKind,
}

pub fn stages(layers: &[&Layer], catalogue: &Catalogue) -> Result<(Shared, Graph), Error> {
    static FIELDS: LazyLock<Vec<Field>> = LazyLock::new(Top::fields);
    let elsewhere = |name: &str| {
        let near = ["extends", "stages", "sweep", "slurm", "report"]
            .into_iter()
            .find(|word| *word != name && strsim::jaro_winkler(word, &name.to_lowercase()) > 0.9);
        near.map(|word| format!("did you mean `{word}`?")).or_else(|| stage::home(name, catalogue))
    };
    let given: Vec<_> = layers.iter().map(|layer| &layer.top[..]).collect();
    let top =
        resolve(&FIELDS.iter().collect::<Vec<_>>(), &given, &Values::new(), "at the top level", &elsewhere)?;
    let settings = Top::from_values(&top.values);
    let declared = stage::declare(layers, &top.values, catalogue)?;
    let traits = |stage: &Declared| (stage.kind.traits)(&stage.settings.values);
    let any =
        |holds: fn(Traits) -> bool| declared.iter().any(|stage| stage.wiring.enabled && holds(traits(stage)));
    let [has_a_plant, has_a_formula] = [any(|own| own.declares_a_plant), any(|own| own.computes_reward)];
    let is_suited = |stage: &Declared| if traits(stage).is_classical { has_a_formula } else { has_a_plant };
    let (stages, removed): (Vec<_>, Vec<_>) = declared
        .into_iter()
        .partition(|stage| stage.wiring.enabled && (!stage.wiring.plants_only || is_suited(stage)));
    let origins: Vec<_> =
        stages.iter().flat_map(|stage| (stage.kind.origins)(&stage.settings.values)).collect();
    let env = settings.env(&origins).map_err(|Problem { setting, error }| {
        let place = top.places.get(setting).or_else(|| stages.first().map(|first| first.place_of("source")));
        place.into_iter().fold(Error::invalid(error), Error::at)
    })?;
    let connected = graph::connect(stages, &removed, env.as_ref())?;
    Ok((Shared { top, env, device: settings.device }, connected))
}

/// What `[report]` says.
pub fn layout(layers: &[Layer]) -> Result<Layout, Error> {
    // Each label is given by itself, so that a later file changes one and keeps the rest.
    let (mut labels, mut given) = (BTreeMap::new(), Vec::new());
    for own in layers.iter().flat_map(|layer| &layer.report) {
        match (own.name.strip_prefix("labels."), own.value.as_str()) {
            (Some(name), Some(label)) => drop(labels.insert(name.to_owned(), label.to_owned())),
            (Some(name), None) => {
                return Err(Error::invalid(format!("the label of `{name}` must be a string")).at(&own.place));
            }
            (None, _) => given.push(std::slice::from_ref(own)),
        }
    }
    let fields = Layout::fields();
    let resolved =
        resolve(&fields.iter().collect::<Vec<_>>(), &given, &Values::new(), "in `[report]`", &|_| None)?;
    Ok(Layout { labels: Labels(labels), ..Layout::from_values(&resolved.values) })
}

/// What a stage of this kind asks Slurm for: `[slurm]`, overridden by `[slurm.KIND]`.
pub fn request(layers: &[&Layer], kind: &KindInfo, catalogue: &Catalogue) -> Result<Request, Error> {
    let (mut general, mut own) = (Vec::new(), Vec::new());
    for given in layers.iter().flat_map(|layer| &layer.slurm) {
        match given.name.split_once('.') {
            None => general.push(vec![given.clone()]),
            Some((scope, name)) if scope == kind.name => {
                own.push(vec![super::document::Given { name: name.to_owned(), ..given.clone() }])
            }
            Some((scope, _)) if catalogue.kind(scope).is_some() => {}
            Some((scope, _)) => {
                let unknown =
                    Error::invalid(format!("`[slurm.{scope}]` names no kind of stage")).at(&given.place);
                return Err(unknown.suggest(scope, catalogue.names()));
            }
        }
    }
    let given: Vec<_> = general.iter().chain(&own).map(Vec::as_slice).collect();
    if given.is_empty() {
        return Ok(Request::default());
    }
    let fields = Request::fields();
    Ok(Request::from_values(
        &resolve(&fields.iter().collect::<Vec<_>>(), &given, &Values::new(), "in `[slurm]`", &|_| None)?
            .values,
    ))
}
