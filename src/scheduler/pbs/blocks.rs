//! The text that PBS's tools print: a heading for each object, and a `key = value` line for each attribute.
//!
//! Their JSON is not used, because one oddly named job makes all of it invalid.

use chrono::NaiveDateTime;

use crate::scheduler::text::{number, seconds};
use crate::values::{Resource, Time};

#[derive(Debug, Default)]
pub struct Block<'a> {
    /// The heading's first words, such as `Job Id` or `Queue`. A node's has none.
    pub kind: &'a str,
    pub name: &'a str,
    /// A key can come more than once.
    pub pairs: Vec<(&'a str, &'a str)>,
}

/// A line break in a value is printed as `\n`, so no value can pass for a heading.
pub fn blocks(output: &str) -> impl Iterator<Item = Result<Block<'_>, String>> {
    let is_heading = |line: &&str| !line.starts_with(' ') && !line.contains(" =");
    let mut lines = output.split('\n').filter(|line| !line.trim().is_empty() && !line.starts_with('#')).peekable();
    std::iter::from_fn(move || {
        let heading = lines.next()?;
        if !is_heading(&heading) {
            return Some(Err(format!("no heading before {heading:.100}")));
        }
        let (kind, name) = heading.trim_end().rsplit_once(' ').unwrap_or(("", heading));
        let attributes = std::iter::from_fn(|| lines.next_if(|line| !is_heading(line)));
        let pairs = attributes.filter_map(|line| line.split_once(" = ")).map(|(key, value)| (key.trim(), value.trim()));
        Some(Ok(Block { kind: kind.trim_end_matches(':'), name, pairs: pairs.collect() }))
    })
}

impl<'a> Block<'a> {
    pub fn get(&self, key: &str) -> Option<&'a str> {
        self.pairs.iter().find(|(own, _)| *own == key).map(|(_, value)| *value)
    }

    pub fn require(&self, key: &str) -> Result<&'a str, String> {
        self.get(key).ok_or_else(|| format!("{} has no {key}", self.name))
    }

    pub fn is_true(&self, key: &str) -> bool {
        self.get(key) == Some("True")
    }

    pub fn list(&self, key: &str) -> impl Iterator<Item = &'a str> + use<'a> {
        self.get(key).into_iter().flat_map(|items| items.split(',')).map(str::trim)
    }

    /// Those whose key starts with `prefix`, without it.
    pub fn under(&self, prefix: &str) -> impl Iterator<Item = (&'a str, &'a str)> {
        self.pairs.iter().filter_map(move |(key, value)| Some((key.strip_prefix(prefix)?, *value)))
    }

    pub fn number<T: std::str::FromStr>(&self, key: &str) -> Option<T> {
        self.get(key)?.parse().ok()
    }

    pub fn seconds(&self, key: &str) -> Option<f64> {
        seconds(self.get(key)?)
    }

    pub fn minutes(&self, key: &str) -> Option<u64> {
        self.seconds(key).map(|seconds| (seconds / 60.0).ceil() as u64)
    }

    pub fn time(&self, key: &str) -> Option<Time> {
        Some(NaiveDateTime::parse_from_str(self.get(key)?, "%a %b %e %H:%M:%S %Y").ok()?.and_utc())
    }

    pub fn require_time(&self, key: &str) -> Result<Time, String> {
        self.time(key).ok_or_else(|| format!("{} has no time in {key}", self.name))
    }
}

/// A time as the tools take it. Anything shorter means something else.
pub fn stamp(time: Time) -> String {
    time.format("%Y%m%d%H%M.%S").to_string()
}

/// `32gb` or `4194304kb`. With no unit it is bytes, and a word is eight.
pub fn bytes(text: &str) -> Option<u64> {
    let text = text.to_lowercase();
    let (number, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
    let power =
        ["", "k", "m", "g", "t", "p"].iter().position(|own| *own == unit.strip_suffix(['b', 'w']).unwrap_or(unit))?;
    let word = if unit.ends_with('w') { 8 } else { 1 };
    Some(number.parse::<u64>().ok()?.saturating_mul(word << (10 * power)))
}

pub const RESOURCES: [(&str, Resource); 3] =
    [("ncpus", Resource::Cores), ("mem", Resource::Memory), ("ngpus", Resource::Gpus)];

pub fn resource(name: &str) -> Option<Resource> {
    RESOURCES.into_iter().find(|(own, _)| *own == name).map(|(_, resource)| resource)
}

/// Memory is rounded up to MiB.
pub fn amount(resource: &Resource, text: &str) -> Result<u64, String> {
    match resource {
        Resource::Memory => bytes(text).map(|bytes| bytes.div_ceil(1 << 20)).ok_or(format!("{text:.40} is not a size")),
        _ => number(text),
    }
}

/// `alice` of `alice@host`.
pub fn login(at_host: &str) -> &str {
    at_host.rsplit_once('@').map_or(at_host, |(login, _)| login)
}

/// A host without its domain.
pub fn short(host: &str) -> &str {
    host.split('.').next().filter(|_| host.parse::<std::net::IpAddr>().is_err()).unwrap_or(host)
}

/// The vnodes in `(a:ncpus=1+b:ncpus=2)+(c)`.
pub fn vnodes(chunks: &str) -> impl Iterator<Item = &str> {
    chunks.split('+').filter_map(|chunk| chunk.trim_matches(['(', ')']).split(':').next())
}
