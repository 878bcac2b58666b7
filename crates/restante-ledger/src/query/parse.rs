use std::ops::Range;
use std::time::Duration;

use jiff::civil::{Date, DateTime};
use jiff::tz::TimeZone;
use jiff::{Span, SpanRelativeTo, Timestamp, ZonedDateTime};
use restante_core::LetterId;
use restante_formats::fields;
use restante_formats::text::{Needle, fold};

use super::field::Column;
use super::{Field, Pattern, Term, Test, Wanted};
use crate::{Error, Result, zone};

const MAX_BYTES: usize = 16 * 1024;
const MAX_TERMS: usize = 64;
const MAX_VALUES: usize = 200;

/// A character, and whether it stood in quotes, where it has no special meaning.
type Char = (char, bool);

pub(super) fn terms(text: &str, now: Timestamp) -> Result<Vec<Term>> {
    if text.len() > MAX_BYTES {
        return Err(Error::Query(format!("a query can have at most {MAX_BYTES} bytes")));
    }
    let chars = unquote(text).map_err(Error::Query)?;
    let words: Vec<_> =
        chars.split(|&(c, quoted)| c.is_whitespace() && !quoted).filter(|word| !word.is_empty()).collect();
    if words.len() > MAX_TERMS {
        return Err(Error::Query(format!("a query can have at most {MAX_TERMS} terms")));
    }
    words
        .into_iter()
        .map(|word| term(word, now).map_err(|reason| Error::Query(format!("in `{}`: {reason}", plain(word)))))
        .collect()
}

/// Stands for a pair of quotes, so that an empty value is still a value.
const QUOTES: Char = ('\0', false);

fn unquote(text: &str) -> Result<Vec<Char>, String> {
    let (mut chars, mut quoted, mut rest) = (Vec::new(), false, text.chars());
    while let Some(c) = rest.next() {
        match c {
            '"' => {
                quoted = !quoted;
                chars.extend(quoted.then_some(QUOTES));
            }
            '\\' if quoted && rest.as_str().starts_with(['"', '\\']) => {
                chars.extend(rest.next().map(|c| (c, true)))
            }
            _ => chars.push((c, quoted || c == '\0')),
        }
    }
    if quoted { Err("the query has a quote that is not closed".into()) } else { Ok(chars) }
}

fn plain(chars: &[Char]) -> String {
    chars.iter().filter(|c| **c != QUOTES).map(|(c, _)| c).collect()
}

/// Splits `name:rest`.
fn split_name(word: &[Char]) -> Option<(String, &[Char])> {
    let colon = word.iter().position(|c| *c == (':', false))?;
    Some((plain(&word[..colon]), &word[colon + 1..]))
}

fn term(word: &[Char], now: Timestamp) -> Result<Term, String> {
    let (negated, word) = match split_name(word) {
        Some((name, rest)) if name == "not" => (true, rest),
        _ => (false, word),
    };
    refuse_other_quotes(word)?;
    let test = match split_name(word) {
        Some((name, values)) => test(Field::named(&name), values, now)?,
        None => match plain(word) {
            text if text.is_empty() => return Err("there is nothing to search for".into()),
            text if word[0] != QUOTES && ["AND", "OR", "NOT"].contains(&text.as_str()) => {
                return Err("terms are ANDed, commas mean any of, and not: negates; \
                            to search for this word, put it in double quotes"
                    .into());
            }
            text if word[0] != QUOTES && LetterId::from_text(&text).to_string() == text => {
                Test::Ids(vec![LetterId::from_text(&text)])
            }
            text => {
                // A search is for a part anyway; only a purge minds the wildcards.
                let is_literal = |c: &Char| *c != ('*', false);
                let ends = word.iter().position(is_literal).zip(word.iter().rposition(is_literal));
                let inner =
                    ends.map(|(first, last)| plain(&word[first..=last])).filter(|inner| !inner.is_empty());
                let closed = [word.first(), word.last()].map(|end| end.is_some_and(is_literal));
                Test::Search(Needle::new(&inner.unwrap_or(text), [false; 2]), closed)
            }
        },
    };
    Ok(Term { negated, test })
}

/// They would be taken as part of the text, which then matches nothing.
fn refuse_other_quotes(word: &[Char]) -> Result<(), String> {
    match word {
        [('“' | '„' | '‘' | '\'', false), ..] => Err("only straight double quotes quote".into()),
        _ => Ok(()),
    }
}

