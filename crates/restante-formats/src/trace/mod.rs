//! Stack traces: the chain of errors and the first application frame.

mod code;
mod frames;
mod go;
mod head;
mod lines;
mod nested;
mod php;
mod python;
mod ruby;
mod rust;
mod thrown;

use std::collections::HashSet;
use std::ops::Range;

pub use frames::Frames;
use lines::Lines;
use restante_core::{Failure, Link};
use thrown::{Frame, Thrown, whole_lines, without_end};

/// Errors past this many are dropped from the middle of a chain; the trace still has them.
const MAX_CHAIN: usize = 32;

/// It gives nothing for a trace of another language.
type Reader = fn(&str) -> Option<Vec<Thrown<'_>>>;

const READERS: [Reader; 5] = [python::parse, go::parse, ruby::parse, php::parse, rust::parse];

/// A trace as its errors, from the outermost wrapper to the root.
#[derive(Debug)]
pub struct Trace<'a> {
    errors: Vec<Thrown<'a>>,
    /// Whether its form shows that it is a trace, even if its errors have no types.
    is_sure: bool,
}

impl<'a> Trace<'a> {
    pub fn parse(trace: &'a str) -> Self {
        let is_java = memchr::memmem::find(trace.as_bytes(), b"\tat ").is_some();
        match READERS.iter().filter(|_| !is_java).find_map(|parse| parse(trace)) {
            Some(errors) => Self { errors, is_sure: true },
            None => Self { errors: nested::parse(trace, is_java), is_sure: false },
        }
    }

