//! BLAKE3 hashes of bytes, files and data.

use serde::{Deserialize, Serialize};
use std::path::Path;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Hash(blake3::Hash);

impl Hash {
    pub fn of_bytes(bytes: &[u8]) -> Self {
        Self(blake3::hash(bytes))
    }

    pub fn parse(hex: &str) -> Option<Self> {
        hex.parse().ok().map(Self)
    }

    pub fn of_file(path: &Path) -> std::io::Result<Self> {
        Ok(Self(blake3::Hasher::new().update_reader(std::fs::File::open(path)?)?.finalize()))
    }

    /// The hash of a value's JSON, with the keys of every table in order.
    pub fn of_data(data: &impl Serialize) -> Self {
        let mut json = serde_json::to_value(data).expect("hashed data is plain");
        json.sort_all_objects();
        Self::of_bytes(json.to_string().as_bytes())
    }
}

impl std::fmt::Display for Hash {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(f)
    }
}

impl From<Hash> for String {
    fn from(hash: Hash) -> Self {
        hash.to_string()
    }
}

impl TryFrom<String> for Hash {
    type Error = blake3::HexError;

    fn try_from(hex: String) -> Result<Self, Self::Error> {
        hex.parse().map(Self)
    }
}
