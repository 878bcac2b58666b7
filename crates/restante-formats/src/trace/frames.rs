use serde::Deserialize;

/// How the functions of platforms and common libraries begin.
#[rustfmt::skip]
const FRAMEWORKS: &[&str] = &[
    "java.", "javax.", "jakarta.", "jdk.", "sun.", "com.sun.", "kotlin.", "kotlinx.", "scala.", "groovy.",
    "org.springframework.", "org.apache.", "org.hibernate.", "org.postgresql.", "org.mariadb.", "org.jboss.",
    "org.eclipse.", "org.aspectj.", "org.mybatis.", "org.jooq.", "org.elasticsearch.", "org.opensearch.",
    "com.fasterxml.", "tools.jackson.", "com.google.", "com.mysql.", "com.mongodb.", "com.zaxxer.", "com.alibaba.",
    "com.amazonaws.", "software.amazon.", "com.microsoft.", "oracle.", "redis.clients.", "okhttp3.", "okio.",
    "feign.", "reactor.", "io.netty.", "io.grpc.", "io.vertx.", "io.confluent.", "io.micrometer.", "io.micronaut.",
    "io.smallrye.", "io.quarkus.", "io.lettuce.", "io.opentelemetry.", "io.github.resilience4j.",
    "System.", "Microsoft.", "Newtonsoft.", "Confluent.", "Npgsql.", "Polly.", "Wolverine.", "MassTransit.",
    "std::", "core::", "alloc::", "__rustc::", "tokio::", "futures_", "anyhow::", "serde", "tracing::", "restante_",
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
        let line = line.trim_start();
        // Java puts a module or class loader before the name.
        let nested = line.strip_prefix("at ").and_then(|frame| frame.split('(').next()?.rsplit('/').next());
        nested.or(line.strip_prefix("File ")).is_some_and(|frame| self.application(frame).is_none())
    }

    /// The frame's name, if it is the application's, less what changes from one build to the next.
    pub(super) fn application(&self, frame: &str) -> Option<String> {
        let python = frame.strip_prefix('"').and_then(|rest| rest.split_once("\", line "));
        let name = python.map_or(frame.trim_start_matches('<'), |(path, _)| path);
        let listed = |list: &[String]| list.iter().any(|start| name.starts_with(start));
        let library = match python {
            Some((path, _)) => {
                ["-packages", "/lib/python", "\\Lib\\", "<frozen"].iter().any(|part| path.contains(part))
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
        Some(match python {
            Some((path, rest)) => {
                let file = path.rsplit(['/', '\\']).next().unwrap_or(path);
                format!("{file}:{}", rest.split_once(", in ").map_or("", |(_, function)| function))
            }
            None => without_counters(frame),
        })
    }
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
