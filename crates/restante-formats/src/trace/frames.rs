use serde::Deserialize;

use super::thrown::Call;
use super::{code, python, ruby};

/// How the functions of platforms and common libraries begin.
#[rustfmt::skip]
const FRAMEWORKS: &[&str] = &[
    "java.", "javax.", "jakarta.", "jdk.", "sun.", "com.sun.", "kotlin.", "kotlinx.", "scala.", "groovy.",
    "org.springframework.", "org.apache.", "org.hibernate.", "org.postgresql.", "org.mariadb.", "org.jboss.",
    "org.eclipse.", "org.aspectj.", "org.mybatis.", "org.jooq.", "org.elasticsearch.", "org.opensearch.",
    "com.fasterxml.", "tools.jackson.", "com.google.", "com.squareup.", "_COROUTINE.", "com.mysql.", "com.mongodb.", "com.zaxxer.", "com.alibaba.",
    "com.amazonaws.", "software.amazon.", "com.microsoft.", "oracle.", "redis.clients.", "okhttp3.", "okio.",
    "feign.", "reactor.", "io.netty.", "io.grpc.", "io.vertx.", "io.confluent.", "io.micrometer.", "io.micronaut.",
    "io.smallrye.", "io.quarkus.", "io.lettuce.", "io.opentelemetry.", "io.github.resilience4j.",
    "System.", "Microsoft.", "Newtonsoft.", "Confluent.", "Npgsql.", "Polly.", "Wolverine.", "MassTransit.",
    "std::", "core::", "alloc::", "__rustc::", "tokio::", "futures_", "anyhow::", "serde", "tracing::", "restante_",
];

/// What the paths of installed libraries have in them.
#[rustfmt::skip]
const LIBRARIES: &[&str] = &[
    "-packages", "/lib/python", "\\Lib\\", "<frozen", "node_modules", "/gems/", "/lib/ruby/", "<internal", "/vendor/", "/pkg/mod/", "@v",
    "/rustc/", "/.cargo/",
];

/// The `[frames]` table: which frames are the application's, where the built-in list is not enough.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Frames {
    /// Beginnings that count as the application's, whatever else they match.
    application: Vec<String>,
    /// More beginnings that do not.
    framework: Vec<String>,
}

impl Frames {
    /// Whether a line of a trace is a frame that is not the application's.
    pub fn is_framework(&self, line: &str) -> bool {
        let call = code::frame(line).or_else(|| python::frame(line)).or_else(|| Some(ruby::frame(line)?.0));
        call.is_some_and(|call| self.application(call).is_none())
    }

    /// The frame's name, if it is the application's, less what changes from one build to the next.
    pub(super) fn application(&self, Call { function, path, needs_file }: Call<'_>) -> Option<String> {
        let name = function.trim_start_matches('<');
        let listed = |list: &[String]| {
            list.iter()
                .any(|start| name.starts_with(start) || path.is_some_and(|path| path.starts_with(start)))
        };
        let library = match path {
            Some(path) => {
                LIBRARIES.iter().any(|part| path.contains(part))
                    || path.starts_with("node:")
                    || path.ends_with(".go") && is_of_go(name, path)
            }
            None => {
                name.contains("$$")
                    || name.contains("$Proxy")
                    || FRAMEWORKS.iter().any(|start| name.starts_with(start))
            }
        };
        if !listed(&self.application) && (library || listed(&self.framework)) {
            return None;
        }
        let file = path.filter(|_| needs_file).and_then(|path| path.rsplit(['/', '\\']).next());
        Some(file.map_or_else(|| without_counters(function), |file| format!("{file}:{function}")))
            .filter(|name| !name.is_empty())
    }
}

/// Whether the function is in Go's own library, where a package with no domain lies right under `src`.
fn is_of_go(function: &str, path: &str) -> bool {
    let package = function.split('.').next().unwrap_or(function);
    let root = path.rsplit_once('/').and_then(|(folder, _)| folder.strip_suffix(package));
    function == "panic"
        || root.is_some_and(|root| {
            root.is_empty() && package != "main"
                || root.ends_with("/src/") && root.contains("go") && root != "/go/src/"
        })
}

/// Compilers number lambdas and state machines: `lambda$charge$0`, `<Charge>d__4`.
fn without_counters(frame: &str) -> String {
    let mut name = String::with_capacity(frame.len());
    let mut counting = false;
    for c in frame.chars() {
        counting = c.is_ascii_digit() && (counting || name.ends_with('$') || name.ends_with("__"));
        if !counting {
            name.push(c);
        }
    }
    name.trim_end_matches('$').into()
}
