//! One stage, as all the layers together declare it.

use super::document::Given;
use super::layer::{Layer, StageTable};
use super::resolve::{Resolved, resolve};
use super::top::{Top, Wiring};
use crate::kind::Catalogue;
use crate::kind::KindInfo;
use crate::{Error, Place};
use gelato_base::settings::{Field, Settings, Values};
use itertools::Itertools;
use std::sync::LazyLock;

pub struct Declared {
    pub name: String,
    pub kind: &'static KindInfo,
    pub wiring: Wiring,
    pub settings: Resolved,
    /// Its header in the last file that has one.
    pub place: Place,
    /// The stage that it was added for, if no file declares it.
    pub implied_by: Option<String>,
}

impl Declared {
    /// Where a setting was given, or else the stage's header.
    pub fn place_of(&self, setting: &str) -> &Place {
        self.settings.places.get(setting).unwrap_or(&self.place)
    }

    fn new(
        tables: &[&StageTable],
        known: &[&str],
        top: &Values,
        catalogue: &Catalogue,
    ) -> Result<Self, Error> {
        static COMMON: LazyLock<Vec<Field>> = LazyLock::new(Wiring::fields);
        let header = tables.iter().rfind(|table| table.declares);
        let StageTable { name, place, .. } = header.unwrap_or(&tables[0]);
        if name.is_empty() || name.contains('.') || name.contains(char::is_control) {
            return Err(Error::invalid(format!("a stage cannot be called {name:?}"))
                .at(place)
                .hint("leave out dots, which `--set` splits at"));
        }
        let layers: Vec<&[Given]> = tables.iter().map(|table| &table.settings[..]).collect();
        let named = layers.iter().flat_map(|layer| layer.iter()).rfind(|given| given.name == "kind");
        let kinds = || catalogue.names();
        let wanted = named.map_or(&name[..], |given| given.value.as_str().unwrap_or_default());
        let kind = match (catalogue.kind(wanted), named) {
            (_, None) if header.is_none() => {
                return Err(Error::invalid(format!("there is no stage `{name}`"))
                    .at(place)
                    .suggest(name, known.iter().copied()));
            }
            (Some(kind), _) => kind,
            (None, Some(given)) => {
                return Err(Error::invalid(format!("unknown kind {}", given.value))
                    .at(&given.place)
                    .suggest(wanted, kinds()));
            }
            (None, None) => {
                let error = Error::invalid(format!("stage `{name}` has no `kind`, and no kind has its name"));
                return Err(error.at(place).suggest(name, kinds()));
            }
        };

        let makes = layers.iter().flat_map(|layer| layer.iter()).rfind(|given| given.name == "makes");
        let kind = kind.making(makes.map(|given| &given.value));

        // What it hands on to its candidates is checked here, so that an error names the table that was written.
        let handed_on =
            handed_on(kind, catalogue).filter(|field| kind.fields.iter().all(|own| own.name != field.name));
        let handed_on = handed_on.collect_vec();
        let fields: Vec<_> = kind.fields.iter().chain(&*COMMON).chain(handed_on.iter().copied()).collect();
        let mut settings =
            resolve(&fields, &layers, top, &format!("in stage `{name}`"), &|name| home(name, catalogue))?;
        settings.values.retain(|name, _| handed_on.iter().all(|field| field.name != name));
        let wiring: Values =
            COMMON.iter().filter_map(|field| settings.values.shift_remove_entry(field.name)).collect();
        Ok(Self {
            name: name.clone(),
            kind,
            wiring: Wiring::from_values(&wiring),
            settings,
            place: place.clone(),
            implied_by: None,
        })
    }
}

/// The settings that a stage of this kind takes on behalf of its candidates.
fn handed_on(kind: &KindInfo, catalogue: &Catalogue) -> impl Iterator<Item = &'static Field> + use<> {
    kind.chooses_among.and_then(|name| catalogue.kind(name)).into_iter().flat_map(|among| &among.fields)
}

/// A candidate's tables, each layer's after what that layer gives its `chooser` for it. Which algorithm a
/// candidate is stays as its own tables say.
fn with_pinned_settings(
    layers: &[&Layer],
    candidate: &Declared,
    chooser: &Declared,
    catalogue: &Catalogue,
) -> Vec<StageTable> {
    let selector = candidate.kind.fields.first().filter(|_| !(candidate.kind.alternatives)().is_empty());
    let is_pinned = |given: &&Given| {
        let is_own = selector
            .is_some_and(|own| own.name == given.name && candidate.settings.places.contains_key(own.name));
        let has = |field: &Field| field.name == given.name;
        !is_own && handed_on(chooser.kind, catalogue).any(has) && candidate.kind.fields.iter().any(has)
    };
    let mut tables = Vec::new();
    for layer in layers {
        for table in layer.stages.iter().filter(|table| table.name == chooser.name) {
            let settings = table.settings.iter().filter(is_pinned).cloned().collect();
            tables.push(StageTable {
                name: candidate.name.clone(),
                place: table.place.clone(),
                settings,
                declares: false,
            });
        }
        tables.extend(layer.stages.iter().filter(|table| table.name == candidate.name).cloned());
    }
    tables
}

/// Where a setting of this name belongs.
pub fn home(setting: &str, catalogue: &Catalogue) -> Option<String> {
    if setting == "extends" || Top::fields().iter().any(|field| field.name == setting) {
        return Some(format!(
            "`{setting}` is a top-level setting, so it goes above the first `[stages.…]` line"
        ));
    }
    if catalogue.kind(setting).is_some() {
        return Some(format!("a stage's table is written `[stages.{setting}]`"));
    }
    let owners: Vec<&str> = catalogue
        .kinds
        .iter()
        .filter(|kind| kind.fields.iter().any(|field| field.name == setting))
        .map(|kind| kind.name)
        .collect();
    (!owners.is_empty()).then(|| format!("`{setting}` is a setting of `{}`", owners.join("`, `")))
}

/// Every stage of `layers`, grouped by kind.
pub fn declare(layers: &[&Layer], top: &Values, catalogue: &Catalogue) -> Result<Vec<Declared>, Error> {
    let tables = || layers.iter().flat_map(|layer| &layer.stages);
    let known =
        tables().filter(|table| table.declares).map(|table| &table.name[..]).sorted().dedup().collect_vec();
    let declare = |name| {
        Declared::new(&tables().filter(|table| table.name == name).collect_vec(), &known, top, catalogue)
    };
    let mut stages: Vec<Declared> =
        tables().map(|table| &table.name[..]).unique().map(declare).try_collect()?;
    for i in 0..stages.len() {
        let chooser = stages[i].wiring.candidate_of.as_ref();
        if let Some(chooser) = chooser.and_then(|name| stages.iter().find(|other| other.name == *name)) {
            let tables = with_pinned_settings(layers, &stages[i], chooser, catalogue);
            stages[i] = Declared::new(&tables.iter().collect_vec(), &known, top, catalogue)?;
        }
    }
    stages.sort_by_key(|stage| catalogue.rank(stage.kind));
    Ok(stages)
}
