//! A private certificate authority, and its certificate for a server on 127.0.0.1. It needs `openssl`.

use std::path::Path;

use super::process::shell;

/// Writes `ca.pem`, `server.pem` and `server.key`.
pub fn make_certificates(folder: &Path) {
    let new = "openssl req -x509 -newkey rsa:2048 -nodes -days 2";
    shell(folder, &format!("{new} -subj /CN=authority -keyout ca.key -out ca.pem"));
    let extensions = "-addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:false";
    shell(
        folder,
        &format!("{new} -subj /CN=server -CA ca.pem -CAkey ca.key {extensions} -keyout server.key -out server.pem"),
    );
}
