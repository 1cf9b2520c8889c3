//! Everything that an output depends on. The same fields give its key and explain a rerun, so the
//! two cannot disagree.

use crate::Hash;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::collections::{BTreeMap, BTreeSet};

/// Values longer than this, such as hashes of files, are not spelled out in a reason.
const LONGEST_SHOWN: usize = 48;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Recipe {
    pub kind: String,
    pub revision: u32,
    pub settings: BTreeMap<String, Value>,
    /// The hash of each output that it reads.
    pub inputs: BTreeMap<String, Hash>,
}

impl Recipe {
    pub fn key(&self) -> Hash {
        Hash::of_data(self)
    }

    /// Its keys under each earlier revision, the latest first.
    pub fn earlier_keys(&self) -> impl Iterator<Item = Hash> {
        (1..self.revision).rev().map(|revision| Self { revision, ..self.clone() }.key())
    }

    /// How it differs from an earlier recipe, as in `k: 20 -> 10`. Empty if the keys are equal.
    pub fn changes_since(&self, old: &Self) -> Vec<String> {
        if self.kind != old.kind {
            return vec![format!("kind: {} -> {}", old.kind, self.kind)];
        }
        let mut changes = Vec::new();
        if self.revision != old.revision {
            changes.push(format!("revision: {} -> {}", old.revision, self.revision));
        }
        // Choosing another method brings its settings into the key and takes others out. The choice
        // is the reason, so those are told only when nothing else changed.
        let (both, one): (Vec<_>, Vec<_>) = differing(&old.settings, &self.settings)
            .partition(|(_, old, new)| old.is_some() && new.is_some());
        for (name, old, new) in if both.is_empty() { one } else { both } {
            let [old, new] = [old, new].map(|value| match value {
                None | Some(Value::Null) => "none".to_owned(),
                Some(Value::String(text)) => text.clone(),
                Some(other) => other.to_string(),
            });
            let short = old.len().max(new.len()) <= LONGEST_SHOWN;
            changes.push(if short { format!("{name}: {old} -> {new}") } else { format!("{name} changed") });
        }
        changes.extend(differing(&old.inputs, &self.inputs).map(|(name, ..)| format!("{name} changed")));
        changes
    }
}

fn differing<'a, T: PartialEq>(
    old: &'a BTreeMap<String, T>,
    new: &'a BTreeMap<String, T>,
) -> impl Iterator<Item = (&'a String, Option<&'a T>, Option<&'a T>)> {
    let names: BTreeSet<_> = old.keys().chain(new.keys()).collect();
    names.into_iter().map(|name| (name, old.get(name), new.get(name))).filter(|(_, old, new)| old != new)
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::json;

    fn recipe(settings: Value) -> Recipe {
        Recipe {
            kind: "penalty".into(),
            revision: 1,
            settings: serde_json::from_value(settings).unwrap(),
            inputs: BTreeMap::new(),
        }
    }

    #[test]
    fn a_change_is_told_with_both_values() {
        assert_eq!(
            recipe(json!({"k": 10, "a": 1})).changes_since(&recipe(json!({"k": 20, "a": 1}))),
            ["k: 20 -> 10"]
        );
    }

    #[test]
    fn the_order_of_a_nested_table_is_not_in_the_key() {
        assert_eq!(
            recipe(json!({"t": {"a": 1, "b": 2}})).key(),
            recipe(json!({"t": {"b": 2, "a": 1}})).key()
        );
    }

    fn recipes() -> impl Strategy<Value = Recipe> {
        let table = || prop::collection::btree_map("[ab]", 0..2u8, 0..3);
        (0..2u32, table(), table()).prop_map(|(revision, settings, inputs)| Recipe {
            revision,
            inputs: inputs.into_iter().map(|(name, byte)| (name, Hash::of_bytes(&[byte]))).collect(),
            ..recipe(json!(settings))
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(0), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn there_is_a_reason_exactly_when_the_key_differs(old in recipes(), new in recipes()) {
            prop_assert_eq!(new.changes_since(&old).is_empty(), new.key() == old.key());
        }
    }
}
