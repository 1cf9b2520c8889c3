//! The supervised controller as C99.

use super::Files;
use super::program::{Instruction, Operation, Program};
use super::supervisor::{TestVector, alarms};
use gelato_logs::Bounds;
use std::collections::HashMap;
use std::ops::Range;

/// The self-test allows this share of an action's size, for another order of summing and another `math.h`.
const TOLERANCE: f32 = 1e-3;
const NUMBERS_IN_A_LINE: usize = 8;

fn literal(value: f32) -> String {
    match value {
        f32::INFINITY => "INFINITY".to_owned(),
        f32::NEG_INFINITY => "-INFINITY".to_owned(),
        _ if value.is_nan() => "NAN".to_owned(),
        _ => format!("{value:e}f"),
    }
}

fn literals(values: &[f32]) -> String {
    let line = |values: &[f32]| Vec::from_iter(values.iter().copied().map(literal)).join(", ");
    Vec::from_iter(values.chunks(NUMBERS_IN_A_LINE).map(line)).join(",\n    ")
}

/// Users' names stay text: every byte that could mean something to a compiler is escaped.
fn strings(names: &[String]) -> String {
    let byte = |byte: u8| match byte.is_ascii_alphanumeric() || b" _-+=.()[]".contains(&byte) {
        true => char::from(byte).to_string(),
        false => format!("\\{byte:03o}"),
    };
    Vec::from_iter(names.iter().map(|name| format!("\"{}\"", String::from_iter(name.bytes().map(byte)))))
        .join(", ")
}

/// Where in the work array each result lies. Its place is used again once nothing more reads it.
fn allocate(program: &Program) -> HashMap<usize, Range<usize>> {
    let mut last_read = HashMap::new();
    for (at, own) in program.instructions.iter().enumerate() {
        last_read.extend(own.arguments.iter().map(|&argument| (argument, at)));
    }
    last_read.extend(program.outputs.iter().map(|(_, output)| (*output, usize::MAX)));
    let (mut places, mut taken) = (HashMap::new(), Vec::<(Range<usize>, usize)>::new());
    for (at, own) in program.instructions.iter().enumerate().filter(|(_, own)| !own.arguments.is_empty()) {
        taken.retain(|(_, until)| *until >= at);
        taken.sort_by_key(|(place, _)| place.start);
        let start = taken
            .iter()
            .fold(0, |start, (place, _)| if start + own.width <= place.start { start } else { place.end });
        taken.push((start..start + own.width, last_read[&at]));
        places.insert(at, start..start + own.width);
    }
    places
}

struct Writer<'a> {
    program: &'a Program,
    places: HashMap<usize, Range<usize>>,
}