    /// Empty for junk and for bare lists of frames.
    pub fn chain(&self) -> Vec<Link> {
        let skipped = self.errors.len().saturating_sub(MAX_CHAIN);
        let kept = self.errors.iter().take(1).chain(self.errors.iter().skip(1 + skipped));
        let mut chain = Vec::from_iter(kept.map(Thrown::link));
        if let Some(listed) = chain.last().and_then(|root| head::listed(&root.message)) {
            chain.truncate(MAX_CHAIN - 1);
            chain.push(listed);
        }
        if chain.last().is_some_and(|root| root.r#type.is_some() || self.is_sure && !root.message.is_empty())
        {
            chain
        } else {
            Vec::new()
        }
    }

    /// The function of the application that is nearest to the root, without its line number.
    pub fn application_frame(&self, frames: &Frames) -> Option<String> {
        let mut all = self.errors.iter().rev().flat_map(|thrown| &thrown.frames);
        all.find_map(|frame| match *frame {
            Frame::Lines(run) => {
                whole_lines(run).find_map(|line| frames.application(code::frame(without_end(line))?))
            }
            Frame::Call(call) => frames.application(call),
        })
    }
}

/// The chain of the failure's trace, or of a message that is one. It keeps a stated type that says more than the trace does.
pub fn chain_of(failure: &Failure) -> Vec<Link> {
    let Some(trace) = of(failure) else { return Vec::from_iter(head::listed(&failure.message)) };
    let mut chain = Trace::parse(trace).chain();
    let is_only = chain.len() == 1;
    if let Some((root, stated)) = chain.last_mut().zip(failure.r#type.as_ref())
        && root.r#type.as_ref().is_none_or(|own| is_only && own == "Error")
    {
        root.r#type = Some(stated.clone());
    }
    chain
}

/// Makes one error of those in the middle of a chain that a writer has stated and that is too long.
pub fn shorten(chain: &mut Vec<Link>) {
    if chain.len() > MAX_CHAIN {
        let line = |link: Link| link.r#type.map_or(String::new(), |name| name + ": ") + &link.message;
        let middle = Vec::from_iter(chain.drain(1..chain.len() + 2 - MAX_CHAIN).map(line));
        chain.insert(1, Link::new(None, middle.join("\n")));
    }
}

/// Some writers have only one header, and put the trace there.
pub fn of(failure: &Failure) -> Option<&str> {
    let has_frames = || {
        ["\n\tat ", "\ngoroutine ", "\n  File \"", "\n    at "]
            .iter()
            .any(|mark| failure.message.contains(mark))
    };
    failure
        .trace
        .as_deref()
        .or_else(|| (failure.message.contains('\n') && has_frames()).then_some(&failure.message))
}

/// A failure's text in two parts, one line at a time.
#[derive(Debug, Default)]
pub struct Text {
    /// Where the trace has lines that describe code. Many letters have the same, and none holds anything of a record.
    pub shared: Vec<Range<usize>>,
    /// All else, each line once.
    pub own: String,
}

impl Text {
    pub fn of(failure: &Failure) -> Self {
        let trace = failure.trace.as_deref().unwrap_or_default();
        let (mut text, mut seen, mut at) = (Self::default(), HashSet::new(), 0..0);
        text.own.reserve(256);
        for lines in lines::of(trace) {
            let (Lines::Code(line) | Lines::Other(line)) = lines;
            at = at.end..at.end + line.len();
            let line = line.trim_end_matches(['\r', '\n']);
            let bare = ["Suppressed: ", "Caused by: "]
                .iter()
                .fold(line.trim_start(), |line, word| line.strip_prefix(word).unwrap_or(line));
            if matches!(lines, Lines::Code(_))
                || python::frame(line).is_some()
                || code::is_fixed_wrapper(bare)
            {
                match text.shared.last_mut() {
                    Some(last) if last.end == at.start => last.end = at.end,
                    _ => text.shared.push(at.clone()),
                }
            } else if !bare.is_empty() && seen.insert(bare) {
                text.own.extend([bare, "\n"]);
            }
        }
        // A chain that was read from the trace adds nothing; looking for its root tells which kind this is.
        let has = |part: &str| {
            part.lines().take(8).all(|line| {
                text.own.lines().any(|own| own.ends_with(line) || own.starts_with(line))
                    || text.own.contains(line.trim())
            })
        };
        if !has(&failure.message) || !has(failure.r#type.as_deref().unwrap_or_default()) {
            let root = Link::new(failure.r#type.clone(), &failure.message);
            let root = failure.chain.last().is_none_or(|last| *last != root).then_some(&root);
            for link in failure.chain.iter().chain(root) {
                text.own.extend(link.r#type.iter().flat_map(|name| [name.as_str(), ": "]));
                text.own.extend([&link.message, "\n"]);
            }
        }
        text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(trace: &str) -> (Vec<String>, Option<String>) {
        let trace = Trace::parse(trace);
        let show = |link: &Link| format!("{}|{}", link.r#type.as_deref().unwrap_or("?"), link.message);
        (trace.chain().iter().map(show).collect(), trace.application_frame(&Frames::default()))
    }

    #[test]
    fn java_skips_suppressed_errors_and_finds_the_frame_in_a_wrapper() {
        let (chain, frame) = read(
            "com.shop.Rejected: no\r\n\tat java.base/java.util.Optional.map(Optional.java:1)\r\n\
             \tat app//com.shop.Billing.lambda$charge$12(Billing.java:11)\r\n\
             \tSuppressed: java.io.IOException: close\r\nfailed\r\n\tCaused by: java.io.EOFException\r\n\
             \t\tat com.shop.Pool.close(Pool.java:2)\r\n\
             Caused by: java.sql.SQLException: refused\r\n  Detail: frozen\r\n\t... 24 more\r\n",
        );
        assert_eq!(chain, ["com.shop.Rejected|no", "java.sql.SQLException|refused\n  Detail: frozen"]);
        assert_eq!(frame.unwrap(), "com.shop.Billing.lambda$charge");
    }

    #[test]
    fn dotnet_inner_exceptions_on_one_line_or_several() {
        for arrow in [" ---> ", "\n ---> "] {
            let (chain, frame) = read(&format!(
                "System.InvalidOperationException: could not bill{arrow}Npgsql.NpgsqlException (0x80004005): timed out\n   \
                 at Npgsql.Connector.Read(Boolean async)\n   \
                 at Shop.Billing.<Charge>d__4.MoveNext() in C:\\src\\Billing.cs:line 40\n   \
                 --- End of inner exception stack trace ---\n   at Shop.Worker.Run()"
            ));
            assert_eq!(
                chain,
                ["System.InvalidOperationException|could not bill", "Npgsql.NpgsqlException|timed out"]
            );
            assert_eq!(frame.unwrap(), "Shop.Billing.<Charge>d__.MoveNext");
        }
    }

    #[test]
    fn python_prints_the_root_first() {
        let (chain, frame) = read(
            "Traceback (most recent call last):\n  File \"/app/main.py\", line 9, in run\n    parse(line)\n  \
             File \"/app/logs/parse.py\", line 3, in parse\n    return json.loads(line)\n           ^^^^^^^^^^\n  \
             File \"/usr/lib/python3.11/json/decoder.py\", line 355, in raw_decode\n    raise Error\n\
             json.decoder.JSONDecodeError: Expecting value: line 1\n  column 1\n\n\
             The above exception was the direct cause of the following exception:\n\n\
             Traceback (most recent call last):\n  File \"/app/main.py\", line 11, in run\n    raise BadLine\nBadLine\n",
        );
        assert_eq!(chain, ["BadLine|", "json.decoder.JSONDecodeError|Expecting value: line 1\n  column 1"]);
        assert_eq!(frame.unwrap(), "parse.py:parse");
    }

    #[test]
    fn a_rust_backtrace_gives_its_frame() {
        let (_, frame) = read(
            "   0: std::panicking::begin\n             at /rustc/a/panicking.rs:1:2\n  12: shop::bill::{{closure}}\n",
        );
        assert_eq!(frame.unwrap(), "shop::bill::{{closure}}");
    }

    #[test]
    fn a_frame_without_a_name_is_passed_over() {
        let (_, frame) = read("a.Failed\n\tat app/(A.java:1)\n\tat $1(A.java:2)\n\tat a.B.run(B.java:3)\n");
        assert_eq!(frame.unwrap(), "a.B.run");
    }

    #[test]
    fn junk_has_no_chain_and_a_long_chain_keeps_both_ends() {
        assert_eq!(read("oops: \0 something broke"), (vec![], None));
        let long = format!("a.Outer\n{}Caused by: a.Root", "Caused by: a.Middle\n".repeat(10_000));
        let (chain, _) = read(&long);
        assert_eq!((chain.len(), &*chain[0], &*chain[MAX_CHAIN - 1]), (MAX_CHAIN, "a.Outer|", "a.Root|"));
    }

    #[test]
    fn shared_text_holds_no_message() {
        let mut failure = Failure::new("card 4111 declined");
        failure.trace = Some(
            "a.Outer: order 7\n at [Source: (String)\"secret\"]\n\tat a.B.c(B.java:1)\n\t... 3 more".into(),
        );
        let text = Text::of(&failure);
        let shared = Vec::from_iter(text.shared.into_iter().map(|at| &failure.trace.as_ref().unwrap()[at]));
        assert_eq!(shared, ["\tat a.B.c(B.java:1)\n\t... 3 more"]);
        assert_eq!(text.own, "a.Outer: order 7\nat [Source: (String)\"secret\"]\ncard 4111 declined\n");
    }
}
