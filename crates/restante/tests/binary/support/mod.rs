pub(crate) mod faults;
#[cfg(feature = "services")]
pub(crate) mod kafka;
#[cfg(feature = "services")]
pub(crate) mod tables;
pub(crate) mod web;

use std::path::PathBuf;
use std::process::{Command, Output, Stdio};

use restante_testkit::{Database, Process};
use serde_json::{Value, json};
use tempfile::TempDir;

pub(crate) const BINARY: &str = env!("CARGO_BIN_EXE_restante");
pub(crate) const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

/// A working directory and a ledger of its own.
pub(crate) struct Desk {
    folder: TempDir,
    pub(crate) ledger: String,
    pub(crate) database: Option<Database>,
}

impl Desk {
    pub(crate) fn sqlite() -> Self {
        let folder = tempfile::tempdir().unwrap();
        Self { ledger: folder.path().join("restante.db").display().to_string(), folder, database: None }
    }

    #[cfg(feature = "services")]
    pub(crate) fn postgres() -> Self {
        let database = Database::create();
        Self { ledger: database.url().to_string(), database: Some(database), ..Self::sqlite() }
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub(crate) fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), contents).unwrap();
    }

    /// Makes `NAME.pem`, a certificate for 127.0.0.1 that signs itself, and `NAME.key`.
    pub(crate) fn certify(&self, name: &str) -> [PathBuf; 2] {
        self.tool(&format!(
            "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={name} \
             -addext subjectAltName=IP:127.0.0.1 -out {name}.pem -keyout {name}.key"
        ));
        ["pem", "key"].map(|kind| self.path(&format!("{name}.{kind}")))
    }

    /// Runs another program here.
    #[track_caller]
    pub(crate) fn tool(&self, line: &str) {
        let words = shlex::split(line).unwrap();
        let output = self.here(Command::new(&words[0])).args(&words[1..]).output().unwrap();
        assert!(output.status.success(), "{line}: {output:?}");
    }

    /// The binary, with arguments as a shell would split them.
    pub(crate) fn command(&self, arguments: &str) -> Command {
        let mut command = self.here(Command::new(BINARY));
        command.args(shlex::split(arguments).unwrap());
        command
    }

    /// The same, started by another program.
    pub(crate) fn command_under(&self, starter: Command, arguments: &str) -> Command {
        let mut command = self.here(starter);
        command.arg(BINARY).args(shlex::split(arguments).unwrap());
        command
    }

    /// Gives a program this desk's folder and ledger.
    pub(crate) fn here(&self, mut command: Command) -> Command {
        command.current_dir(self.folder.path()).stdin(Stdio::null());
        command.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        // Reading the public authorities would take longer than most commands.
        command.env("SSL_CERT_FILE", format!("{ROOT}/tests/fixtures/unused-authority.pem"));
        command.env("RESTANTE_LEDGER", &self.ledger).env("RESTANTE_ACTOR", "ops");
        command.env("RESTANTE_LISTEN", "127.0.0.1:0");
        command
    }

    pub(crate) fn spawn(&self, arguments: &str) -> Process {
        Process::spawn(&mut self.command(arguments))
    }

    /// `point` is `NAME:N`, for the Nth time that the process is there.
    pub(crate) fn spawn_failing(&self, point: &str, arguments: &str) -> Process {
        Process::spawn(self.command(arguments).env("RESTANTE_FAIL_POINT", point))
    }

    /// Runs a command until it dies at the point, as by `kill -9`.
    #[track_caller]
    pub(crate) fn crash(&self, point: &str, arguments: &str) -> Process {
        let process = self.spawn_failing(point, arguments);
        assert!(process.wait().code().is_none() && process.stderr().contains("at the fail point"), "{point}");
        process
    }

    pub(crate) fn output(&self, arguments: &str) -> Output {
        self.command(arguments).output().unwrap()
    }

    /// Stdout, then stderr, of a command that must end with this code.
    #[track_caller]
    pub(crate) fn exits(&self, code: i32, arguments: &str) -> (String, String) {
        let process = self.spawn(arguments);
        process.close_stdin();
        assert_eq!(process.wait().code(), Some(code), "{arguments}");
        (process.stdout(), process.stderr())
    }

    #[track_caller]
    pub(crate) fn run(&self, arguments: &str) -> String {
        self.exits(0, arguments).0
    }

    #[track_caller]
    pub(crate) fn fails(&self, code: i32, arguments: &str, saying: &str) {
        let (stdout, stderr) = self.exits(code, arguments);
        assert!(stderr.contains(saying) || stdout.contains(saying), "{arguments}:\n{stdout}{stderr}");
    }

    #[track_caller]
    pub(crate) fn json(&self, arguments: &str) -> Vec<Value> {
        self.run(&format!("--json {arguments}"))
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }

    #[track_caller]
    pub(crate) fn one(&self, arguments: &str) -> Value {
        let [row] = self.json(arguments).try_into().unwrap_or_else(|rows| panic!("{arguments}: {rows:#?}"));
        row
    }

    #[track_caller]
    pub(crate) fn count(&self, query: &str) -> u64 {
        self.one(&format!("count {query}"))["count"].as_u64().unwrap()
    }

    /// `count --by`, as an object.
    #[track_caller]
    pub(crate) fn by(&self, field: &str, query: &str) -> Value {
        let rows = self.json(&format!("count {query} --by {field}"));
        rows.iter()
            .map(|row| {
                (
                    row["value"].as_str().map_or_else(|| row["value"].to_string(), String::from),
                    row["count"].clone(),
                )
            })
            .collect()
    }

    #[track_caller]
    pub(crate) fn see_the_demo(&self, flags: &str, saying: &str) {
        let tour = self.run(&format!("demo --once {flags}"));
        for step in
            [saying, "UnknownStatus", "d-", "stale: 1 letter would put", "is halted: 5 of", "halted-replay"]
        {
            assert!(tour.contains(step), "{step}:\n{tour}");
        }
        for (mended, open) in [("UnknownStatus", "1"), ("SchemaViolation", "0")] {
            let last = tour.lines().rfind(|line| line.contains(mended)).unwrap();
            assert_eq!(
                last.split_whitespace().nth(1),
                Some(open),
                "only the stale letter is open in the end:\n{tour}"
            );
        }
    }

    #[track_caller]
    pub(crate) fn import(&self, letters: impl IntoIterator<Item = Value>) -> Value {
        self.write(
            "letters.jsonl",
            letters.into_iter().map(|letter| format!("{letter}\n")).collect::<String>(),
        );
        self.one("import letters.jsonl")
    }
}

