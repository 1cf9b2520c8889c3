//! What a script's text says that it loads. Nothing is run, and a name that leads to no file is harmless.

use std::io::Read;
use std::path::Path;

const CODE: [&str; 15] =
    ["py", "sh", "bash", "zsh", "r", "jl", "js", "mjs", "cjs", "ts", "m", "lua", "pl", "rb", "awk"];
const COMPILED: [&str; 4] = ["so", "pyd", "dll", "dylib"];
const CONFIGURATION: [&str; 7] = ["toml", "yaml", "yml", "ini", "cfg", "lock", "md"];

fn has_extension(path: &Path, among: &[&str]) -> bool {
    path.extension().is_some_and(|own| among.iter().any(|other| own.eq_ignore_ascii_case(other)))
}

pub fn is_script(path: &Path) -> bool {
    let mut start = [0; 2];
    let mut read_start = || std::fs::File::open(path)?.read_exact(&mut start);
    has_extension(path, &CODE) || (path.extension().is_none() && read_start().is_ok() && start == *b"#!")
}

pub fn is_code(path: &Path) -> bool {
    has_extension(path, &COMPILED) || is_script(path)
}

/// Whether a file may hold logs, as any may that is not plainly a program or its configuration.
pub fn may_be_data(path: &Path) -> bool {
    let is_binary =
        path.extension().is_none() && path.metadata().is_ok_and(|file| gelato_platform::is_executable(&file));
    !(is_code(path) || is_binary || has_extension(path, &CONFIGURATION) || path.ends_with("requirements.txt"))
}

/// The runs of characters that a path or a module's name could be, without those that a shell redirects output to.
pub fn names(text: &str) -> impl Iterator<Item = &str> {
    let is_a_part = |c: char| c.is_alphanumeric() || "_-+./\\~*{}".contains(c);
    let mut is_written = false;
    text.split_inclusive(move |c| !is_a_part(c)).filter_map(move |piece| {
        let name = piece.trim_end_matches(|c| !is_a_part(c));
        let is_read = !name.is_empty() && !std::mem::take(&mut is_written);
        is_written = piece.ends_with('>') || (is_written && !piece.ends_with('\n'));
        is_read.then_some(name)
    })
}

/// The modules that it imports, runs with `-m`, or names in an entry point, as in `plant.tank:Tank`.
pub fn modules(text: &str) -> Vec<String> {
    let (mut modules, text) = (Vec::new(), text.replace("\\\r\n", " ").replace("\\\n", " "));
    let statements = text.lines().flat_map(|line| line.split('#').next().unwrap_or_default().split(';'));
    for statement in statements {
        let words: Vec<&str> = names(statement).collect();
        let after = |word: &'static str| words.windows(2).filter(move |two| two[0] == word).map(|two| two[1]);
        match words.iter().position(|word| *word == "import") {
            Some(at) if at >= 2 && words[at - 2] == "from" => modules.push(words[at - 1]),
            Some(at) => modules.extend(&words[at + 1..]),
            None => {}
        }
        modules.extend(after("-m"));
        let is_dynamic =
            ["import_module", "__import__", "run_module"].iter().any(|call| statement.contains(call));
        let quoted = statement.split(['"', '\'']).skip(1).step_by(2);
        let quoted = quoted.filter(|text| is_dynamic || (text.contains(':') && !text.contains(' ')));
        modules.extend(quoted.flat_map(names));
    }
    modules.into_iter().map(str::to_owned).collect()
}

/// The folders that it may add to those that modules are found in.
pub fn search_paths(text: &str) -> Vec<String> {
    let mut paths = Vec::new();
    for line in text
        .lines()
        .filter(|line| ["sys.path", "addsitedir", "PYTHONPATH"].iter().any(|word| line.contains(word)))
    {
        let quoted: Vec<&str> = line.split(['"', '\'']).skip(1).step_by(2).collect();
        // Such a path is often worked out from the script's own, by going up and then down.
        for down in names(line).map(str::to_owned).chain([quoted.join("/"), String::new()]) {
            paths.extend([format!("../{down}"), down]);
        }
    }
    paths
}
