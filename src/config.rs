//! The settings in `berth.toml`.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use chrono_tz::Tz;
use itertools::Itertools;
use lettre::message::Mailbox;
use serde::Deserialize;
use url::Url;

use crate::values::Name;

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub site: Site,
    pub mail: Option<Mail>,
    #[serde(rename = "cluster")]
    pub clusters: Vec<ClusterSettings>,
}

#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Site {
    pub name: String,
    /// Where people reach the portal. Unset, it is the address that Berth listens on.
    pub url: Option<Url>,
    pub time_zone: Tz,
}

impl Default for Site {
    fn default() -> Self {
        Self { name: "Research Computing".into(), url: None, time_zone: Tz::UTC }
    }
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Mail {
    pub url: String,
    pub from: Mailbox,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ClusterSettings {
    pub name: Name,
    pub scheduler: SchedulerKind,
    pub bin_dir: PathBuf,
    pub apply: Apply,
    /// The scheduler's tools get no other variables from Berth's own environment.
    #[serde(default)]
    pub environment: BTreeMap<String, String>,
    #[serde(default)]
    pub boost_with: BoostWith,
    /// Level names to priority points. Empty, they follow from the cluster's weights.
    #[serde(default)]
    pub boost_levels: BTreeMap<Name, NonZeroU32>,
    #[serde(default = "positive::<15>")]
    pub boost_poll_seconds: NonZeroU32,
    #[serde(default = "positive::<30>")]
    pub command_timeout_seconds: NonZeroU32,
    /// The scheduler priority that a factor of 1 stands for.
    #[serde(default = "positive::<100>")]
    pub priority_top: NonZeroU32,
}

fn positive<const N: u32>() -> NonZeroU32 {
    const { NonZeroU32::new(N).expect("defaults are positive") }
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SchedulerKind {
    Slurm,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Apply {
    Automatic,
    /// Berth shows the commands, a person runs them, Berth checks the result.
    Manual,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum BoostWith {
    #[default]
    SiteFactor,
    Nice,
}

/// Slurm keeps `SiteFactor` and `Nice` just inside 32 signed bits.
pub const MAX_BOOST_POINTS: u32 = 2_000_000_000;

impl Config {
    /// Reads `path`, or else `berth.toml` if there is one.
    pub fn load(path: Option<&Path>) -> anyhow::Result<Self> {
        let Some(path) = path.or(Some(Path::new("berth.toml")).filter(|default| default.exists())) else {
            return Ok(Self::default());
        };
        let text = std::fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
        Self::parse(&text).with_context(|| format!("{} is not valid", path.display()))
    }

    pub fn parse(text: &str) -> anyhow::Result<Self> {
        let config: Self = toml::from_str(text)?;
        if let Some(url) = &config.site.url {
            ensure!(
                matches!(url.scheme(), "http" | "https") && url.path() == "/",
                "site.url must be like https://berth.example.edu, with no path"
            );
        }
        ensure!(config.clusters.iter().map(|cluster| &cluster.name).all_unique(), "two clusters have the same name");
        for cluster in &config.clusters {
            ensure!(cluster.bin_dir.is_absolute(), "bin_dir of cluster {} must be a full path", cluster.name);
            ensure!(
                cluster.boost_levels.values().all(|points| points.get() <= MAX_BOOST_POINTS),
                "a boost level of cluster {} is above {MAX_BOOST_POINTS} points",
                cluster.name
            );
        }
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
        assert!(message.contains("line 3") && message.contains("timezone"), "{message}");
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
