//! An OpenSearch node for one test.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::os::unix::process::CommandExt;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use crate::broker::free_addresses;
use crate::services::variable;
use crate::{Process, java};

/// OpenSearch refuses to run as root.
const NOBODY: u32 = 65_534;

/// A single node with no security and no index. It takes several seconds to start.
#[derive(Debug)]
pub struct Search {
    // Declared before the folder, so that it is killed before its data goes.
    process: Process,
    command: Command,
    _folder: TempDir,
    address: String,
}

impl Search {
    /// Starts a node, and waits until it serves.
    pub fn launch() -> Self {
        let folder = TempDir::with_prefix_in("restante-search-", "/tmp").expect("create the node's folder");
        java::run(Command::new("jar").arg("xf").arg(variable("TEST_OPENSEARCH_ZIP")).current_dir(&folder));
        let home = fs::read_dir(&folder).ok().and_then(|mut entries| entries.next()?.ok());
        let home = home.expect("the archive holds one folder").path();
        let mut command = java::with_classpath(home.join("lib/*"));
        if rustix::process::geteuid().is_root() {
            java::run(Command::new("chown").args(["-R", &NOBODY.to_string()]).arg(folder.path()));
            command.uid(NOBODY).gid(NOBODY);
        }
        let [address, transport] = free_addresses();
        let port = |address: &str| address.rsplit(':').next().unwrap_or_default().to_owned();
        command.current_dir(&home).args([
            &format!("-Dopensearch.path.home={}", home.display()),
            &format!("-Dopensearch.path.conf={}/config", home.display()),
            &format!("-Djava.io.tmpdir={}/logs", home.display()),
            "-Djava.security.manager=allow",
            "-Dlog4j2.disable.jmx=true",
            "org.opensearch.bootstrap.OpenSearch",
            "-Ediscovery.type=single-node",
            "-Enetwork.host=127.0.0.1",
            &format!("-Ehttp.port={}", port(&address)),
            &format!("-Etransport.port={}", port(&transport)),
            "-Ecluster.routing.allocation.disk.threshold_enabled=false",
        ]);
        Self { process: start(&mut command), command, _folder: folder, address }
    }

    /// Kills it, starts it again with its data, and waits until it serves.
    pub fn restart(&mut self) {
        self.process.kill();
        self.process = start(&mut self.command);
    }

    /// `http://host:port`.
    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// The answer to a request such as `GET /logs/_count`, which must succeed.
    #[track_caller]
    pub fn call(&self, request: &str, json: &str) -> Value {
        self.try_call(request, json).unwrap_or_else(|answer| panic!("{request}: {answer}"))
    }

    /// The same for a probe: the node refuses to search an index that is being made or dropped.
    pub fn try_call(&self, request: &str, json: &str) -> Result<Value, String> {
        let (mut stream, mut answer) =
            (TcpStream::connect(&self.address).expect("reach the node"), String::new());
        let head =
            format!("{request} HTTP/1.0\r\ncontent-type: application/json\r\ncontent-length: {}", json.len());
        write!(stream, "{head}\r\n\r\n{json}")
            .and_then(|()| stream.read_to_string(&mut answer))
            .expect("ask the node");
        let answered = answer.split_once("\r\n\r\n").filter(|(head, _)| head.starts_with("HTTP/1.0 20"));
        answered.and_then(|(_, body)| serde_json::from_str(body).ok()).ok_or(answer)
    }
}

fn start(command: &mut Command) -> Process {
    let process = Process::spawn(command);
    process.wait_for_output("indices into cluster_state");
    process.wait_for_output("] started");
    process
}
