//! The pieces that Slurm's output is made of: tables, numbers, times and TRES lists.

use chrono::DateTime;
use itertools::Itertools;

use crate::scheduler::text::{decimal, number};
use crate::values::{Amounts, Name, Resource, Time};

/// The rows under a header. The header proves that the tool answered, even when there are no rows.
pub fn table<'a, const N: usize>(output: &'a str, first_heading: &str) -> Result<Vec<[&'a str; N]>, String> {
    let mut lines = output.lines().filter(|line| !line.trim().is_empty());
    if !lines.next().is_some_and(|header| header.trim_start().starts_with(first_heading)) {
        return Err(format!("no {first_heading} heading"));
    }
    // Only the last field may itself hold the separator.
    lines
        .map(|line| line.splitn(N, '|').map(str::trim).collect_array().ok_or_else(|| format!("short line {line:.200}")))
        .collect()
}

pub fn optional_number(text: &str) -> Result<Option<u64>, String> {
    present(text).map(number).transpose()
}

pub fn present(text: &str) -> Option<&str> {
    Some(text).filter(|text| !matches!(*text, "" | "(null)" | "N/A"))
}

pub fn epoch(text: &str) -> Result<Time, String> {
    DateTime::from_timestamp(number(text)?, 0).ok_or_else(|| format!("{text} is not a time"))
}

/// Ends a field that can hold anything. It is new for each command, so no job can have been named with it.
pub fn mark() -> String {
    format!("@{:016x}@", rand::random::<u64>())
}

/// Jobs are limited by a setting of their own, not as a TRES.
pub fn tres_name(resource: &Resource) -> Option<String> {
    match resource {
        Resource::Cores => Some("cpu".into()),
        Resource::Memory => Some("mem".into()),
        Resource::Gpus => Some("gres/gpu".into()),
        Resource::GpuType(name) => Some(format!("gres/gpu:{name}")),
        Resource::Jobs => None,
    }
}

pub fn resource(tres_name: &str) -> Option<Resource> {
    Some(match tres_name {
        "cpu" => Resource::Cores,
        "mem" => Resource::Memory,
        "gres/gpu" => Resource::Gpus,
        _ => Resource::GpuType(Name::parse(tres_name.strip_prefix("gres/gpu:")?).ok()?),
    })
}

/// `cpu=1280,gres/gpu=14,mem=5T`. What Berth does not manage is left out.
pub fn tres(list: &str) -> Result<Amounts, String> {
    let known = list.split(',').filter_map(|item| {
        let (name, amount) = item.split_once('=')?;
        Some((resource(name)?, amount))
    });
    let parse = |(resource, amount): (Resource, &str)| {
        let amount = if resource == Resource::Memory { mebibytes(amount) } else { number(amount) };
        amount.map(|amount| (resource, amount))
    };
    known.map(parse).collect()
}

/// Slurm rescales memory as it prints it, and for jobs to two decimals.
fn mebibytes(text: &str) -> Result<u64, String> {
    let units = [('K', -1), ('M', 0), ('G', 1), ('T', 2), ('P', 3)];
    let scaled = units.into_iter().find_map(|(unit, power)| Some((text.strip_suffix(unit)?, power)));
    let (amount, power) = scaled.unwrap_or((text, 0));
    let amount = decimal(amount).ok_or_else(|| format!("{text:.40} is not a size"))?;
    Ok((amount * 1024_f64.powi(power)).round() as u64)
}
