//! The settings in `berth.toml`.

mod cluster;
mod logo;
mod network;
mod secret;
mod sign_in;
mod ssh;
mod webhook;

use std::num::NonZeroU32;
use std::path::Path;

use anyhow::{Context, ensure};
use chrono_tz::Tz;
pub use cluster::{
    Apply, BoostWith, ClusterSettings, MAX_BOOST_POINTS, MAX_START_LEAD_SECONDS, PerPerson, SchedulerKind,
};
use itertools::Itertools;
use lettre::message::Mailbox;
pub use logo::Logo;
pub use network::Network;
pub use secret::Secret;
use serde::Deserialize;
pub use sign_in::{Ldap, Mapping, Oidc, SignIn};
pub use ssh::Ssh;
use url::Url;
pub use webhook::Webhook;

use crate::policy::Policy;

/// For the parsers' words that leave an admin guessing.
const ADVICE: [(&str, &str); 4] = [
    ("invalid type: map, expected a sequence", ". Write it with two brackets, like [[cluster]]"),
    ("relative URL without a base", ". Write it like https://berth.example.edu"),
    ("expected a nonzero", ". It must be 1 or more"),
    ("failed to parse timezone", ". Use a name like Europe/Zurich"),
];

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub site: Site,
    pub sign_in: SignIn,
    pub mail: Option<Mail>,
    #[serde(rename = "webhook")]
    pub webhooks: Vec<Webhook>,
    #[serde(rename = "cluster")]
    pub clusters: Vec<ClusterSettings>,
    pub policy: Policy,
}

#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Site {
    pub name: String,
    /// Where people reach the portal. Unset, it is the address that Berth listens on.
    pub url: Option<Url>,
    pub time_zone: Tz,
    pub logo: Option<Logo>,
    /// Lets anyone read `/metrics`.
    pub public_metrics: bool,
    /// Those whose `X-Forwarded-For` is believed.
    pub trusted_proxies: Vec<Network>,
    /// From one address, to one process.
    pub requests_per_minute: NonZeroU32,
}

impl Default for Site {
    fn default() -> Self {
        Self {
            name: "Research Computing".into(),
            url: None,
            time_zone: Tz::UTC,
            logo: None,
            public_metrics: false,
            trusted_proxies: Vec::new(),
            requests_per_minute: const { NonZeroU32::new(60_000).unwrap() },
        }
    }
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Mail {
    pub url: Secret,
    pub from: Mailbox,
}

impl Config {
    /// `named`, or else `berth.toml` if there is one.
    pub fn path(named: Option<&Path>) -> Option<&Path> {
        named.or(Some(Path::new("berth.toml")).filter(|default| default.exists()))
    }

    pub fn load(named: Option<&Path>) -> anyhow::Result<Self> {
        let Some(path) = Self::path(named) else {
            return Ok(Self::default());
        };
        let text = std::fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
        Self::parse(&text).with_context(|| format!("{} is not valid", path.display()))
    }

    pub fn parse(text: &str) -> anyhow::Result<Self> {
        // toml would quote the line, which can hold a secret.
        let config: Self = toml::from_str(text).map_err(|error: toml::de::Error| {
            let line =
                text.bytes().take(error.span().map_or(0, |span| span.start)).filter(|byte| *byte == b'\n').count() + 1;
            let advice = ADVICE.iter().find(|(words, _)| error.message().contains(words));
            anyhow::anyhow!("line {line}: {}{}", error.message(), advice.map_or("", |(_, advice)| advice))
        })?;
        config.sign_in.check().context("in [sign_in]")?;
        ensure!(config.webhooks.iter().map(|webhook| &webhook.name).all_unique(), "two webhooks have the same name");
        for webhook in &config.webhooks {
            webhook.check().with_context(|| format!("in the webhook {}", webhook.name))?;
        }
        if let Some(url) = &config.site.url {
            ensure!(
                matches!(url.scheme(), "http" | "https") && url.path() == "/",
                "site.url must be like https://berth.example.edu, with no path"
            );
        }
        ensure!(config.clusters.iter().map(|cluster| &cluster.name).all_unique(), "two clusters have the same name");
        for cluster in &config.clusters {
            cluster.check().with_context(|| format!("in the cluster {}", cluster.name))?;
        }
        config.policy.check(&config.clusters.iter().map(|cluster| &*cluster.name).collect_vec())?;
        Ok(config)
    }
}

impl Site {
    /// The full address of a page. Never built from a request's `Host` header, which the sender chooses.
    pub fn link(&self, path: &str) -> String {
        format!("{}{path}", self.url.as_ref().map(|url| url.origin().ascii_serialization()).unwrap_or_default())
    }

    pub fn is_https(&self) -> bool {
        self.url.as_ref().is_some_and(|url| url.scheme() == "https")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refusal(text: &str) -> String {
        Config::parse(text).err().expect("refused").to_string()
    }

    #[test]
    fn an_unknown_key_names_its_line() {
        let message = refusal("[site]\nname = \"x\"\ntimezone = \"UTC\"\n");
        assert!(message.contains("line 3") && message.contains("timezone") && !message.contains("Zurich"), "{message}");
        let message = refusal("[site]\ntime_zone = 'Zurich time'");
        assert!(message.ends_with("Use a name like Europe/Zurich"), "{message}");
    }

    #[test]
    fn apply_is_required() {
        assert!(refusal("[[cluster]]\nname = 'a'\nscheduler = 'slurm'\nbin_dir = '/bin'").contains("apply"));
    }

    #[test]
    fn a_file_saved_on_windows_reads_the_same() {
        let config = Config::parse("\u{feff}[site]\r\ntime_zone = 'Europe/Zurich'\r\n").unwrap();
        assert_eq!(config.site.time_zone, Tz::Europe__Zurich);
    }
}