impl Writer<'_> {
    /// The array that holds a value, and where in it that begins.
    fn array(&self, value: usize) -> (String, usize) {
        match &self.program.instructions[value].operation {
            Operation::Input(name) => (name.clone(), 0),
            Operation::Constant(_) => (format!("c{value}"), 0),
            _ => ("w".to_owned(), self.places[&value].start),
        }
    }

    fn pointer(&self, value: usize, col: usize) -> String {
        let (array, start) = self.array(value);
        format!("{array} + {}", start + col)
    }

    /// The column of a value that the C expression `col` gives, or its only one.
    fn element(&self, value: usize, col: &str) -> String {
        let (array, start) = self.array(value);
        match self.program.instructions[value].width {
            1 => format!("{array}[{start}]"),
            _ => format!("{array}[{start} + {col}]"),
        }
    }

    fn statements(&self, at: usize) -> Vec<String> {
        let Instruction { operation, arguments, width } = &self.program.instructions[at];
        let width_of = |argument: usize| self.program.instructions[argument].width;
        let copy = |to: usize, from: String, count: usize| {
            format!("copy({}, {from}, {count});", self.pointer(at, to))
        };
        let each = |count: usize, statement: String| format!("for (i = 0; i < {count}; i++) {statement}");
        let (result, mut done) = (|| self.element(at, "i"), 0);
        let mut after = |count: usize| {
            done += count;
            done - count
        };
        match operation {
            Operation::Input(_) | Operation::Constant(_) => Vec::new(),
            Operation::Map(function) => {
                let fill = |source: String, (place, &own)| {
                    source.replace(&format!("${place}"), &self.element(own, "i"))
                };
                let statement = format!(
                    "{} = {};",
                    result(),
                    arguments.iter().enumerate().fold(function.source.to_owned(), fill)
                );
                vec![if *width == 1 { statement } else { each(*width, statement) }]
            }
            Operation::Pick(columns) => {
                let runs = columns.chunk_by(|a, b| a + 1 == *b);
                runs.map(|run| copy(after(run.len()), self.pointer(arguments[0], run[0]), run.len()))
                    .collect()
            }
            Operation::Join => arguments
                .iter()
                .map(|&own| copy(after(width_of(own)), self.pointer(own, 0), width_of(own)))
                .collect(),
            Operation::Affine => {
                let [sums, row, weights, biases] =
                    [at, arguments[0], arguments[1], arguments[2]].map(|own| self.pointer(own, 0));
                vec![format!(
                    "affine({sums}, {width}, {row}, {}, {weights}, {biases});",
                    width_of(arguments[0])
                )]
            }
            Operation::Sum | Operation::Greatest => {
                let (result, own) = (result(), self.element(arguments[0], "i"));
                let statement = match operation {
                    Operation::Sum => format!("{result} += {own};"),
                    _ => format!(
                        "if ({own} > {}) {result} = (float)i;",
                        self.element(arguments[0], &format!("(long){result}"))
                    ),
                };
                vec![format!("{result} = 0.0f;"), each(width_of(arguments[0]), statement)]
            }
            Operation::LookUp => {
                let place = format!("(long){}", self.element(arguments[1], "0"));
                vec![format!("{} = {};", result(), self.element(arguments[0], &place))]
            }
        }
    }
}

/// `controller.c` and `controller.h`, for the program of `supervised.onnx`.
pub fn files(
    program: &Program,
    [readings, actions]: [&[String]; 2],
    bounds: &Bounds,
    vectors: &[TestVector],
) -> Files {
    let writer = Writer { places: allocate(program), program };
    let constant = |(at, own): (usize, &Instruction)| match &own.operation {
        Operation::Constant(values) => {
            Some(format!("static const float c{at}[] = {{{}}};\n", literals(values)))
        }
        _ => None,
    };
    let vector = |own: &TestVector| {
        let [reading, previous, action] =
            [&own.reading, &own.previous_action, &own.action].map(|row| literals(row));
        format!("        {{{{{reading}}}, {{{previous}}}, {}, {{{action}}}, {}}}", own.engaged, own.alarm)
    };
    let body = (0..program.instructions.len())
        .flat_map(|at| writer.statements(at))
        .map(|line| format!("    {line}"));
    let alarms = alarms().map(|(name, code)| format!("    GELATO_{} = {code}", name.to_uppercase()));
    let tolerance = |col: usize| TOLERANCE * bounds.low[col].abs().max(bounds.high[col].abs());
    let (_, state) = program.outputs.last().expect("the state comes last");
    let mut parts = vec![
        ("READINGS", readings.len().to_string()),
        ("ACTIONS", actions.len().to_string()),
        ("STATE", program.instructions[*state].width.to_string()),
        ("WORK", writer.places.values().map(|place| place.end).max().unwrap_or(1).to_string()),
        ("ALARMS", Vec::from_iter(alarms).join(",\n")),
        ("READING_NAMES", strings(readings)),
        ("ACTION_NAMES", strings(actions)),
        ("TOLERANCES", literals(&Vec::from_iter((0..bounds.cols()).map(tolerance)))),
        ("VECTORS", Vec::from_iter(vectors.iter().map(vector)).join(",\n")),
        ("BODY", Vec::from_iter(body).join("\n")),
        ("CONSTANTS", program.instructions.iter().enumerate().filter_map(constant).collect()),
    ];
    parts.extend(
        program.outputs.iter().map(|(name, output)| (&name[..], writer.places[output].start.to_string())),
    );
    let filled = |template: &str| {
        parts
            .iter()
            .fold(template.to_owned(), |text, (name, part)| text.replace(&format!("@{name}@"), part))
            .into_bytes()
    };
    vec![
        ("controller.c", filled(include_str!("controller.c"))),
        ("controller.h", filled(include_str!("controller.h"))),
    ]
}
