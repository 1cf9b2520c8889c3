//! The store through its public interface.

use gelato_cache::{Hash, Lookup, Recipe, Report, Store};
use std::fs;
use std::os::unix::fs::MetadataExt;

fn recipe(revision: u32) -> Recipe {
    Recipe { kind: "test".into(), revision, settings: Default::default(), inputs: Default::default() }
}

fn publish(store: &Store, revision: u32, contents: &str) -> Hash {
    let key = recipe(revision).key();
    let claim = store.try_claim(key).unwrap().unwrap();
    fs::write(claim.begin().unwrap().join("data"), contents).unwrap();
    claim.publish(recipe(revision), Report::default()).unwrap();
    key
}

fn store() -> (tempfile::TempDir, Store) {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::create(folder.path()).unwrap();
    (folder, store)
}

#[test]
fn equal_files_exist_once() {
    let (_folder, store) = store();
    let inodes = [(1, "same"), (2, "same"), (3, "other")].map(|(revision, contents)| {
        fs::metadata(store.files(publish(&store, revision, contents)).join("data")).unwrap().ino()
    });
    assert_eq!(inodes[0], inodes[1]);
    assert_ne!(inodes[0], inodes[2]);
}

#[test]
fn a_damaged_copy_is_named_and_never_shared_again() {
    let (_folder, store) = store();
    let key = publish(&store, 1, "good");
    fs::write(store.files(key).join("data"), "evil").unwrap();
    assert!(matches!(store.verify(key).unwrap(), Lookup::Damaged(why) if why.ends_with("data` is damaged")));
    assert!(matches!(store.lookup(key).unwrap(), Lookup::Damaged(_)));
    publish(&store, 1, "good");
    assert!(matches!(store.verify(key).unwrap(), Lookup::Sound(_)));
}

#[test]
fn a_claim_is_exclusive_and_an_abandoned_one_leaves_only_its_checkpoints() {
    let (_folder, store) = store();
    let key = recipe(1).key();
    let claim = store.try_claim(key).unwrap().unwrap();
    assert!(store.is_claimed(key) && store.try_claim(key).unwrap().is_none());
    let draft = claim.begin().unwrap();
    claim.save_checkpoint("fit", b"state").unwrap();
    drop(claim);
    assert!(!store.is_claimed(key) && !draft.exists());
    assert!(matches!(store.lookup(key).unwrap(), Lookup::Missing));
    assert_eq!(store.try_claim(key).unwrap().unwrap().load_checkpoint("fit").unwrap().unwrap(), b"state");
}

#[test]
fn an_entry_of_a_newer_format_is_left_alone() {
    let (_folder, store) = store();
    let key = publish(&store, 1, "good");
    fs::write(store.files(key).with_file_name("entry.json"), r#"{"format": 99}"#).unwrap();
    assert!(store.lookup(key).unwrap_err().to_string().contains("newer gelato"));
}
