//! The files that a program reads without their being declared: those that it is told of, and the code that it loads.

use crate::{Program, handover, scripts};
use anyhow::Result;
use gelato_base::settings::Fingerprinter;
use serde_json::{Value, json};
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::Duration;

/// What the name of each such part of a key begins with.
pub const FILE: &str = "file ";

const DEVICES: [&str; 3] = ["/dev", "/proc", "/sys"];
const INSTALLED: [&str; 4] = ["/bin", "/etc", "/lib", "/usr"];
/// The coarsest clock of a file system.
const MOMENT: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Reach {
    /// Where the program runs.
    folder: PathBuf,
    /// Each file, folder or package that was found, with the files that it stands for.
    found: BTreeMap<PathBuf, Vec<PathBuf>>,
    /// Where modules are looked for, and which.
    roots: BTreeSet<PathBuf>,
    modules: BTreeSet<String>,
    scanned: BTreeSet<PathBuf>,
    /// Each word that could be a path, with the folder that it would start from.
    mentions: BTreeSet<(PathBuf, String)>,
    /// Whether a file in its key may hold logs.
    reads_data: bool,
}

/// The files in a folder, without those that tools keep there.
fn files_in(folder: &Path) -> impl Iterator<Item = PathBuf> {
    let counts = |entry: &walkdir::DirEntry| {
        let name = entry.file_name().to_string_lossy();
        let is_marked = || ["CACHEDIR.TAG", "pyvenv.cfg"].iter().any(|mark| entry.path().join(mark).exists());
        let is_a_tools =
            ["__pycache__", "node_modules"].contains(&&*name) || (entry.file_type().is_dir() && is_marked());
        !is_a_tools && (entry.depth() == 0 || !name.starts_with('.'))
    };
    let all = walkdir::WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter();
    all.filter_entry(counts)
        .flatten()
        .filter(|entry| entry.file_type().is_file())
        .map(|entry| entry.into_path())
}

/// The path that a name gives from a folder, or those that it matches as a pattern.
fn matches(folder: &Path, name: &str) -> Vec<PathBuf> {
    let path = folder.join(name);
    let is_a_pattern =
        name.contains('*') && name.contains(char::is_alphanumeric) && !name.contains(['[', ' ']);
    // The end of `root + "/**/*.csv"` would search the whole machine.
    if !is_a_pattern || name.starts_with("/*") || path.exists() {
        return vec![path];
    }
    let pattern = Path::new(&glob::Pattern::escape(&folder.to_string_lossy())).join(name);
    glob::glob(&pattern.to_string_lossy()).into_iter().flatten().flatten().collect()
}

fn texts(value: &Value) -> Vec<&str> {
    match value {
        Value::String(text) => vec![text],
        Value::Array(items) => items.iter().flat_map(texts).collect(),
        Value::Object(table) => table.values().flat_map(texts).collect(),
        _ => Vec::new(),
    }
}

impl Reach {
    fn new(folder: &Path) -> Self {
        let mut reach =
            Self { folder: folder.canonicalize().unwrap_or_else(|_| folder.to_owned()), ..Self::default() };
        let listed = std::env::var_os("PYTHONPATH").unwrap_or_default();
        // A package that is installed for editing usually lies in one of the first two.
        for root in [PathBuf::new(), "src".into()].into_iter().chain(std::env::split_paths(&listed)) {
            reach.add_root(&folder.join(root));
        }
        reach
    }

