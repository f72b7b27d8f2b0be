//! The site's own text, and the rules, shares and queues that are really in force.

use askama::Template;
use chrono::TimeDelta;

use super::frame::{Reply, page};
use super::session::Visit;
use crate::app::Cluster;
use crate::capacity::Partition;
use crate::grants::control;
use crate::policy::{ApproverRole, Policy};
use crate::scheduler::{Facts, Queue};
use crate::shares::{self, Selection, Share};
use crate::values::text::list;
use crate::values::{Kind, Listing, time};

#[derive(Template)]
#[template(path = "policy.html")]
struct Page<'a> {
    policy: &'a Policy,
    own_text: String,
    holidays: String,
    clusters: Vec<(&'a Cluster, Option<Facts>, Vec<Partition>)>,
    shares: Listing<Share>,
}

pub async fn show(Visit { app, actor }: Visit) -> Reply {
    let (policy, mut own_text, mut clusters) = (&app.config.policy, String::new(), Vec::new());
    // It comes from the settings file, so it is trusted.
    pulldown_cmark::html::push_html(
        &mut own_text,
        pulldown_cmark::Parser::new_ext(&policy.text, pulldown_cmark::Options::ENABLE_TABLES),
    );
    for cluster in app.clusters.iter() {
        let (facts, partitions) = control::definitions(&app, cluster).await?;
        clusters.push((cluster, facts, partitions));
    }
    let holidays = list(policy.holidays.range(app.today()..).take(12).map(|day| day.format("%-d %b %Y")));
    let shares = shares::list(&app, &actor, Selection::All { search: "", cursor: "" }).await?;
    page("Policy", Page { policy, own_text, holidays, clusters, shares })
}

impl Page<'_> {
    fn default_chain(kind: &Kind) -> String {
        ApproverRole::chain_in_words(&ApproverRole::defaults(*kind))
    }

    /// What a partition allows a job.
    fn allows(facts: &Option<Facts>, partition: &Partition) -> String {
        let length = |minutes: u64| time::show_length(TimeDelta::minutes(minutes as i64));
        let words = |queue: &Queue| {
            let parts = [
                Some(queue.most_minutes.map_or("No time limit.".into(), |most| format!("At most {}.", length(most)))),
                queue.default_minutes.map(|usual| format!("{} unless you ask for more.", length(usual))),
                queue.most_nodes.map(|most| format!("At most {most} nodes.")),
                queue.is_default.then(|| "Jobs go here unless they name a partition.".into()),
            ];
            parts.into_iter().flatten().collect::<Vec<_>>().join(" ")
        };
        facts
            .iter()
            .flat_map(|facts| &facts.queues)
            .find(|queue| queue.name == partition.name)
            .map(words)
            .unwrap_or_default()
    }
}
