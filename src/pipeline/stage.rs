//! One stage, as all the layers together declare it.

use super::layer::{Given, Layer, StageTable};
use super::resolve::{Resolved, resolve};
use super::top::{Top, Wiring};
use super::{Diagnostic, Place};
use gelato_stages::kinds::{KindInfo, registry};
use gelato_stages::settings::{Settings, Values};

pub struct Declared {
    pub name: String,
    pub kind: &'static KindInfo,
    pub wiring: Wiring,
    pub settings: Resolved,
    /// Its header in the last file that has one.
    place: Place,
}

impl Declared {
    /// Where a setting was given, or else the stage's header.
    pub fn place_of(&self, setting: &str) -> &Place {
        self.settings.places.get(setting).unwrap_or(&self.place)
    }

    fn new(tables: &[&StageTable], files: usize, known: &[&str], top: &Values) -> Result<Self, Diagnostic> {
        let (name, place) = (&tables[0].name, &tables[files.max(1) - 1].place);
        if name.is_empty() || name.contains('.') || name.contains(char::is_control) {
            return Err(Diagnostic::new(format!("a stage cannot be called {name:?}"))
                .at(place)
                .hint("leave out dots, which `--set` splits at"));
        }
        let layers: Vec<&[Given]> = tables.iter().map(|table| &table.settings[..]).collect();
        let named = layers.iter().flat_map(|layer| layer.iter()).rfind(|given| given.name == "kind");
        let kinds = || registry().iter().map(|kind| kind.name);
        let wanted = named.map_or(&name[..], |given| given.value.as_str().unwrap_or_default());
        let kind = match (registry().iter().find(|kind| kind.name == wanted), named) {
            (_, None) if files == 0 => {
                return Err(Diagnostic::new(format!("there is no stage `{name}`"))
                    .at(place)
                    .suggest(name, known.iter().copied()));
            }
            (Some(kind), _) => kind,
            (None, Some(given)) => {
                return Err(Diagnostic::new(format!("unknown kind {}", given.value))
                    .at(&given.place)
                    .suggest(wanted, kinds()));
            }
            (None, None) => {
                let error =
                    Diagnostic::new(format!("stage `{name}` has no `kind`, and no kind has its name"));
                return Err(error.at(place).suggest(name, kinds()));
            }
        };

        let common = Wiring::fields();
        let fields: Vec<_> = kind.fields.iter().chain(&common).collect();
        let mut settings = resolve(&fields, &layers, top, &format!("in stage `{name}`"), &home)?;
        let wiring: Values =
            common.iter().filter_map(|field| settings.values.shift_remove_entry(field.name)).collect();
        Ok(Self {
            name: name.clone(),
            kind,
            wiring: Wiring::from_values(&wiring),
            settings,
            place: place.clone(),
        })
    }
}

/// Where a setting of this name belongs.
pub fn home(setting: &str) -> Option<String> {
    if setting == "extends" || Top::fields().iter().any(|field| field.name == setting) {
        return Some(format!(
            "`{setting}` is a top-level setting, so it goes above the first `[stages.…]` line"
        ));
    }
    if registry().iter().any(|kind| kind.name == setting) {
        return Some(format!("a stage's table is written `[stages.{setting}]`"));
    }
    let owners: Vec<&str> = registry()
        .iter()
        .filter(|kind| kind.fields.iter().any(|field| field.name == setting))
        .map(|kind| kind.name)
        .collect();
    (!owners.is_empty()).then(|| format!("`{setting}` is a setting of `{}`", owners.join("`, `")))
}

/// Every stage of `layers`, of which the first `files` are files, each after the kinds it can read.
pub fn declare(layers: &[Layer], files: usize, top: &Values) -> Result<Vec<Declared>, Diagnostic> {
    let in_files: Vec<&str> =
        layers[..files].iter().flat_map(|layer| &layer.stages).map(|table| &table.name[..]).collect();
    let mut known = in_files.clone();
    known.sort_unstable();
    known.dedup();
    let tables = || layers.iter().flat_map(|layer| &layer.stages);
    let mut stages: Vec<Declared> = Vec::new();
    for StageTable { name, .. } in tables() {
        if stages.iter().all(|stage| stage.name != *name) {
            let own: Vec<_> = tables().filter(|table| table.name == *name).collect();
            stages.push(Declared::new(
                &own,
                in_files.iter().filter(|other| *other == name).count(),
                &known,
                top,
            )?);
        }
    }
    stages.sort_by_key(|stage| registry().iter().position(|kind| kind.name == stage.kind.name));
    Ok(stages)
}