    pub fn of_program(program: &Program, seed: &Value) -> Result<Self> {
        let (command, mut reach) = (&program.command, Self::new(&program.command.folder));
        let job = json!({"settings": program.settings, "seed": seed});
        // A bare name is found on the `PATH`, and the Python of a virtual environment differs from machine to machine.
        let first = Path::new(&command.words[0]);
        let is_python = first.file_name().is_some_and(|name| name.to_string_lossy().starts_with("python"));
        let is_elsewhere = (first.components().count() == 1 && !command.words[0].contains('{'))
            || (is_python && command.folder.join(first).is_symlink());
        for word in command.words.iter().skip(usize::from(is_elsewhere)) {
            let value = word.split_once('=').map(|(_, value)| value);
            let attached =
                word.strip_prefix('-').and_then(|option| option.get(1..)).filter(|rest| rest.contains('.'));
            for name in [&word[..]].into_iter().chain(value).chain(attached).chain(scripts::names(word)) {
                handover::fill(name, &job).iter().for_each(|name| reach.add_named(name));
            }
        }
        reach.scan(&command.words.join(" "), &command.folder);
        for text in texts(&job["settings"]) {
            reach.add_named(text);
            reach.modules.insert(text.to_owned());
        }

        let sources =
            program.sources.iter().map(|sources| sources.files()).next().transpose()?.unwrap_or_default();
        let declared: Vec<PathBuf> =
            sources.into_values().chain(command.named_files().map(|(_, path)| path)).collect();
        declared.iter().for_each(|file| reach.read(file));
        reach.import();

        // What is declared is in the key under its own setting.
        let declared: BTreeSet<PathBuf> = declared.iter().flat_map(|file| file.canonicalize()).collect();
        let base = reach.folder.clone();
        let is_left_out = |file: &PathBuf| {
            file.canonicalize().is_ok_and(|real| declared.contains(&real))
                || program
                    .sources
                    .iter()
                    .any(|sources| sources.leaves_out(file.strip_prefix(&base).unwrap_or(file)))
        };
        reach.found.values_mut().for_each(|files| files.retain(|file| !is_left_out(file)));
        Ok(reach)
    }

    /// The user's own code behind a Gymnasium id, such as `plant:Tank-v0`, and behind the wrappers in its options.
    pub fn of_simulator(id: &str, options: &Value) -> Self {
        let mut reach = Self::new(&std::env::current_dir().unwrap_or_default());
        let modules = [id].into_iter().chain(texts(options)).filter_map(|text| text.split_once(':'));
        reach.modules.extend(modules.map(|(module, _)| module.to_owned()));
        reach.import();
        reach
    }

    /// The hash of each, under a name that is the same on every machine.
    pub fn fingerprints(&self, hash: Fingerprinter) -> Result<BTreeMap<String, Value>> {
        let mut hashes = BTreeMap::<String, blake3::Hasher>::new();
        for (path, files) in &self.found {
            let name =
                path.strip_prefix(&self.folder).unwrap_or(path.file_name().unwrap_or_default().as_ref());
            for file in files {
                let within = file.strip_prefix(path).unwrap_or(file).to_string_lossy().replace('\\', "/");
                let hasher =
                    hashes.entry(format!("{FILE}{}", name.to_string_lossy().replace('\\', "/"))).or_default();
                hasher.update(json!([within, hash(file)?]).to_string().as_bytes());
            }
        }
        Ok(hashes.into_iter().map(|(name, hasher)| (name, hasher.finalize().to_string().into())).collect())
    }

    /// Whether one of its scripts was written within the last moments.
    pub(super) fn was_just_edited(&self) -> bool {
        let age = |file: &PathBuf| file.metadata().ok()?.modified().ok()?.elapsed().ok();
        self.scanned.iter().any(|file| age(file).is_none_or(|age| age < MOMENT))
    }

    /// Whether it names, even within a script, a file that may hold logs or a folder with one.
    pub fn names_data(&self) -> bool {
        let holds_data = |path: PathBuf| {
            let Ok(real) = path.canonicalize() else { return false };
            let is_the_systems = DEVICES.iter().chain(&INSTALLED).any(|folder| real.starts_with(folder));
            let is_unrelated = is_the_systems && !real.starts_with(&self.folder);
            !is_unrelated
                && !self.folder.starts_with(&real)
                && files_in(&real).any(|file| scripts::may_be_data(&file))
        };
        self.reads_data
            || self.mentions.iter().flat_map(|(folder, name)| matches(folder, name)).any(holds_data)
    }

