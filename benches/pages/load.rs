//! Many calls at once, made with little enough work that it is Berth that is measured.

use std::time::{Duration, Instant};

use futures_util::future::join_all;
use http_body_util::BodyExt;
use hyper::Request;
use hyper_util::rt::TokioIo;

use crate::support::Client;

const CONNECTIONS: u64 = 16;

pub struct Measured {
    pub rate: f64,
    pub p99_ms: f64,
}

/// A call as this person. With a `body` it is a POST.
pub fn call(person: &Client, path: &str, body: Option<String>) -> Request<String> {
    let request =
        Request::builder().method(if body.is_some() { "POST" } else { "GET" }).uri(path).header("host", "berth");
    let request = match path.starts_with("/api/") || path == "/metrics" {
        true => request.header("authorization", format!("Bearer {}", person.token.as_ref().unwrap())),
        false => request
            .header("cookie", format!("berth_session={}", person.session.as_ref().unwrap()))
            .header("content-type", "application/x-www-form-urlencoded"),
    };
    request.body(body.unwrap_or_default()).unwrap()
}

/// `request` gets a different number each time. The first quarter of `length` warms up, and is not counted.
pub async fn measure(url: &str, length: Duration, request: impl Fn(u64) -> Request<String>) -> Measured {
    let start = Instant::now() + length / 4;
    let connection = async |first: u64| {
        let stream = tokio::net::TcpStream::connect(url.trim_start_matches("http://")).await.unwrap();
        let (mut sender, connection) = hyper::client::conn::http1::handshake(TokioIo::new(stream)).await.unwrap();
        tokio::spawn(connection);
        let mut times = Vec::new();
        for number in (first..).step_by(CONNECTIONS as usize) {
            let (request, sent) = (request(number * 7919), Instant::now());
            let (address, is_post) = (request.uri().clone(), request.method() == "POST");
            sender.ready().await.unwrap();
            let (head, body) = sender.send_request(request).await.unwrap().into_parts();
            let body = body.collect().await.unwrap();
            let leads_to_request =
                head.headers.get("location").is_some_and(|to| to.as_bytes().starts_with(b"/requests/"));
            assert!(
                head.status.is_success() || is_post && leads_to_request,
                "{address}: {head:?} {:?}",
                body.to_bytes()
            );
            times.extend((Instant::now() > start).then(|| sent.elapsed()));
            if Instant::now() > start + length {
                break;
            }
        }
        times
    };
    let mut times = join_all((0..CONNECTIONS).map(connection)).await.concat();
    times.sort();
    Measured {
        rate: times.len() as f64 / start.elapsed().as_secs_f64(),
        p99_ms: times[times.len() * 99 / 100].as_secs_f64() * 1000.0,
    }
}
