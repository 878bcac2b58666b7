//! The line that names an error.

use restante_core::Link;

/// What runtimes write before an error that nothing caught.
const UNCAUGHT: [&str; 4] = ["Unhandled exception. ", "Unhandled Exception: ", "Uncaught ", "Caused by: "];

/// Splits `Type: message`.
pub(super) fn split(head: &str) -> Option<(&str, &str)> {
    let end = head
        .match_indices(':')
        .map(|(at, _)| at)
        .find(|at| !head[..*at].ends_with(':') && !head[at + 1..].starts_with(':'));
    let (name, message) = end.map_or((head, ""), |at| (&head[..at], &head[at + 1..]));
    // .NET and Node.js put a code after some types.
    let name = [" (", " ["]
        .iter()
        .filter(|_| name.ends_with([')', ']']))
        .find_map(|open| name.split_once(open).filter(|(_, code)| !code.contains(' ')))
        .map_or(name, |(name, _)| name);
    let simple = name.rsplit(['.', ':', '\\']).next().unwrap_or(name);
    let is_camel = simple.chars().skip(1).any(char::is_uppercase) && simple.chars().any(char::is_lowercase);
    let is_type = name
        .chars()
        .all(|c| matches!(c, '_' | '.' | '$' | '+' | '`' | '<' | '>' | ':' | '\\') || c.is_alphanumeric())
        && simple.starts_with(char::is_uppercase)
        && (simple.len() < name.len() || is_camel || ["Exception", "Error"].contains(&simple));
    is_type.then(|| (name, message.strip_prefix(' ').unwrap_or(message)))
}

/// The line from its type on, if it names an error.
pub(super) fn of_line(line: &str) -> Option<&str> {
    let thread = line.strip_prefix("Exception in thread \"").and_then(|rest| Some(rest.split_once("\" ")?.1));
    let line = thread.or_else(|| UNCAUGHT.iter().find_map(|start| line.strip_prefix(start))).unwrap_or(line);
    split(line.contains('>').then(|| line.split(" ---> ").next()).flatten().unwrap_or(line)).map(|_| line)
}

/// The last error of a message that is a heading and a list of them, one on each line.
pub(super) fn listed(message: &str) -> Option<Link> {
    let list = message.split_once('\n').filter(|(heading, _)| heading.ends_with(':'))?.1;
    let is_error = |at: &usize| {
        split(list[*at..].lines().next().unwrap_or_default()).is_some_and(|(name, _)| name.contains('.'))
    };
    let last =
        list.rmatch_indices('\n').map(|(at, _)| at + 1).chain([0]).find(is_error).filter(|_| is_error(&0))?;
    split(list[last..].trim_end()).map(|(name, message)| Link::new(Some(name.into()), message))
}
