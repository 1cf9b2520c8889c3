//! The settings that name a program, and what stands for them in a key.

use anyhow::{Result, ensure};
use gelato_base::error::hinted;
use gelato_base::settings::{Fingerprinter, OneOrMany, Setting};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

/// A user's own settings, which gelato only passes on.
pub type Table = Map<String, Value>;

/// A program and its arguments. No shell reads them.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "WrittenCommand")]
pub struct CommandLine {
    pub words: Vec<String>,
    /// That of the file where it was written. It runs there.
    pub folder: PathBuf,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum WrittenCommand {
    Line(String),
    Words(Vec<String>),
    Anchored { words: Vec<String>, folder: PathBuf },
}

impl TryFrom<WrittenCommand> for CommandLine {
    type Error = &'static str;

    fn try_from(written: WrittenCommand) -> Result<Self, Self::Error> {
        let (words, folder) = match written {
            WrittenCommand::Line(line) => {
                (shlex::split(&line).ok_or("a quote is not closed")?, PathBuf::new())
            }
            WrittenCommand::Words(words) => (words, PathBuf::new()),
            WrittenCommand::Anchored { words, folder } => (words, folder),
        };
        if words.is_empty() { Err("it is empty") } else { Ok(Self { words, folder }) }
    }
}

impl CommandLine {
    /// The line without any word that could be a secret or a path of this machine.
    pub fn abridged(&self) -> String {
        let program = Path::new(&self.words[0]).file_name().unwrap_or_default().to_string_lossy();
        let is_harmless =
            |word: &&String| word.as_str() == "{output}" || self.named_files().any(|(own, _)| own == *word);
        let mut words = vec![&*program];
        words.extend(self.words[1..].iter().map(|word| if is_harmless(&word) { word } else { "…" }));
        words.dedup();
        words.join(" ")
    }

    /// The files that whole words name by relative paths, such as its script. [`Reach`](super::Reach) finds the rest.
    pub(super) fn named_files(&self) -> impl Iterator<Item = (&String, PathBuf)> {
        // A link may lead to an interpreter, which is no part of the key.
        let is_linked_program = self.folder.join(&self.words[0]).is_symlink();
        let words = self.words.iter().skip(usize::from(is_linked_program));
        let relative = words.filter(|word| Path::new(word).is_relative());
        relative.map(|word| (word, self.folder.join(word))).filter(|(_, path)| path.is_file())
    }
}

impl Setting for CommandLine {
    const PRIVATE: bool = true;

    fn expected() -> String {
        "a command line, or a list of its words".to_owned()
    }

    fn anchor(&mut self, folder: &Path) {
        self.folder = folder.join(&self.folder);
    }

    fn fingerprint(&self, hash: Fingerprinter) -> Result<Value> {
        let files = self.named_files().map(|(word, path)| Ok((word, hash(&path)?)));
        Ok(json!({"words": self.words, "files": files.collect::<Result<BTreeMap<_, _>>>()?}))
    }
}

/// The files, folders and patterns that a program's result depends on, and after a `!` those that it does not.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(from = "WrittenSources")]
pub struct Sources {
    patterns: Vec<String>,
    folder: PathBuf,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum WrittenSources {
    Patterns(OneOrMany<String>),
    Anchored { patterns: Vec<String>, folder: PathBuf },
}

impl From<WrittenSources> for Sources {
    fn from(written: WrittenSources) -> Self {
        match written {
            WrittenSources::Patterns(OneOrMany(patterns)) => Self { patterns, folder: PathBuf::new() },
            WrittenSources::Anchored { patterns, folder } => Self { patterns, folder },
        }
    }
}

impl Sources {
    /// Whether a `!` names this path, or a folder above it.
    pub(super) fn leaves_out(&self, path: &Path) -> bool {
        let plain =
            |path: &Path| path.components().filter(|part| *part != Component::CurDir).collect::<PathBuf>();
        self.patterns.iter().filter_map(|pattern| pattern.strip_prefix('!')).any(|pattern| {
            let (pattern, path) = (plain(pattern.as_ref()), plain(path));
            let glob = glob::Pattern::new(&pattern.to_string_lossy());
            path.starts_with(&pattern)
                || glob.is_ok_and(|glob| path.ancestors().any(|own| glob.matches_path(own)))
        })
    }

    /// Each file, by its path from the folder. Those in a named folder count, unless they are hidden or are
    /// what Python compiled.
    pub fn files(&self) -> Result<BTreeMap<String, PathBuf>> {
        let mut files = BTreeMap::new();
        for pattern in self.patterns.iter().filter(|pattern| !pattern.starts_with('!')) {
            let mut found = vec![self.folder.join(pattern)];
            if !found[0].exists() {
                let folder = glob::Pattern::escape(&self.folder.to_string_lossy());
                found = glob::glob(&Path::new(&folder).join(pattern).to_string_lossy())?
                    .collect::<Result<_, _>>()?;
            }
            ensure!(
                !found.is_empty(),
                hinted(
                    format!("there is no file `{pattern}`"),
                    "`sources` are found from the pipeline file's folder"
                )
            );
            for start in found {
                let counts = |entry: &walkdir::DirEntry| {
                    let name = entry.file_name().to_string_lossy();
                    name != "__pycache__" && (entry.depth() == 0 || !name.starts_with('.'))
                };
                for entry in walkdir::WalkDir::new(start).follow_links(true).into_iter().filter_entry(counts)
                {
                    let path = entry?.into_path();
                    let name =
                        path.strip_prefix(&self.folder).unwrap_or(&path).to_string_lossy().replace('\\', "/");
                    if path.is_file() && !name.contains("__pycache__/") && !self.leaves_out(name.as_ref()) {
                        files.insert(name, path);
                    }
                }
            }
        }
        Ok(files)
    }
}

impl Setting for Sources {
    const PRIVATE: bool = true;

    fn expected() -> String {
        "a file, a folder or a pattern, or a list of them".to_owned()
    }

    fn anchor(&mut self, folder: &Path) {
        self.folder = folder.join(&self.folder);
    }

    fn fingerprint(&self, hash: Fingerprinter) -> Result<Value> {
        self.files()?.into_iter().map(|(name, path)| Ok((name, hash(&path)?))).collect()
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Program {
    pub command: CommandLine,
    #[serde(default)]
    pub sources: Option<Sources>,
    #[serde(default)]
    pub settings: Table,
}

impl Program {
    /// The one that a stage runs, given each setting in its key: its `command`, or its `own_penalty`.
    pub fn among<'a>(settings: impl Iterator<Item = (&'a str, &'a Value)>) -> Option<Self> {
        let mut parts = Table::new();
        for (name, value) in settings {
            match name {
                "own_penalty" => return Self::deserialize(value).ok(),
                "command" | "sources" | "settings" => drop(parts.insert(name.to_owned(), value.clone())),
                _ => {}
            }
        }
        Self::deserialize(Value::from(parts)).ok()
    }
}
