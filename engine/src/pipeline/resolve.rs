//! Merging layers of settings, and checking each against its declaration.

use super::document::Given;
use crate::{Error, Place};
use gelato_base::settings::{Field, Values};
use serde_json::Value;
use std::collections::BTreeMap;

/// Settings with their defaults filled in, and the place of each that was given.
#[derive(Default)]
pub struct Resolved {
    pub values: Values,
    pub places: BTreeMap<&'static str, Place>,
}

/// Resolves `fields` from the settings of each layer, earliest first. `scope` ends a message, as in
/// "in stage `model`", and `elsewhere` says where a setting that is unknown here belongs.
pub fn resolve(
    fields: &[&Field],
    layers: &[&[Given]],
    top: &Values,
    scope: &str,
    elsewhere: &dyn Fn(&str) -> Option<String>,
) -> Result<Resolved, Error> {
    let mut chosen: BTreeMap<&str, Given> = BTreeMap::new();
    for layer in layers {
        let mut known = Vec::new();
        for given in *layer {
            let name = given.name.split('.').next().unwrap_or_default();
            let Some(rank) = fields.iter().position(|field| field.name == name) else {
                let unknown = Error::invalid(format!("unknown setting `{name}` {scope}")).at(&given.place);
                return Err(match elsewhere(name) {
                    Some(hint) => unknown.hint(hint),
                    None => unknown.suggest(name, fields.iter().map(|field| field.name)),
                });
            };
            known.push((rank, given));
        }
        // Where one table gives two settings that replace each other, the first declared wins.
        known.sort_by_key(|&(rank, _)| std::cmp::Reverse(rank));
        for (rank, given) in known {
            let field = fields[rank];
            field.replaces.and_then(|other| chosen.remove(other));
            let value = with_part(chosen.remove(field.name).map(|old| old.value), &given.name, &given.value);
            chosen.insert(field.name, Given { value, ..given.clone() });
        }
    }

    let mut resolved = Resolved::default();
    for field in fields {
        let value = match chosen.remove(field.name) {
            None if field.inherited => top[field.name].clone(),
            None => field.default_among(&resolved.values).clone(),
            Some(Given { value, place, .. }) => {
                let read = field
                    .read(&value, &place.folder)
                    .map_err(|detail| invalid(field, &value, detail, scope).at(&place))?;
                resolved.places.insert(field.name, place);
                read
            }
        };
        resolved.values.insert(field.name.to_owned(), value);
    }
    Ok(resolved)
}

/// The value after `path = new`, where a path such as `columns.obs` names one entry of a table.
fn with_part(old: Option<Value>, path: &str, new: &Value) -> Value {
    let Some((_, key)) = path.split_once('.') else { return new.clone() };
    let mut table = old.and_then(|old| old.as_object().cloned()).unwrap_or_default();
    table.insert(key.to_owned(), new.clone());
    table.into()
}

fn invalid(field: &Field, value: &Value, detail: Option<String>, scope: &str) -> Error {
    let (name, expected) = (field.name, field.expected());
    let error = Error::invalid(match detail {
        Some(detail) => format!("`{name}` {scope} must be {expected}: {detail}"),
        None => format!("`{name}` {scope} must be {expected}, not `{value}`"),
    });
    match value.as_str() {
        Some(word) if !field.choices.is_empty() => error.suggest(word, field.choices.iter().copied()),
        _ if field.default.is_null() => error.hint(&field.help),
        _ => error.hint(format!("the default is `{}`", field.default)),
    }
}
