//! One cell as a moment or a duration, in the ways that loggers write them.

use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime};

/// Short years come first, since `%Y` would read `24` as a year of the first century.
#[rustfmt::skip]
const DATES: [&str; 22] = [
    "%m/%d/%y", "%d/%m/%y", "%d.%m.%y", "%d-%m-%y", "%m-%d-%y", "%d-%B-%y", "%d %B %y", "%Y-%m-%d",
    "%Y/%m/%d", "%Y.%m.%d", "%d.%m.%Y", "%m/%d/%Y", "%d/%m/%Y", "%d-%m-%Y", "%m-%d-%Y", "%d-%B-%Y",
    "%d/%B/%Y", "%d %B %Y", "%B %d, %Y", "%B %d %Y", "%A, %d %B %Y", "%A, %B %d, %Y",
];
const CLOCKS: [&str; 5] = ["%H:%M:%S%.f", "%H:%M", "%I:%M:%S%.f %p", "%I:%M %p", "%H:%M:%S,%3f"];
/// As `date` and Java write it, with any zone before the year.
const UNIX: &str = "%a %b %e %H:%M:%S %Y";

/// Zones' names, and how many hours each is ahead of UTC. Only intervals matter, so a name that several
/// countries use has the meaning that goes with its summer time.
const ZONES: [(&[&str], f64); 17] = [
    (&["AKST"], -9.0),
    (&["PST", "AKDT"], -8.0),
    (&["MST", "PDT"], -7.0),
    (&["CST", "MDT"], -6.0),
    (&["EST", "CDT"], -5.0),
    (&["AST", "EDT"], -4.0),
    (&["ADT"], -3.0),
    (&["UTC", "GMT", "WET", "Z"], 0.0),
    (&["CET", "MEZ", "BST", "IST", "WEST"], 1.0),
    (&["CEST", "MESZ", "EET"], 2.0),
    (&["EEST"], 3.0),
    (&["ACST"], 9.5),
    (&["AEST"], 10.0),
    (&["ACDT"], 10.5),
    (&["AEDT"], 11.0),
    (&["NZST"], 12.0),
    (&["NZDT"], 13.0),
];

/// What a time is counted from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Origin {
    /// 1970 in UTC.
    Universal,
    /// 1970 on a wall clock, which may be put forward and back.
    Local,
    /// The last midnight, or the start of a run.
    Clock,
    /// Unknown, as are the units.
    Number,
}

/// Seconds from an origin.
pub type Moment = (f64, Origin);

/// A quick test, which takes some things for times that are not.
pub fn looks_like_a_time(cell: &str) -> bool {
    let is_clock = |word: &str| {
        word.split_once(':')
            .is_some_and(|(hours, rest)| hours.parse::<u16>().is_ok() && rest.starts_with(char::is_numeric))
    };
    let is_date = cell.starts_with(char::is_numeric)
        && cell.chars().all(|c| c.is_numeric() || "-/.:+ TZ_".contains(c))
        && cell.chars().filter(|c| c.is_numeric()).count() >= 4;
    is_date || cell.split(' ').any(is_clock)
}

/// A moment in a `strftime` format, where `%Z` at the end is a zone's name.
pub fn formatted(cell: &str, format: &str) -> Option<Moment> {
    if let Some(format) = format.strip_suffix("%Z") {
        return zoned(cell, |cell| formatted(cell, format.trim_end()));
    }
    let midnight = |date: NaiveDate| (date.and_time(NaiveTime::MIN), Origin::Local);
    let (moment, origin) = DateTime::parse_from_str(cell, format)
        .map(|moment| (moment.naive_utc(), Origin::Universal))
        .or_else(|_| NaiveDateTime::parse_from_str(cell, format).map(|moment| (moment, Origin::Local)))
        .or_else(|_| NaiveDate::parse_from_str(cell, format).map(midnight))
        .or_else(|_| {
            NaiveTime::parse_from_str(cell, format)
                .map(|time| (NaiveDate::default().and_time(time), Origin::Clock))
        })
        .ok()?;
    Some((moment.and_utc().timestamp_micros() as f64 / 1e6, origin))
}

/// Reads a cell without the zone's name that may follow its clock, and then allows for that zone.
pub fn zoned(cell: &str, mut read: impl FnMut(&str) -> Option<Moment>) -> Option<Moment> {
    let is_zone = |word: &str| {
        word.chars().all(|c| c.is_alphabetic() || "/_()[]".contains(c))
            && !["AM", "PM"].contains(&&word.to_uppercase()[..])
    };
    let mut words: Vec<&str> = cell.split(' ').collect();
    let after_the_clock =
        words.iter().position(|word| word.contains(':')).map_or(words.len(), |clock| clock + 1);
    let Some(at) = (after_the_clock..words.len()).rfind(|&at| !words[at].is_empty() && is_zone(words[at]))
    else {
        return read(cell);
    };
    let zone = words.remove(at);
    let (seconds, origin) = read(words.join(" ").trim_end())?;
    let zone = zone.trim_matches(['(', ')', '[', ']']).to_uppercase();
    Some(match ZONES.iter().find(|(names, _)| names.contains(&&zone[..])) {
        Some((_, hours)) if origin == Origin::Local => (seconds - 3600.0 * hours, Origin::Universal),
        _ => (seconds, origin),
    })
}

