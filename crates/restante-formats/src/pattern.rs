//! A message with its variable parts masked. Causes are hashed from this, so a change here regroups new letters.

const MASK: &str = "<*>";
const MAX_MESSAGE: usize = 16 * 1024;
const MAX_PATTERN: usize = 300;

const QUOTES: [(char, char); 5] = [('"', '"'), ('\'', '\''), ('“', '”'), ('‘', '’'), ('「', '」')];
const DOMAINS: [&str; 14] =
    ["com", "net", "org", "io", "dev", "cloud", "cn", "de", "uk", "local", "internal", "svc", "lan", "corp"];
const UNITS: [&str; 22] = [
    "ns",
    "us",
    "ms",
    "s",
    "sec",
    "second",
    "seconds",
    "millis",
    "milliseconds",
    "min",
    "minute",
    "minutes",
    "hour",
    "hours",
    "byte",
    "bytes",
    "kB",
    "KB",
    "MB",
    "AM",
    "PM",
    "UTC",
];
const CALENDAR: [&str; 19] = [
    "Monday",
    "Tuesday",
    "Wednesday",
    "Thursday",
    "Friday",
    "Saturday",
    "Sunday",
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];

/// Masks numbers, ids, times, hosts, addresses, quoted and assigned values, payloads, and the record's `key`.
pub(crate) fn of(message: &str, key: Option<&[u8]>) -> String {
    let mut rest = message[..message.floor_char_boundary(MAX_MESSAGE)].trim();
    let mut pattern = String::new();
    let mut previous = ' ';
    while let Some(first) = rest.chars().next().filter(|_| pattern.len() < MAX_PATTERN) {
        let (length, variable) = match enclosed(rest, first, previous, &pattern) {
            Some(length) => (length, true),
            None if is_word(first) => {
                let word = rest.split(|c| !is_word(c)).next().unwrap_or(rest);
                let word =
                    Some(word.trim_end_matches(['.', ':'])).filter(|word| !word.is_empty()).unwrap_or(word);
                let unit = pattern.trim_end().ends_with(MASK) && UNITS.contains(&word);
                (word.len(), unit || previous == '=' || key == Some(word.as_bytes()) || varies(word))
            }
            None => (first.len_utf8(), false),
        };
        let (token, after) = rest.split_at(length);
        if variable {
            push_mask(&mut pattern);
        } else if !first.is_whitespace() {
            pattern.push_str(token);
        } else if !pattern.ends_with(' ') {
            pattern.push(' ');
        }
        previous = token.chars().next_back().unwrap_or(first);
        rest = after;
    }
    pattern.truncate(pattern.floor_char_boundary(MAX_PATTERN));
    pattern
}

/// A list of values is one value, whatever its length.
fn push_mask(pattern: &mut String) {
    let before = pattern.trim_end_matches([' ', ',']);
    if before.ends_with(MASK) {
        pattern.truncate(before.len());
    } else {
        pattern.push_str(MASK);
    }
}

fn is_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || "_-.:/@+%#$~".contains(c)
}

/// The length of the quoted or bracketed value that `text` begins with.
fn enclosed(text: &str, first: char, previous: char, pattern: &str) -> Option<usize> {
    match first {
        '{' => Some(balanced(text, '{', '}')),
        '(' if previous == '=' => Some(balanced(text, '(', ')')),
        // Jackson quotes the field that it could not read, and another field is another fault.
        '"' if previous == '[' && pattern.contains("reference chain") => None,
        _ if previous.is_ascii_alphanumeric() => None,
        _ => quoted(text, QUOTES.iter().find(|(open, _)| *open == first)?.1),
    }
}

fn balanced(text: &str, open: char, close: char) -> usize {
    let mut depth = 0;
    let end = text.find(|c| {
        depth += i32::from(c == open) - i32::from(c == close);
        depth == 0
    });
    end.map_or(text.len(), |end| end + 1)
}

fn quoted(text: &str, close: char) -> Option<usize> {
    text.match_indices(close).filter(|(at, _)| *at > 0).find_map(|(at, quote)| {
        let end = at + quote.len();
        let inside =
            text[..at].ends_with('\\') || text[end..].starts_with(|c: char| c.is_ascii_alphanumeric());
        (!inside).then_some(end)
    })
}

fn varies(word: &str) -> bool {
    let last = word.rsplit(['.', '_', '-', ':', '/']).next().unwrap_or(word);
    let capitals = last.bytes().skip(1).filter(u8::is_ascii_uppercase).count();
    let random =
        last.len() >= 6 && capitals * 3 >= last.len() && last.bytes().any(|byte| byte.is_ascii_lowercase());
    random
        || word.bytes().any(|byte| byte.is_ascii_digit() || byte == b'@')
        || word.contains("://")
        || (last.len() >= 6 && last.bytes().all(|byte| byte.is_ascii_hexdigit()))
        || (word.contains('.') && DOMAINS.contains(&last))
        || word == "localhost"
        || CALENDAR.iter().any(|name| word == *name || word == &name[..3])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn variable_parts_are_masked() {
        for (message, pattern) in [
            ("Order o-17 has unknown status 'pending'", "Order <*> has unknown status <*>"),
            ("can't find O'Brien's \"a \\\" b\".", "can't find O'Brien's <*>."),
            ("no answer from pay.example.com in 3000 ms", "no answer from <*> in <*>"),
            ("expired on Fri Dec 25 20:26:06 UTC 2026, sorry", "expired on <*>, sorry"),
            ("Key (email)=(a b@c) already exists", "Key (email)=<*> already exists"),
            ("Can't deserialize data [[123, 34, -5]]", "Can't deserialize data [[<*>]]"),
            (r#"bad payload {"a": {"b": 1}} for user=bob"#, "bad payload <*> for user=<*>"),
            ("订单12345不存在：“苹果”", "订单<*>不存在：<*>"),
            ("no customer cus_NffrFeUfNV\n  for alice", "no customer <*> for <*>"),
            (
                "(through reference chain: com.shop.Order[\"quantity\"])",
                "(through reference chain: com.shop.Order[\"quantity\"])",
            ),
        ] {
            assert_eq!(of(message, Some(b"alice")), pattern);
        }
    }

    #[test]
    fn a_pattern_is_short_whatever_the_message() {
        for unit in ["a", "'", "{", "word ", "订"] {
            assert!(of(&unit.repeat(1_000_000), None).len() <= MAX_PATTERN, "{unit}");
        }
    }
}
