//! Training curves as TensorBoard event files, in `tensorboard/` of the cache.

use gelato_cache::{Hash, Store};
use prost::Message;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

/// A run's folder ends in this many digits of its key.
const DIGITS: usize = 12;

#[derive(Message)]
struct Event {
    #[prost(double, tag = "1")]
    wall_time: f64,
    #[prost(int64, tag = "2")]
    step: i64,
    #[prost(string, optional, tag = "3")]
    file_version: Option<String>,
    #[prost(message, optional, tag = "5")]
    summary: Option<Summary>,
}

#[derive(Message)]
struct Summary {
    #[prost(message, required, tag = "1")]
    value: Scalar,
}

#[derive(Message)]
struct Scalar {
    #[prost(string, tag = "1")]
    tag: String,
    #[prost(float, required, tag = "2")]
    simple_value: f32,
}

fn now() -> f64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs_f64()
}

/// An event in TFRecord's framing: its length and then its bytes, each with a masked checksum.
fn record(event: Event) -> Vec<u8> {
    let checksum =
        |bytes: &[u8]| crc32c::crc32c(bytes).rotate_right(15).wrapping_add(0xa282_ead8).to_le_bytes();
    let bytes = event.encode_to_vec();
    let length = (bytes.len() as u64).to_le_bytes();
    [&length[..], &checksum(&length), &bytes, &checksum(&bytes)].concat()
}

pub struct CurveWriter {
    folder: PathBuf,
    file: Option<File>,
}

impl CurveWriter {
    pub fn new(store: &Store, label: &str, key: Hash) -> Self {
        let plain = |c: char| if c.is_ascii_alphanumeric() || "=,.-".contains(c) { c } else { '_' };
        let name: String = label.trim_end_matches(']').chars().take(150).map(plain).collect();
        Self { folder: root(store).join(format!("{name}-{:.DIGITS$}", key.to_string())), file: None }
    }

    /// The first points replace those of an earlier attempt, whose checkpoint holds them all again.
    pub fn add(&mut self, tag: &str, points: &[(usize, f64)]) -> io::Result<()> {
        let file = match &mut self.file {
            Some(file) => file,
            None => self.file.insert(start(&self.folder)?),
        };
        let event = |&(step, value): &(usize, f64)| {
            let summary = Some(Summary { value: Scalar { tag: tag.to_owned(), simple_value: value as f32 } });
            record(Event { wall_time: now(), step: step as i64, file_version: None, summary })
        };
        file.write_all(&points.iter().flat_map(event).collect::<Vec<_>>())
    }
}

fn root(store: &Store) -> PathBuf {
    store.root().join("tensorboard")
}

fn start(folder: &Path) -> io::Result<File> {
    gelato_cache::clear(folder)?;
    fs::create_dir_all(folder)?;
    let mut file = File::create(folder.join(format!("events.out.tfevents.{:.6}.gelato", now())))?;
    file.write_all(&record(Event {
        wall_time: now(),
        step: 0,
        file_version: Some("brain.Event:2".into()),
        summary: None,
    }))?;
    Ok(file)
}

/// Removes the events of these keys.
pub fn forget_curves(store: &Store, keys: impl Iterator<Item = Hash>) -> io::Result<()> {
    let endings: std::collections::HashSet<String> =
        keys.map(|key| format!("{:.DIGITS$}", key.to_string())).collect();
    let doomed = |folder: &PathBuf| {
        folder.to_string_lossy().rsplit('-').next().is_some_and(|ending| endings.contains(ending))
    };
    gelato_cache::list(&root(store))?
        .into_iter()
        .filter(doomed)
        .try_for_each(|folder| gelato_cache::clear(&folder))
}