/// The ways to write a moment, grouped by how they write its date. One column may mix those of a
/// group, since spreadsheets leave out a clock of midnight and seconds of zero.
pub fn families() -> Vec<Vec<String>> {
    let with_date = |date: &str| {
        let clocks =
            CLOCKS.iter().flat_map(|clock| [" ", "T", ", "].map(|between| format!("{date}{between}{clock}")));
        clocks
            .flat_map(|format| ["", " %#z", " GMT%#z", " UTC%#z"].map(|offset| format!("{format}{offset}")))
            .chain([date.to_owned()])
            .collect()
    };
    DATES
        .into_iter()
        .map(with_date)
        .chain([CLOCKS.map(str::to_owned).to_vec(), vec![UNIX.to_owned()]])
        .collect()
}

/// A date of this era in digits alone, as in `20250301001000` or `20250301T0010`.
pub fn compact(cell: &str) -> Option<Moment> {
    let (whole, fraction) =
        cell.trim_end_matches('Z').split_once('.').unwrap_or((cell.trim_end_matches('Z'), "0"));
    let digits: String = whole.chars().filter(|c| !"T_- ".contains(*c)).collect();
    let year: u32 = digits.get(..4)?.parse().ok()?;
    if !(1990..2100).contains(&year) || ![8, 10, 12, 14, 17].contains(&digits.len()) {
        return None;
    }
    let (seconds, origin) = formatted(&format!("{digits:0<17}"), "%Y%m%d%H%M%S%3f")?;
    let fraction: f64 =
        format!("0.{fraction}").parse().ok().filter(|&part| part == 0.0 || digits.len() == 14)?;
    Some((seconds + fraction, origin))
}

/// The start of a month, a quarter or a week, as in `2025-03`, `202503`, `Mar 2025`, `2025Q1` or
/// `2025-03-03/2025-03-09`.
pub fn period(cell: &str) -> Option<Moment> {
    let first_day = |format: &str| formatted(&format!("1 {cell}"), &format!("%d {format}"));
    let (seconds, origin) = match (cell.split_once('Q'), cell.split_once('/')) {
        (Some((year, quarter)), _) => {
            let month = 3 * i32::from(quarter.parse::<u8>().ok()?) - 2;
            formatted(&format!("{}-{month}-1", year.trim_end_matches([' ', '-'])), "%Y-%m-%d")
        }
        (_, Some((first, last))) if first.len() == 10 && last.len() == 10 => formatted(first, "%Y-%m-%d"),
        _ if cell.len() < 6 => None,
        _ => ["%b-%y", "%Y-%m", "%Y/%m", "%m/%Y", "%B %Y", "%b-%Y", "%Y%m"].into_iter().find_map(first_day),
    }?;
    // From 1970 to 2096, so that few plain numbers pass for a month.
    (0.0..4e9).contains(&seconds).then_some((seconds, origin))
}

/// The seconds in a cell that can only be a duration or a clock, which `5 m` and `P1M` need not be.
pub fn elapsed(cell: &str) -> Option<f64> {
    let is_one = cell.contains(':') || cell.contains(" day") || (cell.starts_with('P') && cell.contains('T'));
    is_one.then(|| Some(duration(cell)?.0))?
}

/// A duration as pandas, Python, Excel or ISO 8601 writes it: `0 days 00:10:00`, `1 day, 0:10:00`,
/// `25:10:00`, `PT10M` or `10 min`.
pub fn duration(cell: &str) -> Option<Moment> {
    let seconds = match cell.strip_prefix('-').map(|rest| rest.split_once(['+', ',']).unwrap_or((rest, "0s")))
    {
        // Only the days are negative in `-1 days +23:59:50`.
        Some((back, forward)) => length(forward.trim())? - length(back.trim())?,
        None => length(cell)?,
    };
    Some((seconds, Origin::Clock))
}

fn length(cell: &str) -> Option<f64> {
    let (mut rest, mut seconds) = (cell.strip_prefix('P').unwrap_or(cell).trim_start_matches('T'), 0.0);
    loop {
        let (number, after) =
            rest.split_at(rest.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(rest.len()));
        if after.starts_with(':') {
            let parts: Vec<f64> = rest.split(':').map(|part| part.parse().ok()).collect::<Option<_>>()?;
            // Excel shows minutes and seconds with tenths, and hours and minutes without.
            let units = match parts.len() {
                2 if rest.contains('.') => &[60.0, 1.0][..],
                2 | 3 => &[3600.0, 60.0, 1.0],
                _ => return None,
            };
            return Some(seconds + parts.iter().zip(units).map(|(part, unit)| part * unit).sum::<f64>());
        }
        let after = after.trim_start();
        let (unit, after) = after.split_at(after.find(|c: char| !c.is_alphabetic()).unwrap_or(after.len()));
        seconds += number.parse::<f64>().ok()?
            * match &unit.to_lowercase()[..] {
                "d" | "dt" | "day" | "days" => 86_400.0,
                "h" | "hr" | "hour" | "hours" => 3600.0,
                "m" | "min" | "mins" | "minute" | "minutes" => 60.0,
                "s" | "sec" | "secs" | "second" | "seconds" => 1.0,
                "ms" => 1e-3,
                _ => return None,
            };
        rest = after.trim_start_matches([' ', ',']);
        if rest.is_empty() {
            return Some(seconds);
        }
    }
}

