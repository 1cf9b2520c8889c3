//! Hashes the source that stages compute with, so that cached results can say which code made them.

use std::hash::{DefaultHasher, Hasher};
use std::path::Path;
use std::{fs, io};

const FOLDERS: [&str; 10] = [
    "src",
    "../base/src",
    "classical/src",
    "control/src",
    "control/python",
    "evidence/src",
    "learn/src",
    "logs/src",
    "nn/src",
    "programs/src",
];

fn digest(path: &Path, hasher: &mut DefaultHasher) -> io::Result<()> {
    if path.is_dir() {
        let mut children =
            fs::read_dir(path)?.map(|child| Ok(child?.path())).collect::<io::Result<Vec<_>>>()?;
        children.sort();
        children.iter().try_for_each(|child| digest(child, hasher))?;
    } else if path.extension().is_some_and(|extension| extension == "rs" || extension == "py") {
        hasher.write(&fs::read(path)?);
    }
    Ok(())
}

fn main() -> io::Result<()> {
    let mut hasher = DefaultHasher::new();
    for folder in FOLDERS {
        println!("cargo::rerun-if-changed={folder}");
        digest(folder.as_ref(), &mut hasher)?;
    }
    println!("cargo::rustc-env=GELATO_SOURCE={:016x}", hasher.finish());
    Ok(())
}
