//! The lines of a JVM's, .NET's, Node.js's or Rust's trace that describe code.

use super::thrown::Call;

/// The call that a frame's line names.
pub(super) fn frame(line: &str) -> Option<Call<'_>> {
    let named = |function| Some(Call { function, ..Call::default() });
    let (word, call) = line.strip_prefix([' ', '\t'])?.trim_start().split_once(' ')?;
    if let Some(number) = word.strip_suffix(':') {
        let is_symbol = call.starts_with('<') || !call.contains(' ');
        return named(call).filter(|_| {
            number.bytes().all(|byte| byte.is_ascii_digit()) && call.contains("::") && is_symbol
        });
    }
    // .NET says `at` in the machine's language.
    let is_dotnet = || {
        line.strip_prefix("   ").is_some_and(|rest| rest.starts_with(word))
            && word.chars().count() <= 4
            && word.chars().all(char::is_alphabetic)
    };
    if word == "at"
        && let Some(script) = script_frame(call)
    {
        return Some(script);
    }
    // Jackson goes on with a message in a line that begins ` at [Source: `.
    let (function, _) = call.split_once('(').filter(|(function, _)| {
        !call.starts_with('[') && (word == "at" || is_dotnet() && function.contains('.'))
    })?;
    // Java names the class loader and the module first.
    let function = if function.contains("$$") { function } else { function.rsplit('/').next()? };
    named(function.trim_end()).filter(|call| !call.function.contains(' '))
}

/// `function (path:3:7)`, or the place alone.
fn script_frame(call: &str) -> Option<Call<'_>> {
    let call = call.trim_end_matches([' ', '{', ',']);
    let call = ["async ", "new "].iter().fold(call, |call, word| call.strip_prefix(word).unwrap_or(call));
    let (function, place) =
        call.strip_suffix(')').and_then(|call| call.split_once(" (")).unwrap_or(("", call));
    let mut parts = place.rsplitn(3, ':');
    let has_position = parts.by_ref().take(2).all(|number| number.parse::<u32>().is_ok());
    let path = parts
        .next()
        .filter(|path| has_position && !path.ends_with(".rs"))
        .or((!function.is_empty() && (place == "<anonymous>" || place.starts_with("index ")))
            .then_some("node:"))?;
    Some(Call {
        function: function.split(" [as ").next().unwrap_or(function),
        path: Some(path),
        needs_file: function.is_empty(),
    })
}

/// Whether the line is a frame, or stands between frames.
pub(super) fn describes_code(line: &str) -> bool {
    // A quick answer for a plain Java frame, which nearly every line is.
    if let [b'\t', b'a', b't', b' ', call @ ..] = line.as_bytes()
        && memchr::memchr3(b'(', b' ', b'[', call).is_some_and(|at| call[at] == b'(')
    {
        return true;
    }
    let bare = line.trim_start();
    let elision = bare.starts_with("... ") && (bare.ends_with(" more") || bare.ends_with(" omitted"));
    elision
        || (bare.starts_with("--- ") && bare.ends_with(" ---"))
        || frame(line).is_some()
        || (bare.starts_with("at ") && bare.contains(".rs:"))
}

/// Whether this is one of Spring's wrapper messages, which depend on the listener alone.
pub(super) fn is_fixed_wrapper(head: &str) -> bool {
    let Some(rest) = head.strip_prefix("org.springframework.kafka.") else { return false };
    let message = rest.split_once(':').and_then(|(_, message)| message.strip_prefix(' ')).unwrap_or_default();
    ["Restored Stack Trace", "Listener failed", "failed to deserialize"].contains(&message)
        || (message.starts_with("Listener method '")
            && message.ends_with("' threw exception")
            && !message.contains(';'))
}