fn test(field: Field, values: &[Char], now: Timestamp) -> Result<Test, String> {
    let values: Vec<_> = values.split(|c| *c == (',', false)).collect();
    if values.iter().any(|value| value.is_empty()) {
        return Err("a value is missing; put text that has a colon in double quotes".into());
    }
    if values.len() > MAX_VALUES {
        return Err(format!("a term can have at most {MAX_VALUES} values"));
    }
    values.iter().try_for_each(|value| refuse_other_quotes(value))?;
    let texts = || values.iter().map(|value| plain(value));
    let patterns = || {
        values.iter().map(|value| Pattern(value.split(|c| *c == ('*', false)).map(plain).collect())).collect()
    };
    let times = |range: fn(i64) -> Range<i64>| {
        texts().map(|text| time(&text, now).map(range)).collect::<Result<_, _>>()
    };
    Ok(match field {
        Field::Id => Test::Ids(texts().map(|text| LetterId::from_text(&text)).collect()),
        Field::State => Test::States(
            texts().map(|text| text.parse()).collect::<Result<_, _>>().map_err(|error| format!("{error}"))?,
        ),
        Field::Since => Test::Times(times(|time| time..i64::MAX)?),
        Field::Until => Test::Times(times(|time| i64::MIN..time)?),
        Field::Day => {
            Test::Times(texts().map(|text| day(&text, now, &zone::get())).collect::<Result<_, _>>()?)
        }
        Field::Number(column) => {
            Test::Numbers(column, texts().map(|text| numbers(&text)).collect::<Result<_, _>>()?)
        }
        Field::Dimensions(Column::Cause) if texts().any(|text| text.len() < 4 && !text.contains('*')) => {
            return Err("give at least 4 characters of a cause's id".into());
        }
        Field::Dimensions(column) => Test::Dimensions(column, patterns()),
        Field::Key => Test::Key(patterns()),
        Field::TraceId => Test::TraceId(patterns()),
        Field::Replay => Test::Replay(patterns()),
        Field::BounceOf => Test::BounceOf(patterns()),
        Field::Label(name) => Test::Label(name, patterns()),
        Field::Path(selector) => Test::Path(selector, values.iter().map(|value| wanted(value)).collect()),
    })
}

fn wanted(value: &[Char]) -> Wanted {
    let (text, is_quoted) = (plain(value), value.contains(&QUOTES));
    let bound =
        |text: &str, open: f64| if text.is_empty() { Some(open) } else { fields::number(text.as_bytes()) };
    let ends = text.split_once("..").filter(|_| !is_quoted && text != "..");
    if let Some((low, high)) = ends.and_then(|(low, high)| bound(low, f64::MIN).zip(bound(high, f64::MAX))) {
        return Wanted::Range(low..=high);
    }
    let folded = |part: &[Char]| String::from_utf8_lossy(&fold(plain(part).as_bytes())).into();
    // Longer ones are ids, of which a float would take neighbours for equal.
    let number = fields::number(text.as_bytes()).filter(|number| text.len() <= 15 && number.abs() < 1e15);
    Wanted::Text(Pattern(value.split(|c| *c == ('*', false)).map(folded).collect()), number)
}

/// `7`, `7..9`, `7..` or `..9`, with both ends included.
fn numbers(text: &str) -> Result<Range<i64>, String> {
    let (low, high) = text.split_once("..").unwrap_or((text, text));
    let number = |text: &str, open: i64| if text.is_empty() { Some(open) } else { text.parse().ok() };
    let range = number(low, i64::MIN).zip(number(high, i64::MAX)).filter(|_| !text.is_empty());
    range
        .map(|(low, high)| low..high.saturating_add(1))
        .ok_or_else(|| "expected a number, or a range such as 3..7".into())
}

/// A length of time such as `90s`, `2h30m` or `7d`.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    let signed = text.parse::<Span>().and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()));
    let duration = signed.ok().and_then(|signed| signed.try_into().ok());
    duration.ok_or_else(|| format!("`{text}` is not a length of time such as 90s, 15m, 2h or 7d"))
}

/// A moment, as `since:` takes it.
pub fn parse_time(text: &str, now: Timestamp) -> Result<Timestamp, String> {
    Timestamp::from_millisecond(time(text, now)?).map_err(|error| error.to_string())
}

fn time(text: &str, now: Timestamp) -> Result<i64, String> {
    let zone = zone::get();
    let ago = || now.checked_sub(parse_duration(text).ok()?).ok();
    let zoned = || Some(text.parse::<ZonedDateTime>().ok()?.timestamp());
    let civil = || zone.to_timestamp(text.parse::<DateTime>().ok().filter(|_| !text.contains('['))?).ok();
    let exact = text
        .parse::<Timestamp>()
        .ok()
        .or_else(ago)
        .or_else(zoned)
        .or_else(civil)
        .map(Timestamp::as_millisecond);
    let time = exact.or_else(|| Some(day(text, now, &zone).ok()?.start));
    time.ok_or_else(|| "expected a time such as 24h, 2026-12-25 or 2026-12-25T08:00+01:00".into())
}

