//! The work for a page or a pass does not grow with the rows.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use reqwest::Method;
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

use crate::roles::{Fixture, rows};
use crate::support::*;

/// Counts the queries of this test's thread, on which its portal runs too.
#[derive(Clone, Default)]
struct Queries(Arc<AtomicUsize>);

impl<S: tracing::Subscriber> Layer<S> for Queries {
    fn on_event(&self, event: &tracing::Event<'_>, _: Context<'_, S>) {
        self.0.fetch_add(usize::from(event.metadata().target() == "sqlx::query"), Ordering::Relaxed);
    }
}

impl Queries {
    /// The least of a few tries, as a new connection first asks for the types that it meets.
    async fn of(&self, work: impl AsyncFn()) -> usize {
        let mut least = usize::MAX;
        for _ in 0..4 {
            let before = self.0.load(Ordering::Relaxed);
            work().await;
            least = least.min(self.0.load(Ordering::Relaxed) - before);
        }
        least
    }
}

async fn add_rows(site: &Site, numbers: std::ops::Range<i64>) {
    for number in numbers {
        let (login, day) = (format!("more{number}"), format!("2027-03-{}", 10 + number));
        site.admin.post("/users", json!({"login": login, "email": "more@example.edu"})).await.ok();
        site.admin.post("/groups", json!({"name": login})).await.ok();
        site.admin
            .post("/shares", json!({"name": login, "group": "Lab", "cluster": "main", "members": ["carol", login]}))
            .await
            .ok();
        site.admin.post(&format!("/users/{login}/violations"), json!({"note": "A test"})).await.ok();
        site.student.act(1, "comments", json!({"text": "More"})).await.ok();
        site.submit_job(100 + number, "carol", "students");
        site.settle().await;
        for request in [with(reservation(1), json!({"starts_at": day, "ends_at": day})), boost(), exception(20)] {
            site.student.file(request.clone()).await;
            site.grant(request).await;
        }
    }
}

#[tokio::test]
async fn the_number_of_queries_does_not_depend_on_the_rows() {
    let (fixture, queries) = (Fixture::new().await, Queries::default());
    let _counting = tracing::subscriber::set_default(tracing_subscriber::registry().with(queries.clone()));
    let site = &fixture.site;
    let count = async || {
        site.take_commands();
        let mut counts = vec![("a pass", queries.of(async || site.settle().await).await)];
        assert_eq!(site.take_commands(), Vec::<String>::new(), "a pass with nothing to change writes");
        for row in rows().filter(|row| row.method == Method::GET) {
            let client = if row.who.contains('m') { &site.student } else { &site.admin };
            counts.push((
                row.target,
                queries
                    .of(async || _ = Reply::to(row.request(client, &row.address(&fixture), String::new())).await)
                    .await,
            ));
        }
        counts
    };
    add_rows(site, 1..2).await;
    let few = count().await;
    add_rows(site, 2..10).await;
    let grown: Vec<_> = few.iter().zip(count().await).filter(|(few, many)| many.1 > few.1 + 2).collect();
    assert!(grown.is_empty() && few[0].1 > 20, "{grown:?}");
}
