//! Every line of a table is accounted for.

use crate::read::{self, Options};
use crate::table::{Missing, TableOptions};
use proptest::prelude::*;

/// A line of each kind that logs have, for the time `t`. Those that begin with a quote swallow others.
fn line(kind: usize, t: usize) -> String {
    let (time, x) = (60 * t, t as f64 / 8.0);
    match kind {
        0 => String::new(),
        1 => ",,,,".to_owned(),
        2 => "# a remark".to_owned(),
        3 => "time,obs,action,reward,remark".to_owned(),
        4 => format!("{time},Bad Input,0.5,1,"),
        5 => format!("{},,,,fan on", time - 7),
        6 => format!("{time},{x},0.5,1,\"two\nlines\""),
        7 => format!("{time},{x},0.5,1,\"check valve"),
        8 => format!("{time},{x}"),
        9 => "Total,9,9,9,".to_owned(),
        10..20 => format!("{time},{x},0.5,1,stopped"),
        _ => format!("{time},{x},0.5,1,running"),
    }
}

proptest! {
    #![proptest_config(gelato_base::cases!(600))]

    #[test]
    fn each_line_is_read_or_counted_or_the_file_is_refused_with_its_number(
        kinds in prop::collection::vec(0..60usize, 0..40),
        titles in 0..3usize,
        newline in prop::sample::select(vec!["\n", "\r\n", "\r"]),
        looks_ahead: bool,
        chooses: bool,
        resample in prop::option::of(prop::sample::select(vec!["45", "60", "100"])),
    ) {
        let mut lines = vec!["Report of the north plant".to_owned(); titles];
        lines.extend([3, 20, 20, 20, 20, 20].into_iter().chain(kinds).enumerate().map(|(t, kind)| line(kind, t)));
        let text = lines.join("\n") + "\n";
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, text.replace('\n', newline)).unwrap();
        let reward = looks_ahead.then(|| "next(obs)".to_owned());
        let table = TableOptions {
            missing: Missing::Split,
            condition: chooses.then(|| "remark == 'running'".to_owned()),
            resample: resample.map(str::to_owned),
            reward,
            ..TableOptions::default()
        };
        match read::read(file.path(), &Options { table, ..Options::default() }) {
            Ok(loaded) => {
                let counted = loaded.lines.unwrap();
                prop_assert_eq!(counted.total, text.lines().count());
                prop_assert_eq!(counted.header + counted.read + counted.left_out(), counted.total);
                let noted = loaded.notes.iter().filter(|note| note.contains(" left out, "));
                let noted: usize = noted.map(|note| note.split(' ').next().unwrap().parse::<usize>().unwrap()).sum();
                prop_assert_eq!(noted, counted.left_out());
                if chooses && !looks_ahead && resample.is_none() {
                    prop_assert_eq!(loaded.logs.steps(), text.matches("running").count());
                } else if !looks_ahead && resample.is_none() {
                    prop_assert_eq!(loaded.logs.steps(), text.matches(",0.5,1,").count() - text.matches("Bad").count());
                }
            }
            Err(error) => prop_assert!(format!("{error:#}").contains(": line "), "{error:#}"),
        }
    }
}
