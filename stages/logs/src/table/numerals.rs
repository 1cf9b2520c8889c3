//! Numbers as people and spreadsheets write them.

use super::Decimal;
use super::typed::Cell;

/// A blank that says that the reading failed, where an empty cell says only that there was none.
pub const FAULT: f64 = -f64::NAN;
/// A blank among numbers, and a word like any other among words.
pub const NONE: &str = "none";

const BLANKS: [&str; 12] = ["", "nan", "na", "n/a", "#n/a", "<na>", "nat", "null", NONE, "-", "--", "---"];
/// What historians and spreadsheets write in place of a reading.
#[rustfmt::skip]
const FAULTS: [&str; 31] = [
    "bad", "bad input", "bad data", "bad value", "bad quality", "bad total", "calc failed", "comm fail",
    "configure", "error", "err", "failed", "i/o timeout", "intf shut", "invalid", "missing", "no data",
    "no result", "no sample", "not connect", "offline", "out of serv", "over range", "under range",
    "pt created", "scan off", "scan timeout", "shutdown", "unavailable", "unit down", "?",
];
const WORDS: [(&str, f64); 6] =
    [("true", 1.0), ("false", 0.0), ("yes", 1.0), ("no", 0.0), ("on", 1.0), ("off", 0.0)];

pub fn is_blank(cell: &str) -> bool {
    BLANKS.iter().any(|blank| blank.eq_ignore_ascii_case(cell))
}

pub fn is_fault(value: f64) -> bool {
    value.is_nan() && value.is_sign_negative()
}

/// Whether a blank among numbers is a plain word, such as `Shutdown`, that a column of words may well hold.
pub fn is_also_a_word(cell: &str) -> bool {
    let is_listed = FAULTS.iter().chain([&NONE]).any(|word| word.eq_ignore_ascii_case(cell));
    is_listed && cell.chars().all(char::is_alphabetic)
}

/// Whether it is one of the words for 0 and 1 that may stand beside others, as `off` does beside `eco`.
pub fn is_a_switch(cell: &str) -> bool {
    WORDS[2..].iter().any(|(word, _)| word.eq_ignore_ascii_case(cell))
}

/// Whether it is either, under either decimal mark.
pub fn is_number_or_blank(cell: &str) -> bool {
    [Decimal::Point, Decimal::Comma].iter().any(|&mark| parse(cell.trim(), mark).is_some())
}

pub fn is_number(cell: &str) -> bool {
    [Decimal::Point, Decimal::Comma].iter().any(|&mark| parse(cell.trim(), mark).is_some_and(|x| !x.is_nan()))
}

/// The number in a cell, NaN for a blank, or `None` if it holds something else.
pub fn parse(cell: &str, decimal: Decimal) -> Option<f64> {
    if decimal == Decimal::Point
        && let Ok(number) = cell.parse()
    {
        return Some(number);
    }
    if is_blank(cell) {
        return Some(f64::NAN);
    }
    // PI writes its error's number first, as in `[-11059] No Good Data For Calculation`, and a spreadsheet's
    // errors are like `#DIV/0!`.
    let is_an_error = cell.starts_with("[-") || (cell.starts_with('#') && cell.ends_with(['!', '?']));
    let is_worded = !cell.starts_with(|c: char| c.is_ascii_digit());
    if is_worded && (is_an_error || FAULTS.iter().any(|fault| fault.eq_ignore_ascii_case(cell))) {
        return Some(FAULT);
    }
    if let Some(&(_, value)) = WORDS.iter().find(|(word, _)| word.eq_ignore_ascii_case(cell)) {
        return Some(value);
    }
    let (point, other) = if decimal == Decimal::Point { ('.', ',') } else { (',', '.') };
    let cell = in_plain_digits(cell);
    let (whole, fraction) =
        cell.split_once(point).map_or((&cell[..], None), |(whole, fraction)| (whole, Some(fraction)));
    let groups: Vec<&str> = whole.split([other, ' ', '\u{a0}', '\u{202f}', '\'', '’']).collect();
    let first = groups[0].trim_start_matches(['+', '-']);
    let digits = |group: &str| group.bytes().all(|byte| byte.is_ascii_digit());
    let thousands = (1..=3).contains(&first.len())
        && !first.starts_with('0')
        && groups[1..].iter().all(|group| group.len() == 3 && digits(group));
    if groups.len() > 1 && !thousands {
        return None;
    }
    let whole = groups.concat();
    fraction.map_or_else(|| whole.parse(), |fraction| format!("{whole}.{fraction}").parse()).ok()
}

