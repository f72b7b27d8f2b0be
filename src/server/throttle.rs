//! How often one address may call.

use std::net::{IpAddr, Ipv6Addr, SocketAddr};
use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::{ConnectInfo, Request, State};
use axum::http::{HeaderMap, Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use governor::clock::Clock;
use governor::{DefaultKeyedRateLimiter, Quota, RateLimiter};

use crate::api::Problem;
use crate::config::{Network, Site};
use crate::error::Error;
use crate::values::text::count;

/// A whole lecture hall can be behind one address.
const SIGN_INS_PER_MINUTE: NonZeroU32 = NonZeroU32::new(600).unwrap();
const FORGETTING: Duration = Duration::from_secs(60);

pub struct Throttle {
    all: DefaultKeyedRateLimiter<IpAddr>,
    sign_ins: DefaultKeyedRateLimiter<IpAddr>,
    proxies: Vec<Network>,
}

impl Throttle {
    pub fn new(site: &Site) -> Self {
        let per_minute = |most| RateLimiter::keyed(Quota::per_minute(most));
        Self {
            all: per_minute(site.requests_per_minute),
            sign_ins: per_minute(SIGN_INS_PER_MINUTE),
            proxies: site.trusted_proxies.clone(),
        }
    }

    pub async fn keep_forgetting(&self) -> std::convert::Infallible {
        loop {
            tokio::time::sleep(FORGETTING).await;
            for limiter in [&self.all, &self.sign_ins] {
                limiter.retain_recent();
                limiter.shrink_to_fit();
            }
        }
    }

    /// Each proxy appends who called it. Whatever stands before a stranger's address, the stranger wrote.
    fn caller(&self, peer: IpAddr, headers: &HeaderMap) -> IpAddr {
        let lines = headers.get_all("x-forwarded-for").iter().rev();
        let mut forwarded = lines.flat_map(|line| line.as_bytes().rsplit(|byte| *byte == b',')).map(address);
        let mut caller = peer.to_canonical();
        while self.proxies.iter().any(|proxy| proxy.contains(caller))
            && let Some(Some(next)) = forwarded.next()
        {
            caller = next.to_canonical();
        }
        match caller {
            // One machine can choose among a whole /64.
            IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
            other => other,
        }
    }
}

/// Some proxies add the port.
fn address(text: &[u8]) -> Option<IpAddr> {
    let text = str::from_utf8(text).ok()?.trim();
    text.parse().ok().or_else(|| Some(text.parse::<SocketAddr>().ok()?.ip()))
}

/// Anyone can have these hash a password, send a mail or call the directory.
fn is_sign_in(request: &Request) -> bool {
    let path = request.uri().path();
    path.starts_with("/sign-in/")
        || request.method() == Method::POST && ["/sign-in", "/password"].iter().any(|way| path.starts_with(way))
}

pub async fn admit(
    State(throttle): State<Arc<Throttle>>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    request: Request,
    next: Next,
) -> Response {
    let limiter = if is_sign_in(&request) { &throttle.sign_ins } else { &throttle.all };
    let refusal = limiter.check_key(&throttle.caller(peer.ip(), request.headers())).err();
    let Some(refusal) = refusal.filter(|_| request.uri().path() != "/healthz") else {
        return next.run(request).await;
    };
    let seconds = refusal.wait_time_from(limiter.clock().now()).as_secs() + 1;
    let message = format!("Too many requests have come from your address. Try again in {}.", count(seconds, "second"));
    let answer = match request.uri().path().starts_with("/api/") {
        true => Problem(Error::Throttled(message)).into_response(),
        false => (StatusCode::TOO_MANY_REQUESTS, message).into_response(),
    };
    ([(header::RETRY_AFTER, seconds.to_string())], answer).into_response()
}
