//! A real S3 server on loopback: SeaweedFS, if its `weed` is on the path.

use crate::support::wait_until;
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use tempfile::TempDir;

pub const KEY: &str = "gelato-test-key";
pub const SECRET: &str = "gelato-test-secret";

pub struct Server {
    child: Child,
    port: u16,
    /// That of its own file interface, through which a test reaches the objects behind gelato's back.
    filer: u16,
    _folder: TempDir,
}

impl Server {
    /// One with the bucket `team`. `None`, after saying that the test is skipped, if there is no `weed`.
    pub fn start() -> Self {
        let parts = [
            "s3.port",
            "filer.port",
            "master.port",
            "volume.port",
            "s3.port.grpc",
            "filer.port.grpc",
            "master.port.grpc",
            "volume.port.grpc",
        ];
        let listeners = parts.map(|_| TcpListener::bind("127.0.0.1:0").unwrap());
        let ports = listeners.map(|listener| listener.local_addr().unwrap().port());
        let folder = tempfile::tempdir().unwrap();
        let mut command = Command::new("weed");
        command.args([
            "server",
            "-s3",
            "-dir=.",
            "-ip=127.0.0.1",
            "-ip.bind=127.0.0.1",
            "-s3.ip.bind=127.0.0.1",
            "-s3.port.iceberg=0",
        ]);
        command.args([
            "-master.telemetry=false",
            "-master.volumeSizeLimitMB=128",
            "-volume.max=20",
            "-volume.minFreeSpace=0",
            "-master.peers=none",
        ]);
        command.args(parts.iter().zip(ports).map(|(part, port)| format!("-{part}={port}")));
        command
            .current_dir(folder.path())
            .envs([("AWS_ACCESS_KEY_ID", KEY), ("AWS_SECRET_ACCESS_KEY", SECRET)]);
        let child =
            command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().expect("`weed` is on the path");
        let server = Self { child, port: ports[0], filer: ports[1], _folder: folder };
        wait_until("the server takes files", || server.request("PUT", "ready", &[0; 100_000]).is_some());
        wait_until("it speaks S3", || TcpStream::connect(("127.0.0.1", server.port)).is_ok());
        server
    }

    pub fn endpoint(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    /// The body of the answer, if that is a success.
    pub fn request(&self, method: &str, name: &str, body: &[u8]) -> Option<Vec<u8>> {
        let mut stream = TcpStream::connect(("127.0.0.1", self.filer)).ok()?;
        let head =
            format!("{method} /buckets/team/{name} HTTP/1.0\r\nContent-Length: {}\r\n\r\n", body.len());
        stream.write_all(&[head.as_bytes(), body].concat()).ok()?;
        let mut answer = Vec::new();
        stream.read_to_end(&mut answer).ok()?;
        let start = answer.windows(4).position(|four| four == b"\r\n\r\n")? + 4;
        (answer.get(9) == Some(&b'2')).then(|| answer.split_off(start))
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