/// The same for a cell with no file to tell its decimal mark. A point is one, and `1,234` could be either number.
pub fn lone_number(cell: &str) -> Option<f64> {
    let cell = cell.trim();
    let is_ambiguous = cell.contains(',') && evidence(Cell::Text(cell)) == Evidence::Ambiguous;
    parse(cell, Decimal::Point).or(parse(cell, Decimal::Comma)).filter(|_| !is_ambiguous)
}

/// A number without full-width digits, and with its minus sign first. Accountants write `(5)`, and SAP `5-`.
fn in_plain_digits(cell: &str) -> String {
    const FULL_WIDTH: u32 = '０' as u32 - '0' as u32;
    let plain = |c: char| match c {
        '−' => '-',
        '＋'..='９' => char::from_u32(c as u32 - FULL_WIDTH).unwrap_or(c),
        _ => c,
    };
    let negated = cell.strip_prefix('(').and_then(|rest| rest.strip_suffix(')')).or(cell.strip_suffix('-'));
    negated.map(|_| '-').into_iter().chain(negated.unwrap_or(cell).chars().map(plain)).collect()
}

/// What a cell tells of its file's decimal mark.
#[derive(Debug, PartialEq)]
pub enum Evidence {
    None,
    For(Decimal),
    /// It is a number either way, but not the same one, as `1,234` is.
    Ambiguous,
}

pub fn evidence(cell: Cell) -> Evidence {
    let cell = match cell {
        Cell::Text(text) if text.contains(['.', ',']) => text,
        _ => return Evidence::None,
    };
    match (parse(cell, Decimal::Point), parse(cell, Decimal::Comma)) {
        (Some(blank), _) if blank.is_nan() => Evidence::None,
        (Some(_), Some(_)) => Evidence::Ambiguous,
        (Some(_), None) => Evidence::For(Decimal::Point),
        (None, Some(_)) => Evidence::For(Decimal::Comma),
        (None, None) => Evidence::None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_conventions_are_read_and_told_apart() {
        let evidence = |text| evidence(Cell::Text(text));
        for (point, comma, value) in [
            ("1,234.5", "1.234,5", 1234.5),
            ("−0.125", "-0,125", -0.125),
            ("(0.25)", "0,25-", -0.25),
            ("５０.５", "５０,５", 50.5),
            ("1.5E-02", "1,5e-2", 0.015),
            ("1 000 000.0", "1'000'000,0", 1e6),
        ] {
            assert_eq!([parse(point, Decimal::Point), parse(comma, Decimal::Comma)], [Some(value); 2]);
            assert_eq!(
                [evidence(point), evidence(comma)],
                [Evidence::For(Decimal::Point), Evidence::For(Decimal::Comma)]
            );
        }
        assert_eq!(
            [evidence("1,234"), evidence("-12.345"), evidence("12")],
            [Evidence::Ambiguous, Evidence::Ambiguous, Evidence::None]
        );
        assert_eq!(["12 kg", "1,2,3", "5%"].map(|cell| parse(cell, Decimal::Point)), [None; 3]);
        assert_eq!(parse("TRUE", Decimal::Comma), Some(1.0));
        assert_eq!(["1.234", " 0,5", "1,234"].map(lone_number), [Some(1.234), Some(0.5), None]);
    }
}
