//! Berth as a client of other servers.

use std::time::Duration;

use url::{Host, Url};

/// Chooses the one TLS implementation, before anything needs it.
pub fn prepare_tls() {
    #[expect(deprecated, reason = "ring is the project's one TLS provider")]
    let _installed_before = rustls::crypto::ring::default_provider().install_default();
}

/// It follows no redirect, so that a secret goes only where it was addressed.
pub fn client(timeout: Duration) -> reqwest::Result<reqwest::Client> {
    prepare_tls();
    let builder = reqwest::Client::builder().user_agent(concat!("berth/", env!("CARGO_PKG_VERSION")));
    builder.redirect(reqwest::redirect::Policy::none()).timeout(timeout).build()
}

/// Whether nobody on the network can read what is sent there.
pub fn is_private(url: &Url) -> bool {
    let is_local = match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        host => host == Some(Host::Domain("localhost")),
    };
    url.scheme() == "https" || url.scheme() == "http" && is_local
}