    /// What a word or a setting names: a file, a pattern, or a folder of the project.
    fn add_named(&mut self, name: &str) {
        self.mentions.insert((self.folder.clone(), name.to_owned()));
        for path in matches(&self.folder, name) {
            // A folder such as `.` or `/tmp` holds far more than a program reads.
            let is_within = |real: PathBuf| path.starts_with(&self.folder) && !self.folder.starts_with(real);
            if path.is_dir() && path.canonicalize().is_ok_and(is_within) {
                self.add(path.clone(), files_in(&path).collect());
            }
            self.add_file(path);
        }
    }

    fn add_file(&mut self, path: PathBuf) {
        let is_the_systems = DEVICES.iter().any(|folder| path.starts_with(folder));
        if !is_the_systems && path.is_file() && std::fs::File::open(&path).is_ok() {
            self.add(path.clone(), vec![path]);
        }
    }

    fn add(&mut self, path: PathBuf, files: Vec<PathBuf>) {
        files.iter().for_each(|file| self.read(file));
        let known = self.found.entry(path.components().collect()).or_default();
        if files.len() > known.len() {
            *known = files;
        }
    }

    fn add_root(&mut self, folder: &Path) {
        let is_installed = folder.ends_with("site-packages") || folder.ends_with("dist-packages");
        self.roots.extend(folder.canonicalize().ok().filter(|folder| folder.is_dir() && !is_installed));
    }

    /// Follows a file to the code that it loads, if it is a script.
    fn read(&mut self, file: &Path) {
        self.reads_data = self.reads_data || scripts::may_be_data(file);
        if scripts::is_script(file)
            && let Ok(real) = file.canonicalize()
            && self.scanned.insert(real.clone())
        {
            let text = std::fs::read(&real).unwrap_or_default();
            self.scan(&String::from_utf8_lossy(&text), &real.with_file_name(""));
        }
    }

    fn scan(&mut self, text: &str, beside: &Path) {
        let folders = [beside.to_owned(), self.folder.clone()];
        self.add_root(beside);
        for path in scripts::search_paths(text) {
            folders.iter().for_each(|folder| self.add_root(&folder.join(&path)));
        }
        self.modules.extend(scripts::modules(text));
        let names: BTreeSet<&str> = scripts::names(text).collect();
        for name in &names {
            let rest = name.split_once('/').map(|(_, rest)| rest);
            for name in rest.into_iter().chain([*name]) {
                self.mentions.extend(folders.iter().map(|folder| (folder.clone(), name.to_owned())));
            }
        }
        for name in names.into_iter().filter(|name| name.contains(['.', '/'])) {
            // What is left of `$HERE/lib.sh` or `$(dirname "$0")/lib.sh` is looked for too, as is `./lib` for Node.
            let rest = name.split_once('/').map(|(_, rest)| rest.to_owned());
            let in_node = name.starts_with("./").then(|| format!("{name}.js"));
            for name in [name.to_owned()]
                .into_iter()
                .chain(rest)
                .chain(in_node)
                .filter(|name| Path::new(name).is_relative())
            {
                for path in folders.iter().map(|folder| folder.join(&name)).filter(|path| path.is_file()) {
                    if scripts::is_code(&path) {
                        self.add_file(path);
                    }
                }
            }
        }
    }

    /// Finds each module under each root, until they lead to no more. A package counts with all its code.
    fn import(&mut self) {
        let mut tried = BTreeSet::new();
        loop {
            let tops = self.modules.iter().filter_map(|module| module.split(['.', ':']).next());
            let tops =
                tops.filter(|top| !top.is_empty() && top.chars().all(|c| c.is_alphanumeric() || c == '_'));
            let places = tops.flat_map(|top| self.roots.iter().map(move |root| root.join(top)));
            let places: Vec<PathBuf> = places.filter(|place| tried.insert(place.clone())).collect();
            if places.is_empty() {
                return;
            }
            for place in places {
                ["py", "so", "pyd"]
                    .iter()
                    .for_each(|extension| self.add_file(place.with_extension(extension)));
                if place.is_dir() {
                    self.add(place.clone(), files_in(&place).filter(|file| scripts::is_code(file)).collect());
                }
            }
        }
    }
}