const NANOSECONDS: i128 = 1_000_000_000;

/// A duration in nanoseconds, as a clock whose hours may go past 24.
pub fn written_duration(nanoseconds: i128) -> String {
    let (sign, seconds) = (if nanoseconds < 0 { "-" } else { "" }, nanoseconds.abs() / NANOSECONDS);
    let fraction = format!(".{:09}", nanoseconds.abs() % NANOSECONDS);
    let fraction = fraction.trim_end_matches('0').trim_end_matches('.');
    format!("{sign}{:02}:{:02}:{:02}{fraction}", seconds / 3600, seconds / 60 % 60, seconds % 60)
}

/// Nanoseconds from 1970, in ISO 8601.
pub fn written_moment(nanoseconds: i128) -> Option<String> {
    let (seconds, rest) = (nanoseconds.div_euclid(NANOSECONDS), nanoseconds.rem_euclid(NANOSECONDS));
    Some(format!("{:?}", DateTime::from_timestamp(seconds.try_into().ok()?, rest as u32)?.naive_utc()))
}

/// The start of one of pandas' periods, which are counted from 1970 in the unit of their `frequency`.
pub fn written_period(ordinal: i64, frequency: &str) -> Option<String> {
    const DAY: i128 = 86_400 * NANOSECONDS;
    let count = i128::from(ordinal);
    let month =
        |months: i128| format!("{}-{:02}-01", 1970 + months.div_euclid(12), months.rem_euclid(12) + 1);
    written_moment(match frequency.trim_start_matches(char::is_numeric).split('-').next()? {
        "Y" | "A" => return Some(month(12 * count)),
        "Q" => return Some(month(3 * count)),
        "M" => return Some(month(count)),
        "W" => (7 * count - 10) * DAY,
        "B" => ((count + 3).div_euclid(5) * 2 + count) * DAY,
        "D" => count * DAY,
        "h" | "H" => count * 3600 * NANOSECONDS,
        "min" | "T" => count * 60 * NANOSECONDS,
        "s" | "S" => count * NANOSECONDS,
        "ms" | "L" => count * 1_000_000,
        "us" | "U" => count * 1000,
        _ => count,
    })
}

/// A moment that no cell holds, in ISO 8601 if it is a date or a clock.
pub fn written((seconds, origin): Moment) -> String {
    let nanoseconds = 1000 * i128::from((seconds * 1e6).round() as i64);
    match (origin, written_moment(nanoseconds)) {
        (Origin::Universal, Some(moment)) => moment + "Z",
        (Origin::Local, Some(moment)) => moment,
        (Origin::Clock, _) => written_duration(nanoseconds),
        // To fifteen digits, so that three times 0.1 is 0.3.
        _ => format!("{seconds:.14e}").parse().unwrap_or(seconds).to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_are_read_as_each_tool_writes_them() {
        for cell in
            ["1 days 01:10:00", "1 day, 1:10:00", "25:10:00", "25:10", "P1DT1H10M", "1510 min", "90600s"]
        {
            assert_eq!(duration(cell), Some((90_600.0, Origin::Clock)), "{cell}");
        }
        assert_eq!(duration("10:02.5"), Some((602.5, Origin::Clock)));
        assert_eq!(["", "12", "5 kg", "1:2:3:4"].map(duration), [None; 4]);
    }

    #[test]
    fn a_moment_is_written_as_its_origin_allows() {
        for (moment, text) in [
            ((1_740_787_800.0, Origin::Universal), "2025-03-01T00:10:00Z"),
            ((1_740_787_800.5, Origin::Local), "2025-03-01T00:10:00.500"),
            ((90_600.0, Origin::Clock), "25:10:00"),
            ((3.0 * 0.1, Origin::Number), "0.3"),
        ] {
            assert_eq!(written(moment), text);
        }
    }

    #[test]
    fn compact_digits_are_a_date_and_seconds_since_1970_are_not() {
        for cell in
            ["20250301001000", "202503010010", "20250301T001000Z", "20250301_001000.0", "20250301001000000"]
        {
            assert_eq!(compact(cell), Some((1_740_787_800.0, Origin::Local)), "{cell}");
        }
        assert_eq!(["1740787800", "20251301", "2025"].map(compact), [None; 3]);
    }
}
