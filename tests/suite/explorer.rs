//! The explorer on a faulty device. `python/tests` tries its page in a browser.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Stdio};

use serde_json::{Value, json};

use crate::harness::{KERNELS, this_binary};
use crate::{Suite, check, enrol, faults};

pub fn enrol(suite: &mut Suite) {
    enrol!(suite, on KERNELS, a_wrong_kernel_is_told_and_exports_no_table);
    enrol!(suite, on["gpu"], a_lost_device_is_told, a_device_that_comes_back_is_used_again);
}

struct Server {
    process: Child,
    address: String,
}

impl Server {
    fn start(variable: &str, fault: &str, device: &str) -> Self {
        let mut command = this_binary(variable, fault);
        command.args(["explore", "double-pendulum", "--no-browser", "--device", device]);
        let mut process = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let mut address = String::new();
        BufReader::new(process.stdout.take().unwrap()).read_line(&mut address).unwrap();
        Self { process, address }
    }

    /// The headers of its messages.
    fn call(&self, name: &str, body: &Value) -> Vec<Value> {
        let (host, token) = self.address.trim().trim_start_matches("http://").split_once('/').unwrap();
        let body = body.to_string();
        let mut stream = TcpStream::connect(host).unwrap();
        let length = body.len();
        write!(
            stream,
            "POST /{token}{name} HTTP/1.0\r\nHost: {host}\r\nContent-Length: {length}\r\n\r\n{body}"
        )
        .unwrap();
        let mut response = Vec::new();
        stream.read_to_end(&mut response).unwrap();
        let mut rest = &response[response.windows(4).position(|bytes| bytes == b"\r\n\r\n").unwrap() + 4..];
        let mut headers = Vec::new();
        while let Some(lengths) = rest.split_off(..8) {
            let [header, _] = [0, 4].map(|at| {
                let length = u32::from_le_bytes(lengths[at..at + 4].try_into().unwrap());
                rest.split_off(..length as usize).unwrap()
            });
            headers.push(serde_json::from_slice(header).unwrap());
        }
        headers
    }

    fn last(&self, kind: &str, name: &str, body: &Value) -> Value {
        let headers = self.call(name, body);
        headers.iter().rfind(|header| header["kind"] == kind).unwrap_or_else(|| panic!("{headers:?}")).clone()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }
}

fn view(points: u64) -> Value {
    let side = |input| json!({ "input": input, "from": -3, "to": 3, "points": points });
    json!({ "map": { "sides": [side("initial.theta1"), side("initial.theta2")], "column": "flip_time" } })
}

fn a_wrong_kernel_is_told_and_exports_no_table(device: &str) {
    let server = Server::start(check::FAULT, "weight", device);
    let trust = server.last("trust", "view", &view(12));
    assert_eq!(trust["verdict"], "disagrees");
    assert!(trust["warnings"][0].as_str().unwrap().contains("do not trust these results"));
    let error = server.last("error", "export", &json!({ "view": view(12), "format": "csv" }));
    assert!(error["message"].as_str().unwrap().contains("disagrees"));
}

fn a_lost_device_is_told(device: &str) {
    let server = Server::start(faults::FAULT, "dead", device);
    let error = server.last("error", "view", &view(40));
    assert!(error["message"].as_str().unwrap().contains("`--device cpu` does not use it"), "{error}");
    assert_eq!(server.last("outline", "outline", &json!({}))["name"], "double-pendulum");
}

fn a_device_that_comes_back_is_used_again(device: &str) {
    let server = Server::start(faults::FAULT, "once", device);
    let [first, second] = [12, 13].map(|points| server.last("trust", "view", &view(points)));
    assert!(first["warnings"].to_string().contains("it was opened again"), "{first}");
    assert_eq!((&second["verdict"], &second["warnings"]), (&json!("agrees"), &json!([])));
}