/// The most bytes that a running process has had resident.
pub(crate) fn peak_memory(process: u32) -> Option<u64> {
    memory(process, "VmHWM:")
}

/// In bytes, a figure of a running process's status.
pub(crate) fn memory(process: u32, label: &str) -> Option<u64> {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    let kibibytes = status.lines().find_map(|line| line.strip_prefix(label)?.split_whitespace().next());
    kibibytes?.parse::<u64>().ok().map(|kibibytes| kibibytes * 1024)
}

/// A letter of `billing` from this offset of `orders`, with some of its fields replaced.
pub(crate) fn letter(offset: u64, fields: Value) -> Value {
    fn merge(base: &mut Value, fields: Value) {
        match (base, fields) {
            (Value::Object(base), Value::Object(fields)) => {
                fields
                    .into_iter()
                    .for_each(|(name, value)| merge(base.entry(name).or_insert(Value::Null), value));
            }
            (base, value) => *base = value,
        }
    }
    let mut letter = json!({
        "consumer": "billing",
        "record": {"key": format!("o-{offset}"), "value": "{}"},
        "origin": {"kind": "kafka", "topic": "orders", "partition": 0, "offset": offset},
        "failure": {"type": "java.lang.IllegalStateException", "message": "no stock"},
    });
    merge(&mut letter, fields);
    letter
}
