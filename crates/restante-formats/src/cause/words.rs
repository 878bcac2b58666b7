//! What can be told of a word by its looks.

const DOMAINS: &str = "com net org io dev cloud cn de uk local internal svc lan corp";
const UNITS: &str = "ns us µs ms s sec second seconds millis milliseconds min minute minutes hour hours byte bytes kB KB MB GB AM PM UTC GMT";
const CALENDAR: &str = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday \
                        January February March April May June July August September October November December";
const HTTP_ERRORS: [u16; 27] = [
    400, 401, 402, 403, 404, 405, 406, 408, 409, 410, 412, 413, 415, 422, 423, 424, 428, 429, 431, 451, 500,
    501, 502, 503, 504, 507, 511,
];
/// How a word ends after which a number names an error.
const BEFORE_CODES: [&str; 10] =
    ["code", "status", "errno", "sqlstate", "error", "http", "http/1.1", "fehler", "错误码", "状态码"];

/// Of a script that puts no space between words.
pub(super) fn is_unspaced(c: char) -> bool {
    matches!(c, '\u{e00}'..='\u{109f}' | '\u{1780}'..='\u{17ff}' | '\u{2e80}'..='\u{abff}' | '\u{f900}'..)
}

pub(super) fn is_letter(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || !c.is_ascii() && c.is_alphanumeric() && !is_unspaced(c)
}

/// The word that the text begins with. An address or a time is one word.
pub(super) fn first(text: &str) -> &str {
    let mut word = text
        .split(|c| {
            !is_letter(c) && !matches!(c, '-' | '.' | ':' | '/' | '@' | '+' | '%' | '#' | '$' | '~' | '\\')
        })
        .next()
        .unwrap_or(text);
    if word.contains("://") || word.starts_with('/') && text[word.len()..].starts_with('?') {
        word = text.split(|c: char| c.is_whitespace() || "\"'()<>,，".contains(c)).next().unwrap_or(text);
    } else if let Some((name, _)) = word.split_once(':').filter(|(name, rest)| {
        name.len() > 1 && !rest.starts_with(':') && name.chars().all(char::is_alphabetic)
    }) {
        word = name;
    }
    Some(word.trim_end_matches(['.', ':', '\\'])).filter(|word| !word.is_empty()).unwrap_or(word)
}

fn is_among(list: &str, word: &str) -> bool {
    memchr::memmem::find_iter(list.as_bytes(), word).any(|at| {
        (at == 0 || list.as_bytes()[at - 1] == b' ')
            && list.as_bytes().get(at + word.len()).is_none_or(|next| *next == b' ')
    })
}

pub(super) fn is_unit(word: &str) -> bool {
    is_among(UNITS, word)
}

/// A number, id, time, address or path.
pub(super) fn varies(word: &str) -> bool {
    if word.bytes().all(|byte| byte.is_ascii_lowercase()) {
        return word == "localhost";
    }
    let last = word.rsplit(['.', '_', '-', ':', '/']).next().unwrap_or(word);
    let capitals = last.bytes().skip(1).filter(u8::is_ascii_uppercase).count();
    word.bytes().any(|byte| byte.is_ascii_digit() || byte == b'@')
        || last.len() >= 8 && capitals * 3 >= last.len() && last.bytes().any(|byte| byte.is_ascii_lowercase())
        || word.contains("://")
        || word.contains(":\\")
        || word.starts_with('/') && word[1..].contains('/')
        || last.len() >= 8 && last.bytes().all(|byte| byte.is_ascii_hexdigit())
        || word.contains('.') && is_among(DOMAINS, last) && !word.contains(char::is_uppercase)
        || CALENDAR.split(' ').any(|name| word == name || word == &name[..3])
}

/// A name from code, such as `address2` or `Order.total`.
pub(super) fn is_identifier(word: &str) -> bool {
    word.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.$".contains(&byte))
        && word.bytes().filter(u8::is_ascii_digit).count() <= 2
}

/// Whether a word with digits is a status or an error's code. `is_http` tells whether the error speaks of HTTP.
pub(super) fn is_code(before: &str, word: &str, after: &str, is_http: impl Fn() -> bool) -> bool {
    let digits = word.trim_start_matches(|c: char| c.is_ascii_uppercase()).trim_start_matches('-');
    let next = first(after.trim_start());
    if word.len() > 10
        || !word.bytes().all(|byte| byte.is_ascii_digit() || byte.is_ascii_uppercase() || byte == b'-')
        || !next.is_empty() && is_unit(next)
    {
        return false;
    }
    let bare = before.trim_end_matches([' ', ':', '=', '[', '(', '"', '\'', '#', '：']);
    let ends_with = |end: &str| {
        bare.len()
            .checked_sub(end.len())
            .and_then(|at| bare.get(at..))
            .is_some_and(|own| own.eq_ignore_ascii_case(end))
    };
    // A character's code follows that character.
    if BEFORE_CODES.into_iter().any(ends_with) {
        return !ends_with("' (code") && !ends_with("zip code") && !ends_with("postal code");
    }
    let is_first = before.is_empty() || before.ends_with(": ") || before.ends_with('\n');
    if word.parse().is_ok_and(|status| HTTP_ERRORS.contains(&status)) {
        let is_place =
            ["line", "column", "char", "offset", "position", "port", "id"].into_iter().any(ends_with);
        return !is_place
            && (before.is_empty() || is_first && next.starts_with(char::is_uppercase) || is_http());
    }
    (3..=6).contains(&digits.len())
        && digits.bytes().all(|byte| byte.is_ascii_digit())
        && is_first
        && after.starts_with(':')
        && (digits.len() < word.len() || before.is_empty())
        || before.is_empty() && word.len() == digits.len() + 1 && digits.len() >= 4 && after.starts_with(' ')
}