/// `today`, `yesterday` or a date; in `usual`, unless an offset or a `[zone]` follows it.
fn day(text: &str, now: Timestamp, usual: &TimeZone) -> Result<Range<i64>, String> {
    let expected =
        "expected today, yesterday or a date, as in 2026-12-25, today+08:00 or today[Asia/Shanghai]";
    let word = ["today", "yesterday"].into_iter().find(|word| text.starts_with(word));
    let (name, rest) = text.split_at_checked(word.map_or("2026-12-25".len(), str::len)).ok_or(expected)?;
    let zone = match rest.strip_suffix(']').and_then(|rest| rest.split_once('[')) {
        Some((_, named)) => zone::named(named)?,
        None if rest.is_empty() => usual.clone(),
        None => zone::named(rest).map_err(|_| expected)?,
    };
    let today = zone.to_datetime(now).date();
    let date = match name {
        "today" => Ok(today),
        "yesterday" => today.yesterday(),
        _ => name.parse::<Date>(),
    };
    let start = |date: Date| {
        date.to_zoned_datetime(zone.clone()).map(|midnight| midnight.timestamp().as_millisecond())
    };
    date.and_then(|date| Ok(start(date)?..start(date.tomorrow()?)?)).map_err(|_| expected.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn only(text: &str) -> Test {
        terms(text, "2026-12-25T10:00:00Z".parse().unwrap()).unwrap().remove(0).test
    }

    #[test]
    fn times_are_utc_unless_they_carry_an_offset() {
        for (text, start) in [
            ("since:90m", "2026-12-25T08:30:00Z"),
            ("since:2d", "2026-12-23T10:00:00Z"),
            ("since:2026-12-01", "2026-12-01T00:00:00Z"),
            ("since:2026-12-01T08:00", "2026-12-01T08:00:00Z"),
            ("since:2026-12-01T08:00+08:00", "2026-12-01T00:00:00Z"),
            ("day:yesterday", "2026-12-24T00:00:00Z"),
            ("day:2026-12-25+08:00", "2026-12-24T16:00:00Z"),
            ("day:today+08:00", "2026-12-24T16:00:00Z"),
            ("day:today+14:00", "2026-12-25T10:00:00Z"),
            ("day:yesterday-05:00", "2026-12-24T05:00:00Z"),
            ("since:today[Asia/Kolkata]", "2026-12-24T18:30:00Z"),
            ("since:2026-07-01T08:00[Europe/Berlin]", "2026-07-01T06:00:00Z"),
        ] {
            let Test::Times(ranges) = only(text) else { panic!("{text}") };
            assert_eq!(Timestamp::from_millisecond(ranges[0].start).unwrap().to_string(), start, "{text}");
        }
    }

    #[test]
    fn a_day_is_as_long_as_its_zone_makes_it() {
        let range = day("2026-03-29", Timestamp::now(), &zone::named("Europe/Berlin").unwrap()).unwrap();
        assert_eq!(range.end - range.start, 23 * 3_600_000);
        assert!(zone::named("UTC+8").is_err());
    }

    #[test]
    fn quotes_take_away_special_meanings() {
        let Test::Key(patterns) = only(r#"key:a*,"b,* \"c\"","""#) else { panic!() };
        let parts: Vec<_> = patterns.iter().map(|pattern| pattern.0.join("|")).collect();
        assert_eq!(parts, ["a|", r#"b,* "c""#, ""]);
        assert!(matches!(only(r#""not:a b""#), Test::Search(needle, _) if needle.text == "not:a b"));
    }

    #[test]
    fn a_made_term_means_exactly_its_value() {
        for value in ["d-17", "", r#"a b,*:"\"#, "\\"] {
            let Test::Label(name, patterns) = only(&crate::Query::term("a: b", value)) else { panic!() };
            assert_eq!((name.as_str(), patterns), ("a: b", vec![Pattern(vec![value.into()])]));
        }
    }

    #[test]
    fn mistakes_are_named() {
        for (text, reason) in [
            ("state:opne", "the states are open"),
            ("topic:", "a value is missing"),
            ("not:", "nothing to search"),
            ("since:soon", "expected a time"),
            ("day:2026-13-01", "expected today"),
            ("offset:x", "expected a number"),
            ("\"lock wait", "not closed"),
            ("not:cause:cd7", "at least 4 characters"),
            ("state:open OR state:parked", "commas mean any of"),
            ("“lock wait”", "straight double quotes"),
            ("key:'k1'", "straight double quotes"),
            (&"a ".repeat(100), "at most 64 terms"),
        ] {
            let error = terms(text, Timestamp::now()).unwrap_err().to_string();
            assert!(error.contains(reason), "{text}: {error}");
        }
    }
}
