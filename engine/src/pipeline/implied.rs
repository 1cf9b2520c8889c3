//! Adding the stages that a kind [implies](crate::kind::Implied).

use super::lineage::Inputs;
use super::resolve::Resolved;
use super::stage::Declared;
use crate::kind::{Catalogue, Count, Implied};

/// The same stages, each after those that it implies.
pub fn add(stages: Vec<(Declared, Inputs)>, catalogue: &Catalogue) -> Vec<(Declared, Inputs)> {
    let (mut all, mut places) = (Vec::<(Declared, Inputs)>::new(), Vec::new());
    for (stage, inputs) in stages {
        let given: Inputs = inputs.into_iter().map(|(slot, input)| (slot, places[input])).collect();
        let mut inputs = given.clone();
        for implied @ Implied { for_each, read_as, .. } in stage.kind.implied {
            for (slot, &subject) in given.iter().filter(|(slot, _)| for_each.owns(slot)) {
                let own = declare(&stage, implied, &all[subject].0.name, catalogue);
                let read = own.kind.all_inputs.iter().map(|input| {
                    (input.name.to_owned(), if input.subject { subject } else { given[input.name] })
                });
                let slot = match for_each.member(slot) {
                    Some((place, name)) if read_as.count == Count::Many => read_as.slot(place, name),
                    _ => read_as.name.to_owned(),
                };
                inputs.insert(slot, all.len());
                all.push((own, read.collect()));
            }
        }
        places.push(all.len());
        all.push((stage, inputs));
    }
    all
}

/// Its name has a dot, which that of no declared stage can.
fn declare(owner: &Declared, implied: &Implied, subject: &str, catalogue: &Catalogue) -> Declared {
    let kind = catalogue.kind(implied.kind).expect("an implied kind is in the catalogue");
    let values = kind.fields.iter().map(|field| {
        let given = owner.settings.values.get(field.name).unwrap_or(&field.default);
        (field.name.to_owned(), if implied.with == Some(field.name) { true.into() } else { given.clone() })
    });
    Declared {
        name: [&owner.name, subject].into_iter().chain(implied.with).collect::<Vec<_>>().join("."),
        settings: Resolved { values: values.collect(), places: owner.settings.places.clone() },
        wiring: owner.wiring.clone(),
        place: owner.place.clone(),
        implied_by: Some(owner.name.clone()),
        kind,
    }
}
