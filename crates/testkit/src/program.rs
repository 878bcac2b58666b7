//! Launchers for the Java programs under `tests/interop`.

use tempfile::TempDir;

use crate::{Handled, Process, java, services};

/// How a Spring listener is set up. Those that fail write to `<topic>-dlt`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    /// One record at a time, with its bytes kept exact and no retry.
    Single,
    /// A batch listener that names the failed record.
    Batch,
    /// Parses JSON before the listener, so bad bytes are a deserialization failure.
    Typed,
    /// [`Typed`](Self::Typed), with a template that wraps bad bytes in base64.
    TypedJsonTemplate,
    /// The same with a `Long` key, which the template wraps too. It reports nothing.
    KeyedJsonTemplate,
    /// A `String` listener, with a template that quotes the value.
    StringJsonTemplate,
    /// `@RetryableTopic`, through `<topic>-retry-100` and `<topic>-retry-200`.
    Retryable,
    /// Accepts everything.
    Healthy,
    /// Accepts everything but replays that are addressed only to other groups.
    Addressed,
    /// Reads a dead-letter topic, and reports [`Handled::dlt`].
    DltReader,
}

impl Mode {
    fn name(self) -> &'static str {
        match self {
            Self::Single => "single",
            Self::Batch => "batch",
            Self::Typed => "typed",
            Self::TypedJsonTemplate => "typed-json-template",
            Self::KeyedJsonTemplate => "keyed-json-template",
            Self::StringJsonTemplate => "string-json-template",
            Self::Retryable => "retryable",
            Self::Healthy => "healthy",
            Self::Addressed => "addressed",
            Self::DltReader => "dlt-reader",
        }
    }
}

/// What the broker puts in a share group's dead letters.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ShareLetters {
    /// Only the position of the rejected record, which is Kafka's default.
    Pointers,
    /// Its key and value too.
    Copies,
}

/// A program that is ready to start. It reads from the earliest offset, and creates its source and
/// dead-letter topics if they are missing.
#[derive(Debug, Clone)]
#[must_use]
pub struct Launch {
    class: &'static str,
    flags: Vec<&'static str>,
    brokers: Option<String>,
    args: Vec<String>,
}

impl Launch {
    /// One JVM with a Spring listener for each `(mode, topic, group)`.
    pub fn spring(listeners: &[(Mode, &str, &str)]) -> Self {
        let args = listeners.iter().map(|(mode, topic, group)| format!("{}:{topic}:{group}", mode.name()));
        Self::new("com.shop.spring.SpringShop", args)
    }

    /// A Connect worker with one sink, whose group is `connect-<connector>`.
    pub fn connect(topic: &str, connector: &str, dead_letters: &str) -> Self {
        Self::new("com.shop.connect.ConnectShop", [topic, connector, dead_letters])
    }

    /// A Streams application, whose group is its id.
    pub fn streams(topic: &str, application_id: &str, dead_letters: &str) -> Self {
        Self::new("com.shop.streams.StreamsShop", [topic, application_id, dead_letters])
    }

    /// A share-group consumer. It configures the group and `dead_letters`, which must start with `dlq.`.
    pub fn share(topic: &str, group: &str, dead_letters: &str, letters: ShareLetters) -> Self {
        let mut launch = Self::new("com.shop.share.ShareShop", [topic, group, dead_letters]);
        launch.flags.extend((letters == ShareLetters::Copies).then_some("--copy"));
        launch
    }

    /// Accepts every order from the start.
    pub fn mended(mut self) -> Self {
        self.flags.push("--mended");
        self
    }

    /// Uses the broker at this address in place of the shared one.
    pub fn on(mut self, brokers: &str) -> Self {
        self.brokers = Some(brokers.to_owned());
        self
    }

    /// Starts the program and waits until it consumes.
    #[track_caller]
    pub fn start(&self) -> Program {
        let scratch = TempDir::with_prefix("restante-java-").expect("create the program's folder");
        let mut command = java::interop();
        command.arg(format!("-Djava.io.tmpdir={}", scratch.path().display())).arg(self.class);
        command.args(&self.flags).arg(self.brokers.as_ref().unwrap_or_else(|| &services().kafka));
        let program = Program { process: Process::spawn(command.args(&self.args)), _scratch: scratch };
        program.wait_for_line("ready");
        program
    }

    fn new(class: &'static str, args: impl IntoIterator<Item: Into<String>>) -> Self {
        Self { class, flags: Vec::new(), brokers: None, args: args.into_iter().map(Into::into).collect() }
    }
}

/// A running program, killed when dropped.
#[derive(Debug)]
pub struct Program {
    process: Process,
    _scratch: TempDir,
}

impl Program {
    /// Makes all its listeners accept every order, and waits until they do.
    #[track_caller]
    pub fn mend(&self) {
        self.process.send_line("mend");
        self.wait_for_line("mended");
    }

    /// The records it has handled so far, in order.
    pub fn handled(&self) -> Vec<Handled> {
        let parse = |line| serde_json::from_str(line).unwrap_or_else(|error| panic!("{error} in {line}"));
        reports(&self.process.stdout()).map(parse).collect()
    }

    /// Waits until it has handled at least `count` records, and returns all of them.
    #[track_caller]
    pub fn wait_for_handled(&self, count: usize) -> Vec<Handled> {
        self.process.wait_for(&format!("{count} handled records"), || {
            (reports(&self.process.stdout()).count() >= count).then_some(())
        });
        self.handled()
    }

    /// Lets it commit and exit, and returns everything it handled.
    #[track_caller]
    pub fn stop(self) -> Vec<Handled> {
        self.process.close_stdin();
        let status = self.process.wait();
        assert!(status.success(), "the program did not stop cleanly ({status})");
        self.handled()
    }

    /// The JVM, to read its log or kill it.
    pub fn process(&self) -> &Process {
        &self.process
    }

    #[track_caller]
    fn wait_for_line(&self, word: &str) {
        self.process.wait_for(&format!("the line {word:?}"), || {
            self.process.stdout().lines().any(|line| line == word).then_some(())
        });
    }
}

/// The complete JSON lines: the last line may still be on its way through the pipe.
fn reports(stdout: &str) -> impl Iterator<Item = &str> {
    stdout.split_inclusive('\n').filter(|line| line.starts_with('{') && line.ends_with('\n'))
}
