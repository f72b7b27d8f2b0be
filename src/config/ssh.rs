//! The host on which a cluster's tools run, if it is not Berth's own.

use std::path::PathBuf;

use anyhow::ensure;
use serde::Deserialize;

use crate::values::Name;

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Ssh {
    pub host: String,
    pub user: Name,
    /// Unset, this and the two files are as OpenSSH's own settings have them.
    pub port: Option<u16>,
    pub identity_file: Option<PathBuf>,
    pub known_hosts_file: Option<PathBuf>,
}

impl Ssh {
    pub(super) fn check(&self) -> anyhow::Result<()> {
        let is_name = Name::parse(&self.host).is_ok_and(|name| *name == self.host && !name.contains('@'));
        ensure!(
            is_name || self.host.parse::<std::net::IpAddr>().is_ok(),
            "ssh.host must be a host name or an address alone. The user and the port have settings of their own"
        );
        for path in self.identity_file.iter().chain(&self.known_hosts_file) {
            let is_plain = !path.to_string_lossy().contains(['"', '\\', '$', '\n']);
            ensure!(path.is_absolute() && is_plain, "{} must be a full path, without \" \\ or $", path.display());
        }
        Ok(())
    }
}
