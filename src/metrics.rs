//! Figures for Prometheus. Those of the site come from the database, so every process gives the same.

use std::sync::atomic::AtomicI64;

use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use crate::access::Actor;
use crate::app::App;
use crate::error::Result;

pub const MEDIA_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

type Labels = Vec<(String, String)>;

const GAUGES: [(&str, &str); 9] = [
    ("oldest_overdue_take_back_seconds", "How long ago the oldest grant ended that is not taken back yet"),
    ("grants", "Grants that are not taken back yet"),
    ("requests_waiting", "Requests that wait for a decision"),
    ("writes_paused", "Whether writes to the cluster are paused"),
    ("scheduler_up", "Whether the lane's last read of the scheduler worked"),
    ("scheduler_read_age_seconds", "How long ago the lane last read the scheduler"),
    ("tasks_due", "Tasks that wait for a person"),
    ("mail_waiting", "Mail that is not sent yet"),
    ("webhook_deliveries_waiting", "Events that the webhook has not taken yet"),
];

/// How long this process has taken over its answers, by their status.
#[derive(Clone)]
pub struct Durations(Family<Labels, Histogram>);

impl Default for Durations {
    fn default() -> Self {
        Self(Family::new_with_constructor(|| Histogram::new(exponential_buckets(0.001, 4.0, 8))))
    }
}

impl Durations {
    pub fn record(&self, status: u16, seconds: f64) {
        self.0.get_or_create(&vec![("status".into(), status.to_string())]).observe(seconds);
    }
}

/// For an admin or an auditor, unless the site has made it public.
pub async fn render(app: &App, actor: Result<Actor>, durations: &Durations) -> Result<String> {
    if !app.config.site.public_metrics {
        actor?.require_reads_all()?;
    }
    let clusters: Vec<&str> = app.clusters.iter().map(|cluster| cluster.name()).collect();
    let readable: Vec<&str> =
        app.clusters.iter().filter(|cluster| cluster.settings.is_readable()).map(|cluster| cluster.name()).collect();
    let rows = sqlx::query!(
        r#"WITH c AS (SELECT name, paused, ARRAY['cluster', name] AS labels FROM clusters WHERE name = ANY($1))
           SELECT name AS "name!", labels AS "labels!", value::bigint AS "value!" FROM (
             SELECT 'oldest_overdue_take_back_seconds', labels, (SELECT greatest(0, extract(epoch FROM $2 - min(coalesce(ended_at, ends_at)))) FROM grants
                    WHERE cluster = c.name AND settled_at IS NULL AND kind <> 'allocation') FROM c
             UNION ALL SELECT 'grants', labels || ARRAY['sync', s::text], (SELECT count(*) FROM grants WHERE cluster = c.name AND settled_at IS NULL AND sync = s)
                    FROM c, unnest(enum_range(NULL::grant_sync)) s
             UNION ALL SELECT 'requests_waiting', labels, (SELECT count(*) FROM requests WHERE cluster = c.name AND state IN ('awaiting_supervisor', 'awaiting_admin')) FROM c
             UNION ALL SELECT 'writes_paused', labels, paused::int FROM c
             UNION ALL SELECT 'scheduler_up', labels || ARRAY['lane', lane::text], (error IS NULL)::int FROM c JOIN lanes ON cluster = name AND name = ANY($3)
             UNION ALL SELECT 'scheduler_read_age_seconds', labels || ARRAY['lane', lane::text], extract(epoch FROM $2 - read_at) FROM c JOIN lanes ON cluster = name AND name = ANY($3)
             UNION ALL SELECT 'tasks_due', labels, (SELECT count(*) FROM tasks WHERE cluster = c.name) FROM c
             UNION ALL SELECT 'mail_waiting', '{}', count(*) FROM outbox WHERE sent_at IS NULL
             UNION ALL SELECT 'webhook_deliveries_waiting', ARRAY['webhook', name], (SELECT count(*) FROM webhook_outbox WHERE webhook = name) FROM webhooks
           ) figures (name, labels, value) WHERE value IS NOT NULL"#,
        &clusters as _,
        app.now(),
        &readable as _,
    );
    let (rows, mut registry) = (rows.fetch_all(&app.db).await?, Registry::with_prefix("berth"));
    for (name, help) in GAUGES {
        let family = Family::<Labels, Gauge<i64, AtomicI64>>::default();
        for row in rows.iter().filter(|row| row.name == name) {
            family.get_or_create(&itertools::Itertools::tuples(row.labels.iter().cloned()).collect()).set(row.value);
        }
        registry.register(name, help, family);
    }
    registry.register("http_request_duration_seconds", "How long this process took to answer", durations.0.clone());
    let mut text = String::new();
    prometheus_client::encoding::text::encode(&mut text, &registry).map_err(anyhow::Error::from)?;
    Ok(text)
}
