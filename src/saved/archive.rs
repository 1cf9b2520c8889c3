//! The file of a saved result: a zip without compression, whose first member has the hashes of the others.

use crate::Error;
use anyhow::{Context, Result, ensure};
use gelato_cache::Hash;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufReader, Cursor, Read, Write};
use std::path::{Component, Path};
use zip::{CompressionMethod, ZipArchive, ZipWriter};

const FORMAT: u64 = 1;
const INDEX: &str = "gelato-result.json";
/// A zip's first member has its name from this byte on.
const FIRST_NAME: usize = 30;

#[derive(Serialize, Deserialize)]
struct Index {
    format: u64,
    /// The version that wrote it.
    gelato: String,
    files: BTreeMap<String, Hash>,
    #[serde(flatten)]
    manifest: Value,
}

pub fn pack(manifest: &impl Serialize, files: &[(String, Vec<u8>)]) -> Result<Vec<u8>> {
    let index = Index {
        format: FORMAT,
        gelato: env!("CARGO_PKG_VERSION").to_owned(),
        files: files.iter().map(|(name, bytes)| (name.clone(), Hash::of_bytes(bytes))).collect(),
        manifest: serde_json::to_value(manifest)?,
    };
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    let stored = zip::write::SimpleFileOptions::default().compression_method(CompressionMethod::Stored);
    for (name, bytes) in [&(INDEX.to_owned(), serde_json::to_vec_pretty(&index)?)].into_iter().chain(files) {
        zip.start_file(name, stored)?;
        zip.write_all(bytes)?;
    }
    Ok(zip.finish()?.into_inner())
}

pub fn damaged(path: &Path, cause: &anyhow::Error) -> Error {
    Error::invalid(format!("`{}` is damaged: {cause:#}", path.display())).hint("copy it or save it again")
}

pub struct Archive {
    manifest: Value,
    files: BTreeMap<String, Vec<u8>>,
}

impl Archive {
    pub fn open(path: &Path) -> Result<Self, Error> {
        let name = path.display();
        let cannot = |error: std::io::Error| Error::invalid(format!("cannot read `{name}`: {error}"));
        let (file, mut start) = (File::open(path).map_err(cannot)?, Vec::new());
        (&file).take((FIRST_NAME + INDEX.len()) as u64).read_to_end(&mut start).map_err(cannot)?;
        if start.get(FIRST_NAME..) != Some(INDEX.as_bytes()) {
            return Err(Error::invalid(format!("`{name}` is not a result that gelato saved"))
                .hint("Python's `result.save(path)` writes one"));
        }
        let damaged = |cause: anyhow::Error| damaged(path, &cause);
        let mut zip = ZipArchive::new(BufReader::new(file)).context("it is not whole").map_err(damaged)?;
        let index = member(&mut zip, INDEX).and_then(|bytes| Ok(serde_json::from_slice::<Value>(&bytes)?));
        let index = index.map_err(damaged)?;
        if let Some(format) = index["format"].as_u64().filter(|&format| format > FORMAT) {
            return Err(Error::invalid(format!(
                "`{name}` has format {format}, and this gelato reads up to {FORMAT}"
            ))
            .hint("upgrade gelato"));
        }
        Self::read(&mut zip, index).map_err(damaged)
    }

    fn read(zip: &mut ZipArchive<BufReader<File>>, index: Value) -> Result<Self> {
        let Index { files, manifest, .. } = serde_json::from_value(index)?;
        let checked = |(name, hash): (String, Hash)| {
            // An export's files are written under these names.
            let is_plain = |part: &str| {
                matches!(Path::new(part).components().collect::<Vec<_>>()[..], [Component::Normal(_)])
            };
            ensure!(name.split('/').all(is_plain), "`{name}` is no name for a file of it");
            let bytes = member(zip, &name)?;
            ensure!(Hash::of_bytes(&bytes) == hash, "`{name}` is not as it was saved");
            Ok((name, bytes))
        };
        Ok(Self { manifest, files: files.into_iter().map(checked).collect::<Result<_>>()? })
    }

    pub fn manifest<T: DeserializeOwned>(&self) -> Result<T> {
        T::deserialize(&self.manifest).with_context(|| format!("`{INDEX}`"))
    }

    pub fn file(&self, name: &str) -> Result<Vec<u8>> {
        self.files.get(name).cloned().with_context(|| format!("it lacks `{name}`"))
    }
}

/// Since none is compressed, none can be larger than the file.
fn member(zip: &mut ZipArchive<BufReader<File>>, name: &str) -> Result<Vec<u8>> {
    let (mut member, mut bytes) = (zip.by_name(name).with_context(|| format!("`{name}`"))?, Vec::new());
    ensure!(member.compression() == CompressionMethod::Stored, "`{name}` is compressed");
    member.read_to_end(&mut bytes).with_context(|| format!("`{name}`"))?;
    Ok(bytes)
}
