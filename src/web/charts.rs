//! Pictures of limits. Each comes with its numbers in a table.

use askama::Template;
use askama::filters::HtmlSafe;
use itertools::Itertools;

use super::parts::Times;
use crate::grants::chain::Limits;
use crate::shares::Share;
use crate::values::text::grouped;
use crate::values::{Resource, Time};

/// A share's use against its ceiling, or where it has none, its entitlement.
#[derive(Template)]
#[template(path = "parts/usage.html")]
pub struct Usage {
    rows: Vec<UsageRow>,
}

struct UsageRow {
    label: String,
    used: String,
    bound: String,
    remark: &'static str,
    percent: u64,
}

impl HtmlSafe for Usage {}

impl Usage {
    pub fn of(share: &Share) -> Self {
        let ceiling = &share.seen.as_ref().map_or(share.ceiling.0.clone(), |seen| seen.ceiling_in_force());
        let resources = ceiling.0.keys().chain(share.entitlement.0.0.keys()).sorted().dedup();
        let row = |resource: &Resource| {
            let used = share.used.as_ref().and_then(|used| used.get(resource)).unwrap_or(0);
            let (bound, remark) = match (ceiling.get(resource), share.ceiling.get(resource)) {
                (Some(now), Some(standing)) if now > standing => (now, "raised"),
                (Some(now), _) => (now, ""),
                (None, _) => (share.entitlement.get(resource)?, "average"),
            };
            let percent = (used * 100 / bound.max(1)).min(100);
            Some(UsageRow {
                label: resource.label(),
                used: resource.number(resource.rounded(used)),
                bound: resource.number(bound),
                remark,
                percent,
            })
        };
        let budget =
            share.budget.against(share.spent.map(|spent| spent.0).unwrap_or_default()).map(|(unit, spent, size)| {
                UsageRow {
                    label: unit.replacen('c', "C", 1),
                    used: grouped(spent as u64),
                    bound: grouped(size),
                    remark: "",
                    percent: (spent as u64 * 100 / size.max(1)).min(100),
                }
            });
        Self { rows: resources.filter_map(row).chain(budget).collect() }
    }
}

/// One limit from now on, as exceptions raise it and let it fall.
#[derive(Template)]
#[template(path = "parts/limit_chart.html")]
pub struct LimitChart {
    label: String,
    steps: Vec<LimitStep>,
}

struct LimitStep {
    from: String,
    amount: String,
    quantity: String,
    is_raised: bool,
    /// Percent of the width.
    x: i64,
    width: i64,
    /// Pixels.
    height: u64,
}

impl HtmlSafe for LimitChart {}

/// How much of the width shows the time after the last exception.
const TAIL_PERCENT: i64 = 20;
const TALLEST_PIXELS: u64 = 56;

impl LimitChart {
    /// A chart for each limit that an exception raises.
    pub fn all(limits: &Limits, times: &Times) -> Vec<Self> {
        let raised = limits.raises.iter().flat_map(|raise| raise.amounts.0.keys()).sorted().dedup();
        raised.filter_map(|resource| Self::of(limits, resource, times)).collect()
    }

    fn of(limits: &Limits, resource: &Resource, times: &Times) -> Option<Self> {
        let edges = limits.raises.iter().flat_map(|raise| [raise.window.starts_at, raise.window.ends_at]);
        let moments = edges.filter(|time| *time > times.now).chain([times.now]).sorted();
        let levels = moments
            .filter_map(|time| Some((time, limits.at(resource, time)?)))
            .dedup_by(|a, b| a.1 == b.1)
            .collect_vec();
        let (last, standing) = *levels.last().filter(|_| levels.len() > 1)?;
        let highest = levels.iter().map(|(_, amount)| *amount).max()?.max(1);
        let x = |time: Time| {
            (time - times.now).num_seconds() * (100 - TAIL_PERCENT) / (last - times.now).num_seconds().max(1)
        };
        let would_start = limits.raises.iter().any(|raise| raise.request.is_none() && raise.window.contains(times.now));
        let first = if would_start { "On approval" } else { "Now" };
        let step = |(index, (time, amount)): (usize, &(Time, u64))| LimitStep {
            from: if index == 0 { first.into() } else { format!("From {}", times.at(time)) },
            amount: resource.number(*amount),
            quantity: resource.quantity(*amount),
            is_raised: *amount > standing,
            x: x(*time),
            width: (levels.get(index + 1).map_or(100, |(next, _)| x(*next)) - x(*time)).max(1),
            height: (amount * TALLEST_PIXELS / highest).max(1),
        };
        Some(Self { label: resource.label(), steps: levels.iter().enumerate().map(step).collect() })
    }
}
