//! A bucket in memory, on loopback, whose answers a test can overrule.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

pub type Objects = BTreeMap<String, Vec<u8>>;

pub struct Request {
    pub method: String,
    pub path: String,
    pub headers: BTreeMap<String, String>,
    pub body: Vec<u8>,
}

pub struct Answer {
    pub status: u16,
    /// Each ends its own line.
    pub headers: &'static str,
    pub body: Vec<u8>,
}

impl Answer {
    pub fn error(status: u16, code: &str) -> Self {
        Self { status, headers: "", body: format!("<Error><Code>{code}</Code></Error>").into() }
    }

    fn success(body: Vec<u8>) -> Self {
        Self { status: 200, headers: "ETag: \"1\"\r\nLast-Modified: Mon, 01 Jan 2024 00:00:00 GMT\r\n", body }
    }
}

pub struct Bucket {
    pub endpoint: String,
    pub objects: Arc<Mutex<Objects>>,
}

impl Bucket {
    pub fn start(
        mut overrule: impl FnMut(&Request, &mut Objects) -> Option<Answer> + Send + 'static,
    ) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let bucket =
            Self { endpoint: format!("http://{}", listener.local_addr().unwrap()), objects: Arc::default() };
        let objects = bucket.objects.clone();
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let Some(request) = read(&stream) else { continue };
                let objects = &mut objects.lock().unwrap();
                let Answer { status, headers, body } =
                    overrule(&request, objects).unwrap_or_else(|| answer(&request, objects));
                let head = format!(
                    "HTTP/1.1 {status} -\r\n{headers}Content-Length: {}\r\nConnection: close\r\n\r\n",
                    body.len()
                );
                let _ = stream.write_all(
                    &[head.as_bytes(), if request.method == "HEAD" { &[] } else { &body }].concat(),
                );
            }
        });
        bucket
    }
}

fn read(stream: &TcpStream) -> Option<Request> {
    let mut stream = BufReader::new(stream);
    let lines: Vec<String> =
        stream.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let mut first = lines.first()?.split(' ').map(str::to_owned);
    let headers = lines.iter().filter_map(|line| line.split_once(": "));
    let headers: BTreeMap<_, _> =
        headers.map(|(name, value)| (name.to_lowercase(), value.to_owned())).collect();
    let mut body = vec![0; headers.get("content-length").map_or(0, |length| length.parse().unwrap())];
    stream.read_exact(&mut body).ok()?;
    Some(Request { method: first.next()?, path: first.next()?, headers, body })
}

fn answer(request: &Request, objects: &mut Objects) -> Answer {
    match (&request.method[..], objects.get(&request.path)) {
        ("PUT", Some(_)) if request.headers.contains_key("if-none-match") => {
            Answer::error(412, "PreconditionFailed")
        }
        ("PUT", _) => {
            objects.insert(request.path.clone(), request.body.clone());
            Answer::success(Vec::new())
        }
        (_, Some(bytes)) => Answer::success(bytes.clone()),
        (_, None) => Answer::error(404, "NoSuchKey"),
    }
}
