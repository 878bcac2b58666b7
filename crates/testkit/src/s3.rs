//! An S3 server for one test: SeaweedFS.

use std::io::Write;
use std::net::{Ipv4Addr, SocketAddr, TcpStream};
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::broker::reserve;
use crate::services::variable;
use crate::{Process, Proxy, wait_until};

/// It has one empty bucket, and checks signatures.
#[derive(Debug)]
pub struct S3 {
    // Declared before the folder, so that it is killed before its data goes.
    _process: Process,
    _folder: TempDir,
    /// Clients come through it.
    pub proxy: Proxy,
    filer: SocketAddr,
    bucket: String,
}

impl S3 {
    /// The one key that it knows.
    pub const ACCESS_KEY: &str = "restante";
    /// That key's secret.
    pub const SECRET_KEY: &str = "restante-secret";

    /// Starts a server, and waits until it takes writes.
    pub fn launch(bucket: &str) -> Self {
        let folder = TempDir::with_prefix("restante-s3-").expect("create the server's folder");
        let keys = json!([{"accessKey": Self::ACCESS_KEY, "secretKey": Self::SECRET_KEY}]);
        let identities = json!({"identities": [{"name": "test", "credentials": keys, "actions": ["Admin"]}]});
        std::fs::write(folder.path().join("s3.json"), identities.to_string())
            .expect("write the server's keys");
        // Each part also opens its port plus 10,000.
        let pair =
            || Some(fastrand::u16(5000..10_000)).filter(|port| reserve(*port) && reserve(*port + 10_000));
        let [master, volume, filer, s3] = [(); 4].map(|()| wait_until("free ports", pair));
        let arguments = format!(
            "-logdir=. server -dir=. -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false -master.port={master} \
             -master.volumeSizeLimitMB=64 -volume.port={volume} -volume.max=32 -volume.minFreeSpace=0 -filer.port={filer} \
             -filer.localSocket=filer.sock -s3 -s3.port={s3} -s3.port.iceberg=0 -s3.config=s3.json -s3.localSocket=s3.sock"
        );
        let process = Process::spawn(
            Command::new(variable("TEST_WEED")).args(arguments.split(' ')).current_dir(&folder),
        );
        let [filer, s3] = [filer, s3].map(|port| SocketAddr::from((Ipv4Addr::LOCALHOST, port)));
        process.wait_for("the bucket", || {
            ask(filer, &format!("POST /buckets/{bucket}/")).filter(|(status, _)| status == "201")
        });
        process.wait_for("the S3 port", || TcpStream::connect(s3).ok());
        Self { _process: process, _folder: folder, proxy: Proxy::to(s3), filer, bucket: bucket.into() }
    }

    /// `http://host:port`.
    pub fn endpoint(&self) -> String {
        format!("http://{}", self.proxy.address())
    }

    /// The bucket's table for `restante.toml`.
    pub fn table(&self) -> String {
        let keys = format!("access_key = '{}'\nsecret_key = '{}'", Self::ACCESS_KEY, Self::SECRET_KEY);
        format!("[bucket.{}]\nendpoint = '{}'\n{keys}", self.bucket, self.endpoint())
    }

    /// What lies right under this prefix, as the server's own file system lists it.
    pub fn names(&self, prefix: &str) -> Vec<String> {
        let (_, listing) =
            ask(self.filer, &format!("GET /buckets/{}/{prefix}/?limit=10000", self.bucket)).expect("list");
        let entries = listing["Entries"].as_array().into_iter().flatten();
        entries.filter_map(|entry| entry["FullPath"].as_str().map(String::from)).collect()
    }
}

/// The status and the JSON of the answer.
fn ask(filer: SocketAddr, request: &str) -> Option<(String, Value)> {
    let mut stream = TcpStream::connect(filer).ok()?;
    write!(stream, "{request} HTTP/1.0\r\naccept: application/json\r\ncontent-length: 0\r\n\r\n").ok()?;
    let answer = std::io::read_to_string(stream).ok()?;
    let (head, body) = answer.split_once("\r\n\r\n")?;
    Some((head.split(' ').nth(1)?.into(), serde_json::from_str(body).unwrap_or_default()))
}
