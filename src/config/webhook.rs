//! Where events are posted.

use anyhow::ensure;
use base64::prelude::*;
use serde::Deserialize;

use super::Secret;
use crate::values::Name;

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Webhook {
    pub name: Name,
    pub url: Secret,
    secret: Secret,
}

impl Webhook {
    /// Standard Webhooks' libraries write a key as `whsec_` and its base64.
    pub fn key(&self) -> anyhow::Result<Vec<u8>> {
        let secret = self.secret.reveal();
        let key = secret.strip_prefix("whsec_").map_or(Ok(secret.into()), |encoded| BASE64_STANDARD.decode(encoded));
        key.ok()
            .filter(|key| key.len() >= 24)
            .ok_or_else(|| anyhow::anyhow!("secret needs 24 bytes or more, as text or as whsec_ and base64"))
    }

    pub(super) fn check(&self) -> anyhow::Result<()> {
        ensure!(
            self.url.reveal().parse().is_ok_and(|url| crate::http::is_private(&url)),
            "url must be an https address"
        );
        self.key().map(drop)
    }
}
