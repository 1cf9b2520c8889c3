//! Several algorithms that each declare their own settings, and share one table of a pipeline file.

use super::Field;

/// The settings of one algorithm.
pub struct Alternative {
    /// The value that chooses it.
    pub name: &'static str,
    pub about: &'static str,
    pub fields: Vec<Field>,
}

/// One list of fields for a table in which `selector` chooses among `alternatives`. A setting that
/// several declare keeps each one's default, and is in the key only under those that declare it.
pub fn merge(selector: Field, alternatives: Vec<Alternative>) -> Vec<Field> {
    let selector_name = selector.name;
    let mut merged = vec![selector];
    for alternative in alternatives {
        for field in alternative.fields {
            match merged.iter_mut().find(|known| known.name == field.name) {
                None => merged.push(Field { only: Some((selector_name, vec![alternative.name])), ..field }),
                Some(known) => {
                    assert_eq!(known.expected(), field.expected(), "`{}` is read in two ways", field.name);
                    known.only.iter_mut().for_each(|(_, names)| names.push(alternative.name));
                    if known.default != field.default {
                        known.unless.push((selector_name, alternative.name, field.default));
                    }
                }
            }
        }
    }
    merged
}
